"""The files of deploy/jetson, as far as they run without a board. `.ci/jetson` runs the install itself."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from clips import BOX, shelf, write_video
from services import free_port, program, wait_until

from pcsdk.video.sources import open_feed

FOLDER = Path(__file__).parent.parent / "deploy" / "jetson"
UNIT = (FOLDER / "pcsdk.service").read_text().replace("/opt/pcsdk/bin/pcsdk", f'"{sys.executable}" -m pcsdk')
OPTIONS = re.search(r'^PCSDK_OPTIONS="(.*)"$', (FOLDER / "pcsdk.env").read_text(), re.M)[1]


def test_systemd_accepts_the_unit(tmp_path):
    (unit := tmp_path / "pcsdk.service").write_text(UNIT)
    verdict = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert verdict.returncode == 0 and "pcsdk.service" not in verdict.stderr, verdict.stderr


def test_the_example_camera_is_taken_for_a_live_pipeline(monkeypatch):
    monkeypatch.setattr("cv2.videoio_registry.hasBackend", lambda _: True)
    name, _, source = shlex.split(OPTIONS)[-1].partition("=")
    feed = open_feed(source, None, 5)
    assert name == "csi" and feed.camera and feed.name.startswith("nvarguscamerasrc")


def test_the_units_command_counts_a_camera_and_stops_cleanly(nano, tmp_path):
    requests = pytest.importorskip("requests")
    nano.prompt(shelf(4), BOX).save(tmp_path / "ball.json")
    write_video(tmp_path / "shelf.mp4", [shelf(4)] * 20)
    options = re.sub(r"csi=[^']*", "csi=shelf.mp4", OPTIONS).replace("tensorrt", "cpu")
    command = shlex.split(re.search(r"ExecStart=(.*)", UNIT)[1].replace("$PCSDK_OPTIONS", options))
    command += ["--model", "nano", "--prompt", "csi=ball.json", "--port", str(port := free_port())]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as service:
        try:
            assert f"127.0.0.1:{port}" in service.stdout.readline()
            wait_until(lambda: requests.get(f"http://127.0.0.1:{port}/api/cameras/csi").json()["count"] == 4, "a count")
        finally:
            service.terminate()
    assert service.returncode == 0


def test_the_install_leaves_a_folder_of_other_files_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    settings = {**os.environ, "PYTHON": sys.executable}
    ended = subprocess.run([FOLDER / "install.sh", tmp_path], env=settings, capture_output=True, text=True)
    assert ended.returncode == 2 and "holds other files" in ended.stderr
    assert [entry.name for entry in tmp_path.iterdir()] == ["notes.txt"]
