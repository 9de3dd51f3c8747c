"""Other networks, to time beside ours."""

from pathlib import Path

import numpy as np

from pcsdk.backends.ort import CPU, open_session
from pcsdk.benchmark.timing import Call
from pcsdk.errors import ModelError

DTYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}


def peer_call(graph: Path, threads: int | None) -> Call:
    """Run any ONNX file with fixed input shapes on random input, as the `cpu` back end runs ours."""
    try:
        session, rng = open_session(graph, CPU, threads), np.random.default_rng(0)
        inputs = {item.name: rng.random(item.shape).astype(DTYPES[item.type]) for item in session.get_inputs()}
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        raise ModelError(f"{graph} is not an ONNX file with float or uint8 inputs of fixed shape ({error}).") from error
    return lambda: session.run(None, inputs)
