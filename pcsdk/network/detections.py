"""Found objects as arrays, and which of them are the same object."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np


@dataclass(frozen=True)
class Detections:
    """In the frame's pixels."""

    points: np.ndarray  # (n, 2)
    sizes: np.ndarray  # (n, 2)
    scores: np.ndarray
    likeness: (
        np.ndarray
    )  # (n, 2): of detail and kind, to the nearest exemplar; unlike the score, it compares across prompts

    @classmethod
    def join(cls, parts: Iterable["Detections"]) -> "Detections":
        parts = [cls(np.empty((0, 2)), np.empty((0, 2)), np.empty(0), np.empty((0, 2))), *parts]
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray) -> "Detections":
        return Detections(self.points[rows], self.sizes[rows], self.scores[rows], self.likeness[rows])

    def without(self, rows: np.ndarray) -> "Detections":
        return self[np.delete(np.arange(len(self)), rows)]

    def above(self, score: float) -> "Detections":
        return self[self.scores > score]

    @property
    def sides(self) -> np.ndarray:
        return np.sqrt(self.sizes.prod(1))


def close_pairs(first: np.ndarray, second: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Indexes of every pair of points within `reach` in x and y, and of some further apart. Takes near-linear time."""
    if not (len(first) and len(second)):
        return np.empty(0, int), np.empty(0, int)
    band = max(np.abs(first[:, 0]).max(), np.abs(second[:, 0]).max()) * 2 + reach * 3
    wanted, keys = (points[:, 1] // reach * band + points[:, 0] for points in (first, second))
    order = np.argsort(keys)
    middles = (wanted + np.array([[-band], [0], [band]])).ravel()
    starts = np.searchsorted(keys[order], middles - reach)
    lengths = np.searchsorted(keys[order], middles + reach, side="right") - starts
    steps = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    return np.repeat(np.tile(np.arange(len(first)), 3), lengths), order[np.repeat(starts, lengths) + steps]


def same_objects(first: Detections, second: Detections, furthest: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
    """Pair the detections that two passes made of one object, each at most once, nearest first."""
    i, j = close_pairs(first.points, second.points, min(first.sizes.max(initial=2) / 2, furthest))
    reach = (np.minimum(first.sizes[i], second.sizes[j]) / 2).clip(max=furthest)
    distances = np.linalg.norm((first.points[i] - second.points[j]) / reach, axis=1)
    near = np.flatnonzero(distances < 1)
    near = near[np.argsort(distances[near], kind="stable")]
    return first_pairs(i[near], j[near])


def first_pairs(i: np.ndarray, j: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep each pair, in order, whose two indexes are both still free."""
    paired: dict[int, int] = {}
    taken = set()
    for one, other in zip(i.tolist(), j.tolist(), strict=True):
        if one not in paired and other not in taken:
            paired[one] = other
            taken.add(other)
    return np.array(list(paired), int), np.array(list(paired.values()), int)
