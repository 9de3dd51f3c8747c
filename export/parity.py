"""Check a bundle's graphs against the PyTorch network they came from."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pcsdk.backends.contract import FEATURES
from pcsdk.backends.ort import CPU, OrtBackend
from pcsdk.errors import ModelError
from pcsdk.formats.bundle import INT8, PRECISIONS, Bundle
from pcsdk.io.pictures import read_picture
from pcsdk.network.tokens import box_mask, decoder_inputs, pool
from pcsdk.network.windows import View, Window
from pcsdk.sample import SAMPLE, SAMPLE_BOX
from pcsdk.training.inference import TorchBackend
from pcsdk.training.network import Network

# The root mean square difference, relative to the output's own.
TOLERANCES = {"fp32": 1e-3, "fp16": 3e-2, INT8: 0.2}


def check_parity(network: Network, bundle: Bundle) -> dict[str, float]:
    """Return the worst difference of the traced graphs at each precision, or raise if one is past its tolerance."""
    worst: dict[str, float] = {}
    for precision in PRECISIONS:
        for name, difference in differences(network, bundle, precision):
            if not difference <= TOLERANCES[precision]:
                raise ModelError(
                    f"The {precision} graphs differ from PyTorch in `{name}` by {difference:.2g}, over the "
                    f"tolerance of {TOLERANCES[precision]}. Check that the checkpoint's weights are finite and "
                    "fit float16, and that torch, onnxscript and onnxruntime are up to date."
                )
            worst[precision] = max(worst.get(precision, 0.0), difference)
    return worst


def int8_difference(network: Network, bundle: Bundle) -> float:
    """The worst of the smooth outputs. At 8 bits, many faint maxima move by a cell, which changes no count."""
    return float(np.max([one for name, one in differences(network, bundle, INT8) if name not in ("scores", "offsets")]))


def differences(network: Network, bundle: Bundle, precision: str) -> Iterator[tuple[str, float]]:
    backend = OrtBackend(bundle, replace(CPU, precision=precision))
    reference, frame = TorchBackend(network, bundle.manifest.steps), read_picture(SAMPLE)
    corners = np.reshape(SAMPLE_BOX, (2, 2))
    # Neither shape is the traced one.
    for window in Window.of(frame), Window(0, SAMPLE_BOX[1], frame.shape[1], SAMPLE_BOX[3]):
        view = View.cut(frame, window, 0.4)
        features = reference.encode(view.pixels)
        sizes = np.diff(corners, axis=0) * view.scale
        token = pool(features, box_mask(view.to_network(corners.mean(0))[None], sizes, features.shape[1:]))
        prompt = decoder_inputs(token[None], sizes)
        wanted = {FEATURES: features, **reference.run(view.pixels, [prompt])[0]}
        got = {FEATURES: backend.encode(view.pixels), **backend.run(view.pixels, [prompt])[0]}
        for name in wanted:
            yield name, _difference(name, got[name], wanted[name])


def _difference(name: str, got: np.ndarray, wanted: np.ndarray) -> float:
    if got.shape != wanted.shape:
        return np.inf
    if name == "scores":  # rounding may move a maximum to the next cell, but not many of them
        moved = (got > 0) != (wanted > 0)
        if moved.sum() <= 4 + 0.2 * np.count_nonzero(wanted):
            got = np.where(moved, wanted, got)
    return float(np.linalg.norm(got - wanted) / (np.linalg.norm(wanted) + 1e-2))
