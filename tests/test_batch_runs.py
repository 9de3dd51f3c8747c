"""What `pcsdk batch` refuses, keeps and carries on. A loop stands in for Ray, which test_batch.py runs."""

import json
import os
import re
import shlex
import shutil
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import cv2
import pytest
from clips import BOX, SHELF, shelf
from drawn import box, text
from hypothesis import given
from hypothesis import strategies as st
from services import free_port

import pcsdk
from pcsdk.formats.bundle import MANIFEST, MODELS

pa = pytest.importorskip("pyarrow")

from pcsdk.batch.inputs import SHARE_FILES, Input, shares  # noqa: E402
from pcsdk.batch.pool import size_pool  # noqa: E402
from pcsdk.batch.worker import Worker  # noqa: E402

TABLE = Path("counts.csv")
PROGRESS = Path("counts.csv.progress")


@pytest.fixture
def batch(cli, nano, monkeypatch):
    def count_in_a_loop(_ray, job, inputs, _workers):
        run.job, worker = job, Worker(job)
        for one in inputs:
            yield pa.Table.from_pylist(worker.count([one]) * 2, job.schema)  # as a retry might

    def run(*options, inputs=("in",)):
        shown = () if {"--box", "--prompt"} & set(options) else ("--prompt", "ball.json")
        return cli("batch", *inputs, "--model", "nano", "-o", TABLE, *shown, *options)

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr("pcsdk.cli.batch.running_ray", lambda *_: nullcontext())
    monkeypatch.setattr("pcsdk.cli.batch.count_on_ray", count_in_a_loop)
    Path("in").mkdir()
    for count in 1, 2, 5:
        cv2.imwrite(f"in/{count}.png", shelf(count))
    nano.prompt(shelf(5), BOX).save("ball.json")
    assert run()[0] == 0 and counts() == {"in/1.png": "1", "in/2.png": "2", "in/5.png": "5"}
    return run


def counts():
    rows = [line.split(",")[:2] for line in TABLE.read_text().splitlines()[1:]]
    assert len(dict(rows)) == len(rows)
    return dict(rows)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--box", text(box(SHELF[1])), "--on", "in/5.png"], "prompt"),
        (["--model", "stricter"], "model"),
        (["--zones", "zones.json"], "zones"),
        (["--precision", "fp32"], "precision"),
        (["--scale-prior"], "--scale-prior"),
    ],
)
def test_other_settings_never_mix_into_a_table(batch, options, named):
    manifest = shutil.copytree(MODELS / "nano", Path("stricter")) / MANIFEST  # the same weights, and so the same id
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"threshold": 0.55}))
    pcsdk.Zones({"all": [(0, 0), (240, 0), (240, 180)]}).save("zones.json")
    before = TABLE.read_bytes()
    status, _, errors = batch(*options)
    assert status == 2 and f"other settings: {named}." in errors and TABLE.read_bytes() == before
    (part,) = PROGRESS.glob("*.arrow")
    content = part.read_bytes()
    assert "3 counted now, 0 earlier" in batch(*options, "--replace")[1]
    part.write_bytes(content)  # as if the first run were still going
    assert "0 counted now, 3 earlier" in batch(*options)[1] and batch()[0] == 2


def test_the_same_marks_or_the_same_files_by_other_names_carry_on(batch):
    status, output, _ = batch("--box", text(BOX), "--on", "in/5.png", inputs=[Path("in").absolute()])
    assert status == 0 and "0 counted now, 3 earlier" in output and str(Path("in/1.png").absolute()) in counts()


def test_the_table_holds_the_inputs_as_they_are_now(batch):
    Path("in/1.png").rename("aside.png")
    Path("in/2.png").write_bytes(b"cut")
    status, _, errors = batch()
    assert status == 1 and counts() == {"in/2.png": "", "in/5.png": "5"} and "2 earlier counts" in errors
    Path("aside.png").rename("in/1.png")
    cv2.imwrite("in/2.png", shelf(3))
    assert "1 counted now, 2 earlier" in batch()[1] and counts() == {"in/1.png": "1", "in/2.png": "3", "in/5.png": "5"}


def test_a_file_that_failed_is_tried_again(batch, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("pcsdk.batch.worker.read_picture", lambda _: bytearray(2**60))
        status, _, errors = batch("--replace")
    assert status == 1 and "in/1.png: MemoryError" in errors
    assert "3 counted now" in batch()[1] and counts()["in/5.png"] == "5"


def test_a_damaged_part_is_counted_again(batch):
    (part,) = PROGRESS.glob("*.arrow")
    os.truncate(part, 100)
    assert "3 counted now" in batch()[1] and len(counts()) == 3


@pytest.mark.parametrize(
    ("record", "advice"), [(None, "does not say"), ("[", "damaged"), ('{"pcsdk_batch": 2}', "Upgrade")]
)
def test_a_table_of_unknown_origin_is_kept(batch, record, advice):
    TABLE.write_text("mine")
    shutil.rmtree(PROGRESS) if record is None else (PROGRESS / "job.json").write_text(record)
    status, _, errors = batch()
    assert status == 2 and advice in errors and TABLE.read_text() == "mine"


def test_mistakes_are_refused_before_anything_is_lost(batch):
    Path("empty").mkdir()
    mistakes = {
        ("inn",): "does not exist",
        ("empty",): "no pictures or videos",
        ("gs://bucket/in",): "s3://BUCKET/PATH",
        ("s3://key:hunter2@bucket/in",): "AWS_ variables",
        ("--box", "1,1,30,30"): "--on",
        ("--details",): ".parquet",
        ("-o", "counts.txt"): ".parquet or a .csv",
        ("--address", "ray://127.0.0.1:1"): "ray job submit",
        ("--address", f"127.0.0.1:{free_port()}"): "No Ray cluster answers",
    }
    for options, advice in mistakes.items():
        status, _, errors = batch(*options, "--replace")
        assert status == 2 and advice in errors and "hunter2" not in errors
    assert "3 earlier" in batch()[1]


def test_a_node_with_another_model_or_version_does_not_count(batch):
    for change in {"model": "base"}, {"version": "0.0.1"}:
        with pytest.raises(pcsdk.ModelError, match="same"):
            Worker(replace(batch.job, **change))


def test_workers_fill_the_cpus_or_share_the_gpus(batch):
    cluster, on_gpu = {"CPU": 17.0, "GPU": 2.0}, replace(batch.job, backend="cuda")
    assert size_pool(cluster, replace(batch.job, threads=4), None) == (4, {"num_cpus": 4, "num_gpus": 0})
    assert size_pool(cluster, on_gpu, None) == (2, {"num_cpus": 1, "num_gpus": 1})
    assert size_pool(cluster, on_gpu, 5) == (5, {"num_cpus": 1, "num_gpus": 0.333})
    with pytest.raises(pcsdk.BackendError, match="no GPU"):
        size_pool({"CPU": 4.0}, on_gpu, None)


def test_the_manuals_commands_run(batch, cli):
    Path("orchard").mkdir()
    for name in "photo.jpg", "orchard/1.jpg":
        shutil.copy(pcsdk.SAMPLE, name)
    page = (Path(__file__).parent.parent / "docs" / "batch.md").read_text("utf-8")
    TABLE.unlink()
    shutil.rmtree(PROGRESS)
    for command in re.search(r"```sh\n(.*?)```", page, re.S)[1].splitlines():
        assert cli(*shlex.split(command)[1:])[0] == 0
    assert 25 <= int(counts()["orchard/1.jpg"]) <= 42 and Path("counts.parquet").exists()


@given(st.lists(st.tuples(st.integers(0, 10**8), st.booleans()), max_size=40), st.integers(1, 40), st.integers(1, 9))
def test_each_input_is_in_one_share(files, repeats, workers):
    inputs = [Input(b"%d" % place, "", b"", *file) for place, file in enumerate(files * repeats)]
    divided = list(shares(inputs, workers))
    assert sorted(one for share in divided for one in share) == sorted(inputs)
    assert all(0 < len(share) <= (1 if share[0].video else SHARE_FILES) for share in divided)
