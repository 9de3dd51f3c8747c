"""Label Studio's own exports: JSON, JSON-MIN, and the CSV whose cells hold JSON."""

from pathlib import Path
from typing import Any

from pcsdk.labels.folder import PICTURES
from pcsdk.labels.parsing import Notes, number, reading
from pcsdk.labels.sheets import Sheet, centred, rectangle, rotated

Fields = dict[str, Any]


def is_studio(content: Any) -> bool:
    task = content[0] if isinstance(content, list) and content else None
    return isinstance(task, dict) and ({"data", "annotations"} <= task.keys() or "annotation_id" in task)


def read_studio(file: Path, tasks: list[Fields], notes: Notes) -> list[Sheet]:
    sheets = []
    for place, task in enumerate(tasks, 1):
        with reading(file, f"task {task.get('id', place)}"):
            sheet = Sheet(file, _picture(task.get("data", task)))
            regions = _full_regions(file, task, notes) if "annotations" in task else _flat_regions(task)
            if regions is None:
                notes.add("left out tasks that were skipped or never labelled", file)
                continue
            for region in regions:
                _add(sheet, region)
            sheets.append(sheet)
    return sheets


def _picture(data: Fields) -> str:
    texts = [text for text in data.values() if isinstance(text, str)]
    named = [text for text in texts if any(suffix in text.lower() for suffix in PICTURES)]
    return str(data.get("image") or (named[0] if named else data["image"]))


def _full_regions(file: Path, task: Fields, notes: Notes) -> list[Fields] | None:
    done = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
    if not done:
        return None
    if len(done) > 1:
        notes.add("took the newest annotation of tasks that have several", file)
    regions: dict[Any, Fields] = {}  # a shape and its label may be two results with one id
    for place, result in enumerate(max(done, key=lambda one: str(one.get("updated_at", "")))["result"]):
        if "original_width" in result:
            regions.setdefault(result.get("id", place), {}).update(result, **result["value"])
    return list(regions.values())


def _flat_regions(task: Fields) -> list[Fields] | None:
    if not task.get("annotation_id"):
        return None
    listed = (region for value in task.values() if isinstance(value, list) for region in value)
    return [region for region in listed if isinstance(region, dict) and "original_width" in region]


def _add(sheet: Sheet, region: Fields) -> None:
    """Places are percentages of the picture, and a box turns about its first corner."""
    sheet.state_size(region["original_width"], region["original_height"])
    if not sheet.size:
        raise ValueError("a region does not state its picture's size")
    if "rle" in region:
        raise ValueError("brush strokes cannot be counted. Label boxes, outlines or key points")
    across, down = sheet.size[0] / 100, sheet.size[1] / 100
    names = next((value for key, value in region.items() if key.endswith("labels") and value), [None])
    points: list
    if "points" in region:
        points = [(number(x) * across, number(y) * down) for x, y in region["points"]]
    else:
        x, y = number(region["x"]) * across, number(region["y"]) * down
        if "radiusX" in region:
            points = centred(x, y, 2 * number(region["radiusX"]) * across, 2 * number(region["radiusY"]) * down)
        elif "height" in region:
            points = rectangle(x, y, number(region["width"]) * across, number(region["height"]) * down)
        else:
            points = [(x, y)]
        points = rotated(points, region.get("rotation"), (x, y))
    for name in names:
        sheet.add(name, points)
