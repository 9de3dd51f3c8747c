"""Teach a painter from nothing: first its autoencoder, then its denoiser and connector."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from pcsdk.abacus.backbone import fast_maths
from pcsdk.abacus.painter import FOLD, LATENT, Painter, autoencoder
from pcsdk.abacus.reader import Reader, adapters_off
from pcsdk.training.abacus.loop import Figures, History, Run
from pcsdk.training.abacus.still_lifes import StillLifes

DRAWING = Run(updates=5000, batch=32, rate=2e-3)
BLUR = 0.15  # noise on the latents, so that the decoder forgives the denoiser's errors
SHOWINGS = 16  # of each picture


def teach_drawing(painter: Painter, reader: Reader, scenes: StillLifes, run: Run = DRAWING) -> History:
    design, device, rng = painter.design, reader.backbone.device, np.random.default_rng(run.seed)
    requests, meanings = design.requests, torch.stack([reader.understand(text) for text in design.texts])
    labels = np.arange(max(run.updates * run.batch // SHOWINGS, run.batch)) % len(requests)
    pictures = torch.from_numpy(np.stack([scenes.compose(rng, *requests[label]).image for label in labels]))
    painter.to(device).requires_grad_().train()
    first = replace(run, updates=2 * run.updates, batch=-(-run.batch // 8), save=None)
    encoder = fit_autoencoder(painter, pictures, first, device)
    with torch.no_grad(), fast_maths(device):
        latents = torch.cat([encoder(_floats(some, device)) for some in pictures.split(64)]).float()

    def step(_: int) -> Figures:
        rows = rng.integers(len(latents), size=run.batch).tolist()
        clean, schedule = latents[rows], painter.schedule
        # How many objects there are is settled while the noise is strong, so train there most.
        times = (torch.rand(run.batch, device=device).sqrt() * len(schedule)).long()
        noise = torch.randn_like(clean)
        with fast_maths(device):
            velocity = painter(schedule.add_noise(clean, noise, times), times, meanings[labels[rows]])
        return {"loss": nn.functional.mse_loss(velocity.float(), schedule.get_velocity(clean, noise, times))}

    with adapters_off(painter):
        history = run.optimise(
            "drawing", [(painter.denoiser.parameters(), 1), (painter.connector.parameters(), 1)], step
        )
    painter.eval()
    return history


def fit_autoencoder(painter: Painter, pictures: Tensor, run: Run, device: torch.device) -> nn.Module:
    """Train the painter's decoder, and give the encoder that goes with it."""
    encoder = nn.Sequential(nn.PixelUnshuffle(FOLD), autoencoder().encoder, nn.BatchNorm2d(LATENT[0], affine=False))
    both = nn.ModuleList([encoder, painter.decoder]).to(device)

    def step(_: int) -> Figures:
        pixels = _floats(pictures[torch.randint(len(pictures), (run.batch,))], device)
        with fast_maths(device):
            latents = encoder(pixels)
            error = painter.decode(latents + BLUR * torch.randn_like(latents)).float() - pixels
        return {"loss": error.abs().mean() + 4 * error.square().mean()}

    run.optimise("autoencoder", [(both.parameters(), 1)], step)
    return encoder.eval()


def _floats(pictures: Tensor, device: torch.device) -> Tensor:
    return pictures.to(device).permute(0, 3, 1, 2) / 127.5 - 1
