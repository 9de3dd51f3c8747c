"""Read objects from the decoder's maps."""

import numpy as np

from pcsdk.backends.contract import Arrays
from pcsdk.formats.bundle import MAP_STRIDE
from pcsdk.network.detections import Detections
from pcsdk.network.windows import View

LOWEST_SCORE = 0.1


def read_peaks(view: View, maps: Arrays) -> Detections:
    y, x = np.nonzero(maps["scores"] > LOWEST_SCORE)
    points = view.to_frame((np.c_[x, y] + 0.5) * MAP_STRIDE + maps["offsets"][:, y, x].T)
    sizes = maps["sizes"][:, y, x].T / view.scale
    inside = view.window.holds(points, MAP_STRIDE / view.scale.min())  # not in the padding
    points = points.clip(view.window.corner, view.window.corner + view.window.size - 0.01)
    return Detections(points, sizes, maps["scores"][y, x], maps["likeness"][:, y, x].T)[inside]
