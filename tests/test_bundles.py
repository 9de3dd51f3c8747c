import shutil
from pathlib import Path

import pytest

import pcsdk
from pcsdk.formats.bundle import FILES, INT8_FILES, MANIFEST, MODELS, WEIGHTS


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(MODELS / "nano", tmp_path / "modèle 模型")


def test_a_bundle_opens_from_any_folder(nano, bundle):
    marks = {"frame": pcsdk.SAMPLE, "box": pcsdk.SAMPLE_BOX}
    with pcsdk.Counter(bundle, backend="cpu") as counter:
        assert (counter.count(**marks).points == nano.count(**marks).points).all()
    with pytest.raises(pcsdk.BackendError):
        counter.count(**marks)


@pytest.mark.parametrize("name", [*FILES, *INT8_FILES, MANIFEST])
def test_any_cut_off_file_is_noticed(bundle, name):
    (bundle / name).write_bytes((bundle / name).read_bytes()[:-9])
    with pytest.raises(pcsdk.ModelError, match=r"damaged.*export it again"):
        pcsdk.Counter(bundle)


def test_a_format_1_bundle_counts_in_fp32(tmp_path):
    old = shutil.copytree(Path(__file__).parent / "stored" / "bundle-1", tmp_path / "old")
    shutil.copy(MODELS / "nano" / WEIGHTS, old)  # it was exported with these
    counters = pcsdk.Counter(old, backend="cpu"), pcsdk.Counter("nano", precision="fp32")
    then, now = (counter.count(pcsdk.SAMPLE, box=pcsdk.SAMPLE_BOX) for counter in counters)
    assert counters[0].precision == "fp32" and then.boxes == pytest.approx(now.boxes, abs=0.01)
    with pytest.raises(pcsdk.ModelError, match="no INT8 graphs"):
        pcsdk.Counter(old, precision="int8")


def test_a_newer_format_asks_for_an_upgrade(bundle):
    (bundle / MANIFEST).write_text('{"format": 3}')
    with pytest.raises(pcsdk.ModelError, match="Upgrade"):
        pcsdk.Counter(bundle)


def test_an_unknown_model_lists_the_known_ones():
    with pytest.raises(pcsdk.ModelError, match="base or nano"):
        pcsdk.Counter("large")
