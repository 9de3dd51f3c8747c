from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pcsdk
from pcsdk.formats.bundle import MODELS, SHIPPED, WEIGHTS, Bundle

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")

from pcsdk.export import export_bundle  # noqa: E402
from pcsdk.export.parity import check_parity  # noqa: E402
from pcsdk.training import ARCHITECTURES, Network, load_network, torch_counter  # noqa: E402


def test_steps_are_unrolled_as_asked(cli):
    status, output, _ = cli("export", "nano", "--steps", 3, "-o", "three")
    assert status == 0 and "agrees with PyTorch" in output and Bundle.open("three").manifest.steps == 3
    marks = {"frame": pcsdk.SAMPLE, "box": pcsdk.SAMPLE_BOX}
    three = pcsdk.Counter("three", precision="fp32").count(**marks).density
    in_torch = torch_counter(load_network("nano"), steps=3).count(**marks).density
    assert (
        20 * np.abs(three - in_torch).sum()
        < np.abs(three - pcsdk.Counter("nano", precision="fp32").count(**marks).density).sum()
    )
    assert pcsdk.Counter("three", backend="cpu").precision == "int8"
    assert "already holds a bundle" in cli("export", "nano", "-o", "three")[2]


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_graphs_match_pytorch_and_hold_no_weights(name):
    assert check_parity(load_network(name), Bundle.open(name))["fp32"] < 1e-4
    for file in (MODELS / name).glob("*.onnx"):
        onnx.checker.check_model(file)
        assert file.stat().st_size < 600_000 and b".py" not in file.read_bytes()  # nor stack traces


def test_a_knower_exports_at_every_precision(tmp_path, short_knower):
    torch.manual_seed(0)
    differences = export_bundle(Network(replace(ARCHITECTURES["tiny"], knower=True)).eval(), tmp_path)
    assert set(differences) == {"fp32", "fp16", "int8"} and differences["fp32"] < 1e-4
    assert pcsdk.Counter(tmp_path, "cpu").precision == "int8"


@pytest.mark.parametrize("layer", ["encoder.side", "decoder.out"])
def test_the_check_fails_when_outputs_differ(layer):
    network = load_network("nano").requires_grad_(False)
    network.get_submodule(layer).weight *= 1.02
    with pytest.raises(pcsdk.ModelError, match="differ from PyTorch"):
        check_parity(network, Bundle.open("nano"))


def test_a_failed_export_leaves_no_bundle(tmp_path):
    network = load_network("nano").requires_grad_(False)
    network.encoder.side.weight[0] = 1e6  # past float16
    with pytest.raises(pcsdk.ModelError, match="infinity"):
        export_bundle(network, tmp_path)
    assert not list(tmp_path.iterdir())


def test_export_never_overwrites_a_checkpoint(tmp_path):
    Path(tmp_path, WEIGHTS).write_text("precious")
    with pytest.raises(pcsdk.InputError, match="overwrite"):
        export_bundle(load_network("nano"), tmp_path, replace=True)
