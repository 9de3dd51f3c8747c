"""CounTR's test-time normalisation: an exemplar's box holds one object, so more mass there means counting parts."""

from dataclasses import replace

import numpy as np

from pcsdk.counting.survey import Tally
from pcsdk.formats.prompt import Exemplar
from pcsdk.network.detections import close_pairs
from pcsdk.network.windows import Window

WELL_ABOVE_ONE = 1.8


def normalise(tally: Tally) -> Tally:
    """Divide the count by the mean mass in the exemplars' boxes, if that is well above one."""
    boxes = [one for one in tally.shown if not one.clicked]
    if not boxes or (mass := np.mean([_mass_in(tally, one) for one in boxes])) < WELL_ABOVE_ONE:
        return tally
    found, reach = tally.found, boxes[0].size / boxes[0].zoom / 2
    i, j = close_pairs(found.points, found.points, reach.max())
    outshone = (found.scores[j] > found.scores[i]) & (np.abs(found.points[i] - found.points[j]) < reach).all(1)
    order = np.lexsort((-found.scores, np.bincount(i[outshone], minlength=len(found))))
    return replace(tally, found=found[order[: round(len(found) / mass)]], mass=float(tally.mass / mass))


def _mass_in(tally: Tally, exemplar: Exemplar) -> float:
    centre, reach = exemplar.picture_centre, exemplar.size / exemplar.zoom / 2
    box = Window(*np.round(np.r_[centre - reach, centre + reach]).astype(int).tolist())
    return sum(float(one.within(part).density.sum()) for one in tally.first_pass if (part := box.overlap(one.part)))
