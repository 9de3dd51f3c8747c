"""A back end that replays CUDA graphs. It knows nothing of TensorRT, so any GPU can test it."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Protocol

import numpy as np

from pcsdk.backends import gpu
from pcsdk.backends.checks import CLOSED, check_pixels, check_prompts
from pcsdk.backends.contract import FEATURES, PIXELS, Arrays, Backend, Graph, Profile, Shape
from pcsdk.errors import BackendError

KEPT_SHAPES = 16  # for each stage; the graph that was used longest ago goes first


class Context(Protocol):
    """A graph, set up for one shape of its dynamic input."""

    inputs: dict[str, gpu.Tensor]
    outputs: dict[str, gpu.Tensor]
    scratch_bytes: int  # enough for every shape

    def bind(self, addresses: Mapping[str, int], scratch: int) -> None:
        """Say where each tensor and the scratch memory lie on the device."""

    def enqueue(self, stream: int) -> None:
        """Put the work on the stream without waiting for it, or raise."""


Stage = Callable[[Shape], Context]


class _Player:
    """Stages on one stream and one set of buffers, so calls take turns."""

    def __init__(self, stages: Sequence[Stage], largest: Sequence[Context]) -> None:
        self._lock = threading.Lock()
        with gpu.on_device(), ExitStack() as resources:
            self._stream = gpu.Stream()
            resources.callback(self._stream.close)
            memory = _Memory(self._stream, largest)
            self._stages = [_Replays(stage, memory) for stage in stages]
            for replays in self._stages:
                resources.callback(replays.close)
            self._release = weakref.finalize(self, _release, resources.pop_all())
        self._release.atexit = False  # a daemon thread may still be using the buffers

    def close(self) -> None:
        with self._lock:
            self._release()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if not self._release.alive:
                raise BackendError(CLOSED)
            with gpu.on_device():
                try:
                    yield
                finally:
                    self._stream.synchronize()  # even after an error, the next call must find the buffers idle

    def _answer(self, replay: "_Replay", inputs: Arrays) -> Arrays:
        replay.launch(inputs)
        self._stream.synchronize()
        return {name: buffer.host.copy() for name, buffer in replay.downloads.items()}


class ReplayBackend(_Player, Backend):
    precision = "fp16"

    def __init__(self, name: str, encoder: Stage, decoder: Stage, tile: int) -> None:
        self.name = name
        self._tile = tile
        with gpu.on_device():
            largest_encoder = encoder((1, tile, tile, 3))
            largest_decoder = decoder(largest_encoder.outputs[FEATURES].shape)
        super().__init__([encoder, decoder], [largest_encoder, largest_decoder])
        self._encoder, self._decoder = self._stages
        self._prompt_shapes = {name: item.shape for name, item in largest_decoder.inputs.items() if name != FEATURES}

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        with self._turn():
            features = self._encode(pixels)
            self._stream.download(features)
            self._stream.synchronize()
            return features.host[0].astype(np.float32)

    def run(self, pixels: np.ndarray, prompts: Sequence[Arrays]) -> list[Arrays]:
        check_prompts(prompts, self._prompt_shapes)
        with self._turn():
            shape = self._encode(pixels).host.shape
            return [self._answer(self._decoder.for_shape(shape), prompt) for prompt in prompts]

    def _encode(self, pixels: np.ndarray) -> gpu.Buffer:
        check_pixels(pixels, self._tile)
        replay = self._encoder.for_shape((1, *pixels.shape))
        replay.launch({PIXELS: pixels[None]})
        return replay.buffers[FEATURES]


class ReplayGraph(_Player, Graph):
    def __init__(self, stage: Stage, profile: Profile) -> None:
        self._input = profile.input
        with gpu.on_device():
            super().__init__([stage], [stage(profile.largest)])

    def run(self, array: np.ndarray) -> np.ndarray:
        with self._turn():
            (output,) = self._answer(self._stages[0].for_shape(array.shape), {self._input: array}).values()
        return output


def _release(resources: ExitStack) -> None:
    with gpu.on_device():
        resources.close()


class _Memory:
    """Allocated once, for the largest shape. Both stages find the features at the same address."""

    def __init__(self, stream: gpu.Stream, largest: Sequence[Context]) -> None:
        self.stream = stream
        tensors = {name: item for context in largest for name, item in (context.inputs | context.outputs).items()}
        self.buffers = {name: stream.buffer(tensor.nbytes) for name, tensor in tensors.items()}
        self.scratch = stream.allocate(max(context.scratch_bytes for context in largest))  # one runs at a time


class _Replay:
    """One stage at one shape: upload, run and download in a single graph. The features are never copied."""

    def __init__(self, context: Context, memory: _Memory) -> None:
        self._context = context  # the graph uses its state, so each graph needs its own for as long as it lives
        self._stream = memory.stream
        self._graph: gpu.Graph | None = None
        tensors = context.inputs | context.outputs
        self.buffers = {name: memory.buffers[name].view(tensor) for name, tensor in tensors.items()}
        self.uploads = {name: self.buffers[name] for name in context.inputs if name != FEATURES}
        self.downloads = {name: self.buffers[name] for name in context.outputs if name != FEATURES}
        context.bind({name: buffer.address for name, buffer in self.buffers.items()}, memory.scratch)

    def launch(self, inputs: Arrays) -> None:
        for name, buffer in self.uploads.items():
            np.copyto(buffer.host, inputs[name])
        if self._graph is None:
            self._graph = self._stream.capture(self._enqueue)
        self._graph.launch()

    def close(self) -> None:
        if self._graph is not None:
            self._graph.close()

    def _enqueue(self) -> None:
        for buffer in self.uploads.values():
            self._stream.upload(buffer)
        self._context.enqueue(self._stream.handle)
        for buffer in self.downloads.values():
            self._stream.download(buffer)


class _Replays:
    """The replays of one stage, for the shapes that came most recently."""

    def __init__(self, stage: Stage, memory: _Memory) -> None:
        self._stage = stage
        self._memory = memory
        self._by_shape: OrderedDict[Shape, _Replay] = OrderedDict()

    def for_shape(self, shape: Shape) -> _Replay:
        if shape not in self._by_shape:
            self._shrink_to(KEPT_SHAPES - 1)
            self._by_shape[shape] = _Replay(self._stage(shape), self._memory)
        self._by_shape.move_to_end(shape)
        return self._by_shape[shape]

    def close(self) -> None:
        self._shrink_to(0)
        del self._stage  # it holds the weights on the device

    def _shrink_to(self, size: int) -> None:
        while len(self._by_shape) > size:
            self._by_shape.popitem(last=False)[1].close()
