"""What training minimises. Each term is relative to the scene's count, so dense scenes do not drown sparse ones."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pcsdk.formats.bundle import MAP_STRIDE
from pcsdk.training.batches import Batch
from pcsdk.training.decoder import Decoder, Maps, Query
from pcsdk.training.targets import DENSITY, LOG_SIZES, PEAK, SIZE_WEIGHT

_MOST_CANDIDATES = 600
_ROUNDS = 4
_TEMPERATURE = 0.15


def loop_loss(decoder: Decoder, query: Query, batch: Batch, name: str, steps: int) -> Tensor:
    """The named loss over the fixed-point loop.

    In the paper's variants, L is the squared error of the density. The peak, size and verdict terms go with each
    comparison against the truth, or the model could not say where its objects are.
    """
    truth = batch.truth[:, DENSITY]
    if name == "baseline":
        maps = [decoder.step(query, None)]
        # Some steps start from the true density, as the paper's d(inf) does; not an empty one, which gives zero away.
        from_truth = (torch.rand_like(truth[:, :1, :1]) < 0.15) & (truth.sum((1, 2), keepdim=True) > 0)
        for _ in range(steps - 1):
            maps.append(decoder.step(query, torch.where(from_truth, truth, maps[-1].density.detach())))
        terms = [_fit(step, batch) + _per_object(_count_error(step.density, truth), batch) for step in maps]
        return terms[-1] + 0.5 * sum(terms[:-1]) / max(steps - 1, 1) + _verdict_error(maps[-1], batch)

    def against_truth(maps: Maps) -> Tensor:
        return _fit(maps, batch) + _verdict_error(maps, batch)

    def last() -> Maps:
        with torch.no_grad():  # the first-order approximation of the implicit gradient
            before = decoder.iterate(query, steps - 1)[-1].density if steps > 1 else None
        return decoder.step(query, before)

    if name == "unrolled":
        return against_truth(last())
    infinite = decoder.step(query, truth)
    if name == "infinite":
        return against_truth(infinite)
    if name == "both":
        return against_truth(infinite) + against_truth(last())
    return against_truth(infinite) + _per_object(_squared_error(last().density, infinite.density), batch)


def drift_loss(maps: Maps, former: Maps) -> Tensor:
    """How far the answers have moved from the starting model's, per object that it found."""
    chance, wanted = maps.peak.sigmoid(), former.peak.sigmoid()
    near = torch.maximum(chance.detach(), wanted) ** 2  # only the places that either takes for objects matter
    errors = near * (
        F.smooth_l1_loss(maps.peak, former.peak, reduction="none", beta=0.3)
        + 0.5 * F.smooth_l1_loss(maps.verdict, former.verdict, reduction="none", beta=0.5)
        + (maps.log_sizes - former.log_sizes).abs().sum(1)
    )
    per_question = errors.sum((1, 2)) + _squared_error(maps.density, former.density)
    return 1.5 * torch.log1p(per_question / (former.density.sum((1, 2)) + 8)).mean()


def token_loss(kind_features: Tensor, samples: Tensor) -> Tensor:
    """Pull objects of a kind together across a pair of scenes, and push the batch's other kinds away.

    Keep to one batch: against stored tokens, the cheapest way to win is to drift, and all kinds end up alike.
    """
    scene, y, x, kind = samples.T
    tokens = F.normalize(kind_features[scene, :, y, x].float(), dim=1)
    logits = tokens @ tokens.T / _TEMPERATURE
    same = kind[:, None] == kind
    others = logits.masked_fill(same, -30).logsumexp(1, keepdim=True)
    paired = same & (scene[:, None] ^ 1 == scene)  # two objects of one scene match too easily, by their ground
    return (F.softplus(others - logits) * paired).sum() / paired.sum().clamp(min=1)


def _per_object(errors: Tensor, batch: Batch) -> Tensor:
    """The logarithm keeps the few scenes that cannot be counted, or are wrongly labelled, from steering the batch."""
    return 1.5 * torch.log1p(errors / (batch.truth[:, DENSITY].sum((1, 2)) + 8)).mean()


def _squared_error(density: Tensor, wanted: Tensor) -> Tensor:
    return 40 * ((density - wanted) ** 2).sum((1, 2))


def _count_error(density: Tensor, wanted: Tensor) -> Tensor:
    blocks = F.avg_pool2d((density - wanted)[:, None], 16, ceil_mode=True, divisor_override=1)
    return 0.3 * (blocks.abs().sum((1, 2, 3)) + blocks.sum((1, 2, 3)).abs())


def _fit(maps: Maps, batch: Batch) -> Tensor:
    """Focal loss on the peaks, squared error on the density, absolute error on the sizes."""
    peaks, chance, weight = batch.truth[:, PEAK], maps.peak.sigmoid(), batch.truth[:, SIZE_WEIGHT]
    missed = (1 - chance) ** 2 * F.softplus(-maps.peak)
    invented = (1 - peaks) ** 4 * chance**2 * F.softplus(maps.peak)
    focal = torch.where(peaks > 0.999, missed, invented).sum((1, 2))
    sizes = ((maps.log_sizes - batch.truth[:, LOG_SIZES]).abs() * weight).sum((1, 2, 3)) / (weight.sum((1, 2, 3)) + 3)
    return _per_object(focal + _squared_error(maps.density, batch.truth[:, DENSITY]), batch) + 0.5 * sizes.mean()


def _verdict_error(maps: Maps, batch: Batch) -> Tensor:
    """The verdict learns which of the local maxima found an object."""
    candidates = maps.maxima()
    matched = match_peaks(torch.where(candidates, maps.peak.detach().sigmoid(), 0), batch.objects)
    errors = F.binary_cross_entropy_with_logits(maps.verdict, matched, reduction="none")
    return _per_object((errors * candidates).sum((1, 2)), batch)


def match_peaks(heights: Tensor, objects: Tensor) -> Tensor:
    """Give each object at most one of the peaks on it, the highest first, without leaving the device."""
    tallest, cells = heights.flatten(1).topk(min(_MOST_CANDIDATES, heights[0].numel()))
    points = (torch.stack([cells % heights.shape[2], cells // heights.shape[2]], 2) + 0.5) * MAP_STRIDE
    reach = (objects[:, None, :, 2:] / 2).clamp(min=8)
    x, y = ((points[:, :, None, axis] - objects[:, None, :, axis]) / reach[..., axis] for axis in (0, 1))
    distances, tallest = torch.hypot(x, y), tallest[..., None]
    gains = torch.where((distances < 1) & (tallest > 0), tallest + 0.1 * (1 - distances), 0)
    matched, order = torch.zeros_like(cells, dtype=torch.bool), torch.arange(cells.shape[1], device=cells.device)
    for _ in range(_ROUNDS if gains.numel() else 0):  # each pairs the peaks and objects that like one another best
        (best, wanted), suitors = gains.max(2), gains.argmax(1)
        paired = (best > 0) & (suitors.gather(1, wanted) == order)
        taken = torch.zeros_like(suitors).scatter_add_(1, wanted, paired.long()) > 0
        gains.masked_fill_(paired[..., None] | taken[:, None], 0)
        matched |= paired
    return torch.zeros_like(heights).flatten(1).scatter(1, cells, matched.to(heights.dtype)).view_as(heights)
