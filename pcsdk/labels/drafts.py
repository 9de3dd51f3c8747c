"""Write what a counter found as labels, for someone to correct. No existing file is ever replaced."""

import json
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from pcsdk.errors import InputError
from pcsdk.io.files import make_folder
from pcsdk.labels.folder import Folder
from pcsdk.labels.parsing import Notes, class_key
from pcsdk.labels.yolo import CLASSES, Yolo

Boxes = Mapping[str, np.ndarray]  # for each class, (n, 4) corners


class CocoDraft:
    """One file for all the pictures, written on closing."""

    def __init__(self, root: Path, names: Sequence[str]) -> None:
        files = (root / f"draft{f'-{number}' * (number > 1)}.coco.json" for number in count(1))
        self.place = next(file for file in files if not (file.exists() or file.is_symlink()))
        self._root, self._ids = root, {name: number for number, name in enumerate(names, 1)}
        self._images: list[dict] = []
        self._annotations: list[dict] = []

    def add(self, picture: Path, size: tuple[int, int], found: Boxes) -> None:
        image = len(self._images) + 1
        file_name = picture.relative_to(self._root).as_posix()
        self._images.append({"id": image, "file_name": file_name, "width": size[0], "height": size[1]})
        for name, boxes in found.items():
            for box in _inside(boxes, size).round(1).tolist():
                numbers = {"id": len(self._annotations) + 1, "image_id": image, "category_id": self._ids[name]}
                shape = {"bbox": box, "area": round(box[2] * box[3], 1), "segmentation": [], "iscrowd": 0}
                self._annotations.append(numbers | shape)

    def close(self) -> None:
        if self._images:
            content = {
                "info": {"description": "A draft, model-labelled by pcsdk"},
                "licenses": [],
                "categories": [{"id": number, "name": name, "supercategory": ""} for name, number in self._ids.items()],
                "images": self._images,
                "annotations": self._annotations,
            }
            _create(self.place, json.dumps(content))


class YoloDraft:
    """A file beside each picture, or in labels/ for a picture in images/. Classes keep the numbers that they have."""

    def __init__(self, root: Path, names: Sequence[str]) -> None:
        self.place, self._classes = root, Yolo(Folder(root, shallow=True), Notes()).classes(root)
        listed = self._classes.names if self._classes else dict(enumerate(names))
        numbers = {class_key(name): number for number, name in listed.items()}
        if self._classes and (missing := [name for name in names if class_key(name) not in numbers]):
            raise InputError(f"{self._classes.file} does not list {missing[0]}. Add it there, or use a listed name.")
        self._ids, self._listed = {name: numbers[class_key(name)] for name in names}, self._classes is not None

    def add(self, picture: Path, size: tuple[int, int], found: Boxes) -> None:
        if not self._listed:
            _create(self.place / CLASSES, "".join(f"{name}\n" for name in self._ids))
            self._listed = True
        lines = [
            f"{self._ids[name]} {x + width / 2:.6f} {y + height / 2:.6f} {width:.6f} {height:.6f}\n"
            for name, boxes in found.items()
            for x, y, width, height in _inside(boxes, size) / (size * 2)
        ]
        parts = ["labels" if part == "images" else part for part in picture.relative_to(self.place).parent.parts]
        _create(self.place.joinpath(*parts, f"{picture.stem}.txt"), "".join(lines))

    def close(self) -> None:
        """Each picture's file is written already."""


def _inside(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """x, y, width and height. Label tools refuse a box that overhangs its picture."""
    corners = boxes.astype(float).clip(0, size * 2)
    return np.c_[corners[:, :2], corners[:, 2:] - corners[:, :2]]


def _create(file: Path, text: str) -> None:
    make_folder(file.parent)
    try:
        opened = file.open("xb")
    except FileExistsError as error:
        raise InputError(f"{file} is there already, and stays as it is.") from error
    try:
        with opened:
            opened.write(text.encode())
    except BaseException:  # a file that is cut short would pass for a true count
        file.unlink()
        raise
