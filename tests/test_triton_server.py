"""An exported repository under a real Triton, with its real clients. `.ci/triton` installs them."""

import io
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from drawn import balls, box, ground
from PIL import Image
from services import free_port, wait_until

import pcsdk
from pcsdk.cli import main

http, grpc = (pytest.importorskip(f"tritonclient.{protocol}") for protocol in ("http", "grpc"))
Refusal = pytest.importorskip("tritonclient.utils").InferenceServerException

ROOT = Path(__file__).parent.parent
APPLES = pcsdk.SAMPLE.read_bytes()
BOX = np.array([pcsdk.SAMPLE_BOX], np.float32)


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    folder, ports = tmp_path_factory.mktemp("triton"), {one: free_port() for one in ("http", "grpc", "metrics")}
    assert main(["export", "nano", "--triton", "--out", str(folder / "models")]) == 0
    shutil.copytree(folder / "models/pcsdk", folder / "models/renamed")
    with (folder / "models/renamed/config.pbtxt").open("a") as config:
        config.write('parameters { key: "threads" value: { string_value: "1" } }')
    command = [sys.executable, ROOT / "deploy/triton/serve.py", "--model-repository=models"]
    command += [f"--{name}-port={port}" for name, port in ports.items()]
    with (log := folder / "log").open("w") as file, subprocess.Popen(command, cwd=folder, stderr=file) as server:
        try:
            wait_until(lambda: "Started Metrics" in log.read_text() or server.poll() is not None, "Triton")
            assert log.read_text().count(" at 127.0.0.1:") == 3, log.read_text()
            yield {http: f"127.0.0.1:{ports['http']}", grpc: f"127.0.0.1:{ports['grpc']}"}
        finally:
            server.terminate()


@pytest.fixture
def ask(addresses):
    def ask(picture, protocol=http, model="pcsdk", **shown):
        inputs = []
        for name, values in {"picture": [picture], **shown}.items():
            array = values if isinstance(values, np.ndarray) else np.array(values, object)
            inputs.append(protocol.InferInput(name, array.shape, "BYTES" if array.dtype == object else "FP32"))
            inputs[-1].set_data_from_numpy(array)
        with protocol.InferenceServerClient(addresses[protocol]) as client:
            return client.infer(model, inputs).as_numpy

    return ask


def encoded(frame, suffix=".png"):
    return cv2.imencode(suffix, frame)[1].tobytes()


def assert_same(answer, result):
    assert answer("count").tolist() == [result.count]
    assert [doubt.decode() for doubt in answer("doubts")] == [doubt.value for doubt in result.doubts]
    for name in "points", "boxes", "scores":
        np.testing.assert_allclose(answer(name), getattr(result, name), atol=0.01)


@pytest.mark.parametrize("protocol", [http, grpc], ids=["http", "grpc"])
def test_a_saved_prompt_gives_the_librarys_result(ask, nano, protocol):
    prompt, apples = nano.prompt(pcsdk.SAMPLE, BOX), cv2.imread(str(pcsdk.SAMPLE))
    large = cv2.resize(np.hstack([apples, apples[:, ::-1]]), None, fx=2.5, fy=2.5)
    black = np.zeros((90, 120, 3), np.uint8)  # as a BMP it ends in zeros, which a string would lose
    counts = []
    for frame, suffix in (apples, ".png"), (large, ".bmp"), (ground(), ".png"), (black, ".bmp"):
        result = nano.count(frame, prompt=prompt)
        assert_same(ask(encoded(frame, suffix), protocol, prompt=[prompt.to_bytes()]), result)
        counts.append(result.count)
    assert 25 < counts[0] < counts[1] and counts[2:] == [0, 0]


def test_marks_give_the_librarys_result(ask, nano):
    for shown in {"box": BOX}, {"point": [[295, 436]], "not_box": [[100, 200, 150, 250]]}:
        marks = {name: np.array(values, np.float32) for name, values in shown.items()}
        assert_same(ask(APPLES, model="renamed", **marks), nano.count(pcsdk.SAMPLE, **marks))


def test_clients_at_once_each_get_their_own_count(ask):
    def count(number):
        frame, centres = balls(number)
        return ask(encoded(frame), grpc, box=np.array([box(centres[0])], np.float32))("count")[0]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(count, range(5, 17))) == list(range(5, 17))


def test_bad_input_is_refused_and_the_server_carries_on(ask, nano, tmp_path):
    nano.prompt(pcsdk.SAMPLE, BOX).save(saved := tmp_path / "apple.json")
    Image.new("1", (9000, 9000)).save(huge := io.BytesIO(), "PNG")
    for picture, shown, advice in [
        (b"", {"box": BOX}, "The picture is empty"),
        (APPLES[:9000], {"box": BOX}, "cut off"),
        (bytes(pcsdk.SAMPLE), {"box": BOX}, "not a picture"),
        (huge.getvalue(), {"box": BOX}, "megapixels"),
        (bytes(50_000_001), {"box": BOX}, "50 MB"),
        (encoded(ground(4000, 3000), ".jpg"), {"box": np.array([[9, 9, 19, 19]], np.float32)}, "too small"),
        (APPLES, {}, "Nothing is marked"),
        (APPLES, {"prompt": [bytes(saved)]}, "not a whole pcsdk prompt"),
        (APPLES, {"prompt": [saved.read_bytes()[:-9]]}, "not a whole pcsdk prompt"),
        (APPLES, {"box": BOX * np.nan}, "box"),
        (APPLES, {"box": BOX + 5000}, "box"),
        (APPLES, {"text": [b"\xff"]}, "UTF-8"),
    ]:
        with pytest.raises(Refusal, match=advice) as refusal:
            ask(picture, **shown)
        assert refusal.value.status() == "400"
    assert_same(ask(APPLES, prompt=[saved.read_bytes()]), nano.count(pcsdk.SAMPLE, prompt=saved))


def test_a_cancelled_count_leaves_the_server_answering(addresses, ask, nano):
    prompt = nano.prompt(pcsdk.SAMPLE, BOX)
    files = {
        "picture": encoded(np.tile(cv2.imread(str(pcsdk.SAMPLE)), (11, 13, 1)), ".jpg"),
        "prompt": prompt.to_bytes(),
    }
    inputs = [
        grpc.InferInput(name, [1], "BYTES").set_data_from_numpy(np.array([files[name]], object)) for name in files
    ]
    with grpc.InferenceServerClient(addresses[grpc]) as client, pytest.raises(Refusal, match="DEADLINE"):
        client.infer("pcsdk", inputs, client_timeout=0.5)
    assert_same(ask(APPLES, prompt=[prompt.to_bytes()]), nano.count(pcsdk.SAMPLE, prompt=prompt))


def test_the_manuals_client_runs(addresses, nano, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(pcsdk.SAMPLE, "photo.jpg")
    nano.prompt("photo.jpg", BOX).save("apple.json")
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/triton.md").read_text("utf-8"), re.S)
    exec(code.replace("localhost:8000", addresses[http]), {})
    assert int(capsys.readouterr().out.split()[0]) == nano.count("photo.jpg", BOX).count
