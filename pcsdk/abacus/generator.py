"""Draw a given number of objects, and count what was drawn."""

import os
import re
import secrets
import threading
from dataclasses import dataclass

import numpy as np
import torch

from pcsdk.abacus.counter import VisionLanguageCounter
from pcsdk.abacus.painter import Painter, Repertoire, noun, roll
from pcsdk.abacus.phrases import NUMBER, read_number
from pcsdk.abacus.reader import Reader
from pcsdk.counting.result import Result
from pcsdk.errors import InputError, ModelError
from pcsdk.formats.abacus import ABACUS
from pcsdk.formats.names import clean_name, known_form

TRIES = 8


@dataclass(frozen=True, eq=False)
class Drawing:
    picture: np.ndarray  # BGR
    kind: str
    asked: int
    result: Result  # the frozen counter's, on this picture
    seed: int
    tries: int

    @property
    def count(self) -> int:
        """As measured, which may not be as asked."""
        return self.result.count


class Generator:
    """`model` is "abacus", or a folder that `pcsdk abacus` wrote. One generator is safe to share between threads."""

    def __init__(self, model: str | os.PathLike[str] = ABACUS, device: str | None = None) -> None:
        self._reader, self._painter = open_pair(model, device)
        self._counter, self._lock = VisionLanguageCounter(self._reader), threading.Lock()

    def generate(self, text: str, seed: int | None = None, tries: int = TRIES) -> Drawing:
        """Draw, say, "7 apples". Draws until the count is right, or gives the nearest of `tries` drawings."""
        asked, kind = read_request(text, self._painter.design)
        seed = secrets.randbelow(2**32) if seed is None else seed
        if not (isinstance(tries, int) and isinstance(seed, int) and tries > 0 and 0 <= seed < 2**32):
            raise InputError("Tries must be a whole number from 1 up, and the seed from 0 to 2^32.")
        dice, drawn = torch.Generator().manual_seed(seed), []
        with self._lock:
            meaning = self._reader.understand(Repertoire.text(asked, kind))[None]
            for _ in range(tries):
                (picture,), _ = self._painter.draw(meaning, roll(dice, 1))
                drawn.append((picture, result := self._counter.count(picture, text=noun(kind))))
                if result.count == asked:
                    break
        picture, result = min(drawn, key=lambda one: abs(one[1].count - asked))
        return Drawing(picture, kind, asked, result, seed, len(drawn))


def open_pair(model: str | os.PathLike[str], device: str | None = None) -> tuple[Reader, Painter]:
    painter, reader = Painter.open(model), Reader.open(model, device)
    if painter.design.backbone != reader.design.backbone:
        raise ModelError(
            f"The generator in {model} was trained with another backbone than its counter. Train it again."
        )
    return reader, painter.to(reader.backbone.device)


def read_request(text: str, repertoire: Repertoire) -> tuple[int, str]:
    """The number and the kind. "Apples" will do for "red apples", unless there are green ones too."""
    parts = re.fullmatch(
        rf"(?:draw )?(?:an? (?:picture|photo|image) of )?(?:exactly )?({NUMBER}) (.+?)\.?", clean_name(text)
    )
    if not parts:
        raise InputError(f'Give a number and a kind, as in "{repertoire.texts[-1]}", not {text!r}.')
    count, exact = read_number(parts[1]), known_form(parts[2], repertoire.kinds)
    kinds = [exact] if exact else [kind for kind in repertoire.kinds if known_form(parts[2], [noun(kind)])]
    if len(kinds) != 1 or not 1 <= count <= repertoire.most:
        raise InputError(
            f"This generator draws 1 to {repertoire.most} of one of these: {', '.join(repertoire.kinds)}. "
            "Train one for others with `pcsdk abacus drawing`."
        )
    return count, kinds[0]
