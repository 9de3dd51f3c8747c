"""Names and dictionary words as CLIP embeddings."""

import io
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from pcsdk.formats.names import known_form
from pcsdk.io.files import write_atomically
from pcsdk.text.clip import Clip
from pcsdk.text.weights import GRAPHS

WORDS = GRAPHS / "words.txt"
BUILT_IN = GRAPHS / "words.npz"  # the same words, embedded
WIDTH = 512


def save_embeddings(path: Path, embeddings: Mapping[str, np.ndarray], **lists: list[str]) -> None:
    content = io.BytesIO()
    arrays: dict = {name: np.array(words, str) for name, words in {"words": list(embeddings), **lists}.items()}
    np.savez(content, embeddings=np.array(list(embeddings.values()), np.float16), **arrays)
    write_atomically(path, content.getvalue())


class Vocabulary:
    """Words embedded ahead of time, in a file. Others go through the text tower."""

    def __init__(self, clip: Clip, file: Path = BUILT_IN) -> None:
        with np.load(file) as stored:
            self._known = dict(zip(stored["words"].tolist(), stored["embeddings"].astype(np.float32), strict=True))
            self.lists: dict[str, list[str]] = {name: stored[name].tolist() for name in stored if name != "embeddings"}
        self.common = self.lists.get("common", self.lists["words"])
        self._embed = lru_cache(4096)(clip.embed)

    def singular(self, name: str) -> str:
        """With its last word in the form that the dictionary has, so that "red apples" is "red apple"."""
        *modifiers, noun = name.split()
        return known_form(name, self._known) or " ".join([*modifiers, known_form(noun, self._known) or noun])

    def embed(self, names: Iterable[str]) -> np.ndarray:
        forms = map(self.singular, names)
        rows = [self._known[form] if form in self._known else self._embed(form) for form in forms]
        return np.array(rows, np.float32).reshape(-1, WIDTH)
