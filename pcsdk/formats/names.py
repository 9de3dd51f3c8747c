"""Give the names that users type one form."""

import unicodedata
from collections.abc import Container, Sequence

from pcsdk.errors import InputError

Names = str | Sequence[str]
MAX_NAMES = 32
MAX_LENGTH = 100
COLOURS = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white", "grey")

_ENDINGS = {
    "s": "",
    "es": "",
    "ies": "y",
    "ves": "f",
    "ives": "ife",
    "i": "us",
    "men": "man",
    "people": "person",
    "children": "child",
    "geese": "goose",
    "mice": "mouse",
    "teeth": "tooth",
    "feet": "foot",
}


def clean_name(text: str) -> str:
    if not isinstance(text, str) or not any(letter.isalnum() for letter in text):
        raise InputError(f'A name must be a word or a short phrase, such as "screws", not {text!r:.80}.')
    if len(text) > MAX_LENGTH:
        raise InputError(f"A name may have up to {MAX_LENGTH} characters, not {len(text)}. A few words are best.")
    letters = unicodedata.normalize("NFKC", text).lower().replace("_", " ")
    return " ".join("".join(letter for letter in letters if letter.isprintable() or letter.isspace()).split())


def clean_names(texts: Names | None) -> list[str]:
    if texts is None:
        return []
    listed: Sequence = texts if isinstance(texts, list | tuple) else [texts]
    return list(dict.fromkeys(map(clean_name, listed)))


def known_form(name: str, known: Container[str]) -> str | None:
    """The name, or else its singular or plural, if that is known. Guessing blindly would turn "lens" into "len"."""
    swaps = [("", ""), *_ENDINGS.items(), *((singular, plural) for plural, singular in _ENDINGS.items())]
    forms = (name.removesuffix(old) + new for old, new in swaps if name.endswith(old))
    return next((form for form in forms if form in known), None)


def in_other_colours(name: str) -> list[str]:
    """For "red apple": "green apple" and so on. Empty for a name that gives no colour."""
    *modifiers, noun = name.replace("gray ", "grey ").split()
    given = [word for word in modifiers if word in COLOURS]
    if len(given) != 1:
        return []
    swapped = ([colour if word in given else word for word in modifiers] for colour in COLOURS if colour not in given)
    return [" ".join([*words, noun]) for words in swapped]
