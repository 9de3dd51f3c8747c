"""Count by description, with the core's call and result."""

import os
import threading
from collections.abc import Mapping
from typing import Any

from pcsdk.abacus.looks import EVERYTHING, Looks
from pcsdk.abacus.phrases import clean_description
from pcsdk.abacus.read_outs import READ_OUTS
from pcsdk.abacus.reader import Reader
from pcsdk.abacus.survey import Survey
from pcsdk.counter import PromptLike, as_prompt, own_copy
from pcsdk.counting.doubts import find_doubts
from pcsdk.counting.result import Result
from pcsdk.errors import BackendError, InputError
from pcsdk.formats.abacus import ABACUS
from pcsdk.formats.names import Names, clean_names
from pcsdk.formats.prompt import Name, Prompt
from pcsdk.io.pictures import Picture, as_frame
from pcsdk.network.windows import Window

_ONLY_WORDS = 'ABACUS counts from one description, such as "red apples on the left". For {}, use base or nano.'


class VisionLanguageCounter:
    """Counts what a description names. One counter is safe to share between threads.

    `model` is "abacus", or a folder that `pcsdk abacus` wrote. `read_out` is "components", of its objectness map, or
    the "number" that it writes. `device` is PyTorch's name for one, and by default a GPU if there is any.
    """

    def __init__(
        self, model: str | os.PathLike[str] | Reader = ABACUS, read_out: str = "components", device: str | None = None
    ) -> None:
        if read_out not in READ_OUTS:
            raise InputError(f"The read-out must be {' or '.join(READ_OUTS)}, not {read_out!r:.40}.")
        self._reader: Reader | None = model if isinstance(model, Reader) else Reader.open(model, device)
        self._read_out, self._lock = read_out, threading.Lock()

    def prompt(
        self, frame: Picture | None = None, *, text: Names | None = None, prompt: PromptLike | None = None, **marks: Any
    ) -> Prompt:
        """Keep a description. It needs no frame."""
        if given := [name for name, value in marks.items() if value is not None]:
            raise InputError(_ONLY_WORDS.format(given[0]))
        names = clean_names(text)
        if prompt is not None:
            saved = as_prompt(prompt)
            if any(one.name is None for one in saved.exemplars) or any(one.negative for one in saved.unseen):
                raise InputError(_ONLY_WORDS.format("a prompt with marks or look-alikes"))
            names += [str(one.name) for one in saved.positives] + [one.text for one in saved.unseen]
        if len(set(names)) != 1:
            raise InputError(_ONLY_WORDS.format("several names at once" if names else "marks"))
        return Prompt((), (Name(names[0]),))

    def count(
        self,
        frame: Picture,
        box: None = None,
        *,
        text: Names | None = None,
        prompt: PromptLike | None = None,
        **marks: Any,
    ) -> Result:
        """Count the objects in a BGR array or a picture file that an English description fits."""
        return self.count_kinds(frame, {"": self.prompt(text=text, prompt=prompt, box=box, **marks)})[""]

    def count_kinds(self, frame: Picture, prompts: Mapping[str, PromptLike]) -> dict[str, Result]:
        """Count several descriptions from one encoding. An object counts for each one that fits it."""
        if not isinstance(prompts, Mapping) or not prompts:
            raise InputError('Give a prompt for each kind by name, as in {"red": counter.prompt(text="red ones")}.')
        pixels = own_copy(frame, as_frame(frame))
        checked = [self.prompt(prompt=one) for one in prompts.values()]
        descriptions = [clean_description(one.unseen[0].text) for one in checked]
        with self._lock:
            if self._reader is None:
                raise BackendError("This counter has been closed. Make a new one.")
            looks = Looks(self._reader, pixels)
            looks.prepare([Window.of(pixels)], [*descriptions, EVERYTHING])
            tallies = [Survey(looks, description, self._read_out).tally() for description in descriptions]
        results = (
            Result.of(pixels, one, tally, find_doubts(tally)) for one, tally in zip(checked, tallies, strict=True)
        )
        return dict(zip(prompts, results, strict=True))

    def close(self) -> None:
        """Free the model's memory. Safe to repeat."""
        self._reader = None

    def __enter__(self) -> "VisionLanguageCounter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
