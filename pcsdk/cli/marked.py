"""Save marked pictures, without ever overwriting one that pcsdk did not make."""

import io
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from PIL import Image, PngImagePlugin

from pcsdk.cli.inputs import MARKED
from pcsdk.counting.result import Result
from pcsdk.errors import InputError
from pcsdk.io.files import make_folder, write_atomically

_SIGNATURE = b"Marked by pcsdk"
_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}


class MarkedPictures:
    """`target` is a folder, or for a single picture, a file's name."""

    def __init__(self, target: Path, inputs: Sequence[Path], single: bool) -> None:
        self._target, self._named = target, target.suffix[1:].isalpha() and not target.is_dir()
        self._taken = {_key(path) for path in inputs}
        if not self._named:
            make_folder(target)
        elif not single:
            raise InputError(f"{target} can hold only one marked picture. Give --save a folder.")
        elif not self._free(target):
            raise InputError(f"{target} would be overwritten, and is not a marked picture. Give --save another name.")
        elif target.suffix.lower() not in _FORMATS:
            raise InputError(f"Marked pictures are saved as .jpg or .png, not {target.suffix}.")

    def save(self, picture: Path, kind: str | None, result: Result) -> Path:
        path = self._target
        if not self._named:
            stem = "_".join(filter(None, [picture.stem, kind and "".join(c if c.isalnum() else "-" for c in kind)]))
            names = (path / f"{stem}{f'_{number}' if number > 1 else ''}{MARKED}.jpg" for number in count(1))
            path = next(filter(self._free, names))
            self._taken.add(_key(path))
        file, notes = io.BytesIO(), PngImagePlugin.PngInfo()
        notes.add_text("Comment", _SIGNATURE)
        marked = Image.fromarray(result.plot()[..., ::-1])
        marked.save(file, _FORMATS[path.suffix.lower()], quality=92, comment=_SIGNATURE, pnginfo=notes)
        write_atomically(path, file.getvalue())
        return path

    def _free(self, path: Path) -> bool:
        if not path.exists():
            return _key(path) not in self._taken
        with path.open("rb") as file:
            return _key(path) not in self._taken and _SIGNATURE in file.read(256)


def _key(path: Path) -> str:
    return str(path.resolve()).casefold()  # some file systems ignore case
