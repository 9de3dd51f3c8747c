"""`pcsdk batch`"""

import logging
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from pcsdk.batch.cluster import check_address, running_ray
from pcsdk.batch.inputs import Input, find_inputs
from pcsdk.batch.job import GPU_BACKENDS, Job, model_digest
from pcsdk.batch.pool import count_on_ray
from pcsdk.batch.progress import Progress
from pcsdk.batch.stores import store_of
from pcsdk.batch.table import check_destination, write_table
from pcsdk.cli.options import (
    SHOW_SOMETHING,
    add_mark_options,
    add_model_options,
    anything_shown,
    build_prompt,
    given_marks,
    open_counter,
    positive,
)
from pcsdk.cli.outputs import say, warn
from pcsdk.errors import InputError, require
from pcsdk.formats.bundle import SHIPPED, Bundle
from pcsdk.io.pictures import read_picture
from pcsdk.video.zones import Zones

if TYPE_CHECKING:  # pcsdk.batch says which extra brings it
    from pyarrow import Table

SHOWN_ERRORS = 5


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="folders, files and s3://BUCKET/PATH, of pictures and videos")
    add("-o", "--out", required=True, metavar="TABLE", help="a .parquet or .csv file, here or in a bucket")
    add("--replace", action="store_true", help="start afresh; without it, a run carries on from the last")
    add_mark_options(parser)
    add("--on", metavar="PICTURE", help="where the marks lie")
    add("--zones", type=Path, metavar="FILE", help="zones and lines, each of which adds columns")
    add("--details", action="store_true", help="add each picture's objects and each video's count by frame")
    add("--address", metavar="HOST:PORT", help="a Ray cluster, or auto for this node's (default: this machine alone)")
    add("--workers", type=positive, metavar="N", help="default: one for each core, or for each GPU")
    add_model_options(parser)
    next(one for one in parser._actions if one.dest == "threads").help = "CPU threads for each worker (default: 1)"


def run(arguments: Namespace) -> int:
    _check(arguments)
    logging.basicConfig(format="pcsdk: %(message)s")
    if not arguments.address:  # or Arrow would ask the cloud's metadata server for a region and keys
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    job = _job(arguments)
    inputs = find_inputs(arguments.inputs, but=list(map(str, [*(arguments.mask or []), *(arguments.not_mask or [])])))
    if any(one.video for one in inputs):
        require("av", "video")
    progress = Progress(arguments.out, job, arguments.replace)
    counted = progress.counted()
    if left := [one for one in inputs if one.key not in counted]:
        cpus = arguments.workers and arguments.workers * job.threads
        with running_ray(arguments.address, cpus) as ray:
            progress.keep(_with_bar(count_on_ray(ray, job, left, arguments.workers), len(inputs), len(left)))
    if strays := len(counted - {one.key for one in inputs}):
        warn(f"{strays} earlier counts are of files that have changed or are not among these inputs, and are left out.")
    return _report(arguments.out, write_table(arguments.out, inputs, progress.gather()), left)


def _check(arguments: Namespace) -> None:
    if not anything_shown(arguments):
        raise InputError(SHOW_SOMETHING)
    if bool(arguments.on) != bool(given_marks(arguments)):  # which picture comes first may change between runs
        raise InputError("Boxes, points and masks go with --on PICTURE, which names the picture that they lie on.")
    check_destination(arguments.out, arguments.details)
    if arguments.address:
        check_address(arguments.address)


def _job(arguments: Namespace) -> Job:
    """Whatever is wrong with the model or the prompt shows here, and engines and CLIP are made ready just once."""
    zones, frame = Zones.load(arguments.zones) if arguments.zones else Zones(), None
    if arguments.on:
        with store_of(arguments.on).on_disk(arguments.on) as path:
            frame = read_picture(path)
    elsewhere = arguments.address and arguments.backend in GPU_BACKENDS  # a cluster's head seldom has a GPU
    with open_counter(Namespace(**vars(arguments) | {"backend": "auto"}) if elsewhere else arguments) as counter:
        prompt = build_prompt(counter, arguments, frame)
        if prompt.unseen:
            counter.count(np.zeros((64, 64), np.uint8), prompt=prompt)
        backend, precision = (arguments.backend, "fp16") if elsewhere else (counter.backend, counter.precision)
    model = arguments.model if arguments.model in SHIPPED else str(Path(arguments.model).absolute())
    return Job(
        model=model,
        model_digest=model_digest(Bundle.open(model)),
        backend=backend,
        precision=precision,
        threads=arguments.threads or 1,
        scale_prior=arguments.scale_prior,
        dictionary=arguments.dictionary,
        prompt=prompt,
        zones=zones,
        details=arguments.details,
    )


def _with_bar(arriving: Iterator["Table"], total: int, left: int) -> Iterator["Table"]:
    with tqdm(total=total, initial=total - left, unit="file", disable=None, leave=False) as bar:
        for rows in arriving:
            bar.update(len(rows))
            yield rows


def _report(name: str, table: "Table", tried: Sequence[Input]) -> int:
    failed = table.filter(table["error"].is_valid())
    for row in failed.select(["file", "error"]).slice(0, SHOWN_ERRORS).to_pylist():
        warn(row["error"] if row["file"] in row["error"] else f"{row['file']}: {row['error']}")
    now, earlier = len(tried) - len(failed), len(table) - len(tried)
    say(f"{name}: {len(table)} rows; {now} counted now, {earlier} earlier, {len(failed)} failed")
    return 1 if len(failed) else 0
