"""Polygons to count in, and lines to count crossings of."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from pcsdk.errors import InputError
from pcsdk.io.files import parse_json, write_atomically

FORMAT = 1
MAX_SHAPES = 100
MAX_CORNERS = 1000
MAX_NAME = 100
MAX_COORDINATE = 100_000
MAX_FILE_BYTES = 16 * 2**20


class Zones:
    """Named polygons and lines, in pixels. They do not change once made, so threads may share them.

    `size` is the width and height of the frame that they were drawn on. With it, they stretch to fit other frames.
    """

    def __init__(
        self,
        zones: Mapping[str, ArrayLike] | None = None,
        lines: Mapping[str, ArrayLike] | None = None,
        size: tuple[int, int] | None = None,
    ) -> None:
        zones, lines = ({} if shapes is None else shapes for shapes in (zones, lines))
        if not (isinstance(zones, Mapping) and isinstance(lines, Mapping)):
            raise InputError('Give zones and lines by name, as in lines={"gate": [(0, 200), (640, 200)]}.')
        if len(zones) + len(lines) > MAX_SHAPES:
            raise InputError(f"There may be at most {MAX_SHAPES} zones and lines, not {len(zones) + len(lines)}.")
        self.zones = {_name(name): _polygon(name, points) for name, points in zones.items()}
        self.lines = {_name(name): _line(name, points) for name, points in lines.items()}
        self.size = None if size is None else _size(size)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Zones) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return f"Zones(zones={list(self.zones)}, lines={list(self.lines)})"

    def stretch(self, shape: tuple[int, ...]) -> np.ndarray:
        """Pixels of a frame of this shape per pixel of the zones, in x and y."""
        return np.divide(shape[1::-1], self.size) if self.size else np.ones(2)

    def check_within(self, shape: tuple[int, ...]) -> None:
        """Without a size, a shape drawn for larger frames could lie off this one, and count zero for ever."""
        shapes = [*self.zones.items(), *((name, line.ends) for name, line in self.lines.items())]
        for name, points in [] if self.size else shapes:
            if (points.min(0) >= shape[1::-1]).any():
                raise InputError(
                    f"{name!r} lies outside the frame of {shape[1]} x {shape[0]}. Move it, or give the zones the size "
                    "of the frame that they were drawn on."
                )

    def count(self, points: np.ndarray, shape: tuple[int, ...]) -> dict[str, int]:
        """How many of the points, found in a frame of this shape, lie in each zone."""
        placed = np.reshape(points, (-1, 2)) / self.stretch(shape)
        return {name: int(_inside(placed, corners).sum()) for name, corners in self.zones.items()}

    def to_dict(self) -> dict[str, Any]:
        lines = {name: line.ends for name, line in self.lines.items()}
        return {
            "pcsdk_zones": FORMAT,
            "size": self.size and list(self.size),
            **{
                key: [{"name": name, "points": points.tolist()} for name, points in shapes.items()]
                for key, shapes in (("zones", self.zones), ("lines", lines))
            },
        }

    @classmethod
    def from_dict(cls, content: Any) -> "Zones":
        if not isinstance(content, Mapping) or "pcsdk_zones" not in content:
            raise InputError(f'Zones must be an object that starts with "pcsdk_zones": {FORMAT}.')
        if content["pcsdk_zones"] != FORMAT:
            raise InputError(
                f"These zones have format {content['pcsdk_zones']!r:.20}, and this pcsdk reads {FORMAT}. Upgrade pcsdk."
            )
        if unknown := set(content) - {"pcsdk_zones", "size", "zones", "lines"}:
            raise InputError(f'Zones have no field {unknown.pop()!r:.40}. Use "size", "zones" and "lines".')
        return cls(_by_name(content, "zones"), _by_name(content, "lines"), content.get("size"))

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), json.dumps(self.to_dict()).encode())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Zones":
        try:
            with Path(path).open("rb") as file:
                return cls.from_bytes(file.read(MAX_FILE_BYTES + 1))
        except OSError as error:
            raise InputError(f"The zones file {path} cannot be opened: {error.strerror}. Check the path.") from error
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    @classmethod
    def from_bytes(cls, content: bytes) -> "Zones":
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"A zones file may hold at most {MAX_FILE_BYTES >> 20} MiB. Check the file.")
        try:
            fields = parse_json(content)
        except ValueError as error:
            raise InputError(f"The file is not JSON ({error}). Correct it, or draw the zones again.") from error
        return cls.from_dict(fields)


@dataclass(frozen=True, eq=False)
class Line:
    ends: np.ndarray  # (2, 2)
    directions: tuple[str, str] = field(init=False)  # as seen in the picture, whichever end was drawn first
    normal: np.ndarray = field(init=False)  # of unit length, in the second direction

    def __post_init__(self) -> None:
        x, y = self.ends[1] - self.ends[0]
        level = abs(x) >= abs(y)
        normal = np.array([-y, x]) / np.hypot(x, y)
        object.__setattr__(self, "directions", ("up", "down") if level else ("left", "right"))
        object.__setattr__(self, "normal", normal * np.sign(normal[int(level)]))


def _by_name(content: Mapping[str, Any], key: str) -> dict[str, Any]:
    shapes = content.get(key, [])
    if not isinstance(shapes, list) or not all(
        isinstance(shape, Mapping) and set(shape) == {"name", "points"} for shape in shapes
    ):
        raise InputError(f'"{key}" must be a list of objects such as {{"name": "door", "points": [[10, 20], ...]}}.')
    named = {_name(shape["name"]): shape["points"] for shape in shapes}
    if len(named) < len(shapes):
        raise InputError(f"Two {key} have the same name. Rename one.")
    return named


def _name(name: object) -> str:
    if not (isinstance(name, str) and name.strip() and len(name) <= MAX_NAME and name.isprintable()):
        raise InputError(f"A zone or line needs a name of 1 to {MAX_NAME} printable characters, not {name!r:.40}.")
    return name


def _numbers(given: Any) -> np.ndarray:
    """Empty, unless all are numbers within the limit."""
    try:
        numbers = np.array(given, float)
    except (TypeError, ValueError, OverflowError):
        return np.empty(0)
    numbers.flags.writeable = False
    return numbers if (np.abs(numbers) <= MAX_COORDINATE).all() else np.empty(0)


def _polygon(name: str, given: ArrayLike) -> np.ndarray:
    corners = _numbers(given)
    if corners.shape[1:] != (2,) or not 3 <= len(corners) <= MAX_CORNERS:
        raise InputError(f"The zone {name!r} needs 3 to {MAX_CORNERS} points [x, y], each within {MAX_COORDINATE}.")
    if cv2.contourArea(cv2.convexHull(corners.astype(np.float32))) <= 1:
        raise InputError(f"The zone {name!r} encloses nothing. Give its corners in pixels, and not in one line.")
    return corners


def _line(name: str, given: ArrayLike) -> Line:
    ends = _numbers(given)
    if ends.shape != (2, 2) or np.linalg.norm(ends[1] - ends[0]) < 2:
        raise InputError(f"The line {name!r} needs two points [x, y] in pixels, apart and within {MAX_COORDINATE}.")
    return Line(ends)


def _size(given: Any) -> tuple[int, int]:
    size = _numbers(given)
    if size.shape != (2,) or (size < 1).any():
        raise InputError("The zones' size must be the [width, height] of the frame that they were drawn on.")
    return int(size[0]), int(size[1])


def _inside(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Unlike cv2.pointPolygonTest, this gives a point on the edge between two zones to just one of them."""
    x, y = points.T
    inside = np.zeros(len(points), bool)
    for edge in zip(corners.tolist(), np.roll(corners, 1, 0).tolist(), strict=True):
        (x1, y1), (x2, y2) = sorted(edge)
        if y1 != y2:
            inside ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
    return inside
