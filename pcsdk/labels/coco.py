"""COCO JSON: boxes, outlines, or dots as keypoints."""

from pathlib import Path
from typing import Any

from pcsdk.labels.parsing import reading
from pcsdk.labels.sheets import Sheet, rectangle, rotated


def read_coco(file: Path, coco: dict[str, Any]) -> list[Sheet]:
    names = {str(category["id"]): str(category["name"]) for category in coco["categories"]}
    sheets = {}
    for image in coco["images"]:
        if str(image["id"]) in sheets:
            raise ValueError(f"two images have the id {image['id']}")
        sheets[str(image["id"])] = sheet = Sheet(file, str(image["file_name"]))
        sheet.state_size(image.get("width"), image.get("height"))
    for number, label in enumerate(coco["annotations"], 1):
        with reading(file, f"annotation {number}"):
            image, category = str(label["image_id"]), str(label["category_id"])
            if image not in sheets or category not in names:
                raise ValueError("it names an image or a category that is not listed")
            sheets[image].add(names[category], _points(number, label))
            if label.get("iscrowd") not in (None, 0, "", "0"):
                sheets[image].crowds.add(names[category].strip())
    return list(sheets.values())


def _points(number: int, label: dict[str, Any]) -> list:
    box, dots, outlines = (label.get(field) or [] for field in ("bbox", "keypoints", "segmentation"))
    if isinstance(box, list) and len(box) == 4 and (any(box) or not dots):
        corners = rectangle(*box)
        if isinstance(extras := label.get("attributes"), dict) and (degrees := extras.get("rotation")):
            (left, top), _, (right, bottom), _ = corners  # CVAT gives the box before its turn
            return rotated(corners, degrees, ((left + right) / 2, (top + bottom) / 2))
        return corners
    if isinstance(dots, list) and len(dots) >= 2:
        return [dots[:2]]
    if outlines and isinstance(outlines, list) and not box:
        return [point for outline in outlines for point in zip(outline[::2], outline[1::2], strict=True)]
    raise ValueError(f"annotation {number} needs a bbox of x, y, width and height, or keypoints")
