"""Fresh questions about stored scenes, and their loss."""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np
import torch
import torch.nn.functional as F
from replay import Shard
from torch import Tensor

from pcsdk.formats.bundle import FEATURE_STRIDE
from pcsdk.network.tokens import box_mask, size_input
from pcsdk.training import Network
from pcsdk.training.batches import SLOTS, Batch, any_prompt, clear_objects
from pcsdk.training.losses import loop_loss
from pcsdk.training.scenes.chance import Rng, pick
from pcsdk.training.scenes.scene import Group
from pcsdk.training.targets import target_maps

Question = tuple[int, Tensor, np.ndarray, Group]  # the scene, the exemplars' tokens, the size input and the answer
TEMPERATURE = 0.12


class Questions:
    """A scene is asked with its own crop, its partner's, marks on itself, or the crop of a kind that it lacks."""

    def __init__(self, network: Network, shards: list[Shard], rng: Rng) -> None:
        self._network, self._shards, self._rng = network, shards, rng
        self._firsts = list(accumulate((len(shard.scenes) for shard in shards[:-1]), initial=0))
        self._scenes = [scene for shard in shards for scene in shard.scenes]
        self._features = [network.encoder.heads(*shard.wholes.maps()) for shard in shards]
        crops = torch.cat([network.encoder.heads(*shard.crops.maps()) for shard in shards])
        exemplars = [one for shard in shards for one in shard.exemplars]
        self._sizes = [one.sizes * np.exp(rng.normal(0.02, 0.08, 2)) for one in exemplars]
        centres = [one.centres + rng.normal(0, 0.04, 2) * one.sizes for one in exemplars]
        masks = [box_mask(*box, (crops.shape[2], crops.shape[3])) for box in zip(centres, self._sizes, strict=True)]
        self._tokens = torch.einsum("scyx,syx->sc", crops, torch.from_numpy(np.stack(masks))).float()
        self._kinds = F.normalize(self._tokens[:, network.architecture.detail :])

    def loss(self) -> Tensor:
        losses = [self._counting_loss(*one) for one in zip(self._shards, self._features, self._firsts, strict=True)]
        return torch.stack(losses).mean() + 0.05 * self._kind_loss()

    def _counting_loss(self, shard: Shard, features: Tensor, first: int) -> Tensor:
        scenes, tokens, sizes, answers = zip(*self._ask(shard, features, first), strict=True)
        objects = np.full((len(answers), max(map(len, answers)), 4), np.nan, np.float32)
        for row, answer in zip(objects, answers, strict=True):
            row[: len(answer)] = np.c_[answer.centres, answer.sizes]
        truth, exemplars = np.stack([target_maps(answer, shard.side) for answer in answers]), torch.stack(tokens)
        unused = dict.fromkeys(Batch._fields, torch.empty(0))
        batch = Batch(**unused | {"truth": torch.from_numpy(truth), "objects": torch.from_numpy(objects)})
        decoder, asked = self._network.decoder, features.permute(0, 2, 3, 1)[list(scenes)].permute(0, 3, 1, 2)
        query = decoder.ask(asked, exemplars.mean(1), exemplars, torch.from_numpy(np.stack(sizes)))
        return loop_loss(decoder, query, batch, "baseline", self._network.architecture.steps)

    def _ask(self, shard: Shard, features: Tensor, first: int) -> Iterator[Question]:
        rng = self._rng

        def from_crop(crop: int) -> tuple[Tensor, np.ndarray]:
            return self._tokens[crop].expand(SLOTS, -1), size_input(self._sizes[crop] if rng.random() < 0.96 else None)

        def from_marks(index: int, group: Group) -> tuple[Tensor, np.ndarray]:
            masks, size = any_prompt(rng, group, shard.side)
            return torch.einsum("cyx,eyx->ec", features[index], torch.from_numpy(masks)).float(), size

        for index, scene in enumerate(shard.scenes):
            wanted, roll = scene.groups[0], rng.random()
            prompt = from_crop(first + (index ^ (roll > 0.4))) if roll < 0.72 else from_marks(index, wanted)
            yield index, *prompt, wanted
            absent = [at for at, other in enumerate(self._scenes) if scene.lacks(other.groups[0].name)]
            if len(scene.groups) > 1 and rng.random() < 0.35:
                other = pick(rng, scene.groups[1:])
                yield index, *from_marks(index, other), other
            elif absent and rng.random() < 0.25:  # mostly the kinds that are hardest to tell from this one
                odds = (4 * self._kinds[absent] @ self._kinds[first + index]).detach().float().exp().numpy()
                odds *= [4 if self._scenes[at].photographic == scene.photographic else 1 for at in absent]
                yield index, *from_crop(pick(rng, absent, odds.tolist())), wanted[:0]

    def _kind_loss(self) -> Tensor:
        """Pull each crop's token towards its kind's objects, and away from all others."""
        cells, names = [], []
        for shard, features in zip(self._shards, self._features, strict=True):
            places = [
                (index, y, x, group.name)
                for index, scene in enumerate(shard.scenes)
                for group in filter(len, scene.groups)
                for x, y in self._rng.permutation(clear_objects(group).centres)[:4].clip(0, shard.side - 1)
            ]
            scenes, ys, xs, found = map(np.array, zip(*places, strict=True))
            rows, columns = ((one // FEATURE_STRIDE).astype(int) for one in (ys, xs))
            cells.append(features[scenes, self._network.architecture.detail :, rows, columns])
            names.append(found)
        logits = (self._kinds @ F.normalize(torch.cat(cells)).T).float() / TEMPERATURE
        same = torch.from_numpy(np.array([[scene.groups[0].name] for scene in self._scenes]) == np.concatenate(names))
        return F.softplus(logits.masked_fill(same, -30).logsumexp(1, keepdim=True) - logits)[same].mean()
