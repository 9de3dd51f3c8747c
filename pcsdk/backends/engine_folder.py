"""An engine folder: a bundle, an engine for each stage, and a record of what they were built from and for."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pcsdk.backends import provenance
from pcsdk.backends.trt import Target
from pcsdk.errors import InputError, ModelError
from pcsdk.formats.bundle import ALL_FILES, ENGINE_RECORD, MANIFEST, MAX_MANIFEST_BYTES, STAGES, Bundle
from pcsdk.io.files import inner_file, parse_json, quoted, write_atomically

FORMAT = 1
RECORD = ENGINE_RECORD
MAX_ENGINE_BYTES = 2 << 30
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
    with _reading(folder):
        record = _record(folder)[1]
        recipe = Recipe(record["bundle"], Target(**record["target"]), record["settings"])
        plans = {stage: inner_file(folder, name, MAX_ENGINE_BYTES).read_bytes() for stage, name in ENGINE_FILES.items()}
        if record["sha256"] != _checksums(plans):
            raise ValueError("an engine does not match its checksum")
    return recipe, plans


def was_built_here(folder: Path) -> bool:
    with _reading(folder):
        return provenance.is_remembered(_record(folder)[0])


def holds(folder: Path, recipe: Recipe, bundle: Bundle) -> bool:
    """Whether the folder is a whole build of this recipe, by this user."""
    try:
        return was_built_here(folder) and read(folder)[0] == recipe and Bundle.open(folder).manifest == bundle.manifest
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
    record = json.dumps({"format": FORMAT, **asdict(recipe), "sha256": _checksums(plans)}, indent=2).encode() + b"\n"
    provenance.remember(record)
    with tempfile.TemporaryDirectory(prefix=".", suffix=".part", dir=folder.parent) as workspace:
        draft = Path(workspace, "new")
        for name in (MANIFEST, *bundle.manifest.sha256):
            write_atomically(draft / name, (bundle.folder / name).read_bytes())
        for stage, name in ENGINE_FILES.items():
            write_atomically(draft / name, plans[stage])
        write_atomically(draft / RECORD, record)
        try:
            if folder.exists() and not holds(folder, recipe, bundle):
                folder.rename(Path(workspace, "old"))
            draft.rename(folder)
        except OSError:
            if not holds(folder, recipe, bundle):  # otherwise another process finished the same build first
                raise


def _record(folder: Path) -> tuple[bytes, dict[str, Any]]:
    content = inner_file(folder, RECORD, MAX_MANIFEST_BYTES).read_bytes()
    if (version := (record := parse_json(content))["format"]) != FORMAT:
        raise ModelError(
            f"{folder} has engine format {version!r:.9}, and this pcsdk reads {FORMAT}. Run `pcsdk build`."
        )
    return content, record


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise ModelError(
            f"The engine folder {folder} is damaged ({quoted(error)}). Run `pcsdk build` again."
        ) from error


def _checksums(plans: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(plans[stage]).hexdigest() for stage, name in ENGINE_FILES.items()}
