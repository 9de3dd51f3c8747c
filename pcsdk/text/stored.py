"""Names that are stored in a bundle.

One that was exported for a device knows no others, so that it never needs a download. One that was taught stands in
for a general model, so it leaves other names to CLIP, as that does.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pcsdk.errors import InputError
from pcsdk.formats.bundle import NAMED_PROMPTS, Bundle
from pcsdk.formats.names import known_form
from pcsdk.formats.prompt import Exemplar, Name, Prompt
from pcsdk.io.files import write_atomically


def save_prompts(folder: Path, prompts: Mapping[str, Prompt], taught: bool = False) -> None:
    mark = {"taught": True} if taught else {}
    content = {name: json.loads(prompt.to_bytes()) | mark for name, prompt in prompts.items()}
    write_atomically(folder / NAMED_PROMPTS, json.dumps(content).encode())


class StoredNames:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    def settle(self, prompt: Prompt) -> Prompt:
        """Swap each unseen name for its stored exemplars, or else for its spelling in the bundle."""
        if not prompt.unseen:
            return prompt
        unknown = [name for name in prompt.unseen if known_form(name.text, self._bundle.manifest.names) is None]
        others = tuple(unknown) if unknown and self.taught else ()
        names = [Name(self._spelling(name.text), name.negative) for name in prompt.unseen if name not in others]
        if self._bundle.embeds_names:
            return Prompt(prompt.exemplars, tuple(names))
        return Prompt(prompt.exemplars + tuple(one for name in names for one in self._exemplars(name)), others)

    @property
    def taught(self) -> bool:
        return not self._bundle.embeds_names and any(saved.get("taught") for saved in self._saved.values())

    @cached_property
    def prompts(self) -> dict[str, Prompt]:
        file = str(self._bundle.folder / NAMED_PROMPTS)
        return {name: Prompt.from_bytes(json.dumps(saved).encode(), file) for name, saved in self._saved.items()}

    @cached_property
    def _saved(self) -> dict[str, dict]:
        return json.loads(self._bundle.checked(NAMED_PROMPTS).read_bytes())

    def _spelling(self, text: str) -> str:
        names = self._bundle.manifest.names
        if (name := known_form(text, names)) is None:
            raise InputError(
                f"This model has no name {text!r}. It has: {', '.join(names)}. "
                "Mark an object instead, or export the model again with that name in --text."
            )
        return name

    def _exemplars(self, name: Name) -> tuple[Exemplar, ...]:
        prompt = self.prompts[name.text]
        return tuple(replace(one, negative=True) for one in prompt.positives) if name.negative else prompt.exemplars
