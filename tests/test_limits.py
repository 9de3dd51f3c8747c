"""Past each limit, the real command refuses within a memory cap and a few seconds of CPU."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hostile import PROMPT, copy_bundle, png_header, prompt_of_large_crops, reseal, sparse, tiff_header
from serving import Client

import pcsdk
from pcsdk.formats import bundle, marks, names_check, prompt
from pcsdk.io import pictures
from pcsdk.server.limits import Limits

resource = pytest.importorskip("resource")

MEMORY, CPU_SECONDS = 500 << 20, 5
GIB = 1 << 30


def capped(*arguments, seconds=CPU_SECONDS):
    """The cap is on memory that can be written to, whether or not it has been."""
    start = (
        f"import resource as r, runpy; r.setrlimit(r.RLIMIT_DATA, ({MEMORY},) * 2); "
        f"r.setrlimit(r.RLIMIT_CPU, ({seconds},) * 2); runpy.run_module('pcsdk', run_name='__main__')"
    )
    threads = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")  # each would take its share
    command = [sys.executable, "-c", start, *map(str, arguments), "--threads", "1"]
    return subprocess.Popen(
        command, env=os.environ | threads, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def count(picture=pcsdk.SAMPLE, model="nano", shown=("--box", "267,409,324,464")):
    process = capped("count", picture, "--model", model, *shown)
    output, errors = process.communicate()
    assert process.returncode in (0, 1, 2) and "Traceback" not in errors, errors
    return errors if process.returncode else output


def test_the_cap_leaves_room_to_count():
    assert re.search(r"apples.jpg: [234]\d", count())


@pytest.mark.parametrize(
    ("start", "size", "refusal"),
    [
        (png_header(13_300, 13_300), 1000, "175 megapixels"),
        (png_header(2**31 - 1, 2**31 - 1), 1000, "175 megapixels"),
        (tiff_header((256, 30_000), (257, 30_000)), 2 * GIB, "175 megapixels"),
        (tiff_header((256, 30_000), (256, 4), (257, 30_000), (257, 4)), 1000, "size twice"),
        (tiff_header((256, 4), (257, 4), (322, 16_000), (323, 16_000)), 1000, "175 megapixels"),
        (b"RIFF\xff\xff\xff\x7fWEBPVP8 ", 50 * GIB, "2,048 MiB"),
    ],
    ids=["just over", "far over", "a long file", "two sizes", "a huge tile", "too long a file"],
)
def test_pictures(tmp_path, start, size, refusal):
    assert refusal in count(sparse(tmp_path / "picture", size, start))


def test_endless_files():
    assert "not a picture" in count("/dev/zero")
    assert "128 MiB" in count(shown=["--prompt", "/dev/zero"])


def test_a_picture_may_come_through_a_pipe(nano):
    with subprocess.Popen(["cat", pcsdk.SAMPLE], stdout=subprocess.PIPE) as cat:
        assert nano.count(f"/dev/fd/{cat.stdout.fileno()}", pcsdk.SAMPLE_BOX).count > 20


PROMPTS = {
    "128 MiB": lambda path: sparse(path, 50 * GIB),
    "256 exemplars": lambda path: path.write_text(json.dumps(prompt_of_large_crops(257))),
    "32 megapixels": lambda path: path.write_text(json.dumps(prompt_of_large_crops(256))),
    "32 names": lambda path: path.write_text(json.dumps(PROMPT | {"unseen": [{}] * 33})),
    "too many values": lambda path: path.write_text(f"[{'[],' * 20_000_000}0]"),
    "nested too deeply": lambda path: path.write_text("[" * 900_000),
}


@pytest.mark.parametrize("refusal", PROMPTS)
def test_prompts(tmp_path, refusal):
    PROMPTS[refusal](tmp_path / "prompt.json")
    assert refusal in count(shown=["--prompt", tmp_path / "prompt.json"])


def test_the_largest_prompt_that_marks_can_make_is_within_the_limits(nano):
    noise = np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8)  # which PNG cannot shrink
    one = nano.prompt(noise, box=(176, 176, 224.4, 224.4))
    assert len(one.to_bytes()) * marks.MAX_MARKS < prompt.MAX_FILE_BYTES
    assert len(pcsdk.Prompt(one.exemplars * marks.MAX_MARKS).exemplars) == marks.MAX_MARKS


@pytest.mark.parametrize(
    ("name", "limit"),
    [("manifest.json", "1 MiB"), ("weights.safetensors", "2,048 MiB"), ("encoder.fp16.onnx", "64 MiB")],
)
def test_a_bundles_files(tmp_path, name, limit):
    sparse(copy_bundle(tmp_path / "bundle") / name, 50 * GIB)
    assert f"{name}: it is over the limit of {limit}" in count(model=tmp_path / "bundle")


def test_a_bundles_names(tmp_path):
    saved = {f"kind {number}": prompt_of_large_crops(30) for number in range(40)}
    folder = reseal(copy_bundle(tmp_path / "bundle"), {"names.json": json.dumps(saved).encode()}, names=list(saved))
    assert "250 megapixels" in count(model=folder, shown=["--text", "kind 1"])


def test_uploads():
    server = capped("serve", "--model", "nano", "--port", 0, "--no-browser", seconds=4 * CPU_SECONDS)
    try:
        api, photo = Client(re.search(r"http\S+", server.stdout.readline())[0]), pcsdk.SAMPLE.read_bytes()
        assert api.post("/api/count", bytes(51_000_000), box="1,1,9,9").status_code == 413
        chunks = (bytes(1 << 20) for _ in range(60))  # with no length stated
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        assert api.request("POST", "/api/count", data=chunks, headers=form).status_code in (400, 413)
        assert "65 megapixels" in api.post("/api/count", png_header(9000, 9000), box="1,1,9,9").text
        bombs = {"32 megapixels": json.dumps(prompt_of_large_crops(256)), "many values": f"[{'[],' * 15_000_000}0]"}
        for refusal, content in bombs.items():
            assert refusal in api.post("/api/count", photo, [("prompt", content)]).text
        assert "many values" in api.post("/api/count", photo, [("zones", f"[{'[],' * 5_000_000}0]")]).text
        assert api.post("/api/count", photo, box="267,409,324,464").json()["count"] > 20
    finally:
        server.kill()
        server.communicate()


def test_the_manual_states_the_limits():
    if not (page := Path(__file__).parent.parent / "docs" / "limits.md").exists():
        pytest.skip("there is no checkout")
    pixels = pictures.MAX_PIXELS, prompt.MAX_CROP_PIXELS, names_check.MAX_CROP_PIXELS, Limits.pixels
    sizes = pictures.MAX_FILE_BYTES, prompt.MAX_FILE_BYTES, bundle.MAX_MANIFEST_BYTES, *bundle.MAX_BYTES.values()
    figures = [f"{limit // 10**6} megapixels" for limit in pixels] + [f"{limit >> 20:,} MiB" for limit in sizes]
    for figure in *figures, f"{Limits.upload_bytes // 10**6} MB", f"| {marks.MAX_MARKS} |":
        assert figure in page.read_text("utf-8")
