"""FSC-147, CARPK, ShanghaiTech and REC-8K, in the layouts that they are published in."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pcsdk.errors import InputError, require
from pcsdk.labels.folder import Folder
from pcsdk.labels.parsing import number, read_lines, reading
from pcsdk.labels.sheets import Sheet

FSC, CARPK, SHANGHAITECH, REC = "FSC-147", "CARPK", "ShanghaiTech", "REC-8K"
_FSC_FILES = "annotation_FSC147_384.json", "Train_Test_Val_FSC_147.json", "ImageClasses_FSC147.txt"


def read_published(folder: Folder) -> Iterator[tuple[Path, list[Sheet]]]:
    """Each part of a benchmark in the folder: where its files lie, and its sheets."""
    for file in folder.files:
        if file.name == _FSC_FILES[0]:
            yield file.parent, _fsc(file)
        elif file.parent.name == "ImageSets" and file.name in ("train.txt", "test.txt"):
            if sheets := _carpk(file):
                yield file.parent.parent, sheets
        elif file.parent.name in ("ground_truth", "ground-truth") and re.fullmatch(r"GT_IMG_\d+\.mat", file.name):
            yield file.parent.parent, [_shanghaitech(file)]
        elif file.parts[-2:] == ("anno", "annotations.json") and (sheets := _rec(file)):
            yield file.parent.parent, sheets


def _fsc(file: Path) -> list[Sheet]:
    splits_file, classes_file = (file.with_name(name) for name in _FSC_FILES[1:])
    if missing := [one.name for one in (splits_file, classes_file) if not one.is_file()]:
        raise InputError(f"FSC-147 needs {' and '.join(missing)} beside {file}.")
    with reading(splits_file):
        content = json.loads(splits_file.read_bytes())
        splits = {split: list(map(str, content[split])) for split in ("train", "val", "test")}
    with reading(classes_file):
        classes = dict(line.split(None, 1) for line in read_lines(classes_file))
        names = {picture: classes[picture] for pictures in splits.values() for picture in pictures}
    with reading(file):
        labels = json.loads(file.read_bytes())
    sheets = []
    for split, pictures in splits.items():
        for picture in pictures:
            with reading(file, picture):
                sheets.append(sheet := Sheet(file, f"images_384_VarV2/{picture}", split=split, benchmark=FSC))
                for point in labels[picture]["points"]:
                    sheet.add(names[picture], [point])
                boxes = labels[picture]["box_examples_coordinates"]
                corners = np.array([[(number(x), number(y)) for x, y in box] for box in boxes])
                sheet.exemplars = np.c_[corners.min(1), corners.max(1)]
    return sheets


def _carpk(listing: Path) -> list[Sheet]:
    """Each line is a car's two corners, and a 1. Nothing, if the list belongs to some other layout."""
    root = listing.parent.parent
    if not (root / "Images").is_dir() or not any((root / "Annotations").glob("*.txt")):
        return []
    with reading(listing):
        stems = read_lines(listing)
    sheets = []
    for stem in stems:
        file = root / "Annotations" / f"{stem}.txt"
        sheets.append(sheet := Sheet(file, f"{stem}.png", alone=True, split=listing.stem, benchmark=CARPK))
        with reading(file):
            for line in read_lines(file):
                left, top, right, bottom, _ = line.split()
                sheet.add("car", [(left, top), (right, bottom)])
    return sheets


def _rec(file: Path) -> list[Sheet]:
    """Points by picture and description; a split lists such pairs. Nothing, if the file is of some other layout."""
    with reading(file):
        labels = json.loads(file.read_bytes())
    if not isinstance(labels, dict) or "annotations" in labels:
        return []
    if not (splits_file := file.with_name("splits.json")).is_file():
        raise InputError(f"REC-8K needs splits.json beside {file}.")
    with reading(splits_file):
        content = json.loads(splits_file.read_bytes())
        pairs = [(split, str(picture), str(text)) for split in content for picture, text in content[split]]
    sheets: dict[tuple[str, str], Sheet] = {}
    for split, picture, text in dict.fromkeys(pairs):
        sheet = sheets.setdefault((split, picture), Sheet(file, f"../rec-8k/{picture}", split=split, benchmark=REC))
        with reading(file, picture):
            sheet.objects.setdefault(text.strip(), [])
            for point in labels[picture][text]["points"]:
                sheet.add(text, [point])
    return list(sheets.values())


def _shanghaitech(file: Path) -> Sheet:
    sheet, matlab = Sheet(file, f"../images/{file.stem[3:]}.jpg", benchmark=SHANGHAITECH), require("scipy.io", "eval")
    with reading(file):
        try:
            content = matlab.loadmat(file)
        except Exception as error:  # it raises all sorts on a damaged file
            raise ValueError(f"it is not a whole MATLAB file ({error})") from error
        for point in content["image_info"][0, 0][0, 0][0].tolist():
            sheet.add("person", [point])
    return sheet
