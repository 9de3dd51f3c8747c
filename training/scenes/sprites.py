"""Cut labelled objects out of their photographs, to paste them elsewhere."""

from collections.abc import Sequence

import cv2
import numpy as np

from pcsdk.network.detections import close_pairs
from pcsdk.network.windows import Window, resized
from pcsdk.training.scenes.scene import Scene

MOST = 40  # tries for each kind
SIDE = 48  # an object is outlined at this size
MARGIN = 0.3  # of its box, on each side: the ground that it is told from


def cut_out(photos: Sequence[Scene]) -> list[np.ndarray]:
    """BGRA sprites of each photograph's first kind: those objects that stand alone and have a clear outline."""
    alone = [(photo, index) for photo in photos for index in _alone(photo)]
    chosen = (alone[index] for index in np.random.default_rng(0).permutation(len(alone))[:MOST])
    return [sprite for photo, index in chosen if (sprite := _outline(photo, index)) is not None]


def _alone(photo: Scene) -> np.ndarray:
    """The objects whose boxes lie well inside the picture, and hardly touch any other."""
    wanted = photo.groups[0]
    centres, sizes = (np.concatenate([getattr(group, part) for group in photo.groups]) for part in ("centres", "sizes"))
    i, j = close_pairs(wanted.centres, centres, 2 * float(np.median(wanted.sizes.max(1))))
    touching = (i != j) & (np.abs(centres[i] - centres[j]) < 0.42 * (sizes[i] + sizes[j])).all(1)
    whole = Window.of(photo.image).holds(wanted.centres, -0.6 * wanted.sizes)
    return np.setdiff1d(
        np.flatnonzero(whole & (wanted.sizes.min(1) >= (wanted.sizes.max(1) / 20).clip(6))), i[touching]
    )


def _outline(photo: Scene, index: int) -> np.ndarray | None:
    group = photo.groups[0]
    centre, size, zoom = group.centres[index], group.sizes[index], SIDE / group.sides[index]
    corners = np.r_[centre - size * (0.5 + MARGIN), centre + size * (0.5 + MARGIN)].clip(0).astype(int)
    window = Window(*corners.tolist())
    pixels = resized(photo.image[window.slices], zoom)
    corner = ((centre - size * 0.53 - window.corner) * zoom).clip(1)
    mask = np.zeros(pixels.shape[:2], np.uint8)
    cv2.setRNGSeed(0)  # GrabCut starts from random clusters, and a resumed run must see the same sprites
    box = np.r_[corner, size * zoom * 1.06].astype(int).tolist()
    cv2.grabCut(pixels, mask, box, np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_RECT)
    body = (mask == cv2.GC_PR_FGD).astype(np.uint8)
    x, y, width, height = cv2.boundingRect(body)
    if ((width, height) < size * zoom * (0.75 if group.measured else 0.4)).any() or body.sum() < 0.15 * SIDE**2:
        return None
    return np.dstack([pixels, cv2.GaussianBlur(body * 255, (3, 3), 0)])[y : y + height, x : x + width].copy()
