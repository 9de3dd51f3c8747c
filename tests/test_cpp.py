"""The programs of cpp_examples/ give the library's counts. A change to how pcsdk counts must be made there too."""

import json
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import BOX, shelf, write_video
from drawn import BLUE, ball, balls, box, cross, ground, places, with_tiny
from PIL import Image
from services import Camera, missing, program

import pcsdk
from pcsdk.formats.bundle import STAGES, Bundle

NANO = Bundle.open("nano").folder
APPLES = cv2.imread(str(pcsdk.SAMPLE))


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    source = Path(__file__).parent / "fakes" / "cpp"
    if subprocess.run([program("cmake"), "-S", source, "-B", folder, "-DCMAKE_BUILD_TYPE=Release"]).returncode:
        missing("OpenCV, ONNX Runtime or nlohmann-json for C++")
    subprocess.run(["cmake", "--build", folder, "--parallel", "2"], check=True)
    return folder


@pytest.fixture(scope="module")
def fp32():
    return cache(lambda model: pcsdk.Counter(model, precision="fp32"))


@pytest.fixture
def run(build, tmp_path, monkeypatch):
    """Count with prompt.json; give the status, each frame's result and the errors."""
    monkeypatch.chdir(tmp_path)

    def run(source, model=NANO, name="count_onnxruntime"):
        ended = subprocess.run([build / name, model, "prompt.json", source], capture_output=True, text=True)
        return ended.returncode, list(map(json.loads, ended.stdout.splitlines())), ended.stderr

    return run


@pytest.fixture
def agreed(run, fp32):
    """The count of a frame or a file, once both sides have found the same objects."""

    def agreed(picture, prompt, model="nano"):
        prompt.save("prompt.json")
        if isinstance(picture, np.ndarray):
            cv2.imwrite("frame.bmp", picture)
            picture = "frame.bmp"
        wanted = fp32(model).count(picture, prompt="prompt.json")
        status, results, errors = run(picture, Bundle.open(model).folder)
        assert status == 0 and [one["count"] for one in results] == [wanted.count], errors
        if wanted.count:
            distances = np.linalg.norm(wanted.points[:, None] - results[0]["points"], axis=2).min(1)
            assert np.mean(distances < 1) > 0.98
        return wanted.count

    return agreed


@pytest.mark.parametrize("model", ["nano", "base"])
def test_a_photograph_gives_the_python_count(agreed, fp32, model):
    prompt = fp32(model).prompt(pcsdk.SAMPLE, pcsdk.SAMPLE_BOX)
    assert 25 < agreed(pcsdk.SAMPLE, prompt, model) < 45
    assert 15 < agreed(APPLES[:, ::-1], prompt, model) < 45
    assert agreed(ground(), prompt, model) == 0


def test_other_sizes_and_looks_give_the_python_count(agreed, fp32):
    prompt = fp32("nano").prompt(APPLES, pcsdk.SAMPLE_BOX)
    assert agreed(np.tile(APPLES, (3, 4, 1)), prompt) > 300  # several tiles
    for factor in 0.4, 5:
        assert agreed(cv2.resize(APPLES, None, fx=factor, fy=factor), prompt) > 20
    for changed in APPLES[..., [1, 0, 2]], cv2.GaussianBlur(APPLES, (0, 0), 5) // 2, APPLES[:1, :1], APPLES[:9]:
        agreed(changed, prompt)


@pytest.mark.parametrize("small", [ball, cross])
def test_tiny_things_give_the_python_count(agreed, fp32, small):
    frame, large = with_tiny(small)
    agreed(frame, fp32("nano").prompt(frame, large))


def test_a_kind_that_looks_different_gives_the_python_count(agreed, fp32):
    """With no floor on likeness, a drawn ball half finds apples, and the likeliest then join the exemplars."""
    manifest = Path(shutil.copytree(NANO, "lenient"), "manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"least_likeness": -1}))
    frame, centres = balls(20)
    assert agreed(APPLES, fp32("nano").prompt(frame, box(centres[0])), manifest.parent.absolute()) > 20


@pytest.mark.parametrize(("radius", "least"), [(9, 100), (7, 10)])  # the smaller may be left out as debris
def test_small_and_large_objects_give_the_python_count(agreed, fp32, radius, least):
    frame = ground(720, 480)
    ball(frame, (60, 60))
    ball(frame, (170, 330), 80)
    for centre in places(9, 260, 140, 44) + np.array([100, 20]):
        ball(frame, centre)
    for centre in places(100, 300, 220, 22) + np.array([400, 10]):
        ball(frame, centre, radius)
    for centre in places(500, 200, 160, 7) + np.array([440, 290]):
        ball(frame, centre, 3)
    assert agreed(frame, fp32("nano").prompt(frame, box(np.array([60, 60])))) > least


def test_a_crowd_gives_the_python_count(agreed, fp32):
    crowd, centres = ground(160, 120), places(500, 160, 120, 5.5)
    for centre in centres:
        ball(crowd, centre, 2)
    assert agreed(crowd, fp32("nano").prompt(crowd, box(centres[0], 2))) > 100


def test_every_kind_of_prompt_gives_the_python_count(agreed, fp32):
    nano, frame, centres = fp32("nano"), *balls(24)
    for centre in centres[14:]:
        ball(frame, centre, colour=BLUE)
    mask = cv2.circle(np.zeros(frame.shape[:2], np.uint8), centres[0].tolist(), 15, 1, -1)
    red = nano.prompt(frame, box(centres[0]), not_box=box(centres[-1]))
    assert agreed(frame, red) == 14
    named = pcsdk.Prompt(tuple(replace(one, name="red ball") for one in red.exemplars))
    assert agreed(frame, named) == 14
    assert agreed(frame, named + nano.prompt(frame, box(centres[-2]))) == 24
    for prompt in (
        pcsdk.Counter("nano").prompt(frame, box(centres[0])),  # its token is from the default precision
        fp32("base").prompt(frame, mask=mask),
        nano.prompt(frame, point=centres[0]),
        nano.prompt(frame, [box(centre) for centre in centres[:11]]),
        pcsdk.Prompt.load(Path(__file__).parent / "stored" / "prompt-1.json"),
    ):
        agreed(frame, prompt)


def test_a_picture_is_read_as_python_reads_it_or_is_refused(agreed, run, fp32):
    prompt, image = fp32("nano").prompt(APPLES, pcsdk.SAMPLE_BOX), Image.open(pcsdk.SAMPLE)
    (turned := Image.Exif())[0x0112] = 6
    image.rotate(90, expand=True).save("turned.jpg", exif=turned)
    image.convert("RGBA").save("opaque é.png")
    image.convert("L").save("grey.png")
    image.convert("P").save("palette.png")
    for name in "turned.jpg", "opaque é.png", "grey.png", "palette.png":
        assert agreed(name, prompt) > 10
    image.putalpha(99)
    image.save("clear.png")
    cv2.imwrite("deep.png", APPLES.astype(np.uint16) * 16)
    Path("cut.jpg").write_bytes(pcsdk.SAMPLE.read_bytes()[:30000])
    Path("empty.jpg").touch()
    for name, advice in {"clear.png": "transparency", "deep.png": "8 bits", "cut.jpg": "cut off"}.items():
        status, results, errors = run(name)
        assert (status, results) == (2, []) and advice in errors
    assert run("absent.jpg")[:2] == run("empty.jpg")[:2] == (2, [])


def test_a_bad_prompt_or_model_is_refused(run, fp32):
    good = json.loads(fp32("nano").prompt(APPLES, pcsdk.SAMPLE_BOX).to_bytes())
    (one,) = good["exemplars"]
    faults = (
        {"zoom": 0},
        {"size": [0, 9]},
        {"crop": "no"},
        {"crop": one["crop"][:400]},
        {"centre": 3},
        {"negative": True},
    )
    for content in (
        "",
        [],
        good | {"pcsdk_prompt": 2},
        good | {"unseen": [{"text": "pear", "negative": False}]},
        *(good | {"exemplars": [one | fault]} for fault in faults),
    ):
        Path("prompt.json").write_text(json.dumps(content))
        status, results, errors = run(pcsdk.SAMPLE)
        assert (status, results) == (2, []) and "prompt.json" in errors
    status, _, errors = run(pcsdk.SAMPLE, "nowhere")
    assert status == 2 and "nowhere/manifest.json" in errors
    with Path(shutil.copytree(NANO, "damaged"), "weights.safetensors").open("r+b") as weights:
        weights.seek(1_000_000)
        weights.write(bytes(1000))
    status, _, errors = run(pcsdk.SAMPLE, "damaged")
    assert status == 2 and "weights.safetensors is damaged" in errors


def test_each_frame_of_a_video_is_counted(run, fp32):
    fp32("nano").prompt(shelf(5), BOX).save("prompt.json")
    counts = [5, 5, 3, 0, 4]
    status, results, _ = run(write_video("shelf.mp4", list(map(shelf, counts))))
    assert status == 0 and [one["count"] for one in results] == counts


def test_a_camera_is_counted_until_it_goes_away(build, fp32, tmp_path):
    fp32("nano").prompt(shelf(5), BOX).save(prompt := tmp_path / "prompt.json")
    with Camera(tmp_path, write_video(tmp_path / "shelf.mp4", [shelf(4)] * 20)) as camera:
        command = [build / "count_onnxruntime", NANO, prompt, camera.url]
        counting = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        counts = [json.loads(counting.stdout.readline())["count"] for _ in range(5)]
    _, errors = counting.communicate(timeout=120)
    assert counts == [4] * 5 and counting.returncode == 2 and "stopped" in errors and "hunter2" not in errors
    again = subprocess.run(command, capture_output=True, text=True)
    assert (again.returncode, again.stdout) == (2, "") and "hunter2" not in again.stderr


def test_the_tensorrt_programs_logic_on_a_fake(run, fp32):
    engines = Path(shutil.copytree(NANO, "engines"))
    fp32("base").prompt(shelf(5), BOX).save("prompt.json")  # so that it computes a token from FP16 features
    frame, _ = balls(30)
    cv2.imwrite("frame.png", frame)
    assert "pcsdk build" in run("frame.png", engines, "count_fake_tensorrt")[2]
    (engines / "engines.json").touch()
    for stage in STAGES:
        (engines / f"{stage}.engine").write_text(str(NANO / f"{stage}.fp16.onnx"))
    status, results, errors = run("frame.png", engines, "count_fake_tensorrt")
    assert status == 0 and results[0]["count"] == 30, errors
    (engines / "decoder.engine").write_text("")
    assert "could not load engines/decoder.engine" in run("frame.png", engines, "count_fake_tensorrt")[2]
