"""YOLO: a text file for each picture, and a list of class names."""

import os
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pcsdk.errors import InputError, require
from pcsdk.labels.folder import Folder
from pcsdk.labels.parsing import Notes, number, read_lines, read_text, reading
from pcsdk.labels.sheets import Sheet, centred

CLASSES = "classes.txt"
_ROW = re.compile(rb"(\xef\xbb\xbf)?\s*\d+([ \t;,]+[-+\d.e]+){2,}\s*$", re.I)
_ABOVE = 2  # the names may lie this far above the folder that was given, as they do above train/labels


class Classes(NamedTuple):
    file: Path
    names: dict[int, str]
    poses: bool  # then key points follow each box


def lists_names(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml", ".names", ".labels") or file.name.lower() in (CLASSES, "labels.txt")


class Yolo:
    def __init__(self, folder: Folder, notes: Notes) -> None:
        self._folder, self._notes, self._classes_in = folder, notes, cache(_classes_in)

    def holds_labels(self, file: Path) -> bool:
        if self._folder.has_picture_for(file):
            return True
        with file.open("rb") as opened:  # its picture may be elsewhere, or lost
            return bool(_ROW.match(opened.read(1 << 16).lstrip().split(b"\n")[0]))

    def classes(self, folder: Path) -> Classes | None:
        """The nearest list of names, in or above a folder."""
        depth = len(folder.relative_to(self._folder.root).parts) + _ABOVE
        whole = Path(os.path.abspath(folder))  # noqa: PTH100 (resolving would follow links out of the set)
        return next(filter(None, map(self._classes_in, (whole, *whole.parents[:depth]))), None)

    def read(self, file: Path) -> Sheet:
        sheet, classes = Sheet(file, alone=True, fractions=True), self.classes(file.parent)
        lines = [(place, line.strip()) for place, line in enumerate(read_text(file).splitlines(), 1)]
        lines = [(place, line) for place, line in lines if line and not line.startswith("#")]
        if len(lines) > 1 and not re.search(r"\d[.,]\d", lines[0][1]) and not _ROW.match(lines[0][1].encode()):
            self._notes.add("took the first line for a title", file)
            del lines[0]
        for place, line in lines:
            with reading(file, f"line {place}"):
                cells = re.split(r",?[\s;]+", line.rstrip(";"))
                kind, *values = map(number, cells if len(cells) > 1 else line.split(","))
                sheet.add(self._name(file, kind, classes), _points(values[:4] if classes and classes.poses else values))
        return sheet

    def _name(self, file: Path, kind: float, classes: Classes | None) -> str:
        if kind < 0 or kind % 1:
            raise ValueError(f"a line must start with a class's number, not {kind:g}")
        if classes is None:
            self._notes.add(f"no data.yaml or {CLASSES} names the classes, so they are class 0 and so on", file.parent)
            return f"class {kind:.0f}"
        if kind not in classes.names:
            raise ValueError(f"class {kind:.0f} is not among the {len(classes.names)} in {classes.file}")
        return classes.names[int(kind)]


def _points(values: list[float]) -> list:
    """A dot, a box, a box with a score or a track, or an outline."""
    places = values[:4] if len(values) == 5 else values
    if not places or len(places) % 2:
        raise ValueError("a line must hold a class, then a box's x, y, width and height, or an outline's points")
    if not all(-0.5 <= place <= 1.5 for place in places):
        raise ValueError("YOLO's numbers are fractions of the picture, from 0 to 1, and these are not")
    return centred(*places) if len(places) == 4 else list(zip(places[::2], places[1::2], strict=True))


def _classes_in(folder: Path) -> Classes | None:
    files = sorted(file for file in folder.glob("[!.]*") if lists_names(file) and file.is_file())
    found = [classes for file in files if (classes := _read_classes(file))]
    for other in found[1:]:
        if other.names != found[0].names:
            raise InputError(f"{found[0].file} and {other.file} list different classes. Remove one of them.")
    return max(found, key=lambda classes: classes.poses, default=None)


def _read_classes(file: Path) -> Classes | None:
    with reading(file):
        if file.suffix.lower() not in (".yaml", ".yml"):
            return Classes(file, dict(enumerate(read_lines(file))), False)
        if b"names" not in file.read_bytes():
            return None
        yaml = require("yaml", "eval")
        try:
            content = yaml.load(read_text(file), yaml.BaseLoader)  # builds only text, so a class called "no" stays so
        except yaml.YAMLError as error:
            raise ValueError(" ".join(str(error).split())) from error
        if not isinstance(content, dict) or "names" not in content:
            return None
        listed = content["names"]
        names = dict(enumerate(listed)) if isinstance(listed, list) else listed
        if not (isinstance(names, dict) and all(isinstance(name, str) for name in names.values())):
            raise ValueError("names must be a list of words, or give a word for each number")
        return Classes(file, {int(kind): name for kind, name in names.items()}, "kpt_shape" in content)
