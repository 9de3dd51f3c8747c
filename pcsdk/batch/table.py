"""The finished table: a row for each input, in their order."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from pyarrow import compute, parquet

from pcsdk.batch.inputs import Input
from pcsdk.batch.stores import store_of
from pcsdk.errors import InputError
from pcsdk.io.spreadsheets import csv_bytes


def check_destination(location: str, details: bool) -> None:
    if not location.lower().endswith((".parquet", ".csv")) or Path(location).is_dir():
        raise InputError("--out must name a .parquet or a .csv file.")
    if details and _is_csv(location):
        raise InputError("--details adds lists, which CSV cannot hold. Give --out a .parquet file.")


def write_table(location: str, inputs: Sequence[Input], rows: pa.Table) -> pa.Table:
    places = compute.index_in(pa.array((one.key for one in inputs), rows["key"].type), rows["key"])
    names = pa.array(one.name for one in inputs)
    table = rows.take(places).drop_columns("key").add_column(0, "file", names)
    store_of(location).write(location, _as_csv(table) if _is_csv(location) else _as_parquet(table))
    return table


def _is_csv(location: str) -> bool:
    return location.lower().endswith(".csv")


def _as_csv(table: pa.Table) -> bytes:
    cells = (column.to_pylist() for column in table.columns)
    return csv_bytes([table.column_names]) + csv_bytes(zip(*cells, strict=True))


def _as_parquet(table: pa.Table) -> bytes:
    content = pa.BufferOutputStream()
    parquet.write_table(table, content)
    return content.getvalue().to_pybytes()
