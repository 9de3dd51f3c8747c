"""A back end that passes each call on to another, under a watch of the caller's."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from pcsdk.backends.contract import Arrays, Backend, Job, Outcome


class Watched(Backend):
    """`watch` gets each pass's pixels, and gives a context for the pass to run in."""

    def __init__(self, backend: Backend, watch: Callable[[np.ndarray], AbstractContextManager]) -> None:
        self._backend, self._watch = backend, watch
        self.name, self.precision = backend.name, backend.precision

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        with self._watch(pixels):
            return self._backend.encode(pixels)

    def run(self, pixels: np.ndarray, prompts: Sequence[Arrays]) -> list[Arrays]:
        with self._watch(pixels):
            return self._backend.run(pixels, prompts)

    def ask(self, pixels: np.ndarray, prompt_from: Callable[[np.ndarray], Arrays]) -> Arrays:
        with self._watch(pixels):
            return self._backend.ask(pixels, prompt_from)

    def map(self, work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> list[Outcome]:
        return self._backend.map(work, jobs)

    def close(self) -> None:
        self._backend.close()


def checked(backend: Backend, check: Callable[[], None]) -> Backend:
    """Call `check` before each pass. A thread cannot be killed, but this can end its count."""

    def watch(_: np.ndarray) -> AbstractContextManager:
        check()
        return nullcontext()

    return Watched(backend, watch)
