"""A click or a name carries no size, so ask the network at a ladder of scales, and let the rungs vote."""

from collections.abc import Callable

import numpy as np

from pcsdk.network.detections import Detections
from pcsdk.network.model import Model
from pcsdk.network.peaks import read_peaks
from pcsdk.network.tokens import decoder_inputs, pool
from pcsdk.network.windows import View

_FINEST = 2.0


def rungs(model: Model, frame: np.ndarray) -> np.ndarray:
    """Scales an octave apart, down to where an object would fill half the frame."""
    return _FINEST / 2 ** np.arange(max(int(np.log2(_FINEST * min(frame.shape[:2]) / (2 * model.object_side))), 0) + 1)


def look(model: Model, view: View, mask: Callable[[tuple[int, int]], np.ndarray]) -> Detections:
    """The objects that are like what lies under a mask, which is made for the shape of the view's features."""
    maps = model.backend.ask(view.pixels, lambda cells: decoder_inputs(pool(cells, mask(cells.shape[1:]))[None], None))
    return read_peaks(view, maps)


def credence(model: Model, found: Detections, scale: float) -> np.ndarray:
    """The network is most to be believed about objects near its own size."""
    return np.exp(-(np.log2(found.sides * scale / model.object_side) ** 2))


def agreement(votes: Detections, weights: np.ndarray) -> np.ndarray:
    """Each vote's support for the size with the most.

    A part of the object or a group of objects may win a rung, but rarely the rungs beside it too.
    """
    support = np.exp(-2 * np.log2(votes.sides[:, None] / votes.sides) ** 2) * weights
    return support[support.sum(1).argmax()]
