"""Which files in a folder or a bucket are there to be counted, and in what order."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePath

from pcsdk.io.pictures import SUFFIXES

MARKED = "_marked"
PICTURE_SUFFIXES = (*SUFFIXES, ".heic", ".heif")  # those two are then reported, not passed over in silence
VIDEO_SUFFIXES = (
    *(".3gp", ".asf", ".avi", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg", ".mjpg"),
    *(".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"),
)


def is_wanted(file: PurePath, suffixes: Collection[str]) -> bool:
    """Our own marked pictures are not."""
    return file.suffix.lower() in suffixes and not f"_{file.name}".endswith(f"{MARKED}.jpg")


def is_hidden(name: str) -> bool:
    return name.startswith(".")


def natural_order(name: str | PurePath) -> list[int | str]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(name).casefold())]


def list_folder(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """To any depth, in natural order, without hidden files."""
    return sorted((file for file in _walk(folder, set()) if is_wanted(file, suffixes)), key=natural_order)


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Follows links, but enters no folder twice."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if is_hidden(path.name):
            continue
        if path.is_file() or not path.exists():  # a broken link is to be reported; a pipe would never end
            yield path
        elif path.is_dir() and path.resolve() not in seen:
            yield from _walk(path, seen)
