"""An engine folder: a bundle, an engine for each stage, and a record of what they were built from and for."""

import hashlib
import json
import os
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from pcsdk.backends.trt import Target
from pcsdk.bundle import ALL_FILES, MANIFEST, STAGES, Bundle
from pcsdk.errors import InputError, ModelError
from pcsdk.files import write_atomically

FORMAT = 1
RECORD = "engines.json"
ENGINE_FILES = {stage: f"{stage}.engine" for stage in STAGES}
BUNDLE_FILES = (MANIFEST, *ALL_FILES)


@dataclass(frozen=True)
class Recipe:
    bundle: str  # its id
    target: Target
    settings: str  # a digest of the manifest, the profiles and the build options


def is_engine_folder(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def read(folder: Path) -> tuple[Recipe, dict[str, bytes]]:
    """Return the recipe, and the plan of each stage, checked against its checksum."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        if (version := record["format"]) != FORMAT:
            raise ModelError(f"{folder} has engine format {version}, and this pcsdk reads {FORMAT}. Run `pcsdk build`.")
        recipe = Recipe(record["bundle"], Target(**record["target"]), record["settings"])
        plans = {stage: (folder / name).read_bytes() for stage, name in ENGINE_FILES.items()}
        if record["sha256"] != _checksums(plans):
            raise ValueError("an engine does not match its checksum")
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise ModelError(f"The engine folder {folder} is damaged ({error}). Run `pcsdk build` again.") from error
    return recipe, plans


def holds(folder: Path, recipe: Recipe, bundle: Bundle) -> bool:
    """Whether the folder is a whole build of this recipe."""
    try:
        return read(folder)[0] == recipe and Bundle.open(folder).manifest == bundle.manifest
    except ModelError:
        return False


def check_replaceable(folder: Path) -> None:
    """Raise unless the folder is absent, is empty, or is an engine folder with nothing else in it."""
    if folder == Path.cwd() or os.path.ismount(folder):
        raise InputError(f"{folder} is in use and cannot be replaced. Name a new folder inside it.")
    if not folder.exists():
        return
    if folder.is_dir():
        names = {entry.name for entry in folder.iterdir()}
        if not names or names - set(BUNDLE_FILES) == {RECORD, *ENGINE_FILES.values()}:
            return
    raise InputError(f"{folder} holds files that `pcsdk build` did not write. Name a new folder.")


def write(folder: Path, recipe: Recipe, bundle: Bundle, plans: Mapping[str, bytes]) -> None:
    """Replace the folder by a rename, so that the new one appears whole or not at all."""
    record = {"format": FORMAT, **asdict(recipe), "sha256": _checksums(plans)}
    with tempfile.TemporaryDirectory(prefix=".", suffix=".part", dir=folder.parent) as workspace:
        draft = Path(workspace, "new")
        for name in (MANIFEST, *bundle.manifest.sha256):
            write_atomically(draft / name, (bundle.folder / name).read_bytes())
        for stage, name in ENGINE_FILES.items():
            write_atomically(draft / name, plans[stage])
        write_atomically(draft / RECORD, json.dumps(record, indent=2).encode() + b"\n")
        try:
            if folder.exists() and not holds(folder, recipe, bundle):
                folder.rename(Path(workspace, "old"))
            draft.rename(folder)
        except OSError:
            if not holds(folder, recipe, bundle):  # otherwise another process finished the same build first
                raise


def _checksums(plans: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(plans[stage]).hexdigest() for stage, name in ENGINE_FILES.items()}
