"""CLIP's two towers, each loaded when it is first needed."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from pcsdk.backends import open_graph
from pcsdk.backends.checks import CLOSED
from pcsdk.backends.contract import Graph, GraphFiles, Profile
from pcsdk.errors import BackendError, InputError
from pcsdk.formats.bundle import Bundle, tower_files
from pcsdk.text import weights

SIDE = 224
CELLS = 14  # along each side
MOST_TOKENS = 77
KEPT_WINDOWS = 48
TEMPLATES = (
    "a photo of a {}.",
    "a photo of many {}.",
    "a photo of the {}.",
    "a close-up photo of a {}.",
    "a photo of a small {}.",
    "a low resolution photo of a {}.",
    "there is a {} in the scene.",
)
PROFILES = {
    "vision": Profile("pixels", *[(1, SIDE, SIDE, 3)] * 3),
    "text": Profile("tokens", *[(len(TEMPLATES), length) for length in (2, 12, MOST_TOKENS)]),
}


class Clip:
    """The weights are the bundle's if it holds the vision tower, and otherwise the cache's."""

    def __init__(self, backend: str, threads: int | None, bundle: Bundle | None = None) -> None:
        self._backend, self._threads, self._bundle = backend, threads, bundle
        self._lock = threading.Lock()
        self._towers: dict[str, Graph] | None = {}
        self._tokenizer: Any = None
        self._see = lru_cache(KEPT_WINDOWS)(self._see_bytes)  # names in one picture share their windows

    def see(self, pixels: np.ndarray) -> np.ndarray:
        """Unit embeddings of a BGR square: first of the whole, then of each cell in reading order."""
        return self._see(pixels.tobytes())

    def embed(self, name: str) -> np.ndarray:
        tower = self._tower("text")
        sentences = [self._tokenizer.encode(template.format(name)).ids for template in TEMPLATES]
        lengths = np.array([len(sentence) for sentence in sentences])
        if lengths.max() > MOST_TOKENS:
            raise InputError(f"{name!r} is more than CLIP can read. Give a few English words.")
        tokens = np.array([sentence + [0] * (lengths.max() - len(sentence)) for sentence in sentences], np.int32)
        mean = tower.run(tokens)[np.arange(len(tokens)), lengths - 1].mean(0)
        return mean / np.linalg.norm(mean)

    def close(self) -> None:
        with self._lock:
            for tower in (self._towers or {}).values():
                tower.close()
            self._towers = None

    def _see_bytes(self, pixels: bytes) -> np.ndarray:
        return self._tower("vision").run(np.frombuffer(pixels, np.uint8).reshape(1, SIDE, SIDE, 3))

    def _tower(self, name: str) -> Graph:
        with self._lock:
            if self._towers is None:
                raise BackendError(CLOSED)
            if name not in self._towers:
                folder, identity = self._source(name)
                if name == "text":
                    self._tokenizer = weights.open_tokenizer(folder / weights.TOKENIZER)
                files = GraphFiles(folder, name, PROFILES[name], f"{name}-{identity}")
                try:
                    self._towers[name] = open_graph(files, self._backend, self._threads)
                except BackendError as error:
                    raise BackendError(f"{error}\nIf CLIP's files are damaged, run: pcsdk fetch") from error
            return self._towers[name]

    def _source(self, tower: str) -> tuple[Path, str]:
        """Never a text tower that lies in the bundle, which nothing has checked."""
        if tower == "vision" and (bundle := self._bundle) and bundle.embeds_names:
            for name in tower_files("vision"):
                bundle.checked(name)
            return bundle.folder, "".join(bundle.manifest.sha256[name][:8] for name in tower_files("vision"))
        return weights.ready(), weights.graphs_id()
