"""Write results as CSV, a row at a time, so that a stopped run keeps what it counted."""

import sys
from collections.abc import Sequence
from pathlib import Path

from pcsdk.errors import InputError
from pcsdk.io.files import write_atomically
from pcsdk.io.spreadsheets import csv_bytes

STDOUT = Path("-")


class Table:
    """An earlier table stays as it is until there is a count to replace it with. Without a path, nothing is written."""

    def __init__(self, path: Path | None, header: Sequence[str]) -> None:
        self._path, self._started = path, False
        self._earlier = bool(path and path != STDOUT and path.exists())
        if path and self._earlier and (path.is_dir() or path.suffix.lower() != ".csv"):
            raise InputError(f"{path} would be overwritten, and is not a .csv file. Give --csv another name.")
        self._waiting: list[Sequence[object]] = [header]

    def add(self, *cells: object, failed: bool = False) -> None:
        if self._path is None:
            return
        self._waiting.append(cells)
        if failed and self._earlier and not self._started:
            return
        content = csv_bytes(self._waiting)
        if self._path == STDOUT:
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
        elif self._started:
            with self._path.open("ab") as file:
                file.write(content)
        else:
            write_atomically(self._path, content)
        self._waiting, self._started = [], True
