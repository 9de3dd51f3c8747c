"""A model bundle: a manifest, the weights, and an encoder and a decoder graph for each precision."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pcsdk.errors import ModelError
from pcsdk.formats.graph_check import check_graph
from pcsdk.formats.names import clean_name
from pcsdk.formats.names_check import check_embeddings, check_prompts
from pcsdk.io.files import checksum, inner_file, parse_json, quoted, write_atomically

FORMAT = 2  # format 1 is the same without the INT8 graphs
MANIFEST = "manifest.json"
ENGINE_RECORD = "engines.json"
WEIGHTS = "weights.safetensors"
STAGES = ("encoder", "decoder")
PRECISIONS = ("fp32", "fp16")
INT8 = "int8"
MODELS = Path(__file__).parent.parent / "models"
SHIPPED = ("base", "nano")

ALIGN = 32  # the sides of the encoder's input are multiples of this
FEATURE_STRIDE = 8
MAP_STRIDE = 4


def graph_name(stage: str, precision: str) -> str:
    return f"{stage}.{precision}.onnx"


FILES = (WEIGHTS, *(graph_name(stage, precision) for stage in STAGES for precision in PRECISIONS))
INT8_FILES = tuple(graph_name(stage, INT8) for stage in STAGES)

# A bundle may also hold names: either a prompt for each, or their embeddings and CLIP's vision tower.
NAMED_PROMPTS = "names.json"
EMBEDDED_NAMES = "names.npz"


def tower_files(tower: str) -> tuple[str, ...]:
    return (f"{tower}.bin", *(graph_name(tower, precision) for precision in PRECISIONS))


NAME_FILES = (NAMED_PROMPTS, EMBEDDED_NAMES, *tower_files("vision"))
ALL_FILES = (*FILES, *INT8_FILES, *NAME_FILES)

MAX_MANIFEST_BYTES = 1 << 20
MAX_BYTES = {".onnx": 64 << 20, ".npz": 32 << 20, ".json": 512 << 20, ".safetensors": 2 << 30, ".bin": 2 << 30}


@dataclass(frozen=True)
class Manifest:
    name: str
    channels: int  # of the features, and so of a token
    steps: int  # unrolled in the decoder
    tile: int  # the longest side that the encoder takes
    object_side: float  # pictures are scaled so that the exemplar has this many pixels a side
    threshold: float  # a peak above this is an object
    least_likeness: float  # a kind is absent if no peak is this like an exemplar
    sha256: dict[str, str]  # of each file
    names: list[str] = field(default_factory=list)  # if any, the only ones that it counts by


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, model: str | Path) -> "Bundle":
        """Open a shipped model by name, or a bundle by its folder, and check that it is whole and does no harm."""
        folder = MODELS / model if model in SHIPPED else Path(model)
        if folder.name == ENGINE_RECORD and folder.is_file():
            folder = folder.parent
        if not os.path.isfile(folder / MANIFEST):  # noqa: PTH113  (Path.is_file raises on a long name)
            raise ModelError(
                f"{model} is not a model. Give {' or '.join(SHIPPED)}, or a folder that `pcsdk export` wrote."
            )
        with _reading(folder, MANIFEST):
            fields = parse_json(_file(folder, MANIFEST).read_bytes())
            if (version := fields.pop("format")) not in (1, FORMAT):
                raise ModelError(
                    f"{folder} has bundle format {version!r:.9}, and this pcsdk reads {FORMAT}. Upgrade pcsdk."
                )
            manifest = Manifest(**fields)
            _check_settings(manifest)
        for name in manifest.sha256.keys() & NAME_FILES:  # these are large, and read only when a name is asked for
            with _reading(folder, name):
                _file(folder, name)
        bundle = cls(folder, manifest)
        for name in FILES + INT8_FILES * bundle.has_int8:
            bundle.checked(name)
        return bundle

    @classmethod
    def seal(cls, folder: Path, **settings: Any) -> "Bundle":
        """Write the manifest for a folder that holds the weights and the graphs."""
        checksums = {file: checksum(folder / file) for file in ALL_FILES if (folder / file).exists()}
        manifest = Manifest(**settings, sha256=checksums)
        write_atomically(
            folder / MANIFEST, json.dumps({"format": FORMAT, **asdict(manifest)}, indent=2).encode() + b"\n"
        )
        return cls(folder, manifest)

    def checked(self, name: str) -> Path:
        """The path of one of the bundle's files, if that is whole and does no harm."""
        with _reading(self.folder, name):
            if checksum(path := _file(self.folder, name)) != self.manifest.sha256.get(name):
                raise ValueError("it does not match its checksum")
            if name == NAMED_PROMPTS:
                check_prompts(path.read_bytes(), self.manifest.names)
            elif name == EMBEDDED_NAMES:
                check_embeddings(path.read_bytes(), self.manifest.names)
            elif name.endswith(".onnx") and not _is_shipped(self.folder):
                check_graph(path.read_bytes(), tower_files("vision")[0] if name in NAME_FILES else WEIGHTS)
        return self.folder / name

    def graph(self, stage: str, precision: str) -> Path:
        return self.folder / graph_name(stage, precision)

    @property
    def has_int8(self) -> bool:
        return any(name in self.manifest.sha256 for name in INT8_FILES)

    @property
    def embeds_names(self) -> bool:
        """Whether it holds CLIP's vision tower and its names' embeddings."""
        return EMBEDDED_NAMES in self.manifest.sha256

    @property
    def id(self) -> str:
        """Changes whenever the weights or the traced graphs do."""
        return hashlib.sha256("".join(self.manifest.sha256[name] for name in FILES).encode()).hexdigest()[:16]


def _is_shipped(folder: Path) -> bool:
    """Those are as trusted as this code, and some installers make every file a link."""
    return folder.parent == MODELS and folder.name in SHIPPED


def _file(folder: Path, name: str) -> Path:
    limit = MAX_MANIFEST_BYTES if name == MANIFEST else MAX_BYTES[Path(name).suffix]
    return folder / name if _is_shipped(folder) else inner_file(folder, name, limit)


@contextmanager
def _reading(folder: Path, name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise ModelError(
            f"The bundle {folder} is damaged or unsafe ({name}: {quoted(error)}). Copy or export it again."
        ) from error


def _check_settings(manifest: Manifest) -> None:
    if not (isinstance(manifest.tile, int) and 256 <= manifest.tile <= 2048 and manifest.tile % ALIGN == 0):
        raise ValueError(f"tile must be a multiple of {ALIGN} from 256 to 2048")
    if not manifest.sha256.keys() <= set(ALL_FILES):
        raise ValueError("it lists a file that bundles do not have")
    if not (isinstance(manifest.name, str) and manifest.name.isprintable() and len(manifest.name) <= 100):
        raise ValueError("name must be up to 100 printable characters")
    if not all(type(number) is int and 1 <= number <= 4096 for number in (manifest.channels, manifest.steps)):
        raise ValueError("channels and steps must be whole numbers from 1 to 4096")
    if not (
        isinstance(manifest.names, list) and all(clean_name(name) and name.isprintable() for name in manifest.names)
    ):
        raise ValueError("names must be a list of words")
    if not 8 <= manifest.object_side <= 128:
        raise ValueError("object_side must be from 8 to 128")
    if not (0 < manifest.threshold < 1 and -1 <= manifest.least_likeness <= 1):
        raise ValueError("threshold must be between 0 and 1, and least_likeness between -1 and 1")
