"""CSV in which users' text stays text."""

import csv
import io
from collections.abc import Iterable


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """In UTF-8. None is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(["" if cell is None else _not_a_formula(str(cell)) for cell in row] for row in rows)
    return text.getvalue().encode("utf-8", "backslashreplace")


def _not_a_formula(cell: str) -> str:
    return f"'{cell}" if cell.lstrip(" ").startswith(tuple("=+-@\t\r")) else cell
