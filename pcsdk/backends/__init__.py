"""Run a bundle's graphs with ONNX Runtime or TensorRT. Neither is imported until a back end needs it."""

from pcsdk.backends.choice import BACKENDS, CPU_PRECISIONS, describe, open_backend, open_graph
from pcsdk.backends.contract import Backend

__all__ = ["BACKENDS", "CPU_PRECISIONS", "Backend", "describe", "open_backend", "open_graph"]
