"""The rows counted so far, kept in a folder beside the table. Only the driver writes it, one whole part at a time."""

import json
import logging
import threading
import time
import uuid
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath
from queue import SimpleQueue

import pyarrow as pa

from pcsdk.batch.job import Job
from pcsdk.batch.stores import store_of
from pcsdk.errors import InputError
from pcsdk.io.files import parse_json

FORMAT = 1
PART = ".arrow"  # not .parquet, which a search for tables would take for more rows
SAVE_SECONDS = 1, 30  # between parts: a hundredth of the time so far, within these bounds

log = logging.getLogger(__name__)


class Progress:
    """With `replace`, it starts afresh. Otherwise it refuses a table that another job, or anyone else, wrote."""

    def __init__(self, table: str, job: Job, replace: bool) -> None:
        self._table, self._job, self._store = table, job, store_of(table)
        self._folder = f"{table}.progress"
        self._record = f"{self._folder}/job.json"
        self._parts: dict[str, pa.Table] = {}
        found = [entry.location for entry in self._store.list(self._folder, [PART]) or []]
        if replace:
            for location in found:
                self._store.delete(location)
        else:
            self._check()
            for location in found:
                if PurePath(location).name.startswith(job.id):  # a run that was replaced may still have been writing
                    self._load(location)
        self._claim()

    def counted(self) -> set[bytes]:
        """The inputs that need no more work. One that failed is tried again, as the cause may have passed."""
        return {key for rows in self._parts.values() for key in _counts(rows)["key"].to_pylist()}

    def keep(self, arriving: Iterable[pa.Table]) -> None:
        """Saves from a thread, since the next rows may be an hour of video away."""
        waiting: SimpleQueue[pa.Table] = SimpleQueue()
        ended = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            saver = pool.submit(self._save_until, ended, waiting)
            try:
                for rows in arriving:
                    waiting.put(rows)
                    if saver.done():
                        break
            finally:
                ended.set()
            saver.result()

    def gather(self) -> pa.Table:
        """One row for each key, however often it was counted. The parts become one, for the next run to read."""
        self._check()
        earlier = dict(self._parts)
        rows = pa.concat_tables([self._job.schema.empty_table(), *earlier.values()])
        rows = pa.concat_tables([rows.filter(rows["error"].is_valid()), _counts(rows)])  # a count outranks an error
        last = {key: place for place, key in enumerate(rows["key"].to_pylist())}
        rows = rows.take(pa.array(last.values(), pa.int64()))
        if len(earlier) > 1:
            self._save(rows)
            for location in earlier:
                self._store.delete(location)
                del self._parts[location]
        return rows

    def _check(self) -> None:
        afresh = "Choose another --out, or pass --replace to count everything again."
        if self._store.entry(self._record).version is None:
            if self._store.entry(self._table).version is not None:
                raise InputError(f"{self._table} exists, and {self._folder} does not say what it counted. {afresh}")
            return
        saved = self._store.read(self._record)
        try:
            record = parse_json(saved)
            version = record["pcsdk_batch"]
            changed = [name for name, ours in self._job.terms.items() if version == FORMAT and record[name] != ours]
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{self._record} is damaged. {afresh}") from error
        if version != FORMAT:
            raise InputError(f"{self._folder} has format {version!r:.9}, and this pcsdk reads {FORMAT}. Upgrade pcsdk.")
        if changed:
            raise InputError(f"{self._table} was begun with other settings: {', '.join(changed)}. {afresh}")

    def _claim(self) -> None:
        self._store.write(self._record, json.dumps({"pcsdk_batch": FORMAT, **self._job.terms}, indent=2).encode())

    def _load(self, location: str) -> None:
        content = self._store.read(location)
        try:
            rows = pa.ipc.open_file(content).read_all()
            rows.validate(full=True)
            self._parts[location] = rows.cast(self._job.schema)
        except (pa.ArrowException, OSError, ValueError):
            log.warning("%s is damaged, so its files are counted again.", location)
            self._store.delete(location)

    def _save_until(self, ended: threading.Event, waiting: SimpleQueue[pa.Table]) -> None:
        begun, last = time.monotonic(), False
        while not last:
            last = ended.wait(min(max((time.monotonic() - begun) / 100, SAVE_SECONDS[0]), SAVE_SECONDS[1]))
            if tables := [waiting.get() for _ in range(waiting.qsize())]:
                self._save(pa.concat_tables(tables))

    def _save(self, rows: pa.Table) -> None:
        rows, content = rows.combine_chunks(), pa.BufferOutputStream()
        with pa.ipc.new_file(content, rows.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
            writer.write_table(rows)
        location = f"{self._folder}/{self._job.id}-{time.time_ns()}-{uuid.uuid4().hex[:8]}{PART}"
        self._store.write(location, content.getvalue().to_pybytes())
        self._parts[location] = rows


def _counts(rows: pa.Table) -> pa.Table:
    return rows.filter(rows["error"].is_null())
