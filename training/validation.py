"""Measure a network's error during training, by counting as users will."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import numpy as np

from pcsdk.io.pictures import Picture, as_frame
from pcsdk.labels import LabelledFolder, Labels
from pcsdk.scoring.evaluation import evaluate
from pcsdk.training.batches import OBJECT_SIDE, make_scene
from pcsdk.training.inference import torch_counter
from pcsdk.training.network import Network
from pcsdk.training.scenes.library import Library

Cases = list[tuple[Picture, Labels]]


@dataclass(frozen=True)
class Score:
    """Both are shares of the true count."""

    error: float
    mistakes: float  # objects missed and objects invented, which in a count may cancel

    def no_worse_than(self, other: "Score") -> bool:
        """On a picture or two, a count alone is too often right by luck."""
        return self.error + self.mistakes <= other.error + other.mistakes

    def __str__(self) -> str:
        return f"count error {self.error:.1%}, missed or invented {self.mistakes:.1%}"


def score(network: Network, cases: Sequence[Labels], tries: int | None = None) -> Score:
    """Count each case from one exemplar; if there are few cases, from several in turn."""
    counter, outcomes = torch_counter(network), []
    for labels in cases:
        frame = as_frame(labels.picture)
        for skip in range(min(tries or max(6 // len(cases), 1), len(labels.centres))):
            outcomes.append(evaluate(counter, frame, labels, skip=skip))
    mistakes = mean((one.count + one.true - 2 * one.matched) / one.true for one in outcomes)
    return Score(mean(one.relative_error for one in outcomes), mistakes)


def labelled_cases(folder: LabelledFolder) -> list[Cases]:
    return [[(labels.picture, labels) for labels in one.cases] for one in folder.sets if one.cases]


def composed_cases(library: Library, number: int = 32, side: int = 256) -> Cases:
    """Fixed scenes that training never draws, though it draws from the same sprites."""
    rng = np.random.default_rng([2**32, 2**32, 1])
    cases: Cases = []
    while len(cases) < number:
        scene = make_scene(library, rng, side, OBJECT_SIDE, library.kind(rng))
        if len(group := scene.groups[0]) >= 5:
            cases.append((scene.image, Labels(Path(), group.name, group.centres, group.sizes)))
    return cases


def relative_error(network: Network, sets: Sequence[Cases]) -> float:
    """From one exemplar; averaged within each set, then over the sets."""
    counter = torch_counter(network)
    return mean(
        mean(evaluate(counter, as_frame(picture), labels).relative_error for picture, labels in cases) for cases in sets
    )
