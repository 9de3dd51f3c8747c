"""Time and memory as pictures grow to 100 megapixels, and how nearly a 5 x 5 mosaic counts 25 times its picture."""

import argparse
import time
from pathlib import Path

import numpy as np

from pcsdk.benchmark import peak_megabytes, processor, scene
from pcsdk.counter import Counter
from pcsdk.io.pictures import read_picture
from pcsdk.labels import read_sets
from pcsdk.scoring.evaluation import typical_prompt


def growth(counter: Counter, object_side: int) -> None:
    print(f"{processor()}\n| Megapixels | Objects | Seconds | Seconds a megapixel | Peak MB |\n|---|---|---|---|---|")
    for side in 2000, 5000, 10_000:
        frame, box = scene(side, side, object_side)
        begun = time.perf_counter()
        count = counter.count(frame, box=box).count
        seconds, megapixels = time.perf_counter() - begun, side**2 / 1e6
        print(
            f"| {megapixels:g} | {count} | {seconds:.1f} | {seconds / megapixels:.3f} | {peak_megabytes() or 0:.0f} |"
        )


def mosaics(counter: Counter, folder: Path) -> None:
    print("| Set | First picture | Mosaic / 25 | Difference |\n|---|---|---|---|")
    for name, (labels, *_) in read_sets(folder).items():
        if labels.sizes is not None:
            frame = read_picture(labels.picture)
            (shown,) = typical_prompt(counter, frame, labels).exemplars
            box = (shown.picture_centre + [[-0.5], [0.5]] * (shown.size / shown.zoom)).ravel()
            one, many = (counter.count(np.tile(frame, (side, side, 1)), box).count for side in (1, 5))
            print(f"| {name} | {one} | {many / 25:.1f} | {many / 25 / max(one, 1) - 1:+.1%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="base")
    parser.add_argument("--object", type=int, default=80, help="an object's side in pixels")
    parser.add_argument("--mosaics", type=Path, metavar="FOLDER", help="measure mosaics of these labelled sets instead")
    arguments = parser.parse_args()
    if arguments.mosaics:
        mosaics(Counter(arguments.model), arguments.mosaics)
    else:
        growth(Counter(arguments.model), arguments.object)


if __name__ == "__main__":
    main()
