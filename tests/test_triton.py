"""`pcsdk export --triton`. test_triton_server.py serves what it writes."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pcsdk.formats.bundle import Bundle

SERVED = Path("triton/pcsdk/1/bundle")


def test_a_bundle_is_copied_without_pytorch(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from pcsdk.cli import main; sys.exit(main(sys.argv[1:]))"
    subprocess.run([sys.executable, "-c", code, "export", "nano", "--triton"], cwd=tmp_path, check=True)
    assert Bundle.open(tmp_path / SERVED).id == Bundle.open("nano").id


@pytest.mark.parametrize("arguments", [["run/best.safetensors"], ["base", "--steps", 1], ["base", "--text", "pear"]])
def test_anything_else_is_exported_first(cli, monkeypatch, arguments):
    def export(_, folder):  # the real one takes a minute, and has its own tests
        shutil.copytree(Bundle.open("nano").folder, folder, dirs_exist_ok=True)

    monkeypatch.setattr("pcsdk.cli.export._export", export)
    assert cli("export", *arguments, "--triton")[0] == 0
    assert Bundle.open(SERVED).manifest.name == "nano"


def test_a_model_is_replaced_only_on_request_and_keeps_its_settings(cli):
    cli("export", "nano", "--triton")
    (config := Path("triton/pcsdk/config.pbtxt")).write_text("mine")
    status, _, errors = cli("export", "base", "--triton")
    assert status == 2 and "--replace" in errors and Bundle.open(SERVED).manifest.name == "nano"
    assert cli("export", "base", "--triton", "--replace")[0] == 0
    assert cli("export", SERVED, "--triton", "--replace")[0] == 0
    assert Bundle.open(SERVED).manifest.name == "base" and config.read_text() == "mine"


@pytest.mark.parametrize("mine", ["triton", "triton/pcsdk", "triton/pcsdk/1/model.py", "triton/manifest.json"])
def test_other_files_are_never_overwritten(cli, mine):
    Path(mine).parent.mkdir(parents=True, exist_ok=True)
    Path(mine).write_text("mine")
    status, _, errors = cli("export", "nano", "--triton", "--replace")
    assert status == 2 and "triton" in errors and Path(mine).read_text() == "mine" and not SERVED.exists()
