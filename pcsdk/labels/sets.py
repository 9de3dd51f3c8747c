"""From a folder's label files to its sets of labelled pictures."""

import os
from collections import defaultdict
from pathlib import Path, PureWindowsPath

import numpy as np

from pcsdk.errors import InputError
from pcsdk.labels.folder import GENERIC, Folder, split_of
from pcsdk.labels.formats import ANNOTATIONS, read_sheets
from pcsdk.labels.parsing import Notes, class_key
from pcsdk.labels.records import LabelledFolder, LabelledSet, Labels
from pcsdk.labels.sheets import Sheet
from pcsdk.labels.upright import upright
from pcsdk.labels.yolo import lists_names


def read_folder(path: Path) -> LabelledFolder:
    """The labels at or below a folder, or in one label file. There must be some."""
    found = search_folder(path)
    if not any(one.cases for one in found.sets):
        advice = f"No labelled objects are in {path}. Give a folder with COCO, YOLO, Pascal VOC, LabelMe or CSV labels."
        raise InputError("\n".join([advice, *found.notes]))
    return found


def read_sets(path: Path) -> dict[str, list[Labels]]:
    return {one.name: one.cases for one in read_folder(path).sets if one.cases}


def search_folder(path: Path, shallow: bool = False) -> LabelledFolder:
    path = Path(os.path.normpath(path))
    only = path if path.is_file() and not lists_names(path) else None
    root = path.parent if path.is_file() else path
    # The pictures of annotations/train.json, or of labels/, lie beside that folder.
    beside = root.name.lower() in GENERIC[:2] and (only or not Folder(root).pictures)
    folder, notes = Folder(root.parent if beside else root, shallow or bool(beside)), Notes()
    sheets = [sheet for sheet in read_sheets(folder, only, notes) if sheet.source.is_relative_to(root)]
    located = _locate(folder, sheets)
    sets: dict[str, LabelledSet] = {}
    spellings: dict[str, str] = {}
    seen: dict[tuple[Path, Path | None, str | None], list[Labels]] = {}
    for sheet, picture in located.items():
        name, cases = _set_name(folder, sheet), _cases(sheet, picture, spellings, notes)
        # Folders that each have an annotations.json may share pictures, and label other kinds in them.
        scope = sheet.source.parent if sheet.source.name == ANNOTATIONS else None
        part = sheet.benchmark and sheet.split  # REC-8K splits by picture and description
        if (earlier := seen.setdefault((picture, scope, part), cases)) is not cases:
            _settle(picture, earlier, cases, sheet, notes)
            continue
        one = sets.setdefault(name, LabelledSet(name, sheet.split, sheet.benchmark))
        one.cases += [labels for labels in cases if len(labels.centres)]
        one.absent += [labels for labels in cases if not len(labels.centres)]
        one.empty += [] if cases else [picture]
    labelled = set(located.values())
    notes.add("left out, as no label file lists them", *(one for one in folder.pictures if one not in labelled))
    return LabelledFolder(list(sets.values()), notes.lines())


def _locate(folder: Folder, sheets: list[Sheet]) -> dict[Sheet, Path]:
    """A picture that is lost keeps its stated path, so that whoever opens it reports it."""
    near = {sheet: folder.locate(sheet) for sheet in sheets}
    taken, located = set(near.values()), {}
    for sheet, picture in near.items():
        if picture is None:
            picture = folder.locate(sheet, anywhere=True, but=taken)
        stated = PureWindowsPath((sheet.written or f"{sheet.source.stem}.jpg").replace("\0", "")).as_posix()
        located[sheet] = picture or sheet.source.parent / stated
    return located


def _set_name(folder: Folder, sheet: Sheet) -> str:
    hidden = ("ground_truth", "ground-truth", *["anno"] * bool(sheet.benchmark))
    home = [part for part in folder.home(sheet.source.parent) if part not in hidden]
    if sheet.split and not split_of(*home):
        home.append(sheet.split)
    return "/".join(home) or folder.root.resolve().name


def _cases(sheet: Sheet, picture: Path, spellings: dict[str, str], notes: Notes) -> list[Labels]:
    corners, size = upright(sheet, picture, notes)
    rows: dict[str, list[np.ndarray]] = defaultdict(list)
    crowded = set(map(class_key, sheet.crowds))
    for written, boxes in sheet.objects.items():
        name = spellings.setdefault(class_key(written), written)  # "Bolt" and "bolt" are one class
        rows[name].append(corners[: len(boxes)])
        corners = corners[len(boxes) :]
    cases = []
    for name, parts in rows.items():
        boxes_of_kind = np.concatenate(parts)
        first = np.sort(np.unique(boxes_of_kind, axis=0, return_index=True)[1])
        if len(first) < len(boxes_of_kind) and not sheet.benchmark:
            notes.add("counted once the objects that are labelled twice in the very same place", sheet.source)
            boxes_of_kind = boxes_of_kind[first]
        centres, sizes = boxes_of_kind.mean(1), _sizes(boxes_of_kind[:, 1] - boxes_of_kind[:, 0])
        origin = sheet.source, sheet.exemplars, bool(sheet.benchmark)
        cases.append(Labels(picture, name, centres, sizes, size, class_key(name) in crowded, *origin))
    return cases


def _sizes(sizes: np.ndarray) -> np.ndarray | None:
    """None for dots. A stray dot among boxes takes their usual size."""
    boxes = sizes[sizes.prod(1) > 0]
    return np.where(sizes > 0, sizes, np.median(boxes, 0)) if len(boxes) else None


def _settle(picture: Path, earlier: list[Labels], later: list[Labels], sheet: Sheet, notes: Notes) -> None:
    """A picture may be labelled twice, as in two formats, only if both say the same."""
    counts = [{labels.name: len(labels.centres) for labels in cases} for cases in (earlier, later)]
    if counts[0] != counts[1]:
        first = earlier[0].source if earlier else "another file"
        raise InputError(
            f"{picture} is labelled in {first} as {counts[0]}, and again in {sheet.source} as {counts[1]}. "
            "Remove one of them, or give the label file to read instead of the folder."
        )
    notes.add("passed over labels that repeat another file's", sheet.source)
