"""Answer a question about a picture from counts of what it names."""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

from pcsdk.abacus.phrases import NUMBER, PICTURE, clean_description, half, needs_whole_picture, read_number, split_place
from pcsdk.counter import AnyCounter, Counter
from pcsdk.errors import InputError
from pcsdk.formats.names import COLOURS, clean_name, known_form
from pcsdk.io.pictures import Picture, as_frame
from pcsdk.network.windows import Window

Value = bool | int | str
Rule = Callable[..., Value]  # from the counts, in the order in which the question names them

_RELATIONS = {
    "more than": operator.gt,
    "over": operator.gt,
    "fewer than": operator.lt,
    "under": operator.lt,
    "at least": operator.ge,
    "no fewer than": operator.ge,
    "at most": operator.le,
    "no more than": operator.le,
    "exactly": operator.eq,
}
_RELATION = "|".join(_RELATIONS)
_TIMES = {None: 1, "half": 0.5, "twice": 2}
_FILLER = re.compile(
    rf"\b(?:(?:are|is) there|there (?:are|is)|(?:do|can) (?:you|we|i) (?:see|have|count)|(?:are )?in {PICTURE}"
    r"|in (?:total|all)|altogether|are visible)\b|[?.!]+$"
)
_VAGUE = ("one", "ones", "objects", "things", "items")


@dataclass(frozen=True)
class Answer:
    value: Value  # yes or no, a number, or the description that wins
    counts: dict[str, int]  # by description
    trusted: bool  # no count is in doubt

    def __str__(self) -> str:
        said = ("no", "yes")[self.value] if isinstance(self.value, bool) else self.value
        return f"{said} ({', '.join(f'{name}: {count}' for name, count in self.counts.items())})"


def ask(counter: AnyCounter, frame: Picture, question: str) -> Answer:
    """Answer, say, "more bolts than washers?" with either kind of counter."""
    descriptions, rule = read_question(question)
    pixels, whole = as_frame(frame), not isinstance(counter, Counter)
    # The core knows no places, but its points are sharp enough to sort into halves.
    parts = {one: (one, None) if whole else _plain(one) for one in descriptions}
    prompts = {what: counter.prompt(text=what) for what, _ in parts.values()}
    if whole or not any(_overlap(*pair) for pair in combinations(prompts, 2)):
        results = counter.count_kinds(pixels, prompts)
    else:  # the core would give each red apple either to "apples" or to "red apples"
        results = {what: counter.count(pixels, prompt=prompt) for what, prompt in prompts.items()}
    halves = {one: half(Window.of(pixels), place).holds(results[what].points) for one, (what, place) in parts.items()}
    counts = {one: int(inside.sum()) if parts[one][1] else len(inside) for one, inside in halves.items()}
    return Answer(rule(*map(counts.get, descriptions)), counts, all(result.trusted for result in results.values()))


def read_question(question: str) -> tuple[list[str], Rule]:
    """What to count, and how the counts give the answer."""
    text = " ".join(_FILLER.sub("", clean_name(question)).split())
    text = re.sub(r"\bless\b", "fewer", text)
    for named, rule in _readings(text):
        descriptions = _completed([clean_description(one) for one in named])
        if not any(re.search(rf"\b(?:than|or|more|fewer|many|not|as)\b|^{NUMBER} ", one) for one in descriptions):
            return descriptions, rule
    raise InputError(
        f'{question!r} is not a count question that pcsdk can read. Ask as in "how many bolts?", '
        '"more bolts than washers?", "as many bolts as nuts?" or "at least 5 bolts?".'
    )


def _readings(text: str) -> Iterator[tuple[list[str], Rule]]:
    if m := re.fullmatch(r"how many (more|fewer) (.+) than (.+)", text):
        sign = 1 if m[1] == "more" else -1
        yield [m[2], m[3]], lambda first, second: sign * (first - second)
    elif m := re.fullmatch(r"(?:how many|count) (.+)", text):
        yield _listed(m[1]), lambda *counts: sum(counts)
    elif m := re.fullmatch(
        r"(?:which (?:are |is )?)?(more|fewer)(?: of| common)? ?[,:]? (.+?),? or (?:\1 )?(.+)", text
    ):
        names, wins = _completed([clean_description(m[2]), clean_description(m[3])]), _RELATIONS[f"{m[1]} than"]
        yield names, lambda first, second: "neither" if first == second else names[not wins(first, second)]
    elif m := re.fullmatch(rf"(?:({_RELATION}) )?(?:(half|twice)|({NUMBER}) times)? ?as many (.+) as (.+)", text):
        times = read_number(m[3]) if m[3] else _TIMES[m[2]]
        compare = _RELATIONS[m[1] or "exactly"]
        yield [m[4], m[5]], lambda first, second: compare(first, times * second)
    elif m := re.fullmatch(r"(?:the same|an equal|equal) numbers? of (.+) (?:and|as) (.+)", text):
        yield [m[1], m[2]], operator.eq
    elif m := re.fullmatch(rf"(?:({_RELATION}) )?({NUMBER}|any) (.+)", text):
        some = m[2] in ("a", "an", "any")
        compare, limit = _RELATIONS[m[1] or ("at least" if some else "exactly")], 1 if some else read_number(m[2])
        if len(_listed(m[3])) == 1:  # "5 bolts and nuts" may mean five of each
            yield [m[3]], lambda count: compare(count, limit)
    elif m := re.fullmatch(r"(more|fewer) (.+) than (.+)", text):
        yield [m[2], m[3]], _RELATIONS[f"{m[1]} than"]


def _listed(text: str) -> list[str]:
    """In "black and white cows" the colours describe one kind."""
    parts = re.split(r",? and |, ", text)
    return [text] if parts[0] in COLOURS else parts


def _completed(descriptions: list[str]) -> list[str]:
    """Fill in what one description leaves to its neighbour: "more red than green apples", "...than on the right"."""
    if len(descriptions) != 2:
        return descriptions
    (first, _), (second, place) = map(split_place, descriptions)
    if first in COLOURS and " " in second:
        return [f"{first} {second.split(' ', 1)[1]}{descriptions[0][len(first) :]}", descriptions[1]]
    if place and not second:
        return [descriptions[0], f"{first} {descriptions[1]}"]
    if first and (second in COLOURS or second.endswith(" ones")):
        return [descriptions[0], f"{second.removesuffix(' ones')} {first.split()[-1]}{descriptions[1][len(second) :]}"]
    return descriptions


def _plain(description: str) -> tuple[str, str | None]:
    what, place = split_place(description)
    if not what or what.split()[-1] in _VAGUE or needs_whole_picture(what):
        raise InputError(f"This model needs a kind's name, and cannot count {description!r}. Use the model abacus.")
    return what, place


def _overlap(first: str, second: str) -> bool:
    shorter, longer = sorted((first.split(), second.split()), key=len)
    return all(known_form(word, longer) for word in shorter)
