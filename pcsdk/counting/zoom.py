"""Density-aware zoom: one pass where objects are sparse, and a closer one on each quarter where they crowd."""

from abc import ABC, abstractmethod

import numpy as np

from pcsdk.counting.merging import Part, stitch
from pcsdk.counting.scan import Patch
from pcsdk.network.detections import Detections
from pcsdk.network.model import MAX_SCALE
from pcsdk.network.windows import Window


class Zoom(ABC):
    """Finds count above `threshold`. `least_part` and `seam` are in network pixels, as in `stitch`."""

    def __init__(self, threshold: float, least_part: float, seam: float) -> None:
        self._threshold, self._least_part, self._seam = threshold, least_part, seam

    @abstractmethod
    def _scan(self, region: Window, scale: float) -> list[Patch]:
        """Cover a region with passes."""

    @abstractmethod
    def _prepare(self, regions: list[Window], scale: float) -> None:
        """Make as one batch the passes that are about to be asked for."""

    @abstractmethod
    def _crowded(self, quarters: list[Window], patch: Patch, counted: Detections) -> list[Window]:
        """Those of a patch's quarters that need a closer look."""

    @abstractmethod
    def _zoom(self, quarter: Patch, coarse: Detections, scale: float) -> tuple[Detections, float]:
        """Count a crowded quarter again, with `_count`."""

    def _at_limit(self, quarter: Patch, coarse: Detections) -> Detections:
        """Read a crowded quarter in which the picture holds no more detail."""
        return coarse

    def _count(self, region: Window, scale: float) -> tuple[Detections, float]:
        """The objects, each from exactly one part, and the density's sum."""
        parts = [part for patch in self._scan(region, scale) for part in self._refine(patch)]
        return stitch([part for part, _ in parts], self._seam), sum(mass for _, mass in parts)

    def _refine(self, patch: Patch) -> list[tuple[Part, float]]:
        """Split a patch in four, and count each crowded quarter again at twice the scale."""
        counted, finer = patch.found.above(self._threshold), min(2 * patch.scale, MAX_SCALE)
        columns, rows = np.where(patch.part.size * patch.scale < 2 * self._least_part, 1, 2).tolist()
        quarters = patch.part.split(columns, rows)
        if not (crowded := self._crowded(quarters, patch, counted)):
            return [(Part(patch.part, patch.scale, counted), float(patch.density.sum()))]
        if can_zoom := finer > 1.3 * patch.scale:
            self._prepare(crowded, finer)
        parts = []
        for quarter in map(patch.within, quarters):
            found, mass = counted, float(quarter.density.sum())
            if quarter.part in crowded and can_zoom:
                found, mass = self._zoom(quarter, counted, finer)
            elif quarter.part in crowded:
                found = self._at_limit(quarter, counted)
            parts.append((Part(quarter.part, patch.scale, found), mass))
        return parts
