"""Time `pcsdk batch` beside a plain loop, check that they count the same, and measure what Ray itself costs."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from pyarrow import parquet

from pcsdk.benchmark import processor, scene
from pcsdk.counter import Counter


def write_pictures(folder: Path, number: int, size: tuple[int, int], object_side: int, counter: Counter) -> None:
    """Each is another window of one large scene. The prompt goes beside them."""
    width, height = size
    counter.prompt(*scene(width, height, object_side)).save(folder / "p.json")
    frame, _ = scene(4 * width, 4 * height, object_side)
    corners = np.random.default_rng(0).integers(0, (3 * width, 3 * height), (number, 2))
    for place, (x, y) in enumerate(corners):
        cv2.imwrite(str(folder / f"{place}.jpg"), frame[y : y + height, x : x + width])


def loop(folder: Path, number: int, model: str, threads: int | None) -> tuple[float, list[int]]:
    begun = time.perf_counter()
    with Counter(model, threads=threads) as counter:
        prompt = counter.prompt(prompt=folder / "p.json")
        counts = [counter.count(folder / f"{place}.jpg", prompt=prompt).count for place in range(number)]
    return time.perf_counter() - begun, counts


def batch(inputs: list[Path], prompt: Path, model: str) -> tuple[float, list[int | None]]:
    table = prompt.with_name("counts.parquet")
    command = [sys.executable, "-m", "pcsdk", "batch", *inputs, "--prompt", prompt, "--model", model, "-o", table]
    begun = time.perf_counter()
    run = subprocess.run([*map(str, command), "--replace"], capture_output=True, text=True)
    seconds = time.perf_counter() - begun
    if run.returncode not in (0, 1):
        sys.exit(run.stderr)
    return seconds, parquet.read_table(table)["count"].to_pylist()


def show(what: str, seconds: float, counts: list) -> None:
    print(f"| {what} | {len(counts):,} | {seconds:.1f} | {len(counts) / seconds:,.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="nano")
    parser.add_argument("--pictures", type=int, default=10_000)
    parser.add_argument("--frame", type=int, nargs=2, default=(320, 240), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--object", type=int, default=40, help="an object's side in pixels")
    parser.add_argument("--empty", type=int, default=100_000, help="files that fail at once, to time all but counting")
    arguments = parser.parse_args()
    model, number = arguments.model, arguments.pictures
    with tempfile.TemporaryDirectory() as full, tempfile.TemporaryDirectory() as empty:
        folder, prompt = Path(full), Path(full, "p.json")
        write_pictures(folder, number, arguments.frame, arguments.object, Counter(model))
        for place in range(arguments.empty):
            Path(empty, f"{place}.jpg").touch()
        print(f"{processor()}\n| Run | Files | Seconds | Files a second |\n|---|---|---|---|")
        show("A plain loop, on all cores", *(looped := loop(folder, number, model, None)))
        show("A plain loop, on one thread", *loop(folder, number // 10, model, 1))
        show("`pcsdk batch`", *(batched := batch([folder], prompt, model)))
        show("`pcsdk batch`, two pictures", *batch([folder / "0.jpg", folder / "1.jpg"], prompt, model))
        show("`pcsdk batch`, empty files", *batch([Path(empty)], prompt, model))
    differing = sum(ours != theirs for ours, theirs in zip(looped[1], batched[1], strict=True))
    print(f"{differing} counts differ from the loop's, whose mean is {np.mean(looped[1]):.1f}.")


if __name__ == "__main__":
    main()
