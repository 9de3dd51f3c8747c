"""The front door: load a model, show it an object, count."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pcsdk.counting.doubts import find_doubts
from pcsdk.counting.kinds import tally_kinds
from pcsdk.counting.result import Result
from pcsdk.errors import InputError
from pcsdk.formats.abacus import is_abacus
from pcsdk.formats.marks import Masks, read_marks
from pcsdk.formats.names import Names, clean_names
from pcsdk.formats.prompt import Name, Prompt
from pcsdk.io.pictures import Picture, as_frame
from pcsdk.network.model import Model
from pcsdk.showing.exemplars import exemplar_token, make_exemplar
from pcsdk.text.lookup import Lookup, check_dictionary
from pcsdk.text.stored import StoredNames
from pcsdk.video.stream import Source, Stream

if TYPE_CHECKING:
    from pcsdk.abacus.counter import VisionLanguageCounter

AnyCounter: TypeAlias = "Counter | VisionLanguageCounter"
PromptLike = Prompt | str | os.PathLike[str]


class Counter:
    """Counts objects like those you show it. One counter is safe to share between threads.

    `model` is "base", "nano", or the folder of a bundle or of TensorRT engines. `backend` is "auto", "cpu", "cuda"
    or "tensorrt"; one that is named runs or raises. `threads` limits the CPU threads of one call. `scale_prior`
    scales the count down where an exemplar's box seems to hold several objects. `dictionary` is what a name is told
    from: "built-in", "caption", "none", or a list of your own words. `precision` is "auto", or "int8" or "fp32",
    which choose the CPU.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = "base",
        backend: str = "auto",
        threads: int | None = None,
        scale_prior: bool = False,
        dictionary: Names = "built-in",
        precision: str = "auto",
    ) -> None:
        words = check_dictionary(dictionary)
        if not isinstance(model, Model):
            if not isinstance(model, str | os.PathLike):
                raise InputError(f'The model must be "base", "nano" or a folder\'s path, not {model!r}.')
            if is_abacus(model):
                raise InputError(
                    f"{model} is a vision-language model. Open it with pcsdk.abacus.VisionLanguageCounter, "
                    "or give it to `pcsdk count`, `ask`, `eval` or `generate`."
                )
            model = Model.open(model if isinstance(model, str) else Path(model), backend, threads, precision)
        self._model, self._scale_prior = model, scale_prior
        self._lookup = Lookup(model, words)
        self._stored = StoredNames(model.bundle) if model.bundle and model.bundle.manifest.names else None

    @property
    def backend(self) -> str:
        """The back end in use, which is what "auto" chose."""
        return self._model.backend.name

    @property
    def precision(self) -> str:
        """The arithmetic in use: "int8", "fp16" or "fp32"."""
        return self._model.backend.precision

    def prompt(
        self,
        frame: Picture | None = None,
        box: ArrayLike | None = None,
        *,
        point: ArrayLike | None = None,
        mask: Masks | None = None,
        text: Names | None = None,
        prompt: PromptLike | None = None,
        not_box: ArrayLike | None = None,
        not_point: ArrayLike | None = None,
        not_mask: Masks | None = None,
        not_text: Names | None = None,
    ) -> Prompt:
        """Keep objects marked or named on a frame, to count their kind in other frames. See `count` for the arguments.

        A name whose kind is not in the frame, or that comes with no frame, is kept in `unseen` and looked for later.
        """
        pixels = None if frame is None else as_frame(frame)
        whole = self._show(pixels, prompt, (box, point, mask, text), (not_box, not_point, not_mask, not_text))
        whole = whole if pixels is None else self._lookup.resolve(pixels, [whole])[0]
        for exemplar in whole.exemplars:
            exemplar_token(self._model, exemplar)
        return whole

    def count(
        self,
        frame: Picture,
        box: ArrayLike | None = None,
        *,
        point: ArrayLike | None = None,
        mask: Masks | None = None,
        text: Names | None = None,
        prompt: PromptLike | None = None,
        not_box: ArrayLike | None = None,
        not_point: ArrayLike | None = None,
        not_mask: Masks | None = None,
        not_text: Names | None = None,
    ) -> Result:
        """Count the objects in a BGR array or a picture file that are of the kind shown.

        A box is (x1, y1, x2, y2) and a point (x, y), in the frame's pixels; a mask has the frame's shape; a text is an
        English name. Give one or a list of each, in any mix, with or without a saved prompt. The `not_` arguments show
        look-alikes to leave out.
        """
        pixels = as_frame(frame)
        whole = self._show(pixels, prompt, (box, point, mask, text), (not_box, not_point, not_mask, not_text))
        return self._results(frame, pixels, [whole])[0]

    def count_kinds(self, frame: Picture, prompts: Mapping[str, PromptLike]) -> dict[str, Result]:
        """Count several kinds at once. Each object goes to the one kind that it is most like."""
        if not isinstance(prompts, Mapping) or not prompts:
            raise InputError('Give a prompt for each kind by name, as in {"bolt": bolt_prompt, "nut": nut_prompt}.')
        results = self._results(frame, as_frame(frame), [self.prompt(prompt=one) for one in prompts.values()])
        return dict(zip(prompts, results, strict=True))

    def stream(
        self,
        source: Source,
        prompt: PromptLike | None = None,
        *,
        text: Names | None = None,
        not_text: Names | None = None,
        **options: Any,
    ) -> Stream:
        """Count each frame of a video file, a camera or an iterable of frames. See `Stream` for the options."""
        return Stream(self, source, self.prompt(prompt=prompt, text=text, not_text=not_text), **options)

    def close(self) -> None:
        """Free the model's memory. Safe to repeat."""
        self._model.backend.close()
        self._lookup.close()

    def __enter__(self) -> "Counter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _show(self, frame: np.ndarray | None, saved: PromptLike | None, wanted: tuple, unwanted: tuple) -> Prompt:
        before = None if saved is None else as_prompt(saved)
        exemplars, unseen = (list(before.exemplars), list(before.unseen)) if before else ([], [])
        for negative, (box, point, mask, text) in (False, wanted), (True, unwanted):
            unseen += [Name(name, negative) for name in clean_names(text)]
            if frame is not None:
                marks = read_marks(frame.shape, box, point, mask)
                exemplars += [make_exemplar(self._model, frame, mark, negative) for mark in marks]
            elif not (box is None and point is None and mask is None):
                raise InputError("Give the picture that the box, point or mask lies on.")
        whole = Prompt(tuple(exemplars), tuple(dict.fromkeys(unseen)))
        return self._stored.settle(whole) if self._stored else whole

    def _results(self, given: Picture, frame: np.ndarray, prompts: list[Prompt]) -> list[Result]:
        prompts = self._lookup.resolve(frame, prompts)
        tallies = tally_kinds(self._model, frame, prompts, self._scale_prior)
        kept = own_copy(given, frame)
        return [
            Result.of(kept, prompt, tally, find_doubts(tally)) for prompt, tally in zip(prompts, tallies, strict=True)
        ]


def own_copy(given: Picture, frame: np.ndarray) -> np.ndarray:
    """A camera may reuse the caller's buffer before the result is plotted."""
    return frame.copy() if isinstance(given, np.ndarray) and np.may_share_memory(given, frame) else frame


def as_prompt(prompt: PromptLike) -> Prompt:
    if isinstance(prompt, str | os.PathLike):
        return Prompt.load(prompt)
    if not isinstance(prompt, Prompt):
        raise InputError(
            f"A prompt must come from Counter.prompt or be a saved one's path, not {type(prompt).__name__}."
        )
    return prompt
