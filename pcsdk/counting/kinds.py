"""Count one or several kinds in a frame, with each object given to one of them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from pcsdk.counting.scale_prior import normalise
from pcsdk.counting.scan import Scanner
from pcsdk.counting.survey import Survey, Tally
from pcsdk.formats.marks import MAX_MARKS, Mark
from pcsdk.formats.prompt import Prompt
from pcsdk.network.detections import Detections, same_objects
from pcsdk.network.model import Model
from pcsdk.showing.exemplars import make_exemplar, shown_in, typical_side

SHARED_PASS = 2.0  # kinds whose sizes are within this factor share their passes
SNUG = 1.06
NOTHING = Tally(Detections.join([]), [], 0)


def tally_kinds(model: Model, frame: np.ndarray, prompts: Sequence[Prompt], scale_prior: bool) -> list[Tally]:
    shown = [shown_in(frame, prompt.positives) for prompt in prompts]
    # A prompt may have no exemplars, but only a name that is not in view.
    sides = {kind: typical_side(shown[kind] or one.positives) for kind, one in enumerate(prompts) if one.positives}
    tallies = dict.fromkeys(range(len(prompts)), NOTHING)
    for group in _similar_sizes(sides):
        scanner = Scanner(model, frame, [prompts[kind] for kind in group])
        side = float(np.sqrt(sides[group[0]] * sides[group[-1]]))
        for slot, kind in enumerate(group):
            survey = Survey(scanner, slot)
            if shown[kind]:
                tally = replace(survey.tally(_scale(model, frame, side)), shown=shown[kind])
                tallies[kind] = normalise(tally) if scale_prior else tally
            else:
                tallies[kind] = _tally_elsewhere(survey, model, frame, prompts[kind], side)
    return _share_out(list(tallies.values()))


def _tally_elsewhere(survey: Survey, model: Model, frame: np.ndarray, prompt: Prompt, side: float) -> Tally:
    """With a prompt from another picture. If the kind looks different here, its likeliest finds join the exemplars."""
    if not (scale := survey.search([_scale(model, frame, one) for one in _likely_sides(side, frame, prompt)])):
        return NOTHING
    if survey.is_sure(scale):
        return survey.tally(scale)
    if not (likeliest := survey.likeliest(scale)):
        return NOTHING
    marks = map(Mark, likeliest.points, likeliest.sizes.clip(2))
    local = [replace(make_exemplar(model, frame, mark, False), name=prompt.positives[0].name) for mark in marks]
    scanner = Scanner(model, frame, [Prompt((*local, *prompt.exemplars)[:MAX_MARKS])])
    return Survey(scanner, 0).tally(_scale(model, frame, typical_side(local)))


def _scale(model: Model, frame: np.ndarray, side: float) -> float:
    """A frame that would just overflow a tile shrinks to fit it, which saves a second tile and the overlap."""
    wanted, fitting = model.scale_for(side), model.tile / (max(frame.shape[:2]) + 0.1)
    return fitting if fitting < wanted < SNUG * fitting else wanted


def _similar_sizes(sides: dict[int, float]) -> list[list[int]]:
    groups: list[list[int]] = []
    for kind in sorted(sides, key=sides.__getitem__):
        if not groups or sides[kind] > SHARED_PASS * sides[groups[-1][0]]:
            groups.append([])
        groups[-1].append(kind)
    return groups


def _likely_sides(side: float, frame: np.ndarray, prompt: Prompt) -> list[float]:
    """A frame of another size shows either more of the same, or the same at another resolution. Cheapest first."""
    stretch = np.mean(
        [np.sqrt(frame.shape[0] * frame.shape[1] / np.prod(one.picture_size)) for one in prompt.positives]
    )
    return [side] if 1 / 1.7 < stretch < 1.7 else sorted([side, side * float(stretch)], reverse=True)


def _share_out(tallies: list[Tally]) -> list[Tally]:
    """An object that two kinds found stays with the one that it is more like."""
    found = [tally.found for tally in tallies]
    for a, b in combinations(range(len(found)), 2):
        i, j = same_objects(found[a], found[b])
        first = found[a].likeness[i].sum(1) >= found[b].likeness[j].sum(1)
        found[a], found[b] = found[a].without(i[~first]), found[b].without(j[first])
    return [
        replace(tally, found=kept, mass=tally.mass * len(kept) / len(tally.found) if tally.found else tally.mass)
        for tally, kept in zip(tallies, found, strict=True)
    ]
