"""Read files within limits, write them so that a crash leaves the old content or the new, and say where caches go."""

import hashlib
import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from pcsdk.errors import InputError

MAX_JSON_VALUES = 1_000_000  # and one more for each 32 bytes


def check_size(size: int, limit: int) -> None:
    """This and the readers below raise ValueError, for the caller to say which file and what to do."""
    if size > limit:
        raise ValueError(f"it is over the limit of {limit >> 20:,} MiB")


def read_within(file: BinaryIO, limit: int) -> bytes:
    """A file that is too large is not read at all. A pipe or a device is read only up to the limit."""
    size = os.fstat(file.fileno()).st_size
    check_size(size, limit)
    blocks, read = [], 0
    while block := file.read(max(size - read, 1 << 20)):
        blocks.append(block)
        check_size(read := read + len(block), limit)
    return b"".join(blocks)


def inner_file(folder: Path, name: str, limit: int) -> Path:
    """One of the files of a folder that a stranger may have made."""
    path = Path(os.path.realpath(folder / name))
    if not path.is_relative_to(os.path.realpath(folder)):
        raise ValueError("it is a link that leads out of its folder; if you trust it, copy the folder with `cp -rL`")
    if not path.is_file():
        raise ValueError("it is missing, or is not a plain file")
    check_size(path.stat().st_size, limit)
    return path


def parse_json(content: bytes) -> Any:
    """Each `[],` takes twenty times its size in memory, so values are counted first."""
    if sum(map(content.count, (b",", b"[", b"{"))) > MAX_JSON_VALUES + len(content) // 32:
        raise ValueError("it has too many values for its size")
    try:
        return json.loads(content)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def quoted(error: Exception) -> str:
    """A parser's complaint may quote a stranger's text, which should neither flood a terminal nor steer it."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(error)[:300])


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file's name.")
    make_folder(path.parent)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            if path.exists():
                shutil.copymode(path, draft)  # a private file stays private
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def cache_root() -> Path:
    if chosen := os.environ.get("PCSDK_CACHE"):
        return Path(chosen).expanduser().absolute()
    variable = "LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"
    try:
        return Path(os.environ.get(variable) or Path.home() / ".cache") / "pcsdk"
    except RuntimeError as error:
        raise InputError("This user has no home folder to keep a cache in. Set PCSDK_CACHE.") from error


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"The folder {path} cannot be made: {error.strerror}. Choose another name.") from error
