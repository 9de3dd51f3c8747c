"""Turn the names in prompts into exemplars, with CLIP."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from pcsdk.errors import InputError
from pcsdk.formats.bundle import EMBEDDED_NAMES
from pcsdk.formats.names import Names, clean_names, in_other_colours
from pcsdk.formats.prompt import Exemplar, Name, Prompt
from pcsdk.network.model import Model
from pcsdk.showing.exemplars import make_exemplar
from pcsdk.text.captions import Captioner
from pcsdk.text.clip import Clip
from pcsdk.text.masks import Meaning, Viewer
from pcsdk.text.spotting import spot, spot_suspects, steer_clear
from pcsdk.text.vocabulary import BUILT_IN, Vocabulary

DICTIONARIES = ("built-in", "caption", "none")
MAX_WORDS = 2000
STRANGE = 6.5  # logits below the best exemplar at which an object is surely something else
SYNONYM = 0.92  # a word whose cosine with the name is this high would take the name's cells


def check_dictionary(dictionary: Names) -> str | list[str]:
    if isinstance(dictionary, str):
        if dictionary in DICTIONARIES:
            return dictionary
    elif isinstance(dictionary, list | tuple) and 0 < len(dictionary) <= MAX_WORDS:
        return clean_names(dictionary)
    raise InputError(
        f"A dictionary is {', '.join(DICTIONARIES)} or up to {MAX_WORDS} words in a list, not {dictionary!r:.60}."
    )


class Lookup:
    """Loads nothing until a name needs it."""

    def __init__(self, model: Model, dictionary: str | list[str]) -> None:
        self._model, self._dictionary = model, dictionary
        self._clip = Clip(model.backend.name, model.threads, model.bundle)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        bundle = self._model.bundle
        embedded = bundle and bundle.embeds_names and bundle.checked(EMBEDDED_NAMES)
        return Vocabulary(self._clip, embedded or BUILT_IN)

    @cached_property
    def _captioner(self) -> Captioner:
        return Captioner()

    def resolve(self, frame: np.ndarray, prompts: Sequence[Prompt]) -> list[Prompt]:
        """Give each unseen name exemplars, if its kind is in this frame. The prompts are of different kinds."""
        if not any(prompt.unseen for prompt in prompts):
            return list(prompts)
        viewer, words, resolved = Viewer(self._clip, frame), self._words(frame), []
        for prompt in prompts:
            other_kinds = [name for other in prompts if other is not prompt for name in _names(other, negative=False)]
            exemplars, unseen = list(prompt.exemplars), []
            for name in prompt.unseen:
                rivals = _names(prompt, not name.negative) + ([] if name.negative else other_kinds)
                marked = [one for one in prompt.exemplars if one.name is None and one.negative != name.negative]
                exemplars += (found := self._find(viewer, name, self._meaning(name.text, words, rivals), marked))
                unseen += [] if found else [name]
            resolved.append(Prompt(tuple(exemplars), tuple(unseen)))
        return resolved

    def close(self) -> None:
        self._clip.close()

    def _words(self, frame: np.ndarray) -> list[str]:
        if not isinstance(self._dictionary, str):
            return self._dictionary
        if self._dictionary == "caption":
            return [*self._captioner.nouns(frame), "background"]
        return self.vocabulary.lists.get("dictionary", self.vocabulary.common) if self._dictionary == "built-in" else []

    def _find(self, viewer: Viewer, name: Name, meaning: Meaning, unwanted: list[Exemplar]) -> list[Exemplar]:
        model, frame = self._model, viewer.frame
        if not (mask := viewer.mask(meaning)):
            return []
        marks, odds = spot(model, frame, mask), partial(viewer.close_up, meaning)
        if marks and unwanted:
            marks = steer_clear(model, frame, mask, marks, unwanted)
        if len(meaning.other_colours):
            marks = [mark for mark in marks if odds(mark) > -np.inf]
        found = [make_exemplar(model, frame, mark, name.negative) for mark in marks]
        if found and not name.negative:  # the counter goes by looks, and CLIP knows better what things are
            suspects = spot_suspects(model, frame, mask, found)
            strangers = (mark for mark in suspects if odds(mark) < max(map(odds, marks)) - STRANGE)
            found += [make_exemplar(model, frame, mark, negative=True) for mark in strangers]
        return [replace(exemplar, clicked=True, name=name.text) for exemplar in found]

    def _meaning(self, name: str, words: list[str], rivals: list[str]) -> Meaning:
        embed, colours = self.vocabulary.embed, in_other_colours(name)
        same = embed([name, name.split()[-1]] if colours else [name])
        dictionary, common = (
            others[(others @ same.T).max(1) < SYNONYM] for others in map(embed, (words, self.vocabulary.common))
        )
        return Meaning(same[:1], dictionary, common, embed(one for one in rivals if one != name), embed(colours))


def _names(prompt: Prompt, negative: bool) -> list[str]:
    found = [one.name for one in prompt.exemplars if one.name and one.negative == negative]
    return list(dict.fromkeys(found + [name.text for name in prompt.unseen if name.negative == negative]))
