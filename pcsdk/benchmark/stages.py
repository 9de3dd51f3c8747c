"""Where a count's time goes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from pcsdk.backends.watched import Watched
from pcsdk.benchmark.scenes import counting_call
from pcsdk.counter import Counter
from pcsdk.network.model import Model

STAGES = ("prepare", "encoder", "decoder", "read_out")


def split_by_stage(model: Model, frame: np.ndarray, box: np.ndarray, runs: int) -> dict[str, float]:
    """Median milliseconds. Preparing is all that comes before the first pass, and reading out all that is left."""
    spans, tiles, rows = [], [], []

    @contextmanager
    def watch(pixels: np.ndarray) -> Iterator[None]:
        begun = time.perf_counter()
        yield
        spans.append((begun, time.perf_counter()))
        tiles.append(pixels)

    count = counting_call(Counter(replace(model, backend=Watched(model.backend, watch))), frame, box)
    for _ in range(runs):
        spans.clear()
        tiles.clear()
        begun = time.perf_counter()
        count()
        whole, prepare, network = time.perf_counter() - begun, min(spans)[0] - begun, _covered(spans)
        begun = time.perf_counter()
        model.backend.map(lambda pixels: model.backend.run(pixels, []), tiles)
        encoder = min(time.perf_counter() - begun, network)
        rows.append((prepare, encoder, network - encoder, whole - prepare - network))
    return dict(zip(STAGES, (np.median(rows, 0) * 1000).tolist(), strict=True))


def _covered(spans: list[tuple[float, float]]) -> float:
    """The time in which any of them ran: tiles may run at once."""
    starts, ends = np.array(sorted(spans)).T
    ends = np.maximum.accumulate(ends)
    return float((ends - np.maximum(starts, np.r_[0, ends[:-1]])).sum())
