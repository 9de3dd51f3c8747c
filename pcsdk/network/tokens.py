"""Prompts as the network takes them. Every prompt is a mask over the feature cells, and a mask pools to a token."""

import numpy as np

from pcsdk.formats.bundle import FEATURE_STRIDE

SIZE_UNIT = 32.0  # the network reads and predicts sizes as logarithms of multiples of this many pixels
TOKEN_WINDOW = 160  # network pixels around an exemplar that the encoder sees
TOKEN_SLOTS = 8  # exemplars that the exported decoder compares one by one


def gaussians(centres: np.ndarray, sigmas: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Sum a unit-mass Gaussian for each (x, y) centre. Centres and (x, y) sigmas are in cells."""
    x, y = (
        np.exp(-0.5 * ((np.arange(cells) + 0.5 - centres[:, [axis]]) / sigmas[:, [axis]]) ** 2) + 1e-12
        for axis, cells in enumerate(shape[::-1])
    )
    return ((y / y.sum(1, keepdims=True)).T @ (x / x.sum(1, keepdims=True))).astype(np.float32)


def box_mask(centres: np.ndarray, sizes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Mark the middle of each box, given in network pixels. A click is a box of no size."""
    return gaussians(centres / FEATURE_STRIDE, (sizes / 4 / FEATURE_STRIDE).clip(0.5), shape)


def size_input(sizes: np.ndarray | None) -> np.ndarray:
    """Whether the exemplars' sizes are known, then their mean log width and log height."""
    if sizes is None:
        return np.zeros(3, np.float32)
    return np.array([1, *np.log(sizes / SIZE_UNIT).mean(0)], np.float32)


def pool(features: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The mask-weighted mean of (channels, height, width) features."""
    return np.einsum("cyx,yx->c", features, mask / mask.sum()).astype(np.float32)


def decoder_inputs(tokens: np.ndarray, sizes: np.ndarray | None) -> dict[str, np.ndarray]:
    """Fill the decoder's slots with (n, channels) tokens: a few are repeated, and many share the slots."""
    slots = [tokens[slot % len(tokens) :: TOKEN_SLOTS].mean(0) for slot in range(TOKEN_SLOTS)]
    return {"anchor": tokens.mean(0), "exemplars": np.stack(slots), "size": size_input(sizes)}
