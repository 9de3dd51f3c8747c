"""The network as the runtime sees it: the decoder with its steps unrolled, and a back end that needs no export."""

import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcsdk.backends.contract import Arrays, Backend
from pcsdk.counter import Counter
from pcsdk.formats.bundle import MAP_STRIDE
from pcsdk.network.model import Model
from pcsdk.network.tokens import SIZE_UNIT
from pcsdk.training.decoder import Decoder
from pcsdk.training.network import Architecture, Network

DECODER_INPUTS = ("features", "anchor", "exemplars", "size")
DECODER_OUTPUTS = ("scores", "offsets", "sizes", "density", "likeness")


def read_out(architecture: Architecture) -> dict[str, Any]:
    """The manifest's settings for reading the maps. A transformer's features set kinds further apart."""
    least_likeness = 0.35 if architecture.knower else 0.5 if architecture.blocks else 0.55
    return {"object_side": 31.5, "threshold": 0.5, "least_likeness": least_likeness}


class Unrolled(nn.Module):
    """The decoder for one picture and one prompt. docs/formats.md describes its inputs and outputs."""

    def __init__(self, decoder: Decoder, steps: int) -> None:
        super().__init__()
        self.decoder, self.steps = decoder, steps

    def forward(self, features: Tensor, anchor: Tensor, exemplars: Tensor, size: Tensor) -> tuple[Tensor, ...]:
        query = self.decoder.ask(features, anchor[None], exemplars[None], size[None])
        maps = self.decoder.iterate(query, self.steps)[-1]
        with torch.autocast(features.device.type, enabled=False):
            scores = torch.where(maps.maxima(), maps.verdict.sigmoid(), 0)
            # The centre of mass of a peak's neighbourhood places it more finely than the cells do.
            mass = F.pad(maps.peak.sigmoid() ** 2, (1, 1, 1, 1)) + 1e-9
            left, middle, right = mass[:, 1:-1, :-2], mass[:, 1:-1, 1:-1], mass[:, 1:-1, 2:]
            up, down = mass[:, :-2, 1:-1], mass[:, 2:, 1:-1]
            offsets = torch.cat([(right - left) / (left + middle + right), (down - up) / (up + middle + down)])
            likeness = query.likeness.mT.reshape(1, 2, features.shape[2], features.shape[3])
            likeness = F.interpolate(likeness, scale_factor=2.0, mode="bilinear")
            sizes = maps.log_sizes.clamp(-3, 3).exp() * SIZE_UNIT
        return scores[0], offsets * MAP_STRIDE, sizes[0], maps.density[0], likeness[0]


class TorchBackend(Backend):
    name, precision = "torch", "fp32"

    def __init__(self, network: Network, steps: int | None = None) -> None:
        self._encoder = network.encoder
        self._decoder = Unrolled(network.decoder, steps or network.architecture.steps)
        self._device = next(network.parameters()).device

    @torch.no_grad()
    def encode(self, pixels: np.ndarray) -> np.ndarray:
        return self._features(pixels)[0].float().cpu().numpy()

    @torch.no_grad()
    def run(self, pixels: np.ndarray, prompts: Sequence[Arrays]) -> list[Arrays]:
        features = self._features(pixels)
        answers: list[Arrays] = []
        for prompt in prompts:
            inputs = {name: torch.tensor(array, device=self._device) for name, array in prompt.items()}
            outputs = (output.cpu().numpy() for output in self._decoder(features, **inputs))
            answers.append(dict(zip(DECODER_OUTPUTS, outputs, strict=True)))
        return answers

    def close(self) -> None:
        """The network belongs to the caller."""

    def _features(self, pixels: np.ndarray) -> Tensor:
        return self._encoder(torch.tensor(pixels[None], device=self._device))


def torch_model(network: Network, steps: int | None = None) -> Model:
    shape = network.architecture
    return Model(TorchBackend(network, steps), uuid.uuid4().hex, shape.channels, shape.tile, **read_out(shape))


def torch_counter(network: Network, steps: int | None = None) -> Counter:
    """Count with a network in eval mode, through the same code as with its bundle."""
    return Counter(torch_model(network, steps))
