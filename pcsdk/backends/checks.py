"""Check what callers hand to a back end, so that each one refuses the same things in the same words."""

from collections.abc import Mapping, Sequence

import numpy as np

from pcsdk.backends.contract import Arrays, Shape
from pcsdk.errors import InputError
from pcsdk.formats.bundle import ALIGN

CLOSED = "The back end is closed. Open the model again."


def check_pixels(pixels: np.ndarray, tile: int) -> None:
    is_bgr = pixels.dtype == np.uint8 and pixels.shape[2:] == (3,)
    if not (is_bgr and all(0 < side <= tile and side % ALIGN == 0 for side in pixels.shape[:2])):
        raise InputError(
            f"The encoder takes uint8 pixels of shape (height, width, 3), each side a multiple of {ALIGN} "
            f"up to {tile}. It got {pixels.dtype} of shape {pixels.shape}."
        )


def check_prompts(prompts: Sequence[Arrays], shapes: Mapping[str, Shape]) -> None:
    expected = {name: ("float32", shape) for name, shape in shapes.items()}
    for prompt in prompts:
        given = {name: (str(array.dtype), array.shape) for name, array in prompt.items()}
        if given != expected:
            raise InputError(f"The decoder takes {expected}. It got {given}. Make the prompt with this model.")
