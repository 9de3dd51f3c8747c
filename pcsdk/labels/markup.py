"""XML: Pascal VOC, the LabelMe XML that CVAT writes, and CVAT's own."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pcsdk.labels.folder import split_of
from pcsdk.labels.parsing import Notes, number, reading
from pcsdk.labels.sheets import Sheet, centred, rectangle, rotated


def read_xml(file: Path, notes: Notes) -> list[Sheet] | None:
    root = ElementTree.fromstring(file.read_bytes().lstrip())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag == "annotation":
        return [_one_picture(file, root, notes)]
    if root.tag == "annotations":
        if root.find("track") is not None:
            raise ValueError("it holds tracks in a video. Export it as CVAT for images")
        return [_cvat_picture(file, image) for image in root.findall("image")]
    return None


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _needed(element: Element, *tags: str) -> list[str]:
    if missing := [tag for tag in tags if not _text(element, tag)]:
        raise KeyError(missing[0])
    return [_text(element, tag) for tag in tags]


def _one_picture(file: Path, root: Element, notes: Notes) -> Sheet:
    sheet = Sheet(file, _text(root, "filename"), alone=True)
    width, height = _text(root, "size/width"), _text(root, "size/height")
    sheet.state_size(width or _text(root, "imagesize/ncols"), height or _text(root, "imagesize/nrows"))
    for place, thing in enumerate(root.findall(".//object"), 1):
        with reading(file, f"object {place}"):
            box = next((found for path in ("bndbox", "segm/box") if (found := thing.find(path)) is not None), None)
            if _text(thing, "deleted") == "1":
                notes.add("left out objects that are marked as deleted", file)
            elif box is not None:
                left, top, right, bottom = _needed(box, "xmin", "ymin", "xmax", "ymax")
                sheet.add(_needed(thing, "name")[0], [(left, top), (right, bottom)])
            else:
                points = thing.findall("polygon/pt") or thing.findall("point")
                sheet.add(_needed(thing, "name")[0], [_needed(point, "x", "y") for point in points])
    return sheet


def _cvat_picture(file: Path, image: Element) -> Sheet:
    sheet = Sheet(file, image.attrib["name"], split=split_of(image.get("subset", "")))
    sheet.state_size(image.get("width"), image.get("height"))
    with reading(file, f"image {sheet.written}"):
        for shape in image:
            if shape.tag == "points":
                for point in _cvat_points(shape):
                    sheet.add(shape.attrib["label"], [point])
            elif shape.tag != "tag":  # which is about the whole picture
                sheet.add(shape.attrib["label"], _cvat_points(shape))
    return sheet


def _cvat_points(shape: Element) -> list:
    def values(*names: str) -> list[float]:
        return [number(shape.attrib[name]) for name in names]

    if shape.tag == "box":
        left, top, right, bottom = values("xtl", "ytl", "xbr", "ybr")
        middle = (left + right) / 2, (top + bottom) / 2
        return rotated(rectangle(left, top, right - left, bottom - top), shape.get("rotation"), middle)
    if shape.tag == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        return rotated(centred(x, y, 2 * across, 2 * down), shape.get("rotation"), (x, y))
    if shape.tag == "mask":
        return rectangle(*values("left", "top", "width", "height"))
    if shape.tag not in ("points", "polygon", "polyline"):
        raise ValueError(f"a {shape.tag} cannot be counted. Label boxes, outlines or points")
    return [point.split(",") for point in shape.attrib["points"].split(";")]
