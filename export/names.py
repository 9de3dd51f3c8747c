"""Work out names ahead of time, so that a device can count by them with part of CLIP or none."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pcsdk.counter import Counter
from pcsdk.errors import InputError
from pcsdk.formats.bundle import EMBEDDED_NAMES, MANIFEST, SHIPPED, Bundle, tower_files
from pcsdk.formats.names import MAX_NAMES, Names, clean_name, clean_names, in_other_colours
from pcsdk.formats.prompt import Exemplar, Name, Prompt
from pcsdk.io.pictures import read_picture
from pcsdk.labels import Labels
from pcsdk.network.model import Model
from pcsdk.network.tokens import TOKEN_SLOTS
from pcsdk.scoring.evaluation import prompt_across
from pcsdk.showing.exemplars import exemplar_token
from pcsdk.text import weights
from pcsdk.text.lookup import Lookup, check_dictionary
from pcsdk.text.stored import StoredNames, save_prompts
from pcsdk.text.vocabulary import save_embeddings


@dataclass
class Naming:
    """The names that a bundle is to know, and pictures that show their kinds, if any."""

    names: list[str]
    references: Sequence[Path] = field(default_factory=list)
    dictionary: Names = "built-in"

    def __post_init__(self) -> None:
        self.names, self._words = clean_names(self.names), check_dictionary(self.dictionary)
        if not 0 < len(self.names) <= MAX_NAMES:
            raise InputError(f"Give from 1 to {MAX_NAMES} names in --text, as in: --text bolt,washer")
        if not self.references and self._words in ("caption", "none"):
            raise InputError("Without --reference, the dictionary must be the built-in one or your own words.")

    def store(self, folder: Path) -> None:
        """Add the files to a bundle's folder."""
        model = Model.open(folder, "cpu", None)
        lookup = Lookup(model, self._words)
        if self.references:
            save_prompts(folder, self._prompts(model, lookup))
        else:
            self._embed(folder, lookup)

    def _prompts(self, model: Model, lookup: Lookup) -> dict[str, Prompt]:
        found: dict[str, list[Exemplar]] = {name: [] for name in self.names}
        for picture in tqdm(self.references, "Looking for the names", unit="picture", disable=None):
            prompts = lookup.resolve(read_picture(picture), [Prompt((), (Name(name),)) for name in self.names])
            for name, prompt in zip(self.names, prompts, strict=True):
                found[name] += prompt.exemplars
        if missing := [name for name in self.names if not found[name]]:
            raise InputError(
                f"No reference picture seems to show: {', '.join(missing)}. Add one that does, or try another name."
            )
        prompts_by_name = {name: Prompt(_spread(exemplars)) for name, exemplars in found.items()}
        for prompt in prompts_by_name.values():
            for exemplar in prompt.exemplars:
                exemplar_token(model, exemplar)
        return prompts_by_name

    def _embed(self, folder: Path, lookup: Lookup) -> None:
        vocabulary = lookup.vocabulary
        dictionary = vocabulary.common if isinstance(self._words, str) else self._words
        colours = {name: in_other_colours(name) for name in self.names}
        related = [word for name, others in colours.items() if others for word in (*others, name.split()[-1])]
        words = list(dict.fromkeys([*vocabulary.common, *dictionary, *self.names, *related]))
        embeddings = dict(zip(words, vocabulary.embed(words), strict=True))
        save_embeddings(folder / EMBEDDED_NAMES, embeddings, common=vocabulary.common, dictionary=dictionary)
        for name in tower_files("vision"):
            shutil.copy(weights.ready() / name, folder)


class TaughtNames(Naming):
    """Class names, with exemplars from the user's labels. `earlier` ones stay, unless a class replaces them."""

    def __init__(self, classes: Mapping[str, Sequence[Labels]], earlier: Mapping[str, Prompt]) -> None:
        self._classes, self.notes = {}, []
        for name, cases in classes.items():
            try:
                self._classes[clean_name(name)] = cases
            except InputError as error:
                self.notes.append(f"a class is learnt, but cannot be counted by name: {error}")
        self._earlier = {name: prompt for name, prompt in earlier.items() if name not in self._classes}
        self.names = [*self._classes, *self._earlier]

    def store(self, folder: Path) -> None:
        with Counter(folder, "cpu") as counter:
            prompts = {name: prompt_across(counter, cases, TOKEN_SLOTS) for name, cases in self._classes.items()}
            prompts |= {name: counter.prompt(prompt=prompt) for name, prompt in self._earlier.items()}
        named = {
            name: Prompt(tuple(replace(one, name=name) for one in shown.exemplars)) for name, shown in prompts.items()
        }
        save_prompts(folder, named, taught=True)


def taught_prompts(model: str | Path) -> dict[str, Prompt]:
    """The classes that a model was taught, if it is such a bundle."""
    if model in SHIPPED or not (Path(model) / MANIFEST).is_file() or not (bundle := Bundle.open(model)).manifest.names:
        return {}
    stored = StoredNames(bundle)
    return stored.prompts if stored.taught else {}


def _spread(exemplars: list[Exemplar]) -> tuple[Exemplar, ...]:
    """As many of each sign as the decoder compares one by one, taken evenly from all the pictures."""
    kept = []
    for negative in False, True:
        group = [one for one in exemplars if one.negative == negative]
        kept += [group[index] for index in np.linspace(0, len(group) - 1, min(len(group), TOKEN_SLOTS)).astype(int)]
    return tuple(kept)
