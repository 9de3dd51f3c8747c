"""The fixed-point paper's ablations, at equal small budgets.

Each row trains a new decoder on nano's frozen encoder, from the same seed and for the same updates, and then counts
from one box in a single pass, so that zoom hides nothing. Finished rows are not trained again.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import torch

from pcsdk.counter import Counter
from pcsdk.counting.merging import stitch_patches
from pcsdk.counting.scan import Scanner
from pcsdk.io.pictures import read_picture
from pcsdk.labels import Labels, read_sets
from pcsdk.network.model import Model
from pcsdk.network.windows import Window
from pcsdk.scoring.evaluation import typical_prompt
from pcsdk.showing.exemplars import typical_side
from pcsdk.training import Library, Network, Recipe, Trainer, load_network
from pcsdk.training.inference import torch_model

# What each row changes in the architecture and in the recipe, and the steps to score it at.
ROWS: dict[str, tuple[dict[str, Any], dict[str, Any], tuple[int, ...]]] = {
    "default": ({}, {}, (1, 2, 3, 4)),
    "T=1": ({"steps": 1}, {}, (1,)),
    "T=3": ({"steps": 3}, {}, (3,)),
    "T=4": ({"steps": 4}, {}, (4,)),
    "no-loop": ({"steps": 1}, {"loss": "unrolled"}, (1,)),
    **{loss: ({}, {"loss": loss}, (2,)) for loss in ("infinite", "unrolled", "both", "fixed-point")},
    "replace-token": ({"replace_token": True}, {"loss": "fixed-point"}, (2,)),
    "no-contrastive": ({}, {"contrastive": False}, (2,)),
}


def count_once(model: Model, shown: Labels, asked: Labels) -> tuple[int, float]:
    """The peaks and the density's sum in one picture, from a box in that or another."""
    prompt, frame = typical_prompt(Counter(model), read_picture(shown.picture), shown), read_picture(asked.picture)
    patches = Scanner(model, frame, [prompt]).scan(0, Window.of(frame), model.scale_for(typical_side(prompt.positives)))
    return len(stitch_patches(patches).above(model.threshold)), sum(float(patch.density.sum()) for patch in patches)


def errors(model: Model, sets: list[list[Labels]]) -> list[float]:
    """Of the peaks, of the density, and of the peaks when the box is from the set before."""
    figures = []
    for number, cases in enumerate(sets):
        rows = []
        for index, case in enumerate(cases):
            true, foreign = len(case.centres), sets[number - 1][index % len(sets[number - 1])]
            peaks, density = count_once(model, case, case)
            rows.append((abs(peaks / true - 1), abs(density / true - 1), count_once(model, foreign, case)[0] / true))
        figures.append([mean(column) for column in zip(*rows, strict=True)])
    return [mean(column) for column in zip(*figures, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a training data folder with a val folder in it")
    parser.add_argument("--out", type=Path, default=Path("runs/ablations"))
    parser.add_argument("--updates", type=int, default=300)
    arguments = parser.parse_args()
    library, nano = Library(arguments.data), load_network("nano")
    sets = [cases for cases in read_sets(arguments.data / "val").values() if cases[0].sizes is not None]
    budget = Recipe(updates=arguments.updates, batch=6, sides=(192,), freeze="encoder", rate=1.5e-3)
    print("| Row | Steps at inference | Peaks | Density | Absent |\n|---|---|---|---|---|")
    for name, (shape, recipe, all_steps) in ROWS.items():
        torch.manual_seed(0)
        network = Network(replace(nano.architecture, **shape))
        network.encoder.load_state_dict(nano.encoder.state_dict())
        trained = Trainer(network, replace(budget, **recipe), arguments.out / name).run(library)
        for steps in all_steps:
            cells = " | ".join(f"{error:.0%}" for error in errors(torch_model(trained, steps), sets))
            print(f"| {name} | {steps} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
