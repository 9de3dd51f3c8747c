"""Join what several passes found, so that each object is counted once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcsdk.counting.scan import Patch
from pcsdk.network.detections import Detections, close_pairs, same_objects
from pcsdk.network.windows import Window

SEAM = 8  # network pixels by which two passes may disagree on where an object is


class Part(NamedTuple):
    window: Window
    scale: float
    found: Detections


def stitch(parts: Sequence[Part], seam: float = SEAM) -> Detections:
    """Join the finds of neighbouring parts. An object on a seam goes to exactly one.

    With no `seam`, each part has itself left out the objects that belong to its neighbours.
    """
    if len(parts) == 1:
        ((part, scale, found),) = parts
        return found[part.holds(found.points, seam / scale)]
    inner, border = [], Detections.join([])
    for part, scale, found in parts:
        deep = part.holds(found.points, -2 * seam / scale)
        inner.append(found[deep])
        new = found[~deep & part.holds(found.points, seam / scale)]
        near = np.flatnonzero(part.holds(border.points, 2 * seam / scale))
        old, twins = same_objects(border[near], new, 2 * seam / scale)
        better = new.scores[twins] > border.scores[near[old]]
        border = Detections.join([border.without(near[old[better]]), new.without(twins[~better])])
    return Detections.join([*inner, border])


def stitch_patches(patches: Sequence[Patch]) -> Detections:
    return stitch([Part(patch.part, patch.scale, patch.found) for patch in patches])


def overlay(large: Detections, fine: Detections) -> Detections:
    """Add a coarse pass's large objects to a fine pass, which misses them or sees them in pieces.

    A large object is passed over where it covers a group that the fine pass is surer of.
    """
    i, j = close_pairs(large.points, fine.points, large.sizes.max(initial=2) / 2)
    inside = np.linalg.norm((fine.points[j] - large.points[i]) / large.sizes[i], axis=1) < 0.42
    i, j = i[inside], j[inside]
    surest = np.zeros(len(large))
    np.maximum.at(surest, i, fine.scores[j])
    wins = large.scores > surest
    return Detections.join([large[wins], fine.without(j[wins[i]])])
