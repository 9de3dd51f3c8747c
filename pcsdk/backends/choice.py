"""Open the back end that was asked for, or choose one."""

import logging
from collections.abc import Callable
from pathlib import Path

from pcsdk.backends import engines, gpu, ort, trt
from pcsdk.backends.contract import Backend, Graph, GraphFiles
from pcsdk.backends.engine_folder import RECORD, is_engine_folder, was_built_here
from pcsdk.errors import BackendError, InputError, MissingExtraError, ModelError, PcsdkError
from pcsdk.formats.bundle import INT8, Bundle

BACKENDS = ("auto", "cpu", "cuda", "tensorrt")
CPU_PRECISIONS = ("auto", INT8, "fp32")

log = logging.getLogger(__name__)


def open_backend(
    model: str | Path, backend: str = "auto", threads: int | None = None, precision: str = "auto"
) -> tuple[Bundle, Backend]:
    """Open a shipped model, a bundle folder or an engine folder. A back end that is named runs or raises.

    `threads` is the number of CPU threads that ONNX Runtime may use for one call. Naming a `precision` chooses the CPU.
    """
    if backend not in BACKENDS:
        raise InputError(f"The back end must be one of {', '.join(BACKENDS)}, not {backend!r}.")
    if threads is not None and not (isinstance(threads, int) and threads >= 1):
        raise InputError(f"threads must be a whole number from 1 up, not {threads!r}.")
    if precision not in CPU_PRECISIONS:
        raise InputError(f"The precision must be one of {', '.join(CPU_PRECISIONS)}, not {precision!r}.")
    if precision != "auto" and backend not in ("auto", "cpu"):
        raise InputError(f"The {backend} back end always runs in FP16. Leave out the precision.")
    bundle = Bundle.open(model)
    if backend == "cpu" or precision != "auto":
        opened = _open_cpu(bundle, threads, precision)
    elif backend != "cuda" and _has_trusted_engines(bundle.folder, Path(model)):
        opened = _open_tensorrt(bundle, bundle.folder)
    elif backend == "tensorrt":
        opened = _open_tensorrt(bundle, None)
    elif backend == "auto":
        opened = _open_cached_engines(bundle) or _open_working_cuda(bundle, threads) or _open_cpu(bundle, threads)
    else:
        opened = ort.OrtBackend(bundle, ort.CUDA, threads)
    log.info("Running %s on the %s back end.", bundle.manifest.name, opened.name)
    return bundle, opened


def open_graph(files: GraphFiles, backend: str, threads: int | None) -> Graph:
    """Open a further graph on the back end that a model is running on."""
    if backend == "tensorrt":
        return engines.open_graph_engine(files)
    return ort.OrtGraph(files, ort.CUDA if backend == "cuda" else ort.CPU, threads)


def describe() -> dict[str, str]:
    """For each back end, its version and device, or why it is unavailable. Loads no model."""
    return {
        "cpu": _report(lambda: f"ONNX Runtime {ort.import_onnxruntime(ort.CPU).__version__}"),
        "cuda": _report(lambda: f"ONNX Runtime {ort.import_onnxruntime(ort.CUDA).__version__}, built with CUDA"),
        "tensorrt": _report(lambda: f"{trt.library().__name__} {trt.library().__version__} on {gpu.device_name()}"),
    }


def _report(probe: Callable[[], str]) -> str:
    try:
        return probe()
    except PcsdkError as error:
        return f"unavailable: {error}"


def _has_trusted_engines(folder: Path, named: Path) -> bool:
    """Engines are native code, so lying in a model's folder is not enough."""
    if not is_engine_folder(folder):
        return False
    if not (trusted := named == folder / RECORD or was_built_here(folder)):
        log.warning("Not loading engines that you did not build. If you trust them, name %s.", folder / RECORD)
    return trusted


def _open_tensorrt(bundle: Bundle, folder: Path | None) -> Backend:
    gpu.device_name()  # with no GPU, fail before the build
    return engines.open_engines(bundle, folder or engines.build_engines(bundle))


def _open_cached_engines(bundle: Bundle) -> Backend | None:
    try:
        if folder := engines.cached_engines(bundle):
            gpu.device_name()
            return engines.open_engines(bundle, folder)
    except (PcsdkError, OSError) as error:
        log.warning("Not using cached TensorRT engines: %s", error)
    return None


def _open_working_cuda(bundle: Bundle, threads: int | None) -> Backend | None:
    try:
        ort.import_onnxruntime(ort.CUDA)
    except PcsdkError:
        return None  # not installed, which is no cause for a warning
    try:
        return ort.OrtBackend(bundle, ort.CUDA, threads)
    except BackendError as error:
        log.warning("Not using CUDA: %s", error)
        return None


def _open_cpu(bundle: Bundle, threads: int | None, precision: str = "auto") -> Backend:
    if precision == INT8 and not bundle.has_int8:
        raise ModelError(f"{bundle.folder} has no INT8 graphs. Run `pcsdk export` on it to get a bundle that has.")
    try:
        return ort.OrtBackend(bundle, ort.CPU_INT8 if bundle.has_int8 and precision != "fp32" else ort.CPU, threads)
    except MissingExtraError as error:  # usual on Jetson, where the extra would shadow JetPack's OpenCV
        raise MissingExtraError(f"{error}\nOr, to use TensorRT as on Jetson, run `pcsdk build` first.") from error
