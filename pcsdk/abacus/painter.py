"""The generator's network: a small latent diffusion transformer that the language model steers through a connector."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from diffusers import AutoencoderTiny, DDIMScheduler, PixArtTransformer2DModel
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn

from pcsdk.abacus.stored import Stored, load
from pcsdk.errors import InputError
from pcsdk.formats.abacus import GENERATOR, abacus_folder

SIDE = 128
FOLD = 4  # pixels a side that the autoencoder takes as channels, as convolutions at full size would cost the most
LATENT = 8, SIDE // 16, SIDE // 16
STEPS = 20
RANK = 8
_HEAD = 24  # channels


@dataclass(frozen=True)
class Repertoire:
    """What a painter has learned to draw, and its own shape."""

    kinds: Sequence[str]
    most: int
    backbone: str
    language_width: int
    heads: int = 4
    layers: int = 5

    def __post_init__(self) -> None:
        named = len(self.kinds) and all(isinstance(name, str) and name.isprintable() for name in self.kinds)
        small = self.heads in range(1, 65) and self.layers in range(1, 49) and self.language_width in range(1, 16385)
        if not (named and small and self.most in range(1, 13)):
            raise InputError("A generator needs named kinds, 1 to 12 objects, 1 to 64 heads and 1 to 48 layers.")

    @property
    def requests(self) -> list[tuple[int, str]]:
        return [(count, kind) for kind in self.kinds for count in range(1, self.most + 1)]

    @property
    def texts(self) -> list[str]:
        return [self.text(*request) for request in self.requests]

    @staticmethod
    def text(count: int, kind: str) -> str:
        """A request, as the language model is given it."""
        return f"{count} {kind}"


class Step(NamedTuple):
    time: Tensor
    before: Tensor
    after: Tensor


def roll(dice: torch.Generator, pictures: int) -> Tensor:
    """All the chance in some drawings: where they start, then the noise of each step."""
    return torch.randn(1 + STEPS, pictures, *LATENT, generator=dice)


def noun(kind: str) -> str:
    """What the counter is asked for. The painter knows its apples as "red apples"; the counter knows red as a paint."""
    return kind.split()[-1]


def autoencoder() -> AutoencoderTiny:
    widths = {f"{half}_block_out_channels": (44,) * 3 for half in ("encoder", "decoder")}
    blocks = {"num_encoder_blocks": (1, 1, 1), "num_decoder_blocks": (2, 1, 1)}
    return AutoencoderTiny(3 * FOLD**2, 3 * FOLD**2, latent_channels=LATENT[0], act_fn="silu", **widths, **blocks)


class Painter(Stored):
    design: Repertoire

    def __init__(self, design: Repertoire) -> None:
        super().__init__()
        self.design, width = design, design.heads * _HEAD
        self.standardise = nn.BatchNorm1d(2 * design.language_width, affine=False)  # the states differ only a little
        self.connector = nn.Sequential(nn.Linear(design.language_width, width), nn.GELU(), nn.Linear(width, width))
        self.denoiser = PixArtTransformer2DModel(
            design.heads, _HEAD, LATENT[0], LATENT[0], design.layers,
            cross_attention_dim=width, sample_size=LATENT[1], patch_size=1,
        )  # fmt: skip
        projections = ["to_q", "to_k", "to_v", "to_out.0", "net.0.proj", "net.2"]
        inject_adapter_in_model(LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules=projections), self.denoiser)
        self.decoder = autoencoder().decoder
        self.schedule = DDIMScheduler(
            beta_schedule="squaredcos_cap_v2",
            prediction_type="v_prediction",
            timestep_spacing="trailing",
            clip_sample=False,
        )
        self.schedule.set_timesteps(STEPS)
        self.eval()

    @classmethod
    def open(cls, model: str | os.PathLike[str]) -> "Painter":
        return load(abacus_folder(model) / GENERATOR, lambda design: cls(Repertoire(**design)))

    def forward(self, noisy: Tensor, times: Tensor, meanings: Tensor) -> Tensor:
        """The velocity. `meanings` are (pictures, 2, width), each from `Reader.understand`."""
        condition = self.connector(self.standardise(meanings.flatten(1)).view_as(meanings))
        return self.denoiser(noisy, condition, times.to(noisy.device).expand(len(noisy))).sample

    def next_latents(self, noisy: Tensor, time: Tensor, meanings: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the deviation of the Gaussian that one step of denoising draws from."""
        velocity = self(noisy, time, meanings)
        mean, shifted = (
            self.schedule.step(velocity, int(time), noisy, eta=1, variance_noise=noise).prev_sample
            for noise in (torch.zeros_like(noisy), torch.ones_like(noisy))
        )
        return mean, (shifted - mean).mean().detach()

    @torch.no_grad()
    def draw(self, meanings: Tensor, noise: Tensor) -> tuple[list[np.ndarray], list[Step]]:
        """BGR pictures, and the steps that led to them. `noise` is from `roll`."""
        (latents, *shakes), steps = noise.to(meanings.device), []
        for time, shake in zip(self.schedule.timesteps, shakes, strict=True):
            mean, deviation = self.next_latents(latents, time, meanings)
            steps.append(Step(time, latents, latents := mean + deviation * shake))
        pixels = (self.decode(latents).clamp(-1, 1) + 1) * 127.5
        return list(pixels.round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()), steps

    def decode(self, latents: Tensor) -> Tensor:
        """To BGR in -1..1."""
        return nn.functional.pixel_shuffle(self.decoder(latents), FOLD)
