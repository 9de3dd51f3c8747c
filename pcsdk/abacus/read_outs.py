"""The two ways from a look to objects: the number that was written, and the objectness map's components."""

import cv2
import numpy as np

from pcsdk.abacus.looks import Look
from pcsdk.abacus.objectness import SIGMA
from pcsdk.counting.crowds import read_crowd
from pcsdk.counting.scan import Patch
from pcsdk.network.detections import Detections
from pcsdk.network.windows import Window

READ_OUTS = ("number", "components")
THRESHOLD = 0.4
FINE = 4  # the map is enlarged this much, so that blobs part where they narrow


def read_look(look: Look, part: Window, scale: float, read_out: str) -> Patch:
    """The patch's objects come from one read-out, and its density adds up to the other's count."""
    components, share = find_components(look.objectness, part), look.objectness / look.objectness.sum()
    if read_out == "components":
        return Patch(part, scale, components, share * look.number)
    heat = _enlarged(look.objectness)
    summits = _objects(heat, heat == cv2.dilate(heat, np.ones((2 * FINE + 1,) * 2)), part)
    found = read_crowd(Patch(part, scale, summits, share * look.number), threshold=1)  # no score is above that
    return Patch(part, scale, found, share * len(components))


def find_components(objectness: np.ndarray, part: Window) -> Detections:
    heat = _enlarged(objectness)
    return _objects(heat, heat > THRESHOLD, part)


def _enlarged(objectness: np.ndarray) -> np.ndarray:
    return cv2.resize(objectness, None, fx=FINE, fy=FINE, interpolation=cv2.INTER_CUBIC).clip(1e-6, 1)


def _objects(heat: np.ndarray, marked: np.ndarray, part: Window) -> Detections:
    """One for each connected patch of marked cells. The map shows only their usual size, so all get that."""
    count, labels, _, centres = cv2.connectedComponentsWithStats(marked.astype(np.uint8), connectivity=4)
    scores = np.zeros(count)
    np.maximum.at(scores, labels.astype(int), heat)
    scores, cell = scores[1:], part.size / heat.shape[::-1]
    side = np.sqrt(heat.sum() / (2 * np.pi * max(scores.sum(), 1e-6))) / SIGMA
    sizes = np.full((count - 1, 2), min(side, len(heat)) * np.sqrt(cell.prod()))
    return Detections(part.corner + (centres[1:] + 0.5) * cell, sizes, scores, np.zeros((count - 1, 2)))
