"""Where peaks merge, the density still holds the count."""

import numpy as np

from pcsdk.counting.scan import Patch
from pcsdk.network.detections import Detections


def read_crowd(patch: Patch, threshold: float) -> Detections:
    """As many objects as the density says, if that is more than the peaks say.

    The weaker peaks make up the number. Past those, the strongest cells of the density do, with a score of zero.
    """
    found = patch.found[patch.part.holds(patch.found.points)]
    wanted = max(round(float(patch.density.sum())), len(found.above(threshold)))
    found = found[np.argsort(-found.scores, kind="stable")[:wanted]]
    if not found or len(found) == wanted:
        return found
    cell = patch.part.size / patch.density.shape[::-1]
    free = patch.density.copy()
    x, y = ((found.points - patch.part.corner) / cell).astype(int).T
    free[y, x] = 0
    mass = free.cumsum()
    missing = wanted - len(found)
    y, x = np.unravel_index(np.searchsorted(mass, (np.arange(missing) + 0.5) / missing * mass[-1]), free.shape)
    points = patch.part.corner + (np.c_[x, y] + 0.5) * cell
    sizes, likeness = (np.tile(np.median(column, 0), (missing, 1)) for column in (found.sizes, found.likeness))
    return Detections.join([found, Detections(points, sizes, np.zeros(missing), likeness)])
