"""A bundle whose checksums all match still cannot run code or reach outside its folder."""

import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from fakes import cuda, tensorrt, toy
from hostile import PROMPT, copy_bundle, reseal
from onnx import TensorProto, helper

import pcsdk
from pcsdk.backends import open_backend
from pcsdk.backends.engines import build_engines
from pcsdk.formats.bundle import MANIFEST, MODELS, WEIGHTS, Bundle
from pcsdk.formats.graph_check import check_graph
from pcsdk.text import clip, weights

GRAPH = "encoder.fp16.onnx"


@pytest.fixture
def folder(tmp_path):
    return copy_bundle(tmp_path / "bundle")


def tensor_at(location):
    tensor = TensorProto(name="loot", data_type=TensorProto.UINT8, dims=[4], data_location="EXTERNAL")
    tensor.external_data.add(key="location", value=location)
    return tensor


def refusal(folder, change):
    change(model := onnx.load(folder / GRAPH, load_external_data=False))
    with pytest.raises(pcsdk.ModelError, match=f"unsafe \\({GRAPH}") as caught:
        Bundle.open(reseal(folder, {GRAPH: model.SerializeToString()}))
    return str(caught.value)


@pytest.mark.parametrize("graph", sorted(MODELS.glob("*/*.onnx")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_shipped_graph_passes(graph):
    content = graph.read_bytes()
    check_graph(content, f"{graph.name.partition('.')[0]}.bin" if graph.parent.name == "clip" else WEIGHTS)
    with pytest.raises(ValueError, match="may lie only in other"):
        check_graph(content, "other")


@pytest.mark.parametrize("location", ["../secret", "/secret", f"{WEIGHTS}/../../secret", "*/_ORT_MEM_ADDR_/*", "extra"])
def test_a_tensor_lies_only_in_the_weights(folder, location):
    assert location in refusal(folder, lambda model: model.graph.initializer.append(tensor_at(location)))


LOOT = tensor_at("../secret")
CONSTANT = helper.make_node("Constant", [], ["loot"], value=LOOT)
INNER = helper.make_graph([CONSTANT], "inner", [], [])
TRICKS = {
    "a constant": CONSTANT,
    "a subgraph": helper.make_node("Identity", [], [], body=INNER),
    "a list of tensors": helper.make_node("Identity", [], [], values=[LOOT]),
    "an engine": helper.make_node("EPContext", [], [], domain="com.microsoft", ep_cache_context="native code"),
    "a plug-in": helper.make_node("PythonPlugin", [], []),
    "a plug-in by a known name": helper.make_node("Relu", [], [], plugin_namespace="other"),
    "another domain": helper.make_node("Relu", [], [], domain="trt.plugins"),
}


@pytest.mark.parametrize("trick", TRICKS)
def test_a_node_hides_nothing(folder, trick):
    refusal(folder, lambda model: model.graph.node.append(TRICKS[trick]))


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.functions.add().node.append(CONSTANT),
        lambda model: model.training_info.add().algorithm.CopyFrom(INNER),
        lambda model: model.graph.sparse_initializer.add().values.CopyFrom(LOOT),
    ],
)
def test_nor_does_the_rest_of_a_model(folder, change):
    assert "do not use" in refusal(folder, change)


@pytest.mark.parametrize("name", [MANIFEST, WEIGHTS, GRAPH, "vision.bin"])
def test_links_out_pipes_and_devices_are_refused(folder, name):
    reseal(folder, {"vision.bin": b"weights"})
    file = folder / name
    file.symlink_to(file.rename(folder / "inner"))
    assert Bundle.open(folder).manifest.name == "nano"
    (folder / "inner").rename(outside := folder.parent / "outside")
    for make in (lambda: file.symlink_to(outside)), (lambda: file.symlink_to("/dev/zero")), (lambda: os.mkfifo(file)):
        file.unlink()
        make()
        with pytest.raises(pcsdk.ModelError, match=r"out of its folder|not a plain file|not a model"):
            Bundle.open(folder)


def test_the_folder_itself_may_be_a_link(folder):
    (link := folder.parent / "link").symlink_to(folder)
    assert Bundle.open(link).id == Bundle.open("nano").id


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran").absolute(),)


def npz(save=np.savez, **changes):
    save(file := io.BytesIO(), **{"words": ["ball"], "embeddings": np.zeros((1, 512), np.float16), **changes})
    return file.getvalue()


def test_embedded_names_hold_only_words_and_numbers(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert Bundle.open(reseal(folder, {"names.npz": npz()}, names=["ball"])).checked("names.npz")
    damaged = [npz(words=np.array([Payload()])), npz(np.savez_compressed), npz(words=["bat"]), npz(common=[" "]), b"PK"]
    for content in (
        *damaged,
        npz(embeddings=np.zeros((1, 3))),
        npz().replace(b"(1, 512), }      ", b"(9999999, 9999)} "),
    ):
        with pytest.raises(pcsdk.ModelError, match=r"names\.npz"):
            pcsdk.Counter(reseal(folder, {"names.npz": content})).count(pcsdk.SAMPLE, text="ball")
    assert not Path("ran").exists()


@pytest.mark.parametrize("saved", [[], {"bat": PROMPT}, {"ball": 3}, {"ball": PROMPT | {"exemplars": [{}]}}])
def test_stored_prompts_that_are_not_whole_are_named(folder, saved):
    with pytest.raises(pcsdk.ModelError, match=r"names\.json"):
        pcsdk.Counter(reseal(folder, {"names.json": json.dumps(saved).encode()}, names=["ball"])).prompt(text="ball")


def test_a_text_tower_in_a_bundle_is_never_opened(folder, monkeypatch):
    def not_fetched():
        raise pcsdk.ModelError("the cache was asked")

    monkeypatch.setattr(weights, "ready", not_fetched)
    bundle = Bundle.open(reseal(folder, {"names.npz": npz()}, names=["ball"]))
    with pytest.raises(pcsdk.ModelError, match="the cache was asked"):
        clip.Clip("cpu", 1, bundle).embed("a word that it lacks")


@pytest.fixture
def library(monkeypatch):
    return tensorrt.install(monkeypatch, cuda.install(monkeypatch))


@pytest.fixture
def engines(library, tmp_path, monkeypatch):
    """Built by someone else for a machine just like this one."""
    monkeypatch.setenv("PCSDK_CACHE", str(tmp_path / "theirs"))
    built = build_engines(toy.make_bundle(tmp_path / "toy"), tmp_path / "engines")
    monkeypatch.setenv("PCSDK_CACHE", str(tmp_path / "ours"))
    library.builds.clear()
    return built


def opened(model, backend="auto"):
    (running := open_backend(model, backend)[1]).close()
    return running.name


def test_engines_that_lie_in_a_folder_are_passed_over(engines, library, caplog):
    disguised = shutil.copytree(engines, engines.parent / "engines.json")
    assert opened(engines) == opened(disguised) == "cpu" and library.loads == []
    assert f"name {engines / 'engines.json'}" in caplog.text
    assert opened(engines, "tensorrt") == "tensorrt" and len(library.builds) == 2  # ours, into the cache


def test_engines_that_are_named_load(engines, library):
    assert opened(engines / "engines.json") == "tensorrt" and (len(library.loads), library.builds) == (2, [])


def test_building_into_their_folder_does_not_adopt_their_engines(engines, library):
    build_engines(Bundle.open(engines), engines)
    assert len(library.builds) == 2 and opened(engines) == "tensorrt" and len(library.builds) == 2
