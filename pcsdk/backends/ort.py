"""The ONNX Runtime back ends. CPU and CUDA differ only in their `Provider`."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from pcsdk.backends.checks import CLOSED, check_pixels, check_prompts
from pcsdk.backends.contract import CELLS, PIXELS, Arrays, Backend, Graph, GraphFiles, Job, Outcome
from pcsdk.backends.team import Team
from pcsdk.errors import BackendError, PcsdkError, how_to_install, require
from pcsdk.formats.bundle import INT8, STAGES, Bundle, graph_name


@dataclass(frozen=True)
class Provider:
    device: str  # ONNX Runtime's word for it, which is also the name of the back end and of its extra
    name: str
    precision: str
    options: Mapping[str, str] = field(default_factory=dict)


CPU = Provider("cpu", "CPUExecutionProvider", "fp32")
CPU_INT8 = Provider(CPU.device, CPU.name, INT8)
# The default search times every convolution algorithm again for each new tile shape.
CUDA = Provider("cuda", "CUDAExecutionProvider", "fp16", {"cudnn_conv_algo_search": "HEURISTIC"})


def import_onnxruntime(provider: Provider) -> ModuleType:
    """Import ONNX Runtime, or raise if this build of it lacks the provider."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # recent builds send usage events to Microsoft by default
    onnxruntime = require("onnxruntime", provider.device)
    if provider.name not in onnxruntime.get_available_providers():
        raise BackendError(
            f"This ONNX Runtime has no {provider.name}. Uninstall onnxruntime and onnxruntime-gpu, which overwrite "
            f"one another. {how_to_install(provider.device)}"
        )
    return onnxruntime


class OrtBackend(Backend):
    """Calls need no lock: sessions are thread-safe, and each call has its own IO bindings."""

    def __init__(self, bundle: Bundle, provider: Provider, threads: int | None = None) -> None:
        self.name, self.precision = provider.device, provider.precision
        self._tile = bundle.manifest.tile
        onnxruntime = import_onnxruntime(provider)
        with _reporting_errors(self.name):
            if provider == CUDA and hasattr(onnxruntime, "preload_dlls"):  # new in 1.21
                onnxruntime.preload_dlls()  # finds the CUDA and cuDNN that pip installed
            self._graphs = {stage: bundle.graph(stage, provider.precision) for stage in STAGES}
            encoder, decoder = (open_session(graph, provider, threads) for graph in self._graphs.values())
        self._sessions: dict[tuple[str, bool], Any] | None = {("encoder", False): encoder, ("decoder", False): decoder}
        self._provider, self._opening = provider, threading.Lock()
        self._team = Team(1 if provider == CUDA else threads or _allowed_cores() or os.cpu_count() or 1)
        self._shared = [item.name for item in encoder.get_outputs()]  # the features, and what follows from them alone
        prompt_inputs = [item for item in decoder.get_inputs() if item.name not in self._shared]
        self._prompt_shapes = {item.name: tuple(item.shape) for item in prompt_inputs}
        self._answer_names = [item.name for item in decoder.get_outputs()]

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        with _reporting_errors(self.name):
            return self._features(self._encode(pixels))

    def run(self, pixels: np.ndarray, prompts: Sequence[Arrays]) -> list[Arrays]:
        check_prompts(prompts, self._prompt_shapes)
        with _reporting_errors(self.name):
            encoded = self._encode(pixels)  # owns the features, so it must outlive the decoding
            return self.map(partial(self._decode, encoded.get_outputs()), prompts)

    def ask(self, pixels: np.ndarray, prompt_from: Callable[[np.ndarray], Arrays]) -> Arrays:
        with _reporting_errors(self.name):
            encoded = self._encode(pixels)
            return self._decode(encoded.get_outputs(), prompt_from(self._features(encoded)))

    def map(self, work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> list[Outcome]:
        return self._team.map(work, jobs)

    def close(self) -> None:
        self._sessions = None  # a pass in progress keeps its own references, and finishes

    def _session(self, stage: str) -> Any:
        """The team's members share sessions of one thread, which open when they are first wanted."""
        if (sessions := self._sessions) is None:
            raise BackendError(CLOSED)
        key = stage, self._team.is_member()
        if key not in sessions:
            with self._opening:
                sessions[key] = sessions.get(key) or open_session(self._graphs[stage], self._provider, 1)
        return sessions[key]

    def _encode(self, pixels: np.ndarray) -> Any:
        encoder = self._session("encoder")
        check_pixels(pixels, self._tile)
        binding = encoder.io_binding()
        for name in self._shared:
            binding.bind_output(name, self.name)
        _run(encoder, binding, {PIXELS: pixels[None]})
        return binding

    def _features(self, encoded: Any) -> np.ndarray:
        (features,) = encoded.copy_outputs_to_cpu()[0]
        return (np.moveaxis(features, 2, 0) if CELLS in self._shared else features).astype(np.float32, copy=False)

    def _decode(self, shared: list[Any], prompt: Arrays) -> Arrays:
        decoder = self._session("decoder")
        binding = decoder.io_binding()
        for name, value in zip(self._shared, shared, strict=True):
            binding.bind_ortvalue_input(name, value)
        for name in self._answer_names:
            binding.bind_output(name, "cpu")
        _run(decoder, binding, prompt)
        return dict(zip(self._answer_names, binding.copy_outputs_to_cpu(), strict=True))


class OrtGraph(Graph):
    def __init__(self, files: GraphFiles, provider: Provider, threads: int | None = None) -> None:
        self._device, self._input = provider.device, files.profile.input
        path = files.folder / graph_name(files.stage, provider.precision)
        with _reporting_errors(self._device):
            self._session = open_session(path, provider, threads)

    def run(self, array: np.ndarray) -> np.ndarray:
        if (session := self._session) is None:
            raise BackendError(CLOSED)
        with _reporting_errors(self._device):
            return session.run(None, {self._input: array})[0]

    def close(self) -> None:
        self._session = None


@contextmanager
def _reporting_errors(device: str) -> Iterator[None]:
    try:
        yield
    except PcsdkError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        raise BackendError(f"ONNX Runtime failed on {device}: {error}") from error


def _run(session: Any, binding: Any, inputs: Arrays) -> None:
    # A binding may point into these arrays without keeping them alive.
    contiguous = {name: np.require(array, requirements="C") for name, array in inputs.items()}
    for name, array in contiguous.items():
        binding.bind_cpu_input(name, array)
    binding.synchronize_inputs()
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()  # each session has its own CUDA stream


def open_session(graph: Path, provider: Provider, threads: int | None) -> Any:
    onnxruntime = import_onnxruntime(provider)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or _allowed_cores()
    if provider.name == CPU.name:
        options.log_severity_level = 3  # or it warns of each float16 node that it must widen
    # Between runs, waiting threads would spin on the cores that the other session, OpenCV and other processes need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(str(graph), options, providers=[(provider.name, dict(provider.options))])
    # ONNX Runtime turns to the CPU, with only a log line, when a provider fails to load or to run.
    session.disable_fallback()
    if provider.name not in session.get_providers():
        raise BackendError(
            f"ONNX Runtime could not start {provider.name}, and printed why. Check that nvidia-smi shows a GPU, "
            "and that its driver supports the CUDA version of this onnxruntime-gpu."
        )
    return session


def _allowed_cores() -> int:
    """Leave the choice to ONNX Runtime (0), unless the process is confined to some cores, which it would ignore."""
    if hasattr(os, "sched_getaffinity") and (allowed := len(os.sched_getaffinity(0))) != os.cpu_count():
        return allowed
    return 0
