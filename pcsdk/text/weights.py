"""Fetch CLIP's published weights, and lay them out in the cache where the shipped graphs look for them."""

import hashlib
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pcsdk.errors import ModelError, require
from pcsdk.formats.bundle import MODELS, tower_files
from pcsdk.io.files import cache_root, checksum, make_folder, write_atomically

REPOSITORY = "timm/vit_base_patch16_clip_224.openai"
PUBLISHED, TOKENIZER = "open_clip_model.safetensors", "tokenizer.json"
PUBLISHED_SHA256 = "4b8699299b1e8997753c64b052ba32031449d5d853f55a039148560ee02b820f"
GRAPHS = MODELS / "clip"
TOWERS = ("vision", "text")
FILES = (*(name for tower in TOWERS for name in tower_files(tower)), TOKENIZER)

_HOW = f"Download {PUBLISHED} and {TOKENIZER} from huggingface.co/{REPOSITORY}, then run: pcsdk fetch --from FOLDER"

log = logging.getLogger(__name__)


def tensor_order(names: Iterable[str], tower: str) -> list[str]:
    """A tower's weight file is these published tensors in float16, end to end."""
    return sorted(name for name in names if name.startswith("visual.") == (tower == "vision"))


def graphs_id() -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(GRAPHS.glob("*.onnx")))).hexdigest()[:16]


def cache_entry() -> Path:
    return cache_root() / f"clip-{graphs_id()}"


def is_cached() -> bool:
    folder = cache_entry()
    return all((folder / name).is_file() for name in FILES)


def ready() -> Path:
    return cache_entry() if is_cached() else fetch()


def fetch(source: str | Path = REPOSITORY) -> Path:
    """Fill the cache from a folder or a model hub's repository, replacing what it held."""
    weights, tokenizer = (_locate(source, name) for name in (PUBLISHED, TOKENIZER))
    if checksum(weights) != PUBLISHED_SHA256:  # the built-in dictionary was embedded with these very weights
        raise ModelError(f"{weights} is cut off, or is another model's. {_HOW}")
    open_tokenizer(tokenizer)
    folder = cache_entry()
    make_folder(folder)
    for tower in TOWERS:
        filled, *graphs = tower_files(tower)
        _fill(weights, tower, folder / filled)
        for name in graphs:
            write_atomically(folder / name, (GRAPHS / name).read_bytes())
    write_atomically(folder / TOKENIZER, tokenizer.read_bytes())
    return folder


def open_tokenizer(file: Path) -> Any:
    tokenizers = require("tokenizers", "text")
    try:
        return tokenizers.Tokenizer.from_file(str(file))
    except Exception as error:  # it raises nothing narrower
        raise ModelError(f"{file} is not a whole tokenizer ({error}). {_HOW}") from error


def _locate(source: str | Path, name: str) -> Path:
    if isinstance(source, Path) or Path(source).is_dir():
        if not (file := Path(source, name)).is_file():
            raise ModelError(f"{source} holds no {name}. {_HOW}")
        return file
    hub = require("huggingface_hub", "text")
    if name == PUBLISHED:
        log.warning("Fetching CLIP from %s. It is 600 MB, and is needed once.", source)
    try:
        return Path(hub.hf_hub_download(source, name))
    except Exception as error:  # the errors of several HTTP clients
        raise ModelError(
            f"Counting by name needs CLIP, and {source} could not be fetched ({type(error).__name__}). "
            f"When online, run: pcsdk fetch\nOr: {_HOW}"
        ) from error


def _fill(weights: Path, tower: str, path: Path) -> None:
    with require("safetensors", "text").safe_open(weights, "np") as published:
        order = tensor_order(published.keys(), tower)
        write_atomically(path, (published.get_tensor(name).astype("<f2").tobytes() for name in order))
