"""What the readers share: numbers, text, and faults that say where they are."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pcsdk.errors import InputError
from pcsdk.formats.names import clean_name

LARGEST = 1e7  # no picture has a side this long
_FAULTS = (
    OSError,
    ValueError,
    TypeError,
    AttributeError,
    LookupError,
    SyntaxError,
    ArithmeticError,
    RecursionError,
    csv.Error,
)


def number(value: Any) -> float:
    """Takes a decimal comma too."""
    try:
        parsed = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        raise ValueError(f"{value!r:.40} is not a number") from None
    if not abs(parsed) < LARGEST:
        raise ValueError(f"{value!r:.40} is not a place in a picture")
    return parsed


def class_key(name: str) -> str:
    """The same for all spellings of a class that one name would count."""
    try:
        return clean_name(name)
    except InputError:
        return name


def read_text(file: Path) -> str:
    return file.read_text("utf-8-sig")


def read_lines(file: Path) -> list[str]:
    """Those that are not blank."""
    return [line.strip() for line in read_text(file).splitlines() if line.strip()]


@contextmanager
def reading(file: Path, place: str = "") -> Iterator[None]:
    """Turn whatever a malformed file raises into an error that names it."""
    try:
        yield
    except InputError:
        raise
    except _FAULTS as error:
        if isinstance(error, UnicodeDecodeError):
            cause = "it is not UTF-8 text. Save it again as UTF-8"
        elif isinstance(error, RecursionError):
            cause = "it is nested too deeply"
        else:
            cause = f"the field {error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{file}{place and ', '}{place} cannot be read as labels: {cause}.") from error


class Notes:
    """Gathers what was left out or assumed: a line for each reason, with the first few files."""

    def __init__(self) -> None:
        self._files: dict[str, dict[Path, None]] = defaultdict(dict)

    def add(self, reason: str, *files: Path) -> None:
        for file in files:
            self._files[reason][file] = None

    def lines(self) -> list[str]:
        return [
            f"{reason}: {', '.join(map(str, list(files)[:3]))}{f' and {len(files) - 3} more' * (len(files) > 3)}"
            for reason, files in self._files.items()
        ]
