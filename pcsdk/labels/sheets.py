"""What every reader gives: one picture's labels, as the file states them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pcsdk.labels.parsing import number

UNNAMED = "object"
Corners = tuple[float, float, float, float]  # a dot's two corners are the same


@dataclass(eq=False)
class Sheet:
    source: Path
    written: str | None = None  # the picture, as the file names it
    alone: bool = False  # the file is about one picture, and so is probably named after it
    size: tuple[int, int] | None = None
    fractions: bool = False  # of the picture's sides, and not pixels
    split: str | None = None
    objects: dict[str, list[Corners]] = field(default_factory=lambda: defaultdict(list))
    crowds: set[str] = field(default_factory=set)
    benchmark: str | None = None
    exemplars: np.ndarray | None = None
    _named: bool = True

    def add(self, name: Any, points: Sequence[Sequence[Any]]) -> None:
        """One object: the box around some points, or a dot for a single one."""
        if not isinstance(name, str | int | None):
            raise ValueError(f"{name!r:.40} is not a class name")
        if not len(points):
            raise ValueError("an object has no points")
        xs, ys = zip(*((number(x), number(y)) for x, y in points), strict=True)
        text = "" if name is None else str(name).strip()
        if self.objects and self._named != bool(text):
            raise ValueError("some objects have a class, and some have no class")
        self._named = bool(text)
        self.objects[text or UNNAMED].append((min(xs), min(ys), max(xs), max(ys)))

    def state_size(self, width: Any, height: Any) -> None:
        """Some tools write zeros, or nothing."""
        sides = [round(number(side or 0)) for side in (width, height)]
        self.size = (sides[0], sides[1]) if min(sides) > 0 else None


def rectangle(x: Any, y: Any, width: Any, height: Any) -> list[tuple[float, float]]:
    x, y, width, height = map(number, (x, y, width, height))
    if min(width, height) < 0:
        raise ValueError("a box has a negative width or height")
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


def centred(x: Any, y: Any, width: Any, height: Any) -> list[tuple[float, float]]:
    return rectangle(number(x) - number(width) / 2, number(y) - number(height) / 2, width, height)


def rotated(points: Sequence[Sequence[float]], degrees: Any, pivot: Sequence[float]) -> list[list[float]]:
    """Clockwise, as seen on the picture."""
    angle = np.radians(number(degrees or 0))
    matrix = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return (np.subtract(points, pivot) @ matrix + pivot).tolist()
