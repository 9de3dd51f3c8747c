"""Building engines with the real TensorRT, and the cache and engine folders with a fake one."""

import dataclasses
import importlib.util
import json
import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fakes import cuda, tensorrt, toy

from pcsdk.backends import engine_folder, open_backend, trt
from pcsdk.backends.engines import build_engines, cache_folder, profiles
from pcsdk.errors import BackendError, InputError, MissingExtraError, ModelError, PcsdkError
from pcsdk.formats.bundle import FILES, SHIPPED, WEIGHTS, Bundle


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PCSDK_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def bundle(tmp_path):
    return toy.make_bundle(tmp_path / "toy")


@pytest.fixture
def real_builder():
    try:
        trt.current_target()
    except PcsdkError as error:
        pytest.skip(str(error))


@pytest.fixture
def device(monkeypatch):
    return cuda.install(monkeypatch)


@pytest.fixture
def library(monkeypatch, device):
    return tensorrt.install(monkeypatch, device)


def names(folder):
    return {entry.name for entry in folder.iterdir()}


@pytest.mark.parametrize("model", SHIPPED)
def test_every_shipped_graph_builds(real_builder, model):
    bundle = Bundle.open(model)
    recipe, plans = engine_folder.read(build_engines(bundle))
    assert (recipe.bundle, recipe.target) == (bundle.id, trt.current_target())
    # The graphs hold no weights, so this shows that the parser found them.
    assert sum(map(len, plans.values())) > (bundle.folder / WEIGHTS).stat().st_size / 2
    for stage, profile in profiles(bundle.manifest).items():
        assert trt.build_plan(bundle.graph(stage, "fp32"), profile)


def test_a_real_build_makes_a_whole_folder(real_builder, bundle, tmp_path):
    folder = build_engines(bundle, tmp_path / "out")
    assert names(folder) == {*FILES, "manifest.json", "engines.json", "encoder.engine", "decoder.engine"}
    pixels, prompt = toy.picture(32, 64), toy.prompt()
    toy.assert_answer(open_backend(folder, "cpu")[1].run(pixels, [prompt])[0], pixels, prompt)


def test_a_graph_that_does_not_parse_names_the_operator(real_builder, tmp_path):
    with pytest.raises(BackendError, match="NoSuchOperator"):
        build_engines(toy.make_bundle(tmp_path / "odd", pool="NoSuchOperator"))
    assert names(cache_folder()) == set()


def test_with_no_gpu_tensorrt_raises_before_building(bundle):
    if not cuda.why_no_gpu():
        pytest.skip("there is a GPU")
    with pytest.raises(BackendError, match="No NVIDIA GPU"):
        open_backend(bundle.folder, "tensorrt")
    assert not cache_folder().exists()


def test_missing_tensorrt_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match="pip install -U tensorrt"):
        trt.library.__wrapped__()


@pytest.mark.parametrize(
    ("source", "message"), [("__version__ = '8.6.2'", "8.6.2 is too old"), ("raise ImportError('nvinfer')", "nvinfer")]
)
def test_an_unusable_tensorrt_is_not_swapped_for_rtx(tmp_path, monkeypatch, source, message):
    (tmp_path / "unusable_tensorrt.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(trt, "LIBRARIES", ("unusable_tensorrt", trt.RTX))
    with pytest.raises(BackendError, match=message):
        trt.library.__wrapped__()
    sys.modules.pop("unusable_tensorrt", None)


@pytest.mark.parametrize("method", ["set_input_shape", "set_tensor_address", "execute_async_v3"])
def test_a_call_that_returns_false_raises(bundle, library, monkeypatch, method):
    _, backend = open_backend(bundle.folder, "tensorrt")
    monkeypatch.setattr(tensorrt.FakeContext, method, lambda *arguments: False)
    with pytest.raises(BackendError, match="TensorRT could not"):
        backend.encode(toy.picture(32, 32))
    backend.close()


def test_first_use_builds_and_nothing_builds_again(bundle, library):
    for seed in range(2):
        _, backend = open_backend(bundle.folder, "tensorrt")
        backend.run(toy.picture(32, 32 + 32 * seed), [toy.prompt(seed)])
        backend.close()
    assert build_engines(bundle).parent == cache_folder()
    assert [graph.name for graph in library.builds] == ["encoder.fp16.onnx", "decoder.fp16.onnx"]


def test_the_cache_tells_builds_apart(bundle, library, device, tmp_path, monkeypatch):
    folders = [build_engines(bundle), build_engines(toy.make_bundle(tmp_path / "other", gain=2))]
    folders.append(build_engines(Bundle(bundle.folder, dataclasses.replace(bundle.manifest, tile=512))))
    device.name = b"Other GPU"
    folders.append(build_engines(bundle))
    library.__version__ = "11.1.0"
    folders.append(build_engines(bundle))
    monkeypatch.setattr("platform.system", lambda: "Other OS")
    folders.append(build_engines(bundle))
    assert len(set(folders)) == 6


@pytest.mark.parametrize("name", ["encoder.engine", "engines.json", WEIGHTS])
def test_a_damaged_cache_entry_is_built_again(bundle, library, name):
    folder = build_engines(bundle)
    content = (folder / name).read_bytes()
    (folder / name).unlink()
    assert (build_engines(bundle) / name).read_bytes() == content


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX owners")
def test_another_users_cache_entry_is_not_loaded(bundle, library, monkeypatch):
    folder = build_engines(bundle)
    if os.getuid() == 0:
        os.chown(folder, 1234, -1)
    else:
        monkeypatch.setattr(os, "getuid", lambda: folder.stat().st_uid + 1)
    with pytest.raises(BackendError, match="another user"):
        open_backend(bundle.folder, "tensorrt")
    assert library.loads == []


def test_an_engine_folder_is_a_model_wherever_it_is(bundle, library, tmp_path):
    moved = shutil.move(build_engines(bundle, tmp_path / "out"), tmp_path / "moved")
    opened, backend = open_backend(moved)
    backend.close()
    assert (backend.name, opened.manifest, len(library.builds)) == ("tensorrt", bundle.manifest, 2)


@pytest.mark.parametrize("backend", ["auto", "tensorrt"])
def test_engines_for_another_machine_are_refused_until_rebuilt(bundle, library, device, tmp_path, backend):
    folder = build_engines(bundle, tmp_path / "out")
    device.name, library.__version__ = b"Other GPU", "11.1.0"
    with pytest.raises(BackendError, match=r"10\.3\.0 on Fake GPU.*11\.1\.0 on Other GPU.*pcsdk build"):
        open_backend(folder, backend)
    assert library.loads == []
    build_engines(Bundle.open(folder), folder)
    open_backend(folder, backend)[1].close()
    assert len(library.loads) == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("decoder.engine", "changed", "checksum"),
        ("engines.json", "{", "damaged"),
        ("engines.json", "[]", "damaged"),
        ("engines.json", json.dumps({"format": 2}), "engine format 2"),
    ],
)
def test_a_damaged_engine_folder_is_not_loaded(bundle, library, tmp_path, name, content, message):
    folder = build_engines(bundle, tmp_path / "out")
    (folder / name).write_text(content)
    with pytest.raises(ModelError, match=message):
        open_backend(folder)
    assert library.loads == []


def test_engines_from_other_weights_are_not_loaded(bundle, library, tmp_path):
    folder = toy.make_bundle(build_engines(bundle, tmp_path / "out"), gain=2).folder
    with pytest.raises(ModelError, match="other weights"):
        open_backend(folder)


def test_never_replaces_what_it_did_not_write(bundle, library, tmp_path):
    annotated = shutil.copytree(build_engines(toy.make_bundle(tmp_path / "other", gain=2)), tmp_path / "annotated")
    (annotated / "notes.txt").write_text("mine")
    (tmp_path / "namesake").mkdir()
    (tmp_path / "namesake" / "engines.json").write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    for folder in (annotated, annotated / "notes.txt", tmp_path / "namesake", bundle.folder):
        with pytest.raises(InputError, match="did not write"):
            build_engines(bundle, folder)
    assert sorted(tmp_path.rglob("*")) == before
    assert len(library.builds) == 2


def test_keeps_files_that_arrive_during_the_build(bundle, library, tmp_path, monkeypatch):
    (folder := tmp_path / "out").mkdir()
    monkeypatch.setattr(trt, "build_plan", lambda graph, profile: bytes((folder / "notes.txt").write_text("mine")))
    with pytest.raises(InputError, match="did not write"):
        build_engines(bundle, folder)
    assert names(folder) == {"notes.txt"}


def test_fills_an_empty_folder_unless_it_is_the_working_one(bundle, library, tmp_path, monkeypatch):
    (folder := tmp_path / "out").mkdir()
    monkeypatch.chdir(folder)
    with pytest.raises(InputError, match="in use"):
        build_engines(bundle, folder)
    monkeypatch.chdir(tmp_path)
    assert "engines.json" in names(build_engines(bundle, folder))


def test_an_unwritable_place_fails_before_the_build(bundle, library):
    with pytest.raises(BackendError, match="Cannot write"):
        build_engines(bundle, bundle.folder / WEIGHTS / "out")
    assert library.builds == []


def test_an_interrupted_write_leaves_nothing(bundle, library, monkeypatch):
    write = engine_folder.write_atomically

    def interrupt_at_the_end(path, content):
        if path.name == engine_folder.RECORD:
            raise KeyboardInterrupt
        write(path, content)

    monkeypatch.setattr(engine_folder, "write_atomically", interrupt_at_the_end)
    with pytest.raises(KeyboardInterrupt):
        build_engines(bundle)
    assert names(cache_folder()) == set()


def test_builds_at_the_same_time_leave_one_whole_folder(bundle, library, monkeypatch):
    together = threading.Barrier(3, timeout=30)
    monkeypatch.setattr(trt, "build_plan", lambda graph, profile: b"plan %d" % together.wait())
    with ThreadPoolExecutor(3) as pool:
        (folder,) = set(pool.map(build_engines, [bundle] * 3))
    assert names(cache_folder()) == {folder.name}
    assert engine_folder.read(folder)[0].bundle == bundle.id
