"""`pcsdk info` in broken set-ups. Each is a folder of links to the real packages, with something done to it."""

import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from pcsdk.cli.checkup import machine
from pcsdk.cli.checkup.diagnoses import diagnose
from pcsdk.cli.checkup.machine import PACKAGES, Jetson, Library, Machine
from pcsdk.cli.checkup.probes import Probe, locate


@pytest.fixture
def packages(tmp_path):
    (folder := tmp_path / "site-packages").mkdir()
    for module, names in {**PACKAGES, "pcsdk": ()}.items():
        place = Path(locate(module))
        extras = [one for name in names for one in place.parent.glob(f"{name.replace('-', '_')}[.-]*")]
        for entry in place, *extras:
            (folder / entry.name).symlink_to(entry)
    describe(folder, "pcsdk", *(f"Requires-Dist: {one}" for one in importlib.metadata.requires("pcsdk")))
    return folder


def describe(folder, name, *fields):
    (record := folder / f"{name.replace('-', '_')}-1.dist-info").mkdir()
    (record / "METADATA").write_text("\n".join([f"Name: {name}", "Version: 1", *fields]))


def remove(packages, *patterns):
    for entry in [entry for pattern in patterns for entry in packages.glob(pattern)]:
        entry.unlink()


def open_up(packages, module):
    """Turn a package's link into a folder of links, so that its files can be changed."""
    remove(packages, module)
    return Path(shutil.copytree(locate(module), packages / module, copy_function=os.symlink))


def problems(packages):
    command, settings = [sys.executable, "-S", "-m", "pcsdk", "info", "--json"], {"PYTHONPATH": str(packages)}
    ended = subprocess.run(command, cwd=packages.parent, env=os.environ | settings, capture_output=True, text=True)
    found = [f"{one['fault']} {one['remedy']}" for one in json.loads(ended.stdout)["problems"]]
    assert (ended.returncode, ended.stderr) == (bool(found), "")
    return found


def test_a_sound_set_up_has_no_problem(packages):
    assert problems(packages) == []


def test_each_missing_library_is_named(packages):
    remove(packages, "numpy*", "cv2", "opencv*", "PIL", "pillow*", "tqdm*", "onnxruntime*")
    assert problems(packages) == [f"{name} is not installed. pip install {one[0]}" for name, one in PACKAGES.items()]


def test_only_the_cause_is_named(packages):
    remove(packages, "numpy*")
    assert problems(packages) == ["numpy is not installed. pip install numpy"]


@pytest.mark.parametrize("module", ["numpy", "cv2"])
def test_a_file_that_shadows_a_library_is_named(packages, module):
    (mine := packages.parent / f"{module}.py").write_text("print('my experiment')")
    (problem,) = problems(packages)
    assert problem.startswith(f"{mine} is imported in place of {module}") and "Rename it" in problem


def test_the_folder_that_an_uninstall_left_is_named(packages):
    remove(packages, "cv2", "opencv*")
    (packages / "cv2" / "__pycache__").mkdir(parents=True)
    (problem,) = problems(packages)
    assert "left over" in problem and problem.endswith("pip install opencv-python-headless")


def test_a_library_that_crashes_python_is_named(packages):
    (compiled,) = open_up(packages, "onnxruntime").glob("capi/onnxruntime_pybind11_state*.so")
    start = compiled.read_bytes()[:100_000]  # as when the disk fills
    compiled.unlink()
    compiled.write_bytes(start)
    (problem,) = problems(packages)
    assert problem.startswith("onnxruntime in") and problem.endswith("--force-reinstall --no-deps onnxruntime")


def test_an_old_library_is_named(packages):
    (version := open_up(packages, "PIL") / "__init__.py").unlink()
    version.write_text(Path(locate("PIL"), "__init__.py").read_text() + "__version__ = '9.0.1'")
    (packages / "PIL" / "Image.py").unlink()
    (packages / "PIL" / "Image.py").touch()
    (problem,) = problems(packages)
    assert problem.startswith("PIL is version 9.0.1, and pcsdk needs 1")


def test_a_hidden_gpu_build_is_named(packages):
    if "onnxruntime-gpu" in Library.examine("onnxruntime").packages:
        pytest.skip("needs the CPU build")
    describe(packages, "onnxruntime-gpu")
    (problem,) = problems(packages)
    assert "CUDA is hidden" in problem and "pip uninstall -y onnxruntime onnxruntime-gpu && pip install" in problem


def test_a_fault_that_only_counting_shows_is_named(packages):
    (open_up(packages, "PIL") / "ImageOps.py").unlink()
    (problem,) = problems(packages)
    assert "counting the sample fails" in problem and "ImageOps" in problem


def test_a_model_that_does_not_open_is_refused(cli):
    status, output, errors = cli("info", "nowhere")
    assert (status, output) == (2, "") and errors.startswith("pcsdk: nowhere is not a model")


def test_a_jetson_is_known_by_its_release_file(cli, tmp_path, monkeypatch):
    (release := tmp_path / "release").write_text("# R36 (release), REVISION: 3.0, GCID: 1, BOARD: generic\n")
    monkeypatch.setattr(machine, "JETSON_RELEASE", release)
    monkeypatch.setattr(machine, "CAMERA_DAEMON", tmp_path / "absent")
    status, output, _ = cli("info")
    assert status == 1 and "36.3.0" in output and "Flash JetPack 6.1" in output and "restart nvargus-daemon" in output
    assert "'.[cuda]'" not in output


def opencv(folder, packages, gstreamer):
    return Library("cv2", f"{folder}/cv2", packages, Probe({"version": "4.8.0", "gstreamer": gstreamer}))


JETPACK = {
    "numpy": Library("numpy", "/usr/lib/numpy", [], Probe({"version": "1.26.4"})),
    "cv2": opencv("/usr/lib", [], True),
    "onnxruntime": Library("onnxruntime", None, [], Probe({}, "it is not installed")),
}
BOARD = Machine(JETPACK, Probe({"tensorrt": "tensorrt 10.3.0 on Orin"}), Probe({}), Jetson((36, 4), True, True), False)
NO_TENSORRT = Probe({"tensorrt": "unavailable: TensorRT is not installed."})


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        (
            {"libraries": JETPACK | {"cv2": opencv("/usr/local", ["opencv-python"], False)}},
            "uninstall -y opencv-python",
        ),
        ({"libraries": JETPACK | {"cv2": Library("cv2", None, [], Probe({}))}}, "apt install nvidia-jetpack"),
        ({"backends": NO_TENSORRT}, "apt install nvidia-jetpack"),
        ({"backends": NO_TENSORRT, "isolated": True}, "hides JetPack's packages"),
        ({"backends": Probe({"tensorrt": "unavailable: No NVIDIA GPU is usable."})}, "'cuda-bindings<13'"),
        ({"jetson": Jetson((36, 4), False, True)}, "usermod -aG video"),
    ],
)
def test_a_described_board_gets_jetpacks_remedy(change, remedy):
    assert diagnose(BOARD) == []
    assert remedy in diagnose(replace(BOARD, **change))[-1].remedy
