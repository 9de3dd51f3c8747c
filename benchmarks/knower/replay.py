"""Scenes that have been through the frozen backbones, kept to be learned from several times."""

from collections import deque
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from pcsdk.network.tokens import TOKEN_WINDOW
from pcsdk.network.windows import Window
from pcsdk.training import Library
from pcsdk.training.batches import OBJECT_SIDE, Batches, clear_objects
from pcsdk.training.encoder import Encoder
from pcsdk.training.scenes.chance import Rng, pick
from pcsdk.training.scenes.scene import Group, Scene

SHAPES = ((256, 4), (256, 4), (256, 4), (320, 3), (320, 3), (384, 2))  # a side, and the pairs of scenes in a shard
PHOTO_SHARE = 0.55


class Frozen:
    """The backbones' maps of some pictures, in bytes."""

    @torch.no_grad()
    def __init__(self, encoder: Encoder, pictures: list[np.ndarray]) -> None:
        maps = encoder.backbones(torch.from_numpy(np.stack(pictures)))
        self._steps = [one.abs().amax((0, 2, 3), keepdim=True).clamp(min=1e-4) / 127 for one in maps]
        self._wholes = [
            (one.float() / step).round().to(torch.int8) for one, step in zip(maps, self._steps, strict=True)
        ]

    def maps(self) -> list[Tensor]:
        return [whole * step for whole, step in zip(self._wholes, self._steps, strict=True)]


@dataclass
class Shard:
    """The knower's features take on their surroundings, so each scene comes with an exemplar's crop, as at run time."""

    side: int
    scenes: list[Scene]  # in pairs of one kind, without their pixels
    wholes: Frozen
    crops: Frozen
    exemplars: list[Group]  # one object in each crop
    uses: int = 0


class Replay:
    """Makes a new shard at every `reuse` draws, and keeps the last `keep`."""

    def __init__(self, library: Library, encoder: Encoder, rng: Rng, reuse: int, keep: int) -> None:
        self._pairs = Batches(library, 0, (), PHOTO_SHARE, contrastive=True, seed=0).pair
        self._encoder, self._rng, self._reuse, self._draws = encoder, rng, reuse, 0
        self.shards = deque((self._make() for _ in range(min(keep, 100))), keep)

    def draw(self) -> Shard:
        self._draws += 1
        if self._draws % self._reuse == 0:
            self.shards.append(self._make())
        uses = np.array([shard.uses for shard in self.shards])
        shard = pick(self._rng, self.shards, np.exp(-1.2 * (uses - uses.min())))
        shard.uses += 1
        return shard

    def _make(self) -> Shard:
        side, pairs = pick(self._rng, SHAPES)
        scenes = [scene for _ in range(pairs) for scene in self._pairs(self._rng, side, False)]
        crops, exemplars = zip(*(_crop(self._rng, scene) for scene in scenes), strict=True)
        wholes = Frozen(self._encoder, [scene.image for scene in scenes])
        labels = [replace(scene, image=np.empty(0)) for scene in scenes]
        return Shard(side, labels, wholes, Frozen(self._encoder, list(crops)), list(exemplars))


def _crop(rng: Rng, scene: Scene) -> tuple[np.ndarray, Group]:
    clear = clear_objects(scene.groups[0])
    one = clear[(np.abs(np.log(clear.sides / OBJECT_SIDE)) + rng.exponential(0.2, len(clear))).argmin(keepdims=True)]
    zoom = np.clip(OBJECT_SIDE / one.sides[0], 0.6, 1.6) if one.measured else 1
    window = Window.around(one.centres[0], TOKEN_WINDOW / zoom, scene.image)
    zoom = TOKEN_WINDOW / window.size[0]
    pixels = cv2.resize(scene.image[window.slices], (TOKEN_WINDOW, TOKEN_WINDOW))
    return pixels, replace(one, centres=(one.centres - window.corner) * zoom, sizes=one.sizes * zoom)
