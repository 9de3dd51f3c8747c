"""Rectangles of a frame, and how they become the encoder's input."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from pcsdk.formats.bundle import ALIGN
from pcsdk.io.pictures import NEUTRAL

MARGIN = 40  # network pixels that a tile sees beyond the part it answers for


class Window(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, frame: np.ndarray) -> "Window":
        return cls(0, 0, frame.shape[1], frame.shape[0])

    @classmethod
    def around(cls, centre: np.ndarray, side: float, frame: np.ndarray) -> "Window":
        """A square about a point, moved or cut to stay inside the frame."""
        extent = np.array(frame.shape[1::-1])
        size = np.minimum(max(round(side), 1), extent)
        corner = np.round(centre - size / 2).clip(0, extent - size).astype(int)
        return cls(*corner.tolist(), *(corner + size).tolist())

    @property
    def corner(self) -> np.ndarray:
        return np.array(self[:2])

    @property
    def size(self) -> np.ndarray:
        return np.array([self.right - self.left, self.bottom - self.top])

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, margin: int, frame: np.ndarray) -> "Window":
        height, width = frame.shape[:2]
        left, top, right, bottom = self
        return Window(
            max(left - margin, 0), max(top - margin, 0), min(right + margin, width), min(bottom + margin, height)
        )

    def overlap(self, other: "Window") -> "Window | None":
        shared = Window(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))
        return shared if (shared.size > 0).all() else None

    def holds(self, points: np.ndarray, slack: float | np.ndarray = 0) -> np.ndarray:
        return ((points >= self.corner - slack) & (points < self.corner + self.size + slack)).all(1)

    def split(self, columns: int, rows: int) -> list["Window"]:
        xs = np.linspace(self.left, self.right, columns + 1).round().astype(int).tolist()
        ys = np.linspace(self.top, self.bottom, rows + 1).round().astype(int).tolist()
        return [Window(x1, y1, x2, y2) for y1, y2 in pairwise(ys) for x1, x2 in pairwise(xs) if x1 < x2 and y1 < y2]


@dataclass(frozen=True)
class View:
    """A window of a frame, scaled and padded for the encoder."""

    pixels: np.ndarray
    window: Window
    scale: np.ndarray  # network pixels per frame pixel, in x and y: rounding makes them differ a little

    @classmethod
    def cut(cls, frame: np.ndarray, window: Window, scale: float) -> "View":
        pixels = resized(frame[window.slices], scale)
        height, width = pixels.shape[:2]
        padding = 0, -height % ALIGN, 0, -width % ALIGN
        padded = cv2.copyMakeBorder(pixels, *padding, cv2.BORDER_CONSTANT, value=(NEUTRAL,) * 3)
        return cls(padded, window, np.array([width, height]) / window.size)

    def to_network(self, points: np.ndarray) -> np.ndarray:
        return (points - self.window.corner) * self.scale

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        return points / self.scale + self.window.corner


def resized(pixels: np.ndarray, scale: float) -> np.ndarray:
    size = max(round(pixels.shape[1] * scale), 1), max(round(pixels.shape[0] * scale), 1)
    # Halving averages four pixels, and is several times faster than INTER_AREA. The last step is too small to alias.
    while pixels.shape[1] >= 2 * size[0] + 1 and pixels.shape[0] >= 2 * size[1] + 1:
        pixels = cv2.resize(pixels, ((pixels.shape[1] + 1) // 2, (pixels.shape[0] + 1) // 2))
    return cv2.resize(pixels, size)


def shrunk(pixels: np.ndarray, longest: int) -> np.ndarray:
    """With no side over `longest`, and never enlarged."""
    return resized(pixels, min(longest / max(pixels.shape[:2]), 1))


def tiles(frame: np.ndarray, region: Window, scale: float, tile: int) -> list[tuple[Window, Window]]:
    """Cover a region with parts that do not overlap. Each comes with the window to encode, which fits the tile."""
    margin, longest = int(MARGIN / scale), int(tile / scale)
    seen = region.grown(margin, frame).size
    columns, rows = (
        1 if whole <= longest else -(-side // (longest - 2 * margin - 1))
        for side, whole in zip(region.size.tolist(), seen.tolist(), strict=True)
    )
    return [(part, part.grown(margin, frame)) for part in region.split(columns, rows)]
