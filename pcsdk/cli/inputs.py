"""Find the pictures that a command was given."""

from collections.abc import Sequence
from pathlib import Path

from pcsdk.errors import InputError
from pcsdk.io.listing import MARKED, PICTURE_SUFFIXES, list_folder
from pcsdk.io.pictures import SUFFIXES

__all__ = ["MARKED", "find_pictures", "is_picture"]


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def find_pictures(paths: Sequence[Path], but: Sequence[Path] = ()) -> list[Path]:
    """Files as they are, and the pictures in folders."""
    pictures, passed_over = [], {path.resolve() for path in but}
    for path in paths:
        if not path.is_dir():
            pictures.append(path)
            continue
        inside = [file for file in list_folder(path, PICTURE_SUFFIXES) if file.resolve() not in passed_over]
        if not inside:
            raise InputError(f"{path} holds no pictures. pcsdk looks for {', '.join(SUFFIXES)}.")
        pictures += inside
    return pictures
