"""One contract for every back end, and how one is chosen."""

import dataclasses
import itertools
import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fakes import cuda, tensorrt, toy

from pcsdk.backends import BACKENDS, describe, open_backend, ort, replay
from pcsdk.backends.engines import build_engines
from pcsdk.errors import BackendError, InputError, MissingExtraError
from pcsdk.formats.bundle import SHIPPED

GPU_BACKENDS = ["cuda", "tensorrt"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PCSDK_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return toy.make_bundle(tmp_path_factory.mktemp("toy"))


def skip_unless_available(name):
    if (state := describe()[name]).startswith("unavailable"):
        pytest.skip(f"{name} is {state}")


@pytest.fixture(params=["cpu", "cpu with the graphs of cuda", "fake tensorrt", *GPU_BACKENDS])
def backend(request, bundle, monkeypatch):
    if request.param == "cpu with the graphs of cuda":
        opened = ort.OrtBackend(bundle, dataclasses.replace(ort.CUDA, device="cpu", name=ort.CPU.name, options={}))
    elif request.param == "fake tensorrt":
        tensorrt.install(monkeypatch, cuda.install(monkeypatch))
        _, opened = open_backend(bundle.folder, "tensorrt")
    else:
        skip_unless_available(request.param)
        _, opened = open_backend(bundle.folder, request.param)
        assert opened.name == request.param
    yield opened
    opened.close()


@pytest.mark.parametrize("size", [(32, 32), (64, 160), (toy.TILE, 32), (toy.TILE, toy.TILE)])
def test_encode_gives_the_features(backend, size):
    pixels = toy.picture(*size)
    features = backend.encode(pixels)
    assert features.dtype == np.float32
    np.testing.assert_allclose(features, toy.features(pixels), rtol=5e-3)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_run_answers_each_prompt(backend, count):
    pixels, prompts = toy.picture(64, 96), [toy.prompt(seed) for seed in range(count)]
    answers = backend.run(pixels, prompts)
    assert len(answers) == count
    for answer, prompt in zip(answers, prompts, strict=True):
        toy.assert_answer(answer, pixels, prompt)


def test_results_outlive_later_calls_and_the_back_end(backend):
    pixels, prompt = toy.picture(64, 64), toy.prompt()
    features, (answer,) = backend.encode(pixels), backend.run(pixels, [prompt])
    backend.run(toy.picture(64, 64, seed=1), [toy.prompt(1)])
    backend.close()
    np.testing.assert_allclose(features, toy.features(pixels), rtol=5e-3)
    toy.assert_answer(answer, pixels, prompt)
    assert features.flags.writeable and answer["maps"].flags.writeable


def test_takes_strided_and_read_only_arrays(backend):
    pixels = toy.picture(128, 200)[::2, 7:103, ::-1]
    pixels.flags.writeable = False
    prompt = {name: array[::-1] for name, array in toy.prompt().items()}
    toy.assert_answer(backend.run(pixels, [prompt])[0], pixels, prompt)


def test_many_shapes_in_turn(backend):
    sizes = list(itertools.product(range(32, 161, 32), repeat=2))
    assert len(sizes) > replay.KEPT_SHAPES
    for seed, size in enumerate(sizes + sizes[::-1]):
        pixels, prompt = toy.picture(*size, seed), toy.prompt(seed)
        toy.assert_answer(backend.run(pixels, [prompt])[0], pixels, prompt)


def test_threads_get_their_own_answers(backend):
    jobs = [(toy.picture(64, 32 * (1 + seed % 3), seed), toy.prompt(seed)) for seed in range(60)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda job: backend.run(job[0], [job[1]])[0], jobs))
    for answer, job in zip(answers, jobs, strict=True):
        toy.assert_answer(answer, *job)


def test_refuses_bad_pixels_and_goes_on(backend):
    good = toy.picture(32, 32)
    sizes = [(0, 32), (33, 32), (32, toy.TILE + 32)]
    for pixels in [good.astype(np.float32), good[..., 0], good[..., :2], good[None], *(toy.picture(*s) for s in sizes)]:
        with pytest.raises(InputError, match="multiple of 32 up to 256"):
            backend.encode(pixels)
        with pytest.raises(InputError, match="multiple of 32 up to 256"):
            backend.run(pixels, [toy.prompt()])
    toy.assert_answer(backend.run(good, [toy.prompt()])[0], good, toy.prompt())


def test_refuses_bad_prompts(backend):
    good = toy.prompt()
    changes = [{"tokens": good["tokens"][:1]}, {"bias": np.zeros(1, np.float64)}, {"extra": good["bias"]}]
    for prompt in [{"bias": good["bias"]}, *(good | change for change in changes)]:
        with pytest.raises(InputError, match="The decoder takes"):
            backend.run(toy.picture(32, 32), [good, prompt])


def test_close_is_final_and_safe_to_repeat(backend):
    backend.close()
    backend.close()
    with pytest.raises(BackendError, match="closed"):
        backend.encode(toy.picture(32, 32))
    with pytest.raises(BackendError, match="closed"):
        backend.run(toy.picture(32, 32), [toy.prompt()])


@pytest.mark.parametrize("model", SHIPPED)
@pytest.mark.parametrize("name", GPU_BACKENDS)
def test_gpu_features_of_shipped_models_match_the_cpu(name, model):
    skip_unless_available(name)
    pixels = toy.picture(384, 608)
    expected, actual = (
        one[1].encode(pixels) for one in (open_backend(model, precision="fp32"), open_backend(model, name))
    )
    assert np.linalg.norm(actual - expected) < 0.02 * np.linalg.norm(expected)


@pytest.fixture
def onnxruntime_with_broken_cuda(monkeypatch):
    """Like onnxruntime-gpu with no driver: it lists CUDA, and then runs on the CPU."""
    onnxruntime = ort.import_onnxruntime(ort.CPU)
    session = onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [ort.CUDA.name, ort.CPU.name])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None, raising=False)
    monkeypatch.setattr(
        onnxruntime, "InferenceSession", lambda path, options, providers: session(path, options, [ort.CPU.name])
    )


def test_a_precision_chooses_the_cpu():
    assert [open_backend("nano", "cpu", precision=one)[1].precision for one in ("auto", "fp32")] == ["int8", "fp32"]
    assert open_backend("nano", precision="int8")[1].name == "cpu"
    for backend, precision in ("cuda", "int8"), ("cpu", "fp64"):
        with pytest.raises(InputError, match="precision"):
            open_backend("nano", backend, precision=precision)


def test_cuda_never_becomes_the_cpu(bundle, onnxruntime_with_broken_cuda):
    with pytest.raises(BackendError, match="could not start CUDAExecutionProvider"):
        open_backend(bundle.folder, "cuda")


def test_auto_says_what_it_passed_over_and_what_it_chose(bundle, onnxruntime_with_broken_cuda, caplog):
    with caplog.at_level(logging.INFO):
        assert open_backend(bundle.folder)[1].name == "cpu"
    assert "Not using CUDA" in caplog.text
    assert "on the cpu back end" in caplog.text


def test_cuda_names_its_extra(bundle, monkeypatch):
    monkeypatch.setattr(ort.import_onnxruntime(ort.CPU), "get_available_providers", lambda: [ort.CPU.name])
    with pytest.raises(BackendError, match=r"\[cuda\]"):
        open_backend(bundle.folder, "cuda")


def test_auto_uses_engines_but_never_builds_them(bundle, monkeypatch):
    library = tensorrt.install(monkeypatch, cuda.install(monkeypatch))
    assert open_backend(bundle.folder)[1].name != "tensorrt"
    assert library.builds == []
    build_engines(bundle)
    _, backend = open_backend(bundle.folder)
    backend.close()
    assert backend.name == "tensorrt"


def test_auto_warns_of_damaged_engines_in_the_cache(bundle, monkeypatch, caplog):
    tensorrt.install(monkeypatch, cuda.install(monkeypatch))
    (build_engines(bundle) / "encoder.engine").write_bytes(b"")
    assert open_backend(bundle.folder)[1].name != "tensorrt"
    assert "Not using cached TensorRT engines" in caplog.text


def test_auto_with_no_runtime_names_both_ways_on(bundle, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(MissingExtraError, match=r"(?s)\[cpu\].*pcsdk build"):
        open_backend(bundle.folder)


def test_a_graph_that_does_not_load_is_a_back_end_error(tmp_path):
    with pytest.raises(BackendError, match="Cos"):
        open_backend(toy.make_bundle(tmp_path, pool="Cos").folder, "cpu")


@pytest.mark.parametrize("setting", [{"backend": "gpu"}, {"threads": 0}, {"threads": 1.5}])
def test_refuses_bad_settings(bundle, setting):
    with pytest.raises(InputError, match="must be"):
        open_backend(bundle.folder, **setting)


def test_describe_covers_every_back_end():
    states = describe()
    assert ("auto", *states) == BACKENDS
    assert states["cpu"].startswith("ONNX Runtime 1.")


def test_telemetry_is_off_before_onnxruntime_is_imported(monkeypatch):
    onnxruntime, settings = ort.import_onnxruntime(ort.CPU), []
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    monkeypatch.setattr(ort, "require", lambda *_: settings.append(os.getenv("ORT_DISABLE_TELEMETRY")) or onnxruntime)
    ort.import_onnxruntime(ort.CPU)
    assert settings == ["1"]


def test_imports_only_what_it_uses(bundle):
    script = """
import sys
from pcsdk.backends import open_backend
heavy = {"onnxruntime", "tensorrt", "tensorrt_rtx", "cuda.bindings", "onnx", "torch"}
print(heavy & set(sys.modules))
open_backend(sys.argv[1], "cpu")
print(heavy & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", script, bundle.folder], text=True)
    assert output.splitlines() == ["set()", "{'onnxruntime'}"]
