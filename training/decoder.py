"""The decoder: features and a prompt to maps, by a fixed-point loop."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcsdk.training.encoder import conv

HEADS = 16  # the detail channels are compared in this many groups; the kind channels are one more
GROUPS = HEADS + 1
LOWEST_PEAK = -2.9  # the logit of 0.05


@dataclass
class Maps:
    """One step's answer at stride 4. Each is (batch, height, width), but for `log_sizes`."""

    peak: Tensor  # logit, highest at an object's centre
    density: Tensor  # objects per cell
    log_sizes: Tensor  # (batch, 2, height, width)
    verdict: Tensor  # logit that a local maximum of `peak` is an object, and the only one on it

    def maxima(self) -> Tensor:
        """The cells that may be objects."""
        return (self.peak >= F.max_pool2d(self.peak[:, None], 3, 1, 1)[:, 0]) & (self.peak > LOWEST_PEAK)


@dataclass
class Query:
    """All that stays the same from step to step."""

    cells: Tensor  # the features, in float32: (batch, cells, channels)
    norms: Tensor  # of each group, (batch, cells, groups)
    objects: Tensor  # (batch, height, width, hidden)
    anchor: Tensor  # the mean of the exemplars' tokens
    anchor_cosines: Tensor
    likeness: Tensor  # the detail and kind cosines with the nearest exemplar, (batch, cells, 2)
    size_bias: Tensor


class Decoder(nn.Module):
    """Token arithmetic is float32 at any precision: its sums overflow float16."""

    def __init__(self, detail: int, kind: int, hidden: int, replace_token: bool) -> None:
        super().__init__()
        self.detail, self.kind, self.replace_token = detail, kind, replace_token
        self.objects = nn.Conv2d(detail, hidden, 1)
        self.matches = nn.Conv2d(2 * GROUPS + 2, hidden, 1)
        self.gate = nn.Conv2d(2 * GROUPS + 2, hidden, 1)
        self.size = nn.Sequential(nn.Linear(3, 64), nn.ReLU(), nn.Linear(64, hidden))
        self.context = nn.Sequential(nn.Linear(GROUPS + 1, 64), nn.ReLU(), nn.Linear(64, hidden))
        self.wide = nn.Sequential(nn.AvgPool2d(2), conv(hidden, hidden), nn.Conv2d(hidden, hidden, 3, 1, 2, 2))
        self.blocks = nn.ModuleList(conv(hidden, hidden, dilation) for dilation in (1, 2, 1))
        self.out = nn.Conv2d(hidden, 5 * 4, 3, padding=1)
        nn.init.normal_(self.out.weight, std=0.003)
        self.out.bias = nn.Parameter(torch.tensor([-4.0, -4.0, 0.0, 0.0, 0.0]).repeat_interleave(4))

    def ask(self, features: Tensor, anchor: Tensor, exemplars: Tensor, size: Tensor) -> Query:
        """`anchor` is (batch, channels), `exemplars` (batch, slots, channels) and `size` (batch, 3)."""
        with torch.autocast(features.device.type, enabled=False):
            cells = features.permute(0, 2, 3, 1).flatten(1, 2).float()
            groups = self._groups(cells)
            squares = cells.square() @ groups.T + 1e-12
            norms = squares.sqrt()
            parts = torch.stack([1 - groups[HEADS], groups[HEADS]])
            units = F.normalize(exemplars[:, None] * parts[:, None], dim=3).flatten(1, 2)
            products = cells @ torch.cat([self._units(anchor), units], 1).mT
            part_norms = torch.cat([squares[..., :HEADS].sum(2, keepdim=True).sqrt(), norms[..., HEADS:]], 2)
            likeness = products[..., GROUPS:].unflatten(2, (2, -1)).amax(3) / part_norms
        size_bias = self.size(size.to(self.out.weight.dtype))
        objects = _pointwise(self.objects, features.permute(0, 2, 3, 1)[..., : self.detail])
        return Query(cells, norms, objects, anchor, products[..., :GROUPS] / norms, likeness, size_bias)

    def step(self, query: Query, density: Tensor | None) -> Maps:
        """Compare each cell with the prompt, and with the token pooled under the last step's density."""
        batch, height, width, _ = query.objects.shape
        with torch.autocast(query.cells.device.type, enabled=False):
            cosines, context = self._compare(query, density)
        dtype = query.objects.dtype
        cosines = cosines.to(dtype).view(batch, height, width, -1)
        x = query.objects * _pointwise(self.gate, cosines, 4).sigmoid() + _pointwise(self.matches, cosines, 2)
        x = (x + (query.size_bias + self.context(context.to(dtype)))[:, None, None]).permute(0, 3, 1, 2)
        x = x + F.interpolate(self.wide(x), scale_factor=2.0, mode="bilinear").to(dtype)
        for block in self.blocks:
            x = x + block(x)
        # At 16 bits, neighbouring cells can tie, and both would be maxima.
        tiebreak = torch.arange(self.out.out_channels, device=x.device).view(-1, 1, 1) % 4 * 1e-5
        out = F.pixel_shuffle(self.out(x).float() + tiebreak, 2)
        # The verdict corrects the peak's own height, at which 0.3 means even odds.
        return Maps(out[:, 0], F.softplus(out[:, 1]) / 8, out[:, 2:4], out[:, 4] + 2 * out[:, 0].detach() + 1.7)

    def iterate(self, query: Query, steps: int) -> list[Maps]:
        """Run the loop. A gradient passes through a step, but not on into the one before it."""
        maps = [self.step(query, None)]
        for _ in range(steps - 1):
            maps.append(self.step(query, maps[-1].density.detach()))
        return maps

    def _compare(self, query: Query, density: Tensor | None) -> tuple[Tensor, Tensor]:
        if density is None:
            context = torch.zeros_like(query.anchor[:, : GROUPS + 1])
            return torch.cat([query.anchor_cosines, query.anchor_cosines, query.likeness], 2), context
        weights = 4 * F.avg_pool2d(density[:, None], 2).flatten(2)
        found, mass = (weights @ query.cells)[:, 0], weights.sum(2)
        if self.replace_token:
            cosines = query.cells @ self._units(found).mT / query.norms
            likeness = torch.cat([cosines[..., :HEADS].mean(2, keepdim=True), cosines[..., HEADS:]], 2)
            return torch.cat([cosines, cosines, likeness], 2), torch.zeros_like(found[:, : GROUPS + 1])
        # The prompt counts as one object in the pool, so an empty map leaves the token as it was.
        cosines = query.cells @ self._units(found + query.anchor).mT / query.norms
        # The mean of what was found is far less noisy than any one cell: it tells whether the kind is here at all.
        agreement = (self._units(found) * self._units(query.anchor)).sum(2)
        context = torch.cat([4 * agreement - 2, mass / (mass + 3)], 1)
        return torch.cat([query.anchor_cosines, cosines, query.likeness], 2), context

    def _groups(self, like: Tensor) -> Tensor:
        """Which channels belong to each group, (groups, channels). One matrix product then serves all the groups."""
        channels = torch.arange(self.detail + self.kind, device=like.device)
        group = (channels // (self.detail // HEADS)).clamp(max=HEADS)
        return (group == torch.arange(GROUPS, device=like.device)[:, None]).float()

    def _units(self, token: Tensor) -> Tensor:
        return F.normalize(token[:, None] * self._groups(token), dim=2)


def _pointwise(layer: nn.Conv2d, cells: Tensor, gain: float = 1) -> Tensor:
    """A 1 x 1 convolution of channels-last cells, which spares the exported graphs a change of layout."""
    return F.linear(cells.flatten(0, 2), layer.weight.flatten(1) * gain, layer.bias).view(*cells.shape[:3], -1)
