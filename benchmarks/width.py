"""Time every feature through each interface, and frames from VGA to 100 megapixels, on photographs drawn by lot.

Each figure is the median over the photographs. A photograph is scaled until its objects have the size wanted, and
mirrored to fill the frame.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import requests

from pcsdk.benchmark import counting_call, processor, scene, time_calls
from pcsdk.counter import Counter
from pcsdk.labels import read_sets

FRAMES = {"VGA": (640, 480), "720p": (1280, 720), "4K": (3840, 2160), "100 MP": (10_000, 10_000)}
SIDES = (10, 30, 60, 150, 300)
MOST_OBJECTS = 120_000  # that would fit in the frame, for nano; more take minutes
PCSDK = (sys.executable, "-m", "pcsdk")
PARTS = ("features", "sizes", "making")
MANY = 40  # pictures in a folder, and frames in a stream


class Photograph(NamedTuple):
    path: Path
    box: np.ndarray


def draw_photographs(root: Path, number: int) -> list[Photograph]:
    """From as many sets, each with the box of an object of middling size."""
    rng, drawn = np.random.default_rng(0), []
    sets = [
        [one for one in labels if one.sizes is not None and len(one.sizes) > 9] for labels in read_sets(root).values()
    ]
    sets = [labels for labels in sets if labels]
    for index in rng.permutation(len(sets))[:number]:
        labels = sets[index][rng.integers(len(sets[index]))]
        assert labels.sizes is not None
        middling = np.argsort(labels.sizes.prod(1))[len(labels.sizes) // 2]
        drawn.append(Photograph(labels.picture, (labels.centres[middling] + labels.sizes[middling] * [[-0.5], [0.5]])))
    return drawn


def milliseconds(call: Callable[[], object], runs: int = 1) -> float:
    return float(np.median(time_calls({"": call}, runs, warm_up=runs > 1)[""]))


def sizes(model: str, photographs: list[Photograph]) -> None:
    counter, most = Counter(model), MOST_OBJECTS // (1 if model == "nano" else 4)
    print("| Frame |", *(f"{side} px |" for side in SIDES), "\n|---|" + "---|" * len(SIDES))
    for name, (width, height) in FRAMES.items():
        cells = []
        for side in SIDES:
            if (room := width * height / side**2) > most or 2 * side > height:
                cells.append("|")
                continue
            calls = (counting_call(counter, *scene(width, height, side, *photo)) for photo in photographs)
            cells.append(f"{np.median([milliseconds(call, 5 if room < 500 else 1) for call in calls]):,.0f} |")
        print(f"| {name} |", *cells, flush=True)


def library(counter: Counter, frame: np.ndarray, box: np.ndarray) -> dict[str, float]:
    mask = np.zeros(frame.shape[:2], bool)
    left, top, right, bottom = box.clip(0).round().astype(int)
    mask[top:bottom, left:right] = True
    prompt = counter.prompt(frame // 2 * 2, box=box)
    calls = {
        "Saved prompt": counting_call(counter, frame, box),
        "New box": lambda: counter.count(frame, box=box),
        "New mask": lambda: counter.count(frame, mask=mask),
        "New click": lambda: counter.count(frame, point=box.reshape(2, 2).mean(0)),
        **{f"{n} kinds": lambda n=n: counter.count_kinds(frame, dict.fromkeys("abcde"[:n], prompt)) for n in (2, 5)},
    }
    return {name: float(np.median(times)) for name, times in time_calls(calls, 9).items()}


def command(*arguments: object) -> Callable[[], object]:
    return lambda: subprocess.run([*PCSDK, *map(str, arguments)], check=True, capture_output=True)


def write_video(path: Path, frame: np.ndarray, pixels_a_frame: int) -> Path:
    with av.open(str(path), "w") as file:
        track = file.add_stream("h264", 30, {"preset": "veryfast"}, height=len(frame), width=frame.shape[1])
        for number in range(MANY):
            moved = np.roll(frame, number * pixels_a_frame, 1)
            file.mux(track.encode(av.VideoFrame.from_ndarray(moved, format="bgr24")))
        file.mux(track.encode())
    return path


@contextmanager
def served(model: str) -> Iterator[str]:
    with subprocess.Popen([*PCSDK, "serve", "--port", "0", "--model", model], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout is not None
            yield re.findall(r"http://\S+", server.stdout.readline().decode())[0].rstrip("/") + "/api/count"
        finally:
            server.terminate()


def interfaces(model: str, frame: np.ndarray, box: np.ndarray, folder: Path, url: str) -> dict[str, float]:
    counter, prompt, picture = Counter(model), folder / "prompt.json", folder / "0.jpg"
    counter.prompt(frame // 2 * 2, box=box).save(prompt)
    for number in range(MANY + 1):
        cv2.imwrite(str(picture.with_stem(str(number))), frame)
    one = milliseconds(command("count", picture, "--prompt", prompt, "--model", model), 3)
    many = milliseconds(command("count", folder, "--prompt", prompt, "--model", model))
    moving, still = (write_video(folder / f"{speed}.mp4", frame, speed) for speed in (4, 0))
    files = {"picture": picture.read_bytes(), "prompt": prompt.read_bytes()}
    return {
        **library(counter, frame, box),
        "`pcsdk count`, from a cold process": one,
        "`pcsdk count`, each further JPEG": (many - one) / MANY,
        "H.264 stream, each moving frame": milliseconds(lambda: list(counter.stream(moving, prompt))) / MANY,
        "H.264 stream, each still frame": milliseconds(lambda: list(counter.stream(still, prompt))) / MANY,
        "HTTP, a JPEG and a prompt": milliseconds(lambda: requests.post(url, files=files).raise_for_status(), 9),
    }


def features(model: str, photographs: list[Photograph]) -> None:
    with tempfile.TemporaryDirectory() as folder, served(model) as url:
        rows = [interfaces(model, *scene(1280, 720, 60, *photo), Path(folder), url) for photo in photographs]
    for name in rows[0]:
        print(f"| {name} | {np.median([row[name] for row in rows]):,.0f} |")


def making(model: str, data: Path) -> None:
    from pcsdk.training import Library, Recipe, Trainer, load_network
    from pcsdk.training.batches import Batches

    with tempfile.TemporaryDirectory() as folder:
        print(f"`pcsdk export`: {milliseconds(command('export', model, '--out', folder)) / 1000:.0f} s")
    library, recipe = Library(data), Recipe()
    batches = Batches(library, recipe.batch * 256**2, (256,), recipe.photo_share, True, 0)
    print(f"composing: {10_000 * recipe.batch / milliseconds(lambda: list(islice(batches, 10))):.0f} scenes a second")

    def train(updates: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            trainer = Trainer(load_network(model), Recipe(updates=updates), Path(folder))
            return milliseconds(lambda: trainer.run(library))

    print(f"training: {16_000 * recipe.batch / (train(20) - train(4)):.0f} scenes a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a training data folder, whose train/ holds sets with boxes")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", default="base")
    parser.add_argument("--photographs", type=int, default=3)
    arguments = parser.parse_args()
    photographs = draw_photographs(arguments.data / "train", arguments.photographs)
    print(f"{processor()}; milliseconds")
    for part in arguments.parts:
        if part == "making":
            making(arguments.model, arguments.data)
        else:
            (sizes if part == "sizes" else features)(arguments.model, photographs)


if __name__ == "__main__":
    main()
