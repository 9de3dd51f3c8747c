"""What can be read from a description without a model: a number, and where in the picture to count."""

import re

from pcsdk.formats.names import clean_name
from pcsdk.network.windows import Window

_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen twenty""".split()  # noqa: SIM905
_NUMBERS = {word: value for value, word in enumerate(_UNITS)} | {"a dozen": 12, "a": 1, "an": 1, "no": 0}
NUMBER = rf"(?:[0-9]+(?:,[0-9]{{3}})*|{'|'.join(_NUMBERS)})"
PICTURE = r"(?:the|this) (?:picture|image|photo|photograph|frame|scene)"

# Each place is a half of the picture: the columns and rows to split it in, and which part to take.
_HALVES = {"left": (2, 1, 0), "right": (2, 1, -1), "top": (1, 2, 0), "bottom": (1, 2, -1)}
_PLACE = re.compile(
    r"(?:^| )(?:that are |which are )?(?:on|in|at) the (left|right|top|bottom|upper|lower)"
    rf"(?:[- ]hand)?(?: half| side| part)?(?: of {PICTURE})?$"
)
_RELATIVE = re.compile(
    r"\b(?:on|in|at|near|from|along) the (?:\w+[ -])?(?:left|right|top|bottom|upper|lower|middle|cent(?:re|er)|front"
    r"|back|first|second|third|last|corner|edge|(?:fore|back)ground)|\b(?:left|right) of\b"
    r"|\b(?:\w+most|largest|biggest|smallest|nearest|closest|furthest|farthest)\b"
)


def read_number(text: str) -> int:
    """Of what `NUMBER` matches."""
    return _NUMBERS[text] if text in _NUMBERS else int(text.replace(",", ""))


def clean_description(text: str) -> str:
    """As the counter was taught to expect it: "Count all the red ones." becomes "red ones"."""
    opening = r"^(?:(?:count|how many) )?(?:all )?(?:(?:of )?the )?"
    return re.sub(rf"{opening}|(?: are there)?(?: in {PICTURE})? ?[.?!]*$", "", clean_name(text)) or text


def split_place(description: str) -> tuple[str, str | None]:
    """What to count, and the half of the picture to count in, if the description ends with one."""
    if not (found := _PLACE.search(description)):
        return description, None
    return description[: found.start()], {"upper": "top", "lower": "bottom"}.get(found[1], found[1])


def needs_whole_picture(description: str) -> bool:
    """Whether it would mean something else in a part of the picture, as "in the front row" would."""
    return bool(_RELATIVE.search(description))


def half(window: Window, place: str | None) -> Window:
    if place is None:
        return window
    columns, rows, part = _HALVES[place]
    return window.split(columns, rows)[part]
