"""Where an ABACUS model's files lie. The runtime needs only to tell such a model from a bundle."""

import os
from pathlib import Path

from pcsdk.formats.bundle import MANIFEST, MODELS

ABACUS = "abacus"
COUNTER, GENERATOR = "counter.safetensors", "generator.safetensors"


def abacus_folder(model: str | os.PathLike[str]) -> Path:
    return MODELS / ABACUS if model == ABACUS else Path(model)


def is_abacus(model: str | os.PathLike[str]) -> bool:
    """A user's bundle may be named abacus too."""
    has_counter, has_manifest = map(os.path.isfile, (abacus_folder(model) / COUNTER, Path(model) / MANIFEST))
    return has_counter and not has_manifest
