"""Count one description in a frame, with the core's zoom."""

import numpy as np

from pcsdk.abacus.looks import EVERYTHING, Looks
from pcsdk.abacus.phrases import half, needs_whole_picture, split_place
from pcsdk.abacus.read_outs import read_look
from pcsdk.counting.scan import Patch
from pcsdk.counting.survey import Tally
from pcsdk.counting.zoom import Zoom
from pcsdk.network.detections import Detections
from pcsdk.network.windows import Window

CROWD = 14  # objects of any kind in one look
LONGEST = 2.1  # a look is squeezed into a square, so a longer region is always split


class Survey(Zoom):
    def __init__(self, looks: Looks, description: str, read_out: str) -> None:
        # The network itself leaves out the objects that a cut gives to a neighbour, so there is no seam to mend.
        super().__init__(threshold=-1, least_part=looks.reader.backbone.side / 2 / np.sqrt(LONGEST), seam=0)
        self._looks, self._description, self._read_out = looks, description, read_out
        # "On the left" means the frame's left. Closer looks keep to that half, and are asked only what to count.
        what, place = split_place(description)
        self._what, self._whole = what or EVERYTHING, Window.of(looks.frame)
        self._half = half(self._whole, place)
        self._patches: list[Patch] = []

    def tally(self) -> Tally:
        found, mass = self._count(self._whole, 1)
        return Tally(found, self._patches, mass)

    def _scan(self, region: Window, scale: float) -> list[Patch]:
        """Every look fills the network's square, so the region alone sets its scale."""
        text = self._description if region == self._whole else self._what
        scale = self._looks.reader.backbone.side / float(np.sqrt(region.size.prod()))
        self._patches.append(read_look(self._looks[region, text], region, scale, self._read_out))
        return self._patches[-1:]

    def _prepare(self, regions: list[Window], scale: float) -> None:
        self._looks.prepare(list(filter(None, map(self._half.overlap, regions))), [self._what, EVERYTHING])

    def _crowded(self, quarters: list[Window], patch: Patch, counted: Detections) -> list[Window]:
        """A number says nothing of where the crowd is, so all quarters are counted again or none."""
        crowded = max(len(counted), self._looks[patch.part, EVERYTHING].number) > CROWD
        long = patch.part.size.max() > LONGEST * patch.part.size.min()
        return quarters if (crowded or long) and len(quarters) > 1 and not needs_whole_picture(self._what) else []

    def _zoom(self, quarter: Patch, coarse: Detections, scale: float) -> tuple[Detections, float]:
        self._patches.append(Patch(quarter.part, scale, Detections.join([]), np.zeros((1, 1), np.float32)))
        region = self._half.overlap(quarter.part)
        return self._count(region, scale) if region else (Detections.join([]), 0)
