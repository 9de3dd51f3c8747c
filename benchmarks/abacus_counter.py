"""ABACUS's counting error on composed scenes that no training run draws, beside the core's.

A model is a folder, abacus, base, nano, or untrained:SIDE. Each is also set against the one before it, case by case.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import bootstrap
from tqdm import tqdm

from pcsdk.abacus.looks import Looks
from pcsdk.abacus.phrases import half, split_place
from pcsdk.abacus.read_outs import READ_OUTS
from pcsdk.abacus.reader import Design, Reader
from pcsdk.abacus.survey import Survey
from pcsdk.counter import Counter
from pcsdk.formats.bundle import SHIPPED
from pcsdk.network.windows import Window
from pcsdk.training.abacus.scenes import SIDE, Stage
from pcsdk.training.scenes.library import Library

HELD_OUT = 2**40  # no training seed is this large
DESCRIPTIONS = 3


class Case(NamedTuple):
    scene: int
    text: str
    form: str
    true: int


def held_out(stage: Stage, scenes: int, seed: int) -> tuple[list[np.ndarray], list[Case]]:
    """Every fourth scene is a crowd."""
    frames, cases = [], []
    for number in range(scenes):
        rng = np.random.default_rng([HELD_OUT, seed, number])
        scene = stage.compose(rng, SIDE, int(rng.integers(1, 15)), number % 2 == 0) if number % 4 else stage.crowd(rng)
        frames.append(scene.image)
        for one in {(one := stage.describe(rng, scene)).text: one for _ in range(DESCRIPTIONS)}.values():
            cases.append(Case(number, one.text, one.form, int(Window.of(scene.image).holds(one.objects.centres).sum())))
    return frames, cases


def abacus_counts(model: str, frames: list[np.ndarray], cases: list[Case]) -> Iterator[dict[str, int]]:
    """An untrained model has no map, and zoom only multiplies its errors."""
    trained, _, side = model.partition("untrained:")
    reader = Reader.open(model) if trained else Reader(Design(side=int(side)))
    for number, frame in enumerate(frames):
        looks, texts = Looks(reader, frame), [case.text for case in cases if case.scene == number]
        looks.prepare([Window.of(frame)], texts)
        for text in texts:
            counts = {one: len(Survey(looks, text, one).tally().found) for one in READ_OUTS if trained}
            yield counts | {"number, no zoom": looks[Window.of(frame), text].number}


def core_counts(model: str, frames: list[np.ndarray], cases: list[Case]) -> Iterator[dict[str, int]]:
    """The core knows no places, so its points are sorted into halves, as `pcsdk ask` does."""
    counter = Counter(model)
    for case in cases:
        frame, (what, place) = frames[case.scene], split_place(case.text)
        yield {"by name": int(half(Window.of(frame), place).holds(counter.count(frame, text=what).points).sum())}


def interval(values: np.ndarray, scenes: np.ndarray) -> str:
    """The mean, and its 95% interval. Whole scenes are resampled, as the cases of one are not independent."""
    index = np.unique(scenes, return_inverse=True)[1]
    sums = np.bincount(index, values), np.bincount(index)
    ratio = lambda total, cases, axis: total.sum(axis) / cases.sum(axis)  # noqa: E731
    low, high = bootstrap(sums, ratio, paired=True, method="percentile", rng=0).confidence_interval
    return f"{values.mean():.2f} ({low:.2f} to {high:.2f})"


def report(counted: dict[str, dict[str, np.ndarray]], cases: list[Case]) -> None:
    scenes, _, forms, true = map(np.array, zip(*cases, strict=True))
    parts = {"all": scenes >= 0, "sparse": scenes % 4 > 0, "crowded": scenes % 4 == 0}
    parts |= {form: np.char.find(forms, form) >= 0 for form in ("name", "colour", "place", "absent")}
    print(f"| | {' | '.join(parts)} | exact |\n|---|{'---|' * (len(parts) + 1)}")
    print("| Cases |", *(f"{rows.sum()} |" for rows in parts.values()), "|")
    print("| Mean true count |", *(f"{true[rows].mean():.1f} |" for rows in parts.values()), "|")
    guess = {
        "the median": np.where(parts["sparse"], np.median(true[parts["sparse"]]), np.median(true[parts["crowded"]]))
    }
    before = None
    for model, read_outs in {"guess": guess, **counted}.items():
        errors = {name: np.abs(counts - true) for name, counts in read_outs.items()}
        rows_of_model = errors | (
            {} if before is None else {"less the model before": next(iter(errors.values())) - before}
        )
        for name, values in rows_of_model.items():
            exact = interval(values == 0, scenes) if name in errors else ""
            print(
                f"| {model}, {name} |", *(f"{interval(values[r], scenes[r])} |" for r in parts.values()), f"{exact} |"
            )
        before = next(iter(errors.values()))


def measure(model: str, frames: list[np.ndarray], cases: list[Case]) -> dict[str, np.ndarray]:
    start, counts = time.perf_counter(), core_counts if model in SHIPPED else abacus_counts
    rows = list(tqdm(counts(model, frames, cases), model, len(cases), disable=None))
    print(f"{model}: {time.perf_counter() - start:.0f} s")
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--data", type=Path, help="as for `pcsdk abacus`")
    parser.add_argument("--scenes", type=int, default=160)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    frames, cases = held_out(Stage(Library(arguments.data)), arguments.scenes, arguments.seed)
    report({model: measure(model, frames, cases) for model in arguments.models}, cases)


if __name__ == "__main__":
    main()
