"""Check the boxes, clicks and masks that users pass, and give them one form."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from pcsdk.errors import InputError
from pcsdk.io.pictures import read_mask

Masks = ArrayLike | os.PathLike[str] | Sequence[ArrayLike | os.PathLike[str]]
MAX_MARKS = 256


@dataclass(frozen=True)
class Mark:
    """One object that the user showed, in the frame's pixels."""

    centre: np.ndarray
    size: np.ndarray | None = None  # a click has none
    mask: np.ndarray | None = None  # covers the box

    def covers(self, point: np.ndarray) -> bool:
        return self.size is not None and bool((np.abs(point - self.centre) <= self.size / 2).all())


def parse_numbers(text: str) -> list[float]:
    """A box or a point as people type it."""
    try:
        return [float(part) for part in text.strip("()[] ").split(",")]
    except ValueError:
        raise InputError(f"{text!r:.60} is not numbers with commas between them, as in 10,20,60,70") from None


def read_marks(
    shape: tuple[int, ...], box: ArrayLike | None, point: ArrayLike | None, mask: Masks | None
) -> list[Mark]:
    extent = np.array(shape[1::-1], float)
    marks = [_box(row, extent) for row in _rows(box, "box", "x1, y1, x2, y2")]
    marks += [_point(row, extent) for row in _rows(point, "point", "x, y")]
    _check_number(len(marks))
    for one in _masks(mask):
        marks += _patches(one, shape[:2])
        _check_number(len(marks))
    return marks


def _check_number(marks: int) -> None:
    if marks > MAX_MARKS:
        raise InputError(f"{marks} objects are marked, and the limit is {MAX_MARKS}. A few are enough.")


def _rows(values: ArrayLike | None, name: str, form: str) -> np.ndarray:
    length = form.count(",") + 1
    try:
        rows = np.asarray([] if values is None else values, float)
        if rows.size and (rows.ndim not in (1, 2) or rows.shape[-1] != length):
            raise ValueError
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"A {name} must be ({form}) in pixels, or a list of those, not {values!r:.80}.") from None
    _check_number(rows.size // length)
    if not np.isfinite(rows).all():
        raise InputError(f"A {name} holds NaN or infinity: {rows.tolist()!r:.80}. Give ({form}) in pixels.")
    return rows.reshape(-1, length)


def _show(row: np.ndarray) -> str:
    return f"({', '.join(f'{value:g}' for value in row)})"


def _outside(name: str, row: np.ndarray, extent: np.ndarray) -> InputError:
    return InputError(
        f"The {name} {_show(row)} lies outside the picture, which is {extent[0]:g} wide and {extent[1]:g} high. "
        "Give x before y, in pixels from the top left corner."
    )


def _box(row: np.ndarray, extent: np.ndarray) -> Mark:
    size = row[2:] - row[:2]
    if (size <= 0).any():
        raise InputError(
            f"The box {_show(row)} is {'reversed' if (size < 0).any() else 'empty'}. "
            "Give two corners, (x1, y1, x2, y2) with x1 < x2 and y1 < y2, not a width and a height."
        )
    if (size < 2).any():
        raise InputError(f"The box {_show(row)} is under 2 pixels across. Give pixels, not fractions of the picture.")
    low, high = row[:2].clip(0, extent), row[2:].clip(0, extent)
    if (high - low < size / 2).any():  # a box may overhang, as its object may
        raise _outside("box", row, extent)
    return Mark((low + high) / 2, high - low)


def _point(row: np.ndarray, extent: np.ndarray) -> Mark:
    if (row < 0).any() or (row > extent).any():
        raise _outside("point", row, extent)
    return Mark(row)


def _masks(mask: Masks | None) -> list[np.ndarray]:
    if mask is None or (isinstance(mask, list | tuple) and not mask):
        return []
    if isinstance(mask, str | os.PathLike):
        return [read_mask(mask)]
    if isinstance(mask, list | tuple) and not all(_array(row).ndim == 1 for row in mask):
        return [array for one in mask for array in _masks(np.asarray(None) if one is None else one)]
    array = _array(mask)
    return list(array) if array.ndim == 3 and array.shape[2] > 4 else [array]


def _array(mask: object) -> np.ndarray:
    try:
        return np.asarray(mask)
    except ValueError:
        raise InputError("A mask's rows must all have the same length. Give an array of the picture's shape.") from None


def _patches(mask: np.ndarray, shape: tuple[int, ...]) -> list[Mark]:
    """Each connected patch is one object; specks are not."""
    if mask.shape[:2] != shape or mask.ndim > 3 or not mask.size or mask.dtype.kind not in "buif":
        raise InputError(
            f"A mask must be a boolean array of the picture's shape {shape}, not {mask.dtype} {mask.shape}."
        )
    marked = mask > mask.max() / 2 if mask.dtype.kind == "f" else mask > 0
    marked = marked[..., :3].any(2) if marked.ndim == 3 else marked
    if marked.all() or not marked.any():
        raise InputError(f"The mask is {'full' if marked.any() else 'empty'}. Set it on one object and clear the rest.")
    left, top, width, height = cv2.boundingRect(marked := np.asarray(marked, np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(marked[top : top + height, left : left + width])
    areas = stats[1:, cv2.CC_STAT_AREA]
    kept = 1 + np.flatnonzero(areas >= 0.1 * areas.max())
    _check_number(len(kept))
    return [
        Mark(np.array([left + x + w / 2, top + y + h / 2]), np.array([w, h], float), labels[y : y + h, x : x + w] == n)
        for n, (x, y, w, h, _) in zip(kept, stats[kept], strict=True)
    ]
