"""How often ABACUS's generator draws the very count that was asked for, as judged by `base`.

The judge gave no reward. It counts from one box on a true picture of the kind, and is itself tried on true pictures.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy.stats import binomtest

from pcsdk.abacus.generator import TRIES, Generator, open_pair
from pcsdk.abacus.painter import roll
from pcsdk.abacus.reader import adapters_off
from pcsdk.counter import Counter
from pcsdk.training.abacus.scenes import Stage
from pcsdk.training.abacus.still_lifes import StillLifes
from pcsdk.training.scenes.library import Library

HELD_OUT = 2**31  # past the seeds that training is likely to be given


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="abacus")
    parser.add_argument("--data", type=Path, help="as for `pcsdk abacus drawing`")
    parser.add_argument("--repeats", type=int, default=12, help="of each number of each kind")
    arguments = parser.parse_args()
    reader, painter = open_pair(arguments.model)
    design, judge, rng = painter.design, Counter("base"), np.random.default_rng(HELD_OUT)
    scenes, prompts = StillLifes(Stage(Library(arguments.data)), design.kinds), {}
    for kind in design.kinds:
        scene = scenes.compose(rng, 3, kind)
        centre, size = scene.groups[0].centres[0], scene.groups[0].sizes[0]
        prompts[kind] = judge.prompt(scene.image, box=np.r_[centre - size / 2, centre + size / 2])

    def score(label: str, pictures: list[np.ndarray]) -> np.ndarray:
        judged = zip(pictures, design.requests * arguments.repeats, strict=False)
        errors = np.array([judge.count(one, prompt=prompts[kind]).count - count for one, (count, kind) in judged])
        low, high = binomtest(int((errors == 0).sum()), len(errors)).proportion_ci(method="wilson")
        exact = f"{(errors == 0).mean():.1%} ({low:.1%} to {high:.1%})"
        print(f"| {label} | {len(errors)} | {exact} | {np.abs(errors).mean():.2f} |", flush=True)
        return errors == 0

    def draw() -> list[np.ndarray]:
        dice = torch.Generator().manual_seed(HELD_OUT)
        noises = [roll(dice, len(meanings)) for _ in range(arguments.repeats)]
        return [picture for noise in noises for picture in painter.draw(meanings, noise)[0]]

    meanings = torch.stack([reader.understand(text) for text in design.texts])
    print("| | Pictures | Exact, with its 95% interval | Mean error |\n|---|---|---|---|")
    score("True pictures", [scenes.compose(rng, *request).image for request in design.requests * arguments.repeats])
    with adapters_off(painter):
        before = score("Before cycle GRPO", draw())
    after = score("After cycle GRPO", draw())
    generator = Generator(arguments.model)
    drawings = [generator.generate(text, HELD_OUT + seed) for seed, text in enumerate(design.texts * 2)]
    score(f"After, with up to {TRIES} tries", [drawing.picture for drawing in drawings])
    mended, spoiled = int((after & ~before).sum()), int((before & ~after).sum())
    chance = binomtest(mended, max(mended + spoiled, 1)).pvalue
    print(f"From the same noise, cycle GRPO mended {mended} pictures and spoiled {spoiled} (p = {chance:.2g}).")
    print(f"Tries: {np.mean([drawing.tries for drawing in drawings]):.1f} on average.")


if __name__ == "__main__":
    main()
