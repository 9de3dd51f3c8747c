"""LabelMe JSON: a file for each picture."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from pcsdk.labels.parsing import Notes, reading
from pcsdk.labels.sheets import Sheet, centred

_IGNORED = ("__ignore__", "_background_")


def read_labelme(file: Path, content: dict[str, Any], notes: Notes) -> Sheet:
    sheet = Sheet(file, str(content.get("imagePath") or ""), alone=True)
    sheet.state_size(content.get("imageWidth"), content.get("imageHeight"))
    parts: dict[tuple, list] = defaultdict(list)  # shapes that share a label and a group are one object
    for number, shape in enumerate(content["shapes"], 1):
        with reading(file, f"shape {number}"):
            name, points, form = shape["label"], list(shape["points"]), shape.get("shape_type")
            if form == "circle":
                (x, y), across = points[0], 2 * math.dist(*points)
                points = centred(x, y, across, across)
            if name in _IGNORED:
                notes.add(f"{name} regions are not objects", file)
            elif form in ("point", "points"):
                for point in points:
                    sheet.add(name, [point])
            elif shape.get("group_id") is None:
                sheet.add(name, points)
            else:
                parts[name, shape["group_id"]] += points
    for (name, _), points in parts.items():
        sheet.add(name, points)
    return sheet
