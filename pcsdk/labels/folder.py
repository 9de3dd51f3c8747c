"""The files of a labelled folder, and which picture a label file means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container
from functools import cache
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from pcsdk.errors import InputError
from pcsdk.io.pictures import SUFFIXES
from pcsdk.labels.sheets import Sheet

PICTURES = (*SUFFIXES, ".heic", ".heif")  # those two are then reported, not passed over
# Folders that part pictures from their labels, and not one set from another.
GENERIC = ("annotations", "labels", "images", "jpegimages", "default")
_SPLIT = re.compile(
    r"(?:instances_|person_keypoints_|annotations_|obj_)?(train|val|test)(?:ing|id|idation)?\d*"
    r"(?:_data|_labels|_annotations)?"
)
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio's


def split_of(*names: str) -> str | None:
    """The split that the last of these folder or file names stands for, if any does."""
    return next((match[1] for name in reversed(names) if (match := _SPLIT.fullmatch(name.lower()))), None)


def plain(name: str) -> str:
    """Windows ignores case, and macOS takes accents apart."""
    return unicodedata.normalize("NFC", name).casefold()


class Folder:
    """With `shallow`, it enters only the root's generic folders: the root may be a whole home folder."""

    def __init__(self, root: Path, shallow: bool = False) -> None:
        self.root, self.files = root, _walk(root, shallow)
        self.pictures = [file for file in self.files if file.suffix.lower() in PICTURES]
        self.home = cache(self._home)
        # Indexed under every set that a picture lies in, so that many sets may use the same names at no cost.
        self._index: dict[tuple[tuple[str, ...], str], list[Path]] = defaultdict(list)
        for picture in self.pictures:
            home = self.home(picture.parent)
            for depth in range(len(home) + 1):
                for key in plain(picture.name), plain(picture.stem) + ".*":
                    self._index[home[:depth], key].append(picture)

    def _home(self, folder: Path) -> tuple[str, ...]:
        """The names that tell a folder's set from the others."""
        return tuple(part for part in folder.relative_to(self.root).parts if part.lower() not in GENERIC)

    def has_picture_for(self, file: Path) -> bool:
        return (self.home(file.parent), plain(file.stem) + ".*") in self._index

    def locate(self, sheet: Sheet, anywhere: bool = False, but: Container[Path | None] = ()) -> Path | None:
        """The picture in the label file's own set, or else `anywhere`, `but` none of those.

        Label tools write paths from the set's folder, from its images folder, or from another computer.
        """
        folder, written = sheet.source.parent, PureWindowsPath(sheet.written or sheet.source.name)
        home = () if anywhere else self.home(folder)
        # A file that was renamed with its picture still holds the old name.
        keys = [plain(sheet.source.stem), plain(sheet.source.stem) + ".*"] if sheet.alone else []
        if sheet.written and not any((home, key) in self._index for key in keys):
            for path in folder / written.as_posix(), folder / "images" / written.as_posix():
                if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
                    return Path(os.path.normpath(path))
            written = PureWindowsPath(written.as_posix().split("?d=")[-1])
            decoded = PureWindowsPath(unquote(written.as_posix()).split("?")[0]).name
            names = [plain(name) for name in (written.name, decoded, _UPLOAD_PREFIX.sub("", decoded))]
            keys = [*names, names[0] + ".*", *(Path(name).stem + ".*" for name in names)]
        for key in keys:
            if candidates := [
                one for one in self._index.get((home, key), []) if one not in but and self._may_be(one, sheet)
            ]:
                return self._likeliest(candidates, sheet, written)
        return None

    def _may_be(self, picture: Path, sheet: Sheet) -> bool:
        return not sheet.split or split_of(*self.home(picture.parent)) in (None, sheet.split)

    def _likeliest(self, candidates: list[Path], sheet: Sheet, written: PureWindowsPath) -> Path:
        def closeness(picture: Path) -> tuple[int, ...]:
            pairs = zip(map(plain, reversed(picture.parts)), map(plain, reversed(written.parts)), strict=False)
            tail = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            same_set = self.home(picture.parent) == self.home(sheet.source.parent)
            among_pictures = picture.parent == sheet.source.parent or picture.parent.name.lower() in GENERIC
            return (tail, same_set, among_pictures, picture.name == written.name)

        best, *others = sorted(candidates, key=closeness, reverse=True)
        if others and closeness(others[0]) == closeness(best):
            raise InputError(f"{sheet.source} may mean {best} or {others[0]}. Remove or rename one of them.")
        return best


def _walk(root: Path, shallow: bool) -> list[Path]:
    """Follows links, but never into a folder that it is already inside."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be opened: {error.strerror}. Check the path.") from error

    files = []
    for name, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(name)
        if shallow and here == root:
            folders[:] = [one for one in folders if one.lower() in (*GENERIC, "imagesets")]
        inside = {one.resolve() for one in (here, *here.parents)}
        folders[:] = [
            one for one in folders if not one.startswith((".", "__MACOSX")) and (here / one).resolve() not in inside
        ]
        files += [here / one for one in names if not one.startswith(".")]
    return sorted(files)
