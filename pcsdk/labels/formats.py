"""Tell each file's format, and read it."""

import json
from pathlib import Path, PureWindowsPath

from pcsdk.labels.coco import read_coco
from pcsdk.labels.folder import PICTURES, Folder, plain, split_of
from pcsdk.labels.labelme import read_labelme
from pcsdk.labels.markup import read_xml
from pcsdk.labels.parsing import Notes, read_lines, reading
from pcsdk.labels.published import read_published
from pcsdk.labels.sheets import Sheet
from pcsdk.labels.studio import is_studio, read_studio
from pcsdk.labels.tables import read_table
from pcsdk.labels.yolo import Yolo, lists_names

ANNOTATIONS = "annotations.json"  # where there is one, it is the only label file of its folder
_SUFFIXES = (".json", ".xml", ".csv", ".tsv", ".txt")
_UNREAD = (".xlsx", ".xls", ".ods", ".zip", ".mat", ".tfrecord")
_COMPANIONS = ("readme", "license", "licence", "labelmap.txt", "notes.json", "dataset_meta.json")


def read_sheets(folder: Folder, only: Path | None, notes: Notes) -> list[Sheet]:
    published = [] if only else list(read_published(folder))
    sheets = [sheet for _, part in published for sheet in part]
    taken = {place for place, _ in published}
    files = [only] if only else [file for file in folder.files if not taken or taken.isdisjoint(file.parents)]
    settled = {file.parent for file in files if file.name == ANNOTATIONS}
    yolo, listed = Yolo(folder, notes), _Listings()
    for file in files:
        suffix = file.suffix.lower()
        if suffix not in _SUFFIXES + _UNREAD or _is_companion(folder, file):
            continue
        if settled and file.name != ANNOTATIONS and not settled.isdisjoint(file.parents):
            notes.add(f"passed over in favour of {ANNOTATIONS}", file)
            continue
        with reading(file):
            found = None if suffix in _UNREAD or not file.is_file() else _read(file, yolo, notes)
            if found is None and not listed.take(file):
                notes.add("passed over, as not in a label format that pcsdk reads", file)
        sheets += found or []
    for sheet in sheets:
        own = [] if sheet.alone else [sheet.source.stem]
        sheet.split = sheet.split or split_of(*folder.home(sheet.source.parent), *own) or listed.split(sheet)
    return sheets


def _is_companion(folder: Folder, file: Path) -> bool:
    """Whether it is one of the files that exports hold beside their labels."""
    in_lists = "ImageSets" in file.parts and not split_of(file.stem)
    named = file.name.lower().startswith(_COMPANIONS) or lists_names(file)
    return in_lists or (named and not folder.has_picture_for(file))


def _read(file: Path, yolo: Yolo, notes: Notes) -> list[Sheet] | None:
    suffix = file.suffix.lower()
    if suffix == ".txt":
        return [yolo.read(file)] if yolo.holds_labels(file) else None
    if suffix == ".xml":
        return read_xml(file, notes)
    if suffix != ".json":
        return read_table(file, notes)
    content = json.loads(file.read_bytes())
    if is_studio(content):
        return read_studio(file, content, notes)
    keys = content.keys() if isinstance(content, dict) else set()
    if "shapes" in keys:
        return [read_labelme(file, content, notes)]
    return read_coco(file, content) if {"images", "annotations"} <= keys or file.name == ANNOTATIONS else None


class _Listings:
    """Lists such as train.txt, which give each picture's split."""

    def __init__(self) -> None:
        self._splits: dict[tuple[Path, str], str] = {}

    def take(self, file: Path) -> bool:
        if file.suffix.lower() != ".txt" or not (split := split_of(file.stem)):
            return False
        voc = "ImageSets" in file.parts
        root = Path(*file.parts[: file.parts.index("ImageSets")]) if voc else file.parent
        for line in read_lines(file) if not voc or file.parent.name in ("Main", "ImageSets") else []:
            path = PureWindowsPath(line)
            self._splits[root, plain(path.stem if path.suffix.lower() in PICTURES else path.name)] = split
        return True

    def split(self, sheet: Sheet) -> str | None:
        keys = ((root, plain(sheet.source.stem)) for root in sheet.source.parents if self._splits and sheet.alone)
        return next((self._splits[key] for key in keys if key in self._splits), None)
