"""Kinds made of distinct parts in a row, such as a head on a body. Each part alone would pass for an object."""

from itertools import pairwise

import cv2
import numpy as np

from pcsdk.training.scenes.chance import Rng, pick

WIDTH = 48
OVERLAP = 0.38  # of the shorter of two neighbouring parts


def join(rng: Rng, bodies: list[np.ndarray], heads: list[np.ndarray]) -> list[np.ndarray]:
    """Four BGRA sprites of one kind, some of them taller than others."""
    widths = [*rng.uniform(0.4, 0.8, pick(rng, (1, 1, 2))), 1.0]
    heights, variety = np.exp(rng.normal(0, 0.2, len(widths))) * widths, pick(rng, (0.03, 0.15, 0.3))
    sprites = []
    for _ in range(4):
        sizes = (WIDTH * np.c_[widths, heights * np.exp(rng.normal(0, variety, len(widths)))]).clip(8).astype(int)
        sources = [pick(rng, heads) for _ in widths[1:]] + [pick(rng, bodies)]
        sprites.append(_stack([cv2.resize(one, size) for one, size in zip(sources, sizes.tolist(), strict=True)]))
    return sprites


def _stack(parts: list[np.ndarray]) -> np.ndarray:
    tops = [0]
    for above, below in pairwise(parts):
        tops.append(tops[-1] + len(above) - int(OVERLAP * min(len(above), len(below))))
    whole = np.zeros((tops[-1] + len(parts[-1]), WIDTH, 4), np.uint8)
    for part, top in reversed(list(zip(parts, tops, strict=True))):
        left = (WIDTH - part.shape[1]) // 2
        place = whole[top : top + len(part), left : left + part.shape[1]]
        np.copyto(place, part, where=part[..., 3:] >= np.minimum(place[..., 3:], 128))
    return whole
