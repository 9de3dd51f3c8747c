"""From a text mask to a few objects under it, which then serve as exemplars."""

from functools import partial
from itertools import compress

import numpy as np

from pcsdk.counting.merging import stitch_patches
from pcsdk.counting.scan import Scanner
from pcsdk.formats.bundle import FEATURE_STRIDE
from pcsdk.formats.marks import Mark
from pcsdk.formats.prompt import Exemplar, Prompt
from pcsdk.network.detections import Detections
from pcsdk.network.model import Model
from pcsdk.network.windows import View, Window
from pcsdk.showing.exemplars import exemplar_token, make_exemplar, typical_side
from pcsdk.showing.ladder import agreement, credence, look, rungs
from pcsdk.text.masks import TextMask

WINDOW = 256  # network pixels that each rung sees, where the mask is brightest
VOTES = 5  # from each rung
EXEMPLARS = 3
LEAST_WEIGHT = 0.005
OFF_MASK = 0.1
UNLIKE = 0.1  # a suspect is less like the exemplars than all but this share of the kind


def spot(model: Model, frame: np.ndarray, mask: TextMask) -> list[Mark]:
    """The surest whole objects under the mask, of the size that most rungs of the ladder agree on."""
    answers, weights = [], []
    for scale in rungs(model, frame):
        view = View.cut(frame, Window.around(mask.brightest(WINDOW / scale), WINDOW / scale, frame), scale)
        if found := look(model, view, partial(_under, mask, view)):
            whole = view.window.holds(found.points, -0.45 * found.sizes)
            weight = found.scores**3 * mask.at(found.points) * credence(model, found, scale) * np.where(whole, 1, 0.3)
            best = np.argsort(-weight)[:VOTES]
            answers.append(found[best])
            weights.append(weight[best])
    if not (votes := Detections.join(answers)):
        return []
    support = agreement(votes, np.concatenate(weights)) * ~mask.denies(votes.points)
    return _distinct(votes, support * (support > max(0.25 * support.max(), LEAST_WEIGHT)))


def steer_clear(
    model: Model, frame: np.ndarray, mask: TextMask, marks: list[Mark], unwanted: list[Exemplar]
) -> list[Mark]:
    """The name may fit what the user marked the other way, so choose again from those that are less like that."""
    shown = _shown(model, frame, marks)
    if found := _counted(model, frame, shown):
        fits = (mask.at(found.points) > OFF_MASK / 2) & ~mask.denies(found.points)
        more = _distinct(found, fits * _oddness(found), 2 * EXEMPLARS)
        marks, shown = marks + more, shown + _shown(model, frame, more)
    tokens, avoided = (_unit_tokens(model, group) for group in (shown, unwanted))
    likeness = (tokens @ avoided.T).max(1)
    return list(compress(marks, likeness <= (likeness.min() + likeness.max()) / 2))[:EXEMPLARS]


def spot_suspects(model: Model, frame: np.ndarray, mask: TextMask, exemplars: list[Exemplar]) -> list[Mark]:
    """Objects that the exemplars would count, though they look different and lie off the mask."""
    if not (found := _counted(model, frame, exemplars)):
        return []
    off, likeness = (mask.at(found.points) < OFF_MASK) | mask.denies(found.points), found.likeness.sum(1)
    if off.all():
        return []
    return _distinct(found, _oddness(found) * (off & (likeness < np.quantile(likeness[~off], UNLIKE))))


def _counted(model: Model, frame: np.ndarray, exemplars: list[Exemplar]) -> Detections:
    scale = model.scale_for(typical_side(exemplars))
    region = Window.around(exemplars[0].picture_centre, 2 * WINDOW / scale, frame)
    patches = Scanner(model, frame, [Prompt(tuple(exemplars))]).scan(0, region, scale)
    return stitch_patches(patches).above(model.threshold)


def _oddness(found: Detections) -> np.ndarray:
    """High for a sure find that is unlike the exemplars."""
    return found.scores * (2 - found.likeness.sum(1))


def _shown(model: Model, frame: np.ndarray, marks: list[Mark]) -> list[Exemplar]:
    return [make_exemplar(model, frame, mark, negative=False) for mark in marks]


def _unit_tokens(model: Model, exemplars: list[Exemplar]) -> np.ndarray:
    tokens = np.array([exemplar_token(model, exemplar) for exemplar in exemplars])
    return tokens / np.linalg.norm(tokens, axis=1, keepdims=True)


def _distinct(found: Detections, weights: np.ndarray, most: int = EXEMPLARS) -> list[Mark]:
    """The weightiest finds, one for each object. A weight of zero rules a find out."""
    marks: list[Mark] = []
    for index in np.argsort(-weights)[: np.count_nonzero(weights > 0)]:
        if len(marks) < most and not any(mark.covers(found.points[index]) for mark in marks):
            marks.append(Mark(found.points[index], found.sizes[index].clip(2)))
    return marks


def _under(mask: TextMask, view: View, shape: tuple[int, int]) -> np.ndarray:
    cells = view.to_frame((np.indices(shape)[::-1].reshape(2, -1).T + 0.5) * FEATURE_STRIDE)
    return (mask.at(cells) * view.window.holds(cells)).reshape(shape) + 1e-9
