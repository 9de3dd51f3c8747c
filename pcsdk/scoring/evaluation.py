"""Score a counter on labelled pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from pcsdk.counter import AnyCounter
from pcsdk.errors import require
from pcsdk.formats.prompt import Prompt
from pcsdk.io.pictures import read_picture
from pcsdk.labels import Labels
from pcsdk.labels.published import CARPK, FSC, REC, SHANGHAITECH
from pcsdk.network.detections import close_pairs

SHOWN = {"box": 1, "boxes": 3, "point": 1}  # objects of the picture itself
MODES = (*SHOWN, "text", "saved")
SAVED_EXEMPLARS = 12
PROTOCOLS = {FSC: "boxes", CARPK: "saved", SHANGHAITECH: "text", REC: "text"}  # as each benchmark is reported


@dataclass(frozen=True)
class Outcome:
    labels: Labels
    points: np.ndarray
    boxes: np.ndarray
    matched: int  # found objects that lie on a true one, one to one
    trusted: bool

    @property
    def true(self) -> int:
        return len(self.labels.centres)

    @property
    def count(self) -> int:
        return len(self.points)

    @property
    def relative_error(self) -> float:
        return abs(self.count - self.true) / max(self.true, 1)


def evaluate(
    counter: AnyCounter,
    frame: np.ndarray,
    labels: Labels,
    mode: str = "box",
    skip: int = 0,
    saved: Prompt | None = None,
) -> Outcome:
    """Count one picture from a `saved` prompt, its kind's name, or its own most typical objects after `skip`."""
    if saved or mode == "text":
        labels.check(frame)
        result = counter.count(frame, prompt=saved, text=None if saved else labels.name)
    else:
        result = counter.count(frame, prompt=typical_prompt(counter, frame, labels, mode, skip))
    return Outcome(labels, result.points, result.boxes, _matches(result.points, labels), result.trusted)


def typical_prompt(counter: AnyCounter, frame: np.ndarray, labels: Labels, mode: str = "box", skip: int = 0) -> Prompt:
    """Dots are clicked, whatever the mode. A benchmark's own exemplars are taken in its order."""
    labels.check(frame)
    if labels.exemplars is None:
        rows = np.roll(_typical(labels, frame.shape), -skip)[: SHOWN[mode]]
        return _marked(counter, frame, labels, rows, mode == "point")
    boxes = np.roll(labels.exemplars, -skip, 0)[: SHOWN[mode]].clip(0, frame.shape[1::-1] * 2)
    given = replace(labels, centres=(boxes[:, :2] + boxes[:, 2:]) / 2, sizes=boxes[:, 2:] - boxes[:, :2])
    return _marked(counter, frame, given, np.arange(len(boxes)), mode == "point")


def prompt_across(counter: AnyCounter, cases: Sequence[Labels], exemplars: int) -> Prompt:
    """One prompt for a kind, from typical objects of pictures that are spread evenly over the cases."""
    chosen = np.linspace(0, len(cases) - 1, exemplars).round().astype(int)
    prompts = []
    for index, times in zip(*np.unique(chosen, return_counts=True), strict=True):
        labels, frame = cases[index], read_picture(cases[index].picture)
        available = len(labels.centres if labels.exemplars is None else labels.exemplars)
        prompts += [typical_prompt(counter, frame, labels, skip=skip) for skip in range(min(int(times), available))]
    return reduce(Prompt.__add__, prompts)


def _marked(counter: AnyCounter, frame: np.ndarray, labels: Labels, rows: np.ndarray, click: bool) -> Prompt:
    centres = labels.centres[rows].clip(0, frame.shape[1::-1])
    if labels.sizes is None or click:
        return counter.prompt(frame, point=centres)
    reach, extent = labels.sizes[rows].clip(2.5) / 2, np.array(frame.shape[1::-1])
    low = (centres - reach).clip(0, extent - 2.5)
    return counter.prompt(frame, box=np.c_[low, (centres + reach).clip(low + 2.5, extent)])


def summarise(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """Errors are means over the pictures; F1 is over all their objects."""
    errors = np.array([outcome.count - outcome.true for outcome in outcomes])
    objects = sum(outcome.count + outcome.true for outcome in outcomes)
    return {
        "cases": len(outcomes),
        "mae": float(np.abs(errors).mean()),
        "rmse": float(np.sqrt((errors**2).mean())),
        "relative_error": float(np.mean([outcome.relative_error for outcome in outcomes])),
        "f1": 2 * sum(outcome.matched for outcome in outcomes) / max(objects, 1),
    }


def _reach(labels: Labels) -> np.ndarray:
    """How far from each object's centre a point may lie: half its box, or for a dot, half the gap to the next ones."""
    if labels.sizes is not None:
        return (labels.sizes / 2).clip(4)
    gaps = require("scipy.spatial", "eval").KDTree(labels.centres).query(labels.centres, [2, 3, 4])[0]
    return (gaps.mean(1, keepdims=True) / 2).clip(4, 32).repeat(2, 1)


def _typical(labels: Labels, shape: tuple[int, ...]) -> np.ndarray:
    """Order the objects as a user might choose them: whole ones of middling size first."""
    reach = _reach(labels)
    sides = np.log(reach).mean(1)
    at_edge = ((labels.centres - reach < 2) | (labels.centres + reach > np.array(shape[1::-1]) - 2)).any(1)
    return np.lexsort((np.abs(sides - np.median(sides)), at_edge))


def _matches(points: np.ndarray, labels: Labels) -> int:
    if not len(labels.centres):
        return 0
    sparse, graphs = require("scipy.sparse", "eval"), require("scipy.sparse.csgraph", "eval")
    reach = _reach(labels)
    true, found = close_pairs(labels.centres, points, float(reach.max()))
    near = (np.abs(labels.centres[true] - points[found]) <= reach[true]).all(1)
    if not near.any():
        return 0
    pairs = sparse.csr_matrix((np.ones(near.sum()), (true[near], found[near])))
    return int((graphs.maximum_bipartite_matching(pairs) >= 0).sum())
