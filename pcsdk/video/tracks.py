"""Follow objects from frame to frame."""

from dataclasses import dataclass, fields

import numpy as np

from pcsdk.network.detections import close_pairs, first_pairs

MEMORY = 1.0  # seconds that an unseen object is waited for
REACH = 0.8  # how far an object may be from where it was expected, in its own sizes
FIRST_REACH = 2.0  # the same, while its speed is unknown
SETTLING = 0.2  # seconds over which speeds are averaged


@dataclass(frozen=True)
class Tracks:
    ids: np.ndarray
    points: np.ndarray  # (n, 2): where each was last seen
    sizes: np.ndarray  # (n, 2)
    velocities: np.ndarray  # (n, 2), a second
    born: np.ndarray
    seen: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Tracks":
        return Tracks(*(getattr(self, column.name)[rows] for column in fields(self)))

    def __add__(self, other: "Tracks") -> "Tracks":
        return Tracks(*(np.concatenate([getattr(part, one.name) for part in (self, other)]) for one in fields(self)))


class Tracker:
    """Expects each object to keep its velocity, and pairs the nearest first. Time is near-linear in their number."""

    def __init__(self) -> None:
        self._made, self._time = 0, 0.0
        self.forget()

    def forget(self) -> None:
        self.tracks = self._new(0, np.empty((0, 2)), np.empty((0, 2)))

    def update(self, time: float, points: np.ndarray, sizes: np.ndarray) -> Tracks:
        """Give the objects' tracks, in their order. `tracks` also holds those that are waited for."""
        old = self.tracks[(time - self.tracks.seen <= MEMORY) | (self.tracks.seen == self._time)]
        now = self._new(time, points, sizes.clip(1))
        i, j = self._pair(old, now, time)
        elapsed = np.maximum(time - old.seen[i], 1e-3)[:, None]
        weight = elapsed / (elapsed + np.minimum(old.seen[i] - old.born[i], SETTLING)[:, None])
        now.velocities[j] = (1 - weight) * old.velocities[i] + weight * (now.points[j] - old.points[i]) / elapsed
        now.ids[j], now.born[j], now.sizes[j] = old.ids[i], old.born[i], (old.sizes[i] + now.sizes[j]) / 2
        self.tracks, self._time = now + old[np.delete(np.arange(len(old.ids)), i)], time
        return now

    def _new(self, time: float, points: np.ndarray, sizes: np.ndarray) -> Tracks:
        count = len(points)
        self._made += count
        ids, times = np.arange(self._made - count, self._made), np.full(count, time, float)
        return Tracks(ids, points.astype(float), sizes.astype(float), np.zeros((count, 2)), times, times.copy())

    def _pair(self, old: Tracks, now: Tracks, time: float) -> tuple[np.ndarray, np.ndarray]:
        expected = old.points + old.velocities * (time - old.seen)[:, None]
        fresh, missed = old.seen == old.born, old.seen < self._time
        reach = np.where(fresh & ~missed, FIRST_REACH, REACH)
        sizes = np.concatenate([old.sizes * reach[:, None], now.sizes * FIRST_REACH])
        i, j = close_pairs(expected, now.points, sizes.max(initial=1))
        distances = np.linalg.norm((expected[i] - now.points[j]) / ((old.sizes[i] + now.sizes[j]) / 2), axis=1)
        near = np.flatnonzero(distances < reach[i])
        # A stray find or a lost track must not take an object from the track that has been following it.
        costs = distances + 0.25 * fresh[i] + 0.25 * missed[i]
        near = near[np.argsort(costs[near], kind="stable")]
        return first_pairs(i[near], j[near])
