"""Passes of the network over regions of one frame, a tile at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pcsdk.backends.contract import Arrays
from pcsdk.formats.bundle import MAP_STRIDE
from pcsdk.formats.prompt import Prompt
from pcsdk.network.detections import Detections
from pcsdk.network.model import Model
from pcsdk.network.peaks import read_peaks
from pcsdk.network.windows import View, Window, tiles
from pcsdk.showing.exemplars import encode_exemplars


@dataclass(frozen=True)
class Patch:
    """What one pass saw of one kind in one part of the frame."""

    part: Window
    scale: float
    found: Detections  # also those beyond the part, and those under the threshold
    density: np.ndarray  # objects per cell, over the part

    def within(self, part: Window) -> "Patch":
        cells = self.density.shape[::-1] / self.part.size
        corners = (np.reshape(part, (2, 2)) - self.part.corner) * cells
        return Patch(part, self.scale, self.found, _cells(self.density, corners))


class Scanner:
    """Kinds ask in their order. Each pass also answers for those still to ask, so that they share its encoding."""

    def __init__(self, model: Model, frame: np.ndarray, prompts: Sequence[Prompt]) -> None:
        self.model, self.frame = model, frame
        self._questions = [
            [encode_exemplars(model, exemplars) for exemplars in (prompt.positives, prompt.negatives) if exemplars]
            for prompt in prompts
        ]
        self._passes: dict[tuple[Window, float], list[dict[int, Patch]]] = {}

    def scan(self, kind: int, region: Window, scale: float) -> list[Patch]:
        self.prepare(kind, [region], scale)
        return [kinds[kind] for kinds in self._passes[region, scale]]

    def prepare(self, kind: int, regions: Sequence[Window], scale: float) -> None:
        """Make the passes over several regions as one batch of tiles."""
        new = [region for region in regions if (region, scale) not in self._passes]
        jobs = [(region, tile) for region in new for tile in tiles(self.frame, region, scale, self.model.tile)]
        answers = self.model.backend.map(lambda job: self._tile(kind, *job[1], scale), jobs)
        for (region, _), patches in zip(jobs, answers, strict=True):
            self._passes.setdefault((region, scale), []).append(patches)

    def _tile(self, first: int, part: Window, window: Window, scale: float) -> dict[int, Patch]:
        view = View.cut(self.frame, window, scale)
        questions = self._questions[first:]
        answers = iter(self.model.backend.run(view.pixels, [one for pair in questions for one in pair]))
        corners = view.to_network(np.reshape(part, (2, 2))) / MAP_STRIDE
        patches = {}
        for kind, (_, *negatives) in enumerate(questions, first):
            maps = _without(next(answers), next(answers)) if negatives else next(answers)
            patches[kind] = Patch(part, scale, read_peaks(view, maps), _cells(maps["density"], corners).copy())
        return patches


def _without(wanted: Arrays, unwanted: Arrays) -> Arrays:
    """Clear the cells that are more like a negative exemplar than like any positive one."""
    kept = wanted["likeness"].sum(0) >= unwanted["likeness"].sum(0)
    return {**wanted, "scores": wanted["scores"] * kept, "density": wanted["density"] * kept}


def _cells(density: np.ndarray, corners: np.ndarray) -> np.ndarray:
    low, high = np.round(corners).astype(int)
    left, top = low.clip(0, np.array(density.shape[::-1]) - 1)
    return density[top : max(high[1], top + 1), left : max(high[0], left + 1)]
