"""Batches of scenes, each asked about twice: for its own kind, and for another kind that it holds or lacks."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from pcsdk.formats.bundle import FEATURE_STRIDE
from pcsdk.network.tokens import box_mask, size_input
from pcsdk.training.scenes.camera import degrade
from pcsdk.training.scenes.chance import Rng, log_uniform, pick, smooth_noise
from pcsdk.training.scenes.composed import compose
from pcsdk.training.scenes.library import Kind, Library
from pcsdk.training.scenes.own import OwnScenes
from pcsdk.training.scenes.photos import cut
from pcsdk.training.scenes.scene import Group, Scene
from pcsdk.training.targets import target_maps

OBJECT_SIDE = 31.0  # the typical exemplar in training, in pixels
SLOTS = 3  # exemplars in a prompt; fewer are repeated
SAMPLES = 3  # objects of each group that the token loss compares


class Batch(NamedTuple):
    pixels: Tensor  # (scenes, side, side, 3)
    asked: Tensor  # for each question: the scene that it is about,
    shown: Tensor  # the scene that its prompt is in,
    masks: Tensor  # a mask for each exemplar,
    size: Tensor  # the size input,
    truth: Tensor  # the target maps,
    objects: Tensor  # and the true centres and sizes, padded with NaN
    samples: Tensor  # rows of scene, cell y, cell x and kind, for the token loss
    own: Tensor  # how many of the scenes, which come first, are of the user's pictures

    def questions(self, chosen: Tensor) -> "Batch":
        """The same scenes, with only some of the questions."""
        parts = "asked", "shown", "masks", "size", "truth", "objects"
        return self._replace(**{part: getattr(self, part)[chosen] for part in parts})

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))


def make_scene(library: Library, rng: Rng, side: int, size: float, origin: Kind | list[Scene]) -> Scene:
    while True:
        if isinstance(origin, Kind):
            scene = compose(library, rng, side, size, origin)
        else:
            scene = cut(library, rng, side, size, pick(rng, origin))
        if scene:
            scene.image = degrade(rng, scene.image)
            return scene


@dataclass(eq=False)
class Batches(IterableDataset[Batch]):
    """An endless stream. Batch `n` depends only on the seed and `n`, so a resumed run carries on where it was."""

    library: Library
    pixels: int  # in a batch
    sides: tuple[int, ...]
    photo_share: float
    contrastive: bool
    seed: int
    first: int = 0
    own: OwnScenes | None = None  # if given, these take the photographs' share
    rank: int = 0  # each process of a run gets other batches

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        if worker:
            cv2.setNumThreads(0)
        numbers = count(self.first + worker.id, worker.num_workers) if worker else count(self.first)
        return (self._batch(np.random.default_rng([self.seed, number, self.rank])) for number in numbers)

    def _batch(self, rng: Rng) -> Batch:
        side = pick(rng, self.sides)
        pairs = max(round(self.pixels / side**2 / 2), 1)
        own = int(pairs * self.photo_share + rng.random()) if self.own else 0
        scenes = [scene for number in range(pairs) for scene in self.pair(rng, side, number < own)]
        questions = [question for index in range(len(scenes)) for question in self._questions(rng, scenes, index)]
        objects = np.full((len(questions), max(len(answer) for *_, answer in questions), 4), np.nan, np.float32)
        rows = []
        for number, (asked, shown, exemplars, answer) in enumerate(questions):
            objects[number, : len(answer)] = np.c_[answer.centres, answer.sizes]
            rows.append((asked, shown, *any_prompt(rng, exemplars, side), target_maps(answer, side)))
        columns = [np.stack([scene.image for scene in scenes]), *map(np.stack, zip(*rows, strict=True))]
        return Batch(*map(torch.from_numpy, [*columns, objects, _samples(rng, scenes), np.array(2 * own)]))

    def pair(self, rng: Rng, side: int, own: bool) -> list[Scene]:
        """One kind in two places, at two distances."""
        if self.own and own:
            return self.own.pair(self.library, rng, side, _sizes(rng, side))
        from_photos = self.library.sets and rng.random() < self.photo_share
        origin = self.library.photos(rng) if from_photos else self.library.kind(rng)
        return [make_scene(self.library, rng, side, size, origin) for size in _sizes(rng, side)]

    def _questions(self, rng: Rng, scenes: list[Scene], index: int) -> Iterator[tuple[int, int, Group, Group]]:
        """Yield the scene asked about, the scene that shows the exemplars, their group, and the answer."""
        scene = scenes[index]
        shown = index - 1 if index % 2 and (rng.random() < 0.7 or not scene.groups[0]) else index
        yield index, shown, scenes[shown].groups[0], scene.groups[0]
        if len(scene.groups) > 1 and rng.random() < 0.4:
            other = pick(rng, scene.groups[1:])
            yield index, index, other, other
        elif self.contrastive and rng.random() < 0.4:
            absent = [at for at, other in enumerate(scenes) if at % 2 == 0 and scene.lacks(other.groups[0].name)]
            if absent:
                # Sprites are easily told from photographs, so a photograph is mostly asked about another.
                odds = [4 if scene.photographic == scenes[at].photographic else 1 for at in absent]
                shown = pick(rng, absent, odds)
                yield index, shown, scenes[shown].groups[0], scene.groups[0][:0]


def _sizes(rng: Rng, side: int) -> np.ndarray:
    return (OBJECT_SIDE * np.exp(rng.normal(0, (0.22, 0.42)))).clip(14, side / 3)


def clear_objects(group: Group) -> Group:
    return group[group.visible >= min(0.8, group.visible.max())]


def any_prompt(rng: Rng, group: Group, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Boxes, a click or a name, each as masks, and the size input."""
    shape = side // FEATURE_STRIDE, side // FEATURE_STRIDE
    mode = pick(rng, ("box", "point", "text"), (8, 1.6, 0.4))
    if mode == "text":  # stands in for a CLIP mask: coarse, patchy, and leaking onto the background
        mask = box_mask(group.centres, group.sizes * rng.uniform(1.2, 2.8), shape) * smooth_noise(rng, shape, 5) ** 2
        leak = smooth_noise(rng, shape, 8) ** 4
        mask = mask / mask.sum() + leak / leak.sum() * np.float32(rng.uniform(0, 0.4))
        return np.stack([mask / mask.sum()] * SLOTS), size_input(None)
    clear = clear_objects(group)
    if mode == "point":
        one = clear[rng.integers(len(clear), size=1)]
        mask = box_mask(one.centres + rng.normal(0, 0.12, 2) * one.sizes, np.zeros((1, 2)), shape)
        return np.stack([mask] * SLOTS), size_input(None)
    # At run time the picture is scaled to its exemplars, so those near that size are the likely ones.
    unlikeliness = np.abs(np.log(clear.sides / log_uniform(rng, 25, 40))) + rng.exponential(0.3, len(clear))
    chosen = clear[np.argsort(unlikeliness)[: pick(rng, (1, 1, 1, SLOTS))]]
    centres = chosen.centres + rng.normal(0, 0.05, chosen.sizes.shape) * chosen.sizes
    sizes = chosen.sizes * np.exp(rng.normal(0.02, 0.1, chosen.sizes.shape))
    masks = [box_mask(centres[[slot % len(chosen)]], sizes[[slot % len(chosen)]], shape) for slot in range(SLOTS)]
    return np.stack(masks), size_input(sizes if rng.random() < 0.93 else None)


def _samples(rng: Rng, scenes: list[Scene]) -> np.ndarray:
    rows = []
    for index, scene in enumerate(scenes):
        for group in filter(len, scene.groups):
            cells = (
                rng.permutation(clear_objects(group).centres)[:SAMPLES].clip(0, len(scene.image) - 1) // FEATURE_STRIDE
            )
            rows += [(index, y, x, zlib.crc32(group.name.encode())) for x, y in cells]
    return np.array(rows, np.int64)
