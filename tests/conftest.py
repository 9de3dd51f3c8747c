import os

import pytest
from hypothesis import settings

import pcsdk
from pcsdk.cli import main

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# The model hub's HTTP client (httpcore2 2.19) fails with OverflowError if it may wait over 24 days to connect.
if (patience := os.environ.get("HF_HUB_ETAG_TIMEOUT", "")).isdigit():
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(patience), 24 * 86400))
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def nano():
    return pcsdk.Counter("nano", backend="cpu")


@pytest.fixture(scope="session", params=["nano", "base"])
def counter(request):
    return pcsdk.Counter(request.param, backend="cpu")


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in an empty folder; give its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run


@pytest.fixture
def short_knower(monkeypatch):
    """Two of DINOv2's twelve blocks take every path that all twelve do, in far less time."""
    timm = pytest.importorskip("timm")
    create = timm.create_model
    monkeypatch.setattr(
        timm, "create_model", lambda name, **how: create(name, **how, **{"depth": 2} if "dino" in name else {})
    )
