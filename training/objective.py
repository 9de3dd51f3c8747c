"""From a batch to its loss."""

import platform
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from pcsdk.training.batches import Batch
from pcsdk.training.decoder import Query
from pcsdk.training.losses import drift_loss, loop_loss, token_loss
from pcsdk.training.network import Network
from pcsdk.training.recipe import Recipe

_FEATURE_WEIGHT = 5  # the answers alone would leave the features free to move wherever composed scenes do not look


def fastest_precision(device: torch.device) -> torch.dtype:
    """Sixteen bits only where the hardware has them: emulated, they are far slower than float32."""
    if device.type == "cuda":
        if torch.cuda.is_bf16_supported(including_emulation=False):
            return torch.bfloat16
        return torch.float16 if torch.cuda.get_device_capability(device) >= (7, 0) else torch.float32
    # oneDNN also says yes to any AVX-512 processor, on which it may only emulate.
    native = platform.machine().lower() not in ("x86_64", "amd64") or torch.cpu._is_avx512_bf16_supported()
    usable = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if native and usable else torch.float32


@dataclass
class Objective:
    """With a `former` network, only the user's scenes are judged by their labels; the rest, by its answers."""

    recipe: Recipe
    precision: torch.dtype
    former: Network | None = None

    def __call__(self, network: Network, batch: Batch) -> Tensor:
        with self._autocast(batch):
            features = network.encoder(batch.pixels)
        loss = features.new_zeros((), dtype=torch.float32)
        labelled = batch
        if self.former and (own := int(batch.own)) < len(batch.pixels):
            foreign = (batch.asked >= own) & (batch.shown >= own)
            loss = self.recipe.retain * self._drift(network, self.former, features[own:], batch.questions(foreign), own)
            labelled = batch.questions(~foreign)
        if len(labelled.asked):
            query = self._ask(network, features, labelled)
            with self._autocast(batch):
                loss = loss + loop_loss(network.decoder, query, labelled, self.recipe.loss, network.architecture.steps)
        if self.recipe.contrastive:
            loss = loss + 0.04 * token_loss(features[:, network.architecture.detail :], batch.samples)
        return loss

    def _drift(self, network: Network, former: Network, features: Tensor, batch: Batch, first: int) -> Tensor:
        batch, steps = batch._replace(asked=batch.asked - first, shown=batch.shown - first), network.architecture.steps
        batch = batch._replace(crops=batch.crops[first:], crop_masks=batch.crop_masks[first:])
        with torch.no_grad(), self._autocast(batch):
            before = former.encoder(batch.pixels[first:])
            answers = former.decoder.iterate(self._ask(former, before, batch), steps)
        query = self._ask(network, features, batch)
        with self._autocast(batch):
            maps = network.decoder.iterate(query, steps)
        moved = F.mse_loss(features.float(), before.float()) / before.float().square().mean()
        return drift_loss(maps[-1], answers[-1]) + 0.5 * drift_loss(maps[0], answers[0]) + _FEATURE_WEIGHT * moved

    def _ask(self, network: Network, features: Tensor, batch: Batch) -> Query:
        cells = features.permute(0, 2, 3, 1)  # indexing this way round keeps the channels last
        with torch.autocast(features.device.type, enabled=False):
            exemplars = batch.masks.flatten(2) @ cells.index_select(0, batch.shown).flatten(1, 2).float()
        if len(batch.crops):
            with self._autocast(batch):
                crops = network.encoder(batch.crops)
            with torch.autocast(features.device.type, enabled=False):
                tokens = torch.einsum("scyx,syx->sc", crops.float(), batch.crop_masks)[batch.shown]
            exemplars = torch.where(batch.cropped[:, None, None], tokens[:, None], exemplars)
        with self._autocast(batch):
            asked = cells.index_select(0, batch.asked).permute(0, 3, 1, 2)
            return network.decoder.ask(asked, exemplars.mean(1), exemplars, batch.size)

    def _autocast(self, batch: Batch) -> torch.autocast:
        mixed = self.precision != torch.float32
        return torch.autocast(batch.pixels.device.type, self.precision if mixed else None, enabled=mixed)
