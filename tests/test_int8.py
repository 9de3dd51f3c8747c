import numpy as np
import pytest

import pcsdk
from pcsdk.formats.bundle import SHIPPED, Bundle
from pcsdk.io.pictures import read_picture

pytest.importorskip("torch")

from pcsdk.export import bundles, export_bundle
from pcsdk.export.int8.editor import Editor
from pcsdk.export.int8.folding import fold_gains
from pcsdk.export.int8.shortcuts import fuse_attention, group_pixels, shuffle_channels_last
from pcsdk.export.parity import int8_difference
from pcsdk.training import load_network

FEED = {"pixels": read_picture(pcsdk.SAMPLE)[None, 300:492, 200:360].copy()}


def features(graph):
    return next(graph.evaluate(list(graph.graph.outputs), [FEED]))[0]


def test_rewrites_change_the_graph_but_not_its_answer():
    graph = Editor(Bundle.open("base").graph("encoder", "fp32"))
    wanted = features(graph)
    steps = [
        (fold_gains, "BatchNormalization", 1e-4),
        (shuffle_channels_last, "DepthToSpace", 1e-4),
        (fuse_attention, "Softmax", 1e-4),
        (group_pixels, "Conv", 3e-3),  # its padding is half a grey level darker
    ]
    for rewrite, replaced, tolerance in steps:
        before = graph.nodes(replaced)
        rewrite(graph)
        assert before[0] not in graph.nodes()
        assert np.linalg.norm(features(graph) - wanted) < tolerance * np.linalg.norm(wanted)


@pytest.mark.parametrize("name", SHIPPED)
def test_int8_finds_what_fp32_finds(name):
    assert 0.01 < int8_difference(load_network(name), Bundle.open(name)) < 0.1
    whole, exact = (
        pcsdk.Counter(name, precision=one).count(pcsdk.SAMPLE, pcsdk.SAMPLE_BOX) for one in ("int8", "fp32")
    )
    gaps = np.linalg.norm(exact.points[exact.scores > 0.6, None] - whole.points, axis=2).min(1)
    assert whole.count == pytest.approx(exact.count, rel=0.1) and len(gaps) > 20 and np.quantile(gaps, 0.9) < 4


@pytest.mark.parametrize("name", SHIPPED)
def test_no_weight_can_overflow_a_cpu_without_vnni(name):
    graph = Editor(Bundle.open(name).graph("encoder", "int8"))
    weights = [node.inputs[3] for node in graph.nodes("QLinearConv")]
    weights += [node.inputs[1] for node in graph.nodes("MatMulIntegerToFloat")]
    largest = max(np.abs(one.astype(int)).max() for one in next(graph.evaluate(weights, [FEED])))
    assert len(weights) > 10 and 2**14 < 2 * 255 * largest < 2**15


def test_weights_that_do_not_survive_rounding_stay_in_fp32(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(bundles.TOLERANCES, "int8", 0.001)
    assert "int8" not in export_bundle(load_network("nano"), tmp_path, steps=1)
    assert "will use FP32" in caplog.text and not list(tmp_path.glob("*int8*"))
    assert pcsdk.Counter(tmp_path, backend="cpu").precision == "fp32"
