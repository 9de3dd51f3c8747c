"""The cut-outs and textures that come with pcsdk, each kept as one sheet of square cells."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

PACK = Path(__file__).parent.parent / "pack"


def packed_sprites() -> list[np.ndarray]:
    cells = _cells("cutouts.webp", 96)
    bounds = (cv2.boundingRect(cell[..., 3].copy()) for cell in cells)
    return [
        cell[y : y + height, x : x + width].copy() for cell, (x, y, width, height) in zip(cells, bounds, strict=True)
    ]


def packed_names() -> list[str]:
    """Of the sprites, in their order."""
    return (PACK / "names.txt").read_text("utf-8").split()


def packed_textures() -> list[np.ndarray]:
    return [cv2.resize(np.tile(cell[..., :3], (2, 2, 1)), (384, 384)) for cell in _cells("textures.webp", 128)]


def _cells(name: str, side: int) -> np.ndarray:
    with Image.open(PACK / name) as image:
        sheet = cv2.cvtColor(np.asarray(image.convert("RGBA")), cv2.COLOR_RGBA2BGRA)
    return sheet.reshape(-1, side, image.width // side, side, 4).swapaxes(1, 2).reshape(-1, side, side, 4)
