"""Count one kind: find its scale, zoom where its objects crowd, and look from afar where they are large."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcsdk.counting.crowds import read_crowd
from pcsdk.counting.merging import SEAM, overlay, stitch_patches
from pcsdk.counting.scan import Patch, Scanner
from pcsdk.counting.zoom import Zoom
from pcsdk.formats.prompt import Exemplar
from pcsdk.network.detections import Detections, close_pairs
from pcsdk.network.model import MAX_SCALE
from pcsdk.network.windows import Window

# Lengths, as multiples of the side at which the model sees objects best.
TINY = 0.55
SMALL = 0.7
LARGE = 1.6
CLOSE = 0.45  # centres nearer than this begin to merge
LEAST_PART = 3  # zoom splits no further

CROWD, CROWD_SHARE = 4, 0.45  # a zoom costs a pass, so it takes more small or touching objects than both

HINT = 0.25  # a score too low to count, but enough to say where to look
SURE = 0.6
FAINT = 0.75  # as the best score in a picture
AFAR = 3.0  # a look from afar shrinks the picture by this much, and so costs a ninth of a pass
GOOD_FIT = 0.4
SURE_FIT = 0.5
CLEARLY = 0.25  # better, in fit
LONE = 0.25  # in likeness
STRANGE = 0.3  # finds whose likeness is this far under the usual are of another kind
VERY_STRANGE = 0.5


@dataclass(frozen=True)
class Tally:
    found: Detections
    patches: list[Patch]  # coarse to fine
    mass: float  # the density's sum, each place read at its finest scale
    shown: Sequence[Exemplar] = ()  # the exemplars that were marked on this very frame

    @property
    def first_pass(self) -> list[Patch]:
        return [patch for patch in self.patches if patch.scale == self.patches[0].scale]


class Survey(Zoom):
    def __init__(self, scanner: Scanner, kind: int) -> None:
        super().__init__(scanner.model.threshold, LEAST_PART * scanner.model.object_side, SEAM)
        self._scanner, self._kind = scanner, kind
        self._model, self._whole = scanner.model, Window.of(scanner.frame)
        self._patches: list[Patch] = []
        self._looks: dict[float, Detections] = {}
        self._fits: dict[float, float] = {}

    def search(self, likely: list[float]) -> float | None:
        """For a prompt from another picture: the scale that suits the objects here, or None if the kind is absent."""
        tried: list[float] = []
        for start in (*likely, min(likely) / AFAR):
            scale: float | None = start
            for _ in range(3):
                if scale is None or any(abs(np.log2(scale / done)) < 0.3 for done in tried):
                    break
                tried.append(scale)
                scale = self._corrected(scale)
            # The network prefers parts of objects to nothing, so a later scale must be clearly better.
            best = max(tried, key=lambda one: self._fit(one) + CLEARLY * (one in likely and self._fit(one) > 0))
            if self._fit(best) > GOOD_FIT:
                break
        return best if self._fit(best) > 0 else None

    def tally(self, scale: float) -> Tally:
        found, mass = self._count(self._whole, scale)
        return Tally(self._add_large(found, scale), self._patches, mass)

    def is_sure(self, scale: float) -> bool:
        """Whether a prompt from another picture suits this one well enough to count with."""
        total = self._look(scale).above(HINT).scores.sum()
        return bool(self._fit(scale) > min(SURE_FIT, 0.8 * total / (total + 1)))  # a lone object never fits better

    def likeliest(self, scale: float) -> Detections:
        """The few finds of about the right size that are most surely of the kind."""
        found = self._look(scale).above(self._model.threshold)
        sides = self._sides(found, scale)
        found = found[(sides > SMALL) & (sides < 2)]
        return found[np.argsort(-found.scores * found.likeness.sum(1))[:3]]

    def _look(self, scale: float) -> Detections:
        if scale not in self._looks:
            self._looks[scale] = stitch_patches(self._scanner.scan(self._kind, self._whole, scale))
        return self._looks[scale]

    def _sides(self, found: Detections, scale: float) -> np.ndarray:
        return found.sides * scale / self._model.object_side

    def _corrected(self, scale: float) -> float | None:
        """A better scale, going by the sizes found at this one."""
        if not self._fit(scale):
            return None
        hints = self._look(scale).above(HINT)
        octaves = np.average(np.log2(self._sides(hints, scale)), weights=hints.scores**2)
        # Sizes far from the usual are underestimated, so overshoot. Half-octave steps let kinds share passes.
        return min(scale * 2.0 ** (-round(2.6 * octaves) / 2), MAX_SCALE) if abs(octaves) > 0.6 else None

    def _fit(self, scale: float) -> float:
        """How sure the network is at this scale, in 0..1. Zero if nothing that it finds is like the exemplars."""
        if scale not in self._fits:
            self._fits[scale] = self._measure_fit(scale)
        return self._fits[scale]

    def _measure_fit(self, scale: float) -> float:
        hints = self._look(scale).above(HINT)
        if not hints:
            return 0
        # Among many finds one is alike by chance, so a lone one must be far more alike. So must faint ones.
        kind, faintness = hints.likeness[:, 1], max(FAINT - hints.scores.max(), 0)
        if max(np.quantile(kind, 0.8), kind.max() - LONE) - 0.3 * faintness < self._model.least_likeness:
            return 0
        right_size = np.exp(-0.35 * np.log2(self._sides(hints, scale)) ** 2)
        return float((hints.scores**2 * right_size).sum() / (hints.scores.sum() + 1))

    def _scan(self, region: Window, scale: float) -> list[Patch]:
        patches = self._scanner.scan(self._kind, region, scale)
        self._patches += patches
        if self._is_littered:
            return [replace(one, found=one.found[self._sides(one.found, self._scale) > SMALL]) for one in patches]
        return patches

    def _prepare(self, regions: list[Window], scale: float) -> None:
        self._scanner.prepare(self._kind, regions, scale)

    def _at_limit(self, quarter: Patch, coarse: Detections) -> Detections:
        return read_crowd(quarter, self._model.threshold)

    def _zoom(self, patch: Patch, coarse: Detections, scale: float) -> tuple[Detections, float]:
        """Small objects of the kind grow more like the exemplars when enlarged. Other small things do not."""
        kept = len(self._patches)
        fine, mass = self._count(patch.part, scale)
        before, after = (self._usual_likeness - _likeness(one[patch.part.holds(one.points)]) for one in (coarse, fine))
        if before < STRANGE or after < (STRANGE / 2 if before > VERY_STRANGE else STRANGE):
            return overlay(coarse[self._sides(coarse, scale) > LARGE], fine), mass
        del self._patches[kept:]
        return coarse[self._sides(coarse, patch.scale) > SMALL], float(patch.density.sum())

    @cached_property
    def _usual_likeness(self) -> float:
        """Of the sure finds that have the exemplars' own size."""
        sure = self._look(self._scale).above(SURE)
        return _likeness(sure[np.abs(np.log(self._sides(sure, self._scale))) < 0.3])

    @cached_property
    def _is_littered(self) -> bool:
        """Distance shrinks a kind by degrees. Tiny finds with few of middling size may be debris, so look closely."""
        found = self._look(self._scale).above(self._model.threshold)
        sides = self._sides(found, self._scale)
        tiny, middling = found[sides < TINY], int(((sides >= TINY) & (sides < 0.8)).sum())
        if len(tiny) <= max(CROWD, 8 * middling) or self._usual_likeness - _likeness(tiny) < STRANGE:
            return False
        scale = min(self._model.object_side / float(np.median(tiny.sides)), MAX_SCALE)
        middle = tiny.points[np.linalg.norm(tiny.points - np.median(tiny.points, 0), axis=1).argmin()]
        sample = Window.around(middle, 2 * LEAST_PART * self._model.object_side / scale, self._scanner.frame)
        close = stitch_patches(self._scanner.scan(self._kind, sample, scale)).above(self._model.threshold)
        return self._usual_likeness - _likeness(close) > STRANGE / 2

    @property
    def _scale(self) -> float:
        """Of the first pass."""
        return self._patches[0].scale

    def _crowded(self, parts: list[Window], patch: Patch, found: Detections) -> list[Window]:
        reach = CLOSE * self._model.object_side / patch.scale
        i, j = close_pairs(found.points, found.points, reach)
        tight = self._sides(found, patch.scale) < SMALL
        tight[i[(i != j) & (np.linalg.norm(found.points[i] - found.points[j], axis=1) < reach)]] = True
        inside = {part: tight[part.holds(found.points)] for part in parts}
        return [part for part in parts if inside[part].sum() > max(CROWD, CROWD_SHARE * len(inside[part]))]

    def _add_large(self, found: Detections, scale: float) -> Detections:
        sides = self._sides(self._look(scale).above(HINT), scale)
        room = self._whole.size.min() * scale / AFAR > 1.5 * self._model.object_side
        if not (room and (sides > LARGE).any()):
            return found
        afar = self._look(scale / AFAR).above(self._model.threshold)
        large = afar[self._sides(afar, scale) > LARGE]
        found = overlay(large, found)
        return self._add_large(found, scale / AFAR) if (self._sides(large, scale / AFAR) > LARGE).any() else found


def _likeness(found: Detections) -> float:
    return float(np.median(found.likeness.sum(1))) if found else 0
