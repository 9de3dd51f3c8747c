"""Scenes cut from labelled photographs."""

import cv2
import numpy as np

from pcsdk.io.pictures import NEUTRAL
from pcsdk.network.windows import Window
from pcsdk.training.scenes.backgrounds import background
from pcsdk.training.scenes.chance import Rng, pick
from pcsdk.training.scenes.colours import any_shift, recolour
from pcsdk.training.scenes.library import Library
from pcsdk.training.scenes.scene import MIN_VISIBLE, Group, Scene

_CORNERS = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])


def cut(library: Library, rng: Rng, side: int, size: float, photo: Scene) -> Scene | None:
    """Cut a window, scaled so that one of the photograph's objects is `size` pixels. None if no object shows."""
    wanted = photo.groups[0]
    chosen = rng.integers(len(wanted))
    size = size if wanted.measured else min(size * 0.85, 40)  # a guessed size is the gap, and the object is smaller
    upright = wanted.name == "person"
    matrix, shift = any_view(rng, side, photo, min(size / wanted.sides[chosen], 5), wanted.centres[chosen], upright)
    ground = Scene(np.full((side, side, 3), NEUTRAL, np.uint8), [], set(), photographic=False)
    if (np.abs(matrix) @ photo.image.shape[1::-1] < side).any() and rng.random() < 0.7:
        ground = background(library, rng, side, wanted.name)
    scene = show(photo, matrix, shift, ground.image)
    scene.names |= ground.names
    if not upright and rng.random() < 0.2:
        scene.image = recolour(scene.image, *any_shift(rng))
    return scene if scene.groups[0] else None


def any_view(
    rng: Rng, side: int, photo: Scene, scale: float, centre: np.ndarray, upright: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A matrix and a shift that stretch, flip and turn a photograph, and bring `centre` into the window."""
    matrix = np.diag(scale * np.exp(rng.normal(0, 0.1) * np.array([1, -1])) * (pick(rng, (1, -1)), 1))
    if not upright and rng.random() < 0.4:
        matrix = np.linalg.matrix_power(np.array([[0, -1], [1, 0]]), int(rng.integers(1, 4))) @ matrix
    corners = (_CORNERS * photo.image.shape[1::-1]) @ matrix.T
    limits = np.sort([-corners.min(0), side - corners.max(0)], 0)
    return matrix, (rng.uniform(0.15, 0.85, 2) * side - matrix @ centre).clip(*limits)


def show(photo: Scene, matrix: np.ndarray, shift: np.ndarray, ground: np.ndarray) -> Scene:
    """Draw a view of a photograph over a square ground. Its first group may come out empty."""
    side = len(ground)
    seen = (_CORNERS * side - shift) @ np.linalg.inv(matrix).T
    extent = np.array(photo.image.shape[1::-1])
    low, high = (seen.min(0) - 4).clip(0, extent - 1).astype(int), (seen.max(0) + 5).clip(1, extent).astype(int)
    window = Window(*low.tolist(), *high.tolist())
    source, scale = photo.image[window.slices], abs(np.linalg.det(matrix)) ** 0.5
    if scale < 0.75:  # warping alone would alias
        shape = np.ceil(window.size * scale * 1.2).astype(int).tolist()
        source = cv2.resize(source, shape, interpolation=cv2.INTER_AREA)
    warp = matrix * window.size / source.shape[1::-1]
    warp = np.c_[warp, shift + matrix @ low + warp.sum(1) / 2 - 0.5]  # OpenCV counts from the first pixel's centre
    image = cv2.warpAffine(source, warp, (side, side), ground, borderMode=cv2.BORDER_TRANSPARENT)
    first, *others = (_move(group, matrix, shift, side) for group in photo.groups)
    return Scene(image, [first, *filter(len, others)], set(photo.names), photographic=True)


def _move(group: Group, matrix: np.ndarray, shift: np.ndarray, side: int) -> Group:
    """A box turns as the ellipse inside it would."""
    centres, sizes = group.centres @ matrix.T + shift, np.sqrt(group.sizes**2 @ matrix.T**2)
    low, high = (centres - sizes / 2).clip(0, side), (centres + sizes / 2).clip(0, side)
    moved = Group(group.name, (low + high) / 2, sizes, (high - low).prod(1) / sizes.prod(1), group.measured)
    return moved[moved.visible >= MIN_VISIBLE]
