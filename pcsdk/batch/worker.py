"""Count a share of the files, into a row for each."""

import collections
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median_low
from typing import Any

import cv2

from pcsdk.batch.inputs import Input, printable
from pcsdk.batch.job import GPU_BACKENDS, Job, model_digest
from pcsdk.batch.stores import store_of
from pcsdk.counter import Counter
from pcsdk.errors import InputError, ModelError, PcsdkError
from pcsdk.formats.bundle import Bundle
from pcsdk.io.pictures import read_picture
from pcsdk.version import __version__

Row = dict[str, Any]
FETCHERS = 8


class Worker:
    def __init__(self, job: Job) -> None:
        if job.version != __version__:
            raise ModelError(f"A node has pcsdk {__version__}, not {job.version}. Install the same on every node.")
        if model_digest(Bundle.open(job.model)) != job.model_digest:
            raise ModelError(f"{job.model} is another model on one of the nodes. Copy the same one to all of them.")
        cv2.setNumThreads(job.threads)
        self._job = job
        precision = "auto" if job.backend in GPU_BACKENDS else job.precision
        self._counter = Counter(job.model, job.backend, job.threads, job.scale_prior, job.dictionary, precision)

    def count(self, inputs: Sequence[Input]) -> list[Row]:
        """A bucket's files are fetched side by side meanwhile, since a request can take longer than a count."""

        def fetch(one: Input) -> Path:
            return copies.enter_context(store_of(location := os.fsdecode(one.location)).on_disk(location))

        with ExitStack() as copies, ThreadPoolExecutor(FETCHERS) as pool:
            paths = [pool.submit(fetch, one).result if one.remote else partial(fetch, one) for one in inputs]
            return [{"key": one.key, **self._row(one, path)} for one, path in zip(inputs, paths, strict=True)]

    def _row(self, one: Input, fetched: Callable[[], Path]) -> Row:
        path = Path(os.fsdecode(one.location))
        try:
            path = fetched()
            return self._video(path) if one.video else self._picture(path)
        except Exception as error:  # whatever one file does, the others are to be counted
            reason = str(error) if isinstance(error, PcsdkError) else f"{type(error).__name__}: {error}"
            return {"error": printable(reason.replace(str(path), one.name))}

    def _picture(self, path: Path) -> Row:
        frame, zones = read_picture(path), self._job.zones
        zones.check_within(frame.shape)
        result = self._counter.count(frame, prompt=self._job.prompt)
        in_zones = zones.count(result.points, frame.shape).values()
        row = {"count": result.count, **dict(zip(self._job.zone_columns, in_zones, strict=False))}  # lines stay empty
        details = result.listed() if self._job.details else {}
        return row | details | {"doubts": " ".join(doubt.value for doubt in result.doubts)}

    def _video(self, path: Path) -> Row:
        times, counts, in_zones, dropped = [], [], [], 0
        doubts: collections.Counter[str] = collections.Counter()
        for result in self._counter.stream(path, self._job.prompt, zones=self._job.zones):
            times.append(round(result.time, 3))
            counts.append(result.count or 0)
            in_zones.append(tuple(result.zones.values()))
            doubts.update(doubt.value for doubt in result.doubts)
            dropped += result.dropped
        if not counts:
            raise InputError(f"{path} has no frames. Check it, or copy it again.")
        totals = [total for ways in result.crossings.values() for total in ways.values()]
        return {
            "count": median_low(counts),
            "doubts": " ".join(doubt for doubt, frames in doubts.items() if 2 * frames > len(counts)),
            "frames": len(counts),
            "dropped": dropped,
            "seconds": times[-1],
            "least": min(counts),
            "most": max(counts),
            **dict(zip(self._job.zone_columns, [*map(median_low, zip(*in_zones, strict=True)), *totals], strict=True)),
            "frame_times": times,
            "frame_counts": counts,
        }
