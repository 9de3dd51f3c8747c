"""Streams: accuracy on the two labelled clips, speed, delay, memory, and recovery from a dead camera.

Delay and recovery need mediamtx and ffmpeg on the PATH, and memory needs Linux.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcsdk.benchmark import processor, scene
from pcsdk.counter import Counter
from pcsdk.formats.prompt import Prompt
from pcsdk.video.recorder import Recorder
from pcsdk.video.stream import Stream
from pcsdk.video.zones import Zones

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from clips import ffmpeg, write_video
from services import Camera


class Clip(NamedTuple):
    name: str
    marked: int  # the frame that the box lies on
    box: tuple[int, int, int, int]
    labels: list[tuple[int, int, int]]  # first frame, last frame, count


BOTTLES = Clip(
    "bottle-detection.mp4",
    0,
    (287, 107, 347, 317),
    [(0, 150, 3), (225, 325, 2), (425, 475, 3), (560, 650, 1), (750, 800, 2), (975, 1025, 2), (1110, 1175, 3)],
)
CARS = Clip("car-detection.mp4", 80, (272, 72, 440, 332), [(0, 48, 0), (112, 176, 0), (240, 312, 0), (352, 376, 0)])
MIDDLE = Zones({"left": [(0, 0), (50, 0), (50, 100), (0, 100)]}, {"middle": [(0, 50), (100, 50)]}, size=(100, 100))
FPS = 30


def frames_of(counter: Counter, video: Path) -> Iterator[np.ndarray]:
    return (result.frame for result in Stream(counter, video, None) if result.frame is not None)


def prompt_of(counter: Counter, folder: Path, clip: Clip) -> Prompt:
    return counter.prompt(next(islice(frames_of(counter, folder / clip.name), clip.marked, None)), box=clip.box)


def accuracy(counter: Counter, folder: Path) -> None:
    for clip in BOTTLES, CARS:
        stream = counter.stream(folder / clip.name, prompt_of(counter, folder, clip), zones=MIDDLE)
        records = [result.record() for result in stream]
        labelled = [(record, count) for first, last, count in clip.labels for record in records[first : last + 1]]
        steady, raw = (sum(one[field] == count for one, count in labelled) for field in ("count", "raw_count"))
        print(f"{clip.name}: exact on {steady} of {len(labelled)} labelled frames ({raw} before steadying)")
    print(f"{CARS.name}: crossings of the middle {records[-1]['crossings']['middle']}")


def speed(counter: Counter, folder: Path) -> None:
    """The bare calls get frames that are decoded already. The two take turns, so a busy spell slows both."""
    for clip in BOTTLES, CARS:
        prompt, video = prompt_of(counter, folder, clip), folder / clip.name
        frames, marks = list(islice(frames_of(counter, video), 300)), [clocks()]
        for _ in range(5):
            for frame in frames:
                counter.count(frame, prompt=prompt)
            marks.append(clocks())
            for _result in islice(counter.stream(video, prompt, zones=MIDDLE), len(frames)):
                pass
            marks.append(clocks())
        rates = len(frames) / np.diff(marks, axis=0)
        bare, streamed = rates[::2], rates[1::2]
        wall, cpu = np.median(streamed / bare, 0)
        print(
            f"{clip.name}: {np.median(bare[:, 0]):.0f} frames a second bare, {np.median(streamed[:, 0]):.0f} streamed; "
            f"median ratio {wall:.0%}, or {cpu:.0%} by CPU time"
        )


def clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


@contextmanager
def apple_camera(counter: Counter, object_side: int) -> Iterator[tuple[Any, Prompt]]:
    """A 720p RTSP camera with a key frame every two seconds."""
    frame, box = scene(1280, 720, object_side)
    with tempfile.TemporaryDirectory() as folder:
        video = write_video(Path(folder, "a.mp4"), [frame] * 2 * FPS, "-g", 2 * FPS, "-bf", 0, fps=FPS)
        ffmpeg("-stream_loop", 59, "-i", video, "-c", "copy", Path(folder, "long.mp4"))
        with Camera(Path(folder), Path(folder, "long.mp4")) as camera:
            yield camera, counter.prompt(frame, box=box)


def delay(counter: Counter, _: Path) -> None:
    """Small objects make the model slow. The camera sent frame n at n / FPS, which shows a backlog wherever it lies."""
    rows: list[tuple[float, float, int]] = []
    with apple_camera(counter, 30) as (camera, prompt):
        for result in counter.stream(camera.url, prompt):
            if result.clock and result.number is not None and result.time > 5:
                waited = (datetime.now(timezone.utc) - result.clock).total_seconds()
                rows.append((waited, result.time + waited - result.number / FPS, result.dropped))
            if result.time > 65:
                break
    first, *_rest, last = (np.median(part, 0) * 1000 for part in np.array_split(np.array(rows), 4))
    dropped = sum(row[2] for row in rows)
    print(
        f"delay over 60 s, dropping {dropped / (dropped + len(rows)):.0%} of frames: {first[0]:.0f} ms from arrival to "
        f"result in the first quarter and {last[0]:.0f} ms in the last; "
        f"{last[1] - first[1]:+.0f} ms between them by the camera's pace"
    )


def memory(counter: Counter, folder: Path) -> None:
    prompt, held = prompt_of(counter, folder, CARS), {}
    frames = chain.from_iterable(frames_of(counter, video) for video in repeat(folder / CARS.name))
    with tempfile.TemporaryDirectory() as scratch, Recorder(Path(scratch, "a.mp4")) as recorder:
        for number, result in enumerate(counter.stream(islice(frames, 20_000), prompt, zones=MIDDLE, fps=12.5), 1):
            recorder.write(result)
            if number in (2000, 10_000, 20_000):
                held[number] = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6
    print("memory, with tracks and saved video:", ", ".join(f"{mb:.0f} MB at frame {n}" for n, mb in held.items()))


def recovery(counter: Counter, _: Path) -> None:
    seconds = []
    with apple_camera(counter, 80) as (camera, prompt), counter.stream(camera.url, prompt) as stream:
        for gaps in 1, 2, 3, 5, 10:  # a gap is told once a second
            while next(stream).gap:
                pass
            camera.kill()
            while gaps:
                gaps -= bool(next(stream).gap)
            begun = time.perf_counter()
            camera.start()
            while next(stream).count is None:
                pass
            seconds.append(time.perf_counter() - begun)
    print("seconds from restarting the RTSP server to the next count:", ", ".join(f"{one:.1f}" for one in seconds))


def main() -> None:
    parts = {part.__name__: part for part in (memory, accuracy, speed, delay, recovery)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help=f"the folder of {BOTTLES.name} and {CARS.name}")
    parser.add_argument("--model", default="base")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    print(f"{arguments.model}; {processor()}")
    with Counter(arguments.model, threads=arguments.threads) as counter:
        for name in arguments.only:
            parts[name](counter, arguments.clips)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
