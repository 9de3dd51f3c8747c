"""CSV: a row for each box or dot, under headings that say which column is which."""

import csv
import io
import json
import re
from pathlib import Path

from pcsdk.labels.folder import PICTURES, split_of
from pcsdk.labels.parsing import Notes, number, read_text, reading
from pcsdk.labels.sheets import Sheet, centred, rectangle
from pcsdk.labels.studio import read_studio

# Each role's headings, in lower case without spaces or marks, likeliest first.
_HEADINGS = {
    "picture": "filename imagename imagepath imagefile filepath image picture photo file img path imageid",
    "name": "classname labelname categoryname class label category kind species type name classid categoryid",
    "left": "xmin x1 left xtl bboxx",
    "top": "ymin y1 top ytl bboxy",
    "right": "xmax x2 right xbr",
    "bottom": "ymax y2 bottom ybr",
    "middle_x": "cx xc xcenter xcentre centerx centrex",
    "middle_y": "cy yc ycenter ycentre centery centrey",
    "x": "x pointx",
    "y": "y pointy",
    "width": "bboxwidth boxwidth bboxw w width",
    "height": "bboxheight boxheight bboxh h height",
    "picture_width": "imagewidth imgwidth",
    "picture_height": "imageheight imgheight",
    "split": "split subset",
}
_PLACES = (("left", "top"), ("middle_x", "middle_y"), ("x", "y"))
_NUMBERS = _HEADINGS.keys() - {"picture", "name", "split"}
_RETINANET = ["picture", "x1", "y1", "x2", "y2", "class"]  # Roboflow writes these with no heading
_TITLE_ROWS = 20
_LONGEST_CELL = 1 << 28  # Label Studio puts all of a picture's boxes in one
Row = dict[str, str]


def read_table(file: Path, notes: Notes) -> list[Sheet] | None:
    text = read_text(file)
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for _, cells in zip(range(_TITLE_ROWS), reader, strict=False):
            headless = len(cells) == 6 and cells[0].lower().endswith(PICTURES) and all(map(_is_number, cells[1:5]))
            headings = _RETINANET if headless else [cell.strip() for cell in cells]
            if "annotation_id" in headings or _columns(headings):
                lines = [(reader.line_num, cells)] * headless + [(reader.line_num, row) for row in reader]
                rows = _fitted(file, headings, lines)
                if "annotation_id" in headings:
                    return read_studio(file, [_task(headings, row) for row in rows.values()], notes)
                return _sheets(file, _by_role(file, _columns(headings), rows, delimiter))
    return None


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-\d.,\s]*", cell))


def _columns(headings: list[str]) -> dict[str, int]:
    """The column of each role, or none if no pair of them gives a place."""
    keys = [re.sub(r"\(.*\)|[\W_]", "", heading.lower()) for heading in headings]
    found = {role: [key for key in known.split() if key in keys] for role, known in _HEADINGS.items()}
    columns = {role: keys.index(present[0]) for role, present in found.items() if present}
    if not any(set(pair) <= columns.keys() for pair in _PLACES):
        return {}
    if twice := [headings[column] for column in columns.values() if keys.count(keys[column]) > 1]:
        raise ValueError(f"two columns are headed {twice[0]}")
    return columns


def _fitted(file: Path, headings: list[str], lines: list[tuple[int, list[str]]]) -> dict[int, list[str]]:
    """The rows by their line, each as long as the headings. Blank ones and repeated headings are not rows."""
    rows = {}
    for line, row in lines:
        cells = [cell.strip() for cell in row]
        with reading(file, f"line {line}"):
            if any(cells[len(headings) :]):
                raise ValueError("it has more cells than headings. With decimal commas, part the cells by semicolons")
        if any(cells) and cells != headings:
            rows[line] = (cells + [""] * len(headings))[: len(headings)]
    return rows


def _task(headings: list[str], cells: list[str]) -> dict:
    return {key: json.loads(cell) if cell.startswith("[") else cell for key, cell in zip(headings, cells, strict=True)}


def _by_role(file: Path, columns: dict[str, int], lines: dict[int, list[str]], delimiter: str) -> dict[int, Row]:
    """Refuses a number whose one mark may be either decimal or for thousands."""
    rows = {line: {role: cells[column] for role, column in columns.items()} for line, cells in lines.items()}
    if broken := [line for line, row in rows.items() if any("\n" in cell for cell in row.values())]:
        raise ValueError(f"a quotation mark before line {broken[0]} is never closed")
    numbers = [(line, row[role]) for line, row in rows.items() for role in row if role in _NUMBERS]
    doubtful = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
    marks = {mark for _, cell in numbers if not doubtful.fullmatch(cell) for mark in ".," if mark in cell}
    decimal = marks or {",": {"."}}.get(delimiter, set())
    for line, cell in numbers:
        if (match := doubtful.fullmatch(cell)) and decimal != {match[1]}:
            with reading(file, f"line {line}"):
                raise ValueError(
                    f"{cell} may be a fraction or thousands. Save the numbers without a mark for thousands"
                )
    return rows


def _sheets(file: Path, rows: dict[int, Row]) -> list[Sheet]:
    sheets: dict[str | None, Sheet] = {}
    of_pictures = _sides_are_the_pictures(list(rows.values()))
    named = any(row.get("name") for row in rows.values())
    for line, row in rows.items():
        with reading(file, f"line {line}"):
            if (picture := row.get("picture")) == "":
                raise ValueError("it names no picture")
            if picture not in sheets:
                sheets[picture] = Sheet(file, picture, alone=picture is None, split=split_of(row.get("split", "")))
            if of_pictures:
                row = {"picture_width": row.pop("width"), "picture_height": row.pop("height"), **row}
            if row.get("picture_width"):
                sheets[picture].state_size(row["picture_width"], row.get("picture_height"))
            if any(row.get(role) for pair in _PLACES for role in pair):  # or else it lists an empty picture
                if named and not row["name"]:
                    raise ValueError("it has no class")
                sheets[picture].add(row.get("name"), _points(row))
            elif row.get("name"):
                raise ValueError("it has a class but no place")
    return list(sheets.values()) or [Sheet(file, alone=True)]


def _sides_are_the_pictures(rows: list[Row]) -> bool:
    """Whether `width` and `height` are the picture's: they are beside two corners, or if they hold all its places."""
    if not rows or not {"width", "height"} <= rows[0].keys() or "picture_width" in rows[0]:
        return False
    if "right" in rows[0]:
        return True
    x, y = next(pair for pair in _PLACES if set(pair) <= rows[0].keys())
    placed = [row for row in rows if row[x]]
    sizes = {(row.get("picture"), row["width"], row["height"]) for row in placed}
    try:
        inside = all(
            number(row[x]) <= number(row["width"]) and number(row[y]) <= number(row["height"]) for row in placed
        )
    except ValueError:  # its own row will say so
        return False
    return x != "left" and inside and len(sizes) == len({row.get("picture") for row in placed})


def _points(row: Row) -> list:
    x, y = next(pair for pair in _PLACES if set(pair) <= row.keys())
    if "right" in row or "bottom" in row:
        left, top, right, bottom = map(number, (row[x], row[y], row["right"], row["bottom"]))
        return [(left, top), (right, bottom)]
    if x == "left" or row.get("width") or row.get("height"):
        return (centred if x == "middle_x" else rectangle)(row[x], row[y], row["width"], row["height"])
    return [(row[x], row[y])]
