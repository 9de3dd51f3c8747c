"""A way to end a count that has begun."""

from collections.abc import Callable, Sequence

import numpy as np

from pcsdk.backends.contract import Arrays, Backend


class Checked(Backend):
    """A thread cannot be killed, but a count comes here for every tile, where `check` may raise."""

    def __init__(self, backend: Backend, check: Callable[[], None]) -> None:
        self.name, self._backend, self._check = backend.name, backend, check

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        self._check()
        return self._backend.encode(pixels)

    def run(self, pixels: np.ndarray, prompts: Sequence[Arrays]) -> list[Arrays]:
        self._check()
        return self._backend.run(pixels, prompts)

    def close(self) -> None:
        self._backend.close()
