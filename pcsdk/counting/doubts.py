"""Reasons not to trust a count."""

from enum import Enum

import numpy as np

from pcsdk.counting.survey import Tally

LEAST_SIDE = 8  # frame pixels
UNSURE = 0.25  # a score within this of even odds is a close call


class Doubt(Enum):
    DISAGREEMENT = "disagreement"
    CLOSE_CALLS = "close-calls"
    EXEMPLAR_MISSED = "exemplar-missed"
    TOO_SMALL = "too-small"

    @property
    def advice(self) -> str:
        return _ADVICE[self]


_ADVICE = {
    Doubt.DISAGREEMENT: "the objects found and the density disagree. Mark more examples, and any look-alikes.",
    Doubt.CLOSE_CALLS: "many objects were only just counted, or only just left out. Mark more examples.",
    Doubt.EXEMPLAR_MISSED: "an object that you marked was not found. Draw a tight box around one whole object.",
    Doubt.TOO_SMALL: f"the objects are under {LEAST_SIDE} pixels across. Move closer, or raise the resolution.",
}


def find_doubts(tally: Tally) -> tuple[Doubt, ...]:
    found, shown = tally.found, tally.shown
    sides = found.sides if found else [one.side for one in shown]
    signs = {
        Doubt.DISAGREEMENT: abs(len(found) - tally.mass) > 0.25 * max(len(found), tally.mass) + 1,
        Doubt.CLOSE_CALLS: _close_calls(tally) > 0.75 * len(found) + 1,
        Doubt.EXEMPLAR_MISSED: any(
            not (np.abs(found.points - one.picture_centre) <= one.size / one.zoom / 2 + 1).all(1).any()
            for one in shown
            if one.name is None
        ),
        Doubt.TOO_SMALL: len(sides) and np.median(sides) < LEAST_SIDE,
    }
    return tuple(doubt for doubt, seen in signs.items() if seen)


def _close_calls(tally: Tally) -> int:
    scores = (patch.found.scores[patch.part.holds(patch.found.points)] for patch in tally.first_pass)
    return sum(int((np.abs(some - 0.5) < UNSURE).sum()) for some in scores)
