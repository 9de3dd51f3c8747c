"""Where a count's time goes."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcsdk.backends.contract import Arrays, Backend
from pcsdk.benchmark.scenes import counting_call
from pcsdk.counter import Counter
from pcsdk.model import Model

STAGES = ("prepare", "encoder", "decoder", "read_out")


def split_by_stage(model: Model, frame: np.ndarray, box: np.ndarray, runs: int) -> dict[str, float]:
    """Median milliseconds. Preparing is all that comes before the first pass, and reading out all that is left."""
    watch = _Watch(model.backend)
    count, rows = counting_call(Counter(replace(model, backend=watch)), frame, box), []
    for _ in range(runs):
        watch.passes.clear()
        begun = time.perf_counter()
        count()
        whole, prepare = time.perf_counter() - begun, watch.passes[0][0] - begun
        network = sum(end - start for start, end, _ in watch.passes)
        begun = time.perf_counter()
        for *_, pixels in watch.passes:
            model.backend.run(pixels, [])
        encoder = min(time.perf_counter() - begun, network)
        rows.append((prepare, encoder, network - encoder, whole - prepare - network))
    return dict(zip(STAGES, (np.median(rows, 0) * 1000).tolist(), strict=True))


class _Watch(Backend):
    def __init__(self, backend: Backend) -> None:
        self._backend, self.name, self.precision = backend, backend.name, backend.precision
        self.passes: list[tuple[float, float, np.ndarray]] = []

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        return self._backend.encode(pixels)

    def run(self, pixels: np.ndarray, prompts: Sequence[Arrays]) -> list[Arrays]:
        begun, answers = time.perf_counter(), self._backend.run(pixels, prompts)
        self.passes.append((begun, time.perf_counter(), pixels))
        return answers

    def close(self) -> None:
        """The back end belongs to the caller."""
