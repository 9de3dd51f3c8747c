"""Measure the values that pass through a graph, on pictures that every install has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pcsdk.backends.contract import FEATURES, PIXELS, Arrays
from pcsdk.export.int8.editor import Editor, Value
from pcsdk.io.pictures import read_picture
from pcsdk.network.tokens import box_mask, decoder_inputs, pool
from pcsdk.network.windows import View, Window
from pcsdk.sample import SAMPLE, SAMPLE_BOX
from pcsdk.training.batches import OBJECT_SIDE, make_scene
from pcsdk.training.inference import TorchBackend
from pcsdk.training.network import Network
from pcsdk.training.scenes.library import Library

SIDE = 192
SCENES = 40
USUAL = 0.75  # a range holds all the values of this share of the pictures


@dataclass(frozen=True)
class Seen:
    """What one tensor held. Each is (pictures, channels)."""

    lows: np.ndarray
    highs: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return self.means.mean(0)

    @property
    def deviation(self) -> np.ndarray:
        return np.sqrt(self.variances.mean(0) + self.means.var(0))

    @property
    def reach(self) -> np.ndarray:
        return np.quantile(np.maximum(self.highs, -self.lows), USUAL, axis=0)

    @property
    def grid(self) -> tuple[np.float32, np.uint8]:
        """The step from one byte to the next, and the byte that means zero."""
        below, above = (max(np.quantile(side.max(1), USUAL), 0) for side in (-self.lows, self.highs))
        step = (below + above + 1e-6) / 255
        return np.float32(step), np.uint8(round(below / step))


def calibration_inputs(network: Network) -> dict[str, list[Arrays]]:
    """For each stage, its inputs on windows of the sample photograph and on composed scenes."""
    backend, prompt = TorchBackend(network), None
    inputs: dict[str, list[Arrays]] = {"encoder": [], "decoder": []}
    for number, (pixels, centres, sizes) in enumerate(_scenes()):
        features = backend.encode(pixels)
        if number % 4 != 3:  # otherwise ask for the last scene's kind, which is absent
            prompt = decoder_inputs(pool(features, box_mask(centres, sizes, features.shape[1:]))[None], sizes)
        assert prompt is not None
        inputs["encoder"].append({PIXELS: pixels[None]})
        inputs["decoder"].append({FEATURES: features[None], **prompt})
    return inputs


def _scenes() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    frame, corners = read_picture(SAMPLE), np.reshape(SAMPLE_BOX, (2, 2))
    for scale in 0.3, 0.55, 1:
        view = View.cut(frame, Window.around(corners.mean(0), SIDE / scale, frame), scale)
        yield view.pixels, view.to_network(corners.mean(0)[None]), np.diff(corners, axis=0) * scale
    rng, library = np.random.default_rng(0), Library()
    for _ in range(SCENES):
        scene = make_scene(library, rng, SIDE, OBJECT_SIDE * rng.uniform(0.6, 1.4), library.kind(rng))
        yield scene.image, scene.groups[0].centres[:1], scene.groups[0].sizes[:1]


def observe(graph: Editor, values: Sequence[Value], inputs: Sequence[Arrays]) -> dict[Value, Seen]:
    """Channels are the second axis of a map, and the last of a sequence."""
    rows: dict[Value, list] = {value: [] for value in values}
    for arrays in graph.evaluate(list(rows), inputs):
        for figures, array in zip(rows.values(), arrays, strict=True):
            cells = array[0].reshape(array.shape[1], -1).T if array.ndim == 4 else array[0]
            figures.append((cells.min(0), cells.max(0), cells.mean(0), cells.var(0)))
    return {value: Seen(*map(np.stack, zip(*figures, strict=True))) for value, figures in rows.items()}
