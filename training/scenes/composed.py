"""Scenes composed from sprites, whose labels are exact."""

import cv2
import numpy as np

from pcsdk.training.scenes.backgrounds import background
from pcsdk.training.scenes.canvas import Canvas
from pcsdk.training.scenes.chance import Rng, log_uniform, pick
from pcsdk.training.scenes.layouts import STYLES, lay_out
from pcsdk.training.scenes.library import Kind, Library
from pcsdk.training.scenes.scene import Scene

LEAST_GIRTH = 9  # pixels


def compose(library: Library, rng: Rng, side: int, size: float, kind: Kind) -> Scene | None:
    """Lay out one kind among others. None if the kind would be camouflaged, or out of view."""
    ground = background(library, rng, side, kind.name)
    if not all(stands_out(sprite, ground.image) for sprite in kind.sprites) and rng.random() < 0.95:
        return None
    ground.names.add(kind.name)
    style = pick(rng, STYLES, (2.5, 2, 1.7, 3.4, 0.7))
    height, width = kind.sprites[0].shape[:2]
    size = max(size, LEAST_GIRTH * max(width / height, height / width) ** 0.5)
    queue = [(kind, size, row) for row in lay_out(rng, side, size, width / height, style)]
    for _ in range(pick(rng, (0, 0, 1, 1, 1, 2))):
        other = library.kind(rng, kind.material if rng.random() < 0.8 else None)
        if not ground.lacks(other.name) or not stands_out(other.sprites[0], ground.image):
            continue
        ground.names.add(other.name)
        if rng.random() < 0.6:  # mixed in among the kind
            other_size, share = size * log_uniform(rng, 0.65, 1.3), rng.uniform(0.1, 0.6)
            queue = [(other, other_size, item[2]) if rng.random() < share else item for item in queue]
        else:
            other_size = min(size * log_uniform(rng, 0.5, 3), side / 2.5)
            rows = lay_out(rng, side, other_size, 1, pick(rng, ("few", "few", "loose", "loose", "grid")))[:30]
            extra = [(other, other_size, row) for row in rows]
            queue = queue + extra if len(extra) < 12 and rng.random() < 0.4 else extra + queue
    canvas = Canvas(rng, ground.image, squash=0 if style == "grid" else pick(rng, (0, 0.06, 0.18)))
    for pasted, pasted_size, row in queue:
        canvas.paste(pasted.name, pick(rng, pasted.sprites), pasted_size, row)
    image, groups = canvas.finish()
    if not (wanted := groups.pop(kind.name, None)):
        return None
    return Scene(image, [wanted, *filter(len, groups.values())], ground.names, ground.photographic)


def stands_out(sprite: np.ndarray, ground: np.ndarray) -> bool:
    """Scenes that nobody could count teach the network only to doubt."""
    mean, spread = cv2.meanStdDev(ground)
    colour, pattern = cv2.meanStdDev(sprite[..., :3], mask=sprite[..., 3] // 128)
    return bool(np.linalg.norm(colour - mean) + pattern.mean() > 45 + 1.2 * spread.mean())
