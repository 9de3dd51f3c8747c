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
from pcsdk.network.tokens import TOKEN_WINDOW, box_mask, size_input
from pcsdk.network.windows import Window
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
    crops: Tensor  # if any: for each scene, the surroundings of one object,
    crop_masks: Tensor  # and that object's mask
    cropped: Tensor  # for each question: whether its prompt is the shown scene's crop, and not its masks

    def questions(self, chosen: Tensor) -> "Batch":
        """The same scenes, with only some of the questions."""
        parts = "asked", "shown", "masks", "size", "truth", "objects", "cropped"
        return self._replace(**{part: getattr(self, part)[chosen] for part in parts})

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))


class Crop(NamedTuple):
    pixels: np.ndarray
    mask: np.ndarray
    size: np.ndarray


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
    crop_share: float = 0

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
        scenes = [scene for number in range(pairs) for scene in self._pair(rng, side, number < own)]
        questions = [question for index in range(len(scenes)) for question in self._questions(rng, scenes, index)]
        if len(questions) > 64:  # a GPU plans its convolutions anew for each size of batch
            questions = questions[: len(questions) // 16 * 16]
        crops = {at: _crop(rng, scene) for at, scene in enumerate(scenes) if self.crop_share and scene.groups[0]}
        objects = np.full((len(questions), max(len(answer) for *_, answer in questions), 4), np.nan, np.float32)
        rows, cropped = [], []
        for number, (asked, shown, exemplars, answer) in enumerate(questions):
            objects[number, : len(answer)] = np.c_[answer.centres, answer.sizes]
            masks, size = _prompt(rng, exemplars, side)
            cropped.append(shown in crops and exemplars is scenes[shown].groups[0] and rng.random() < self.crop_share)
            rows.append((asked, shown, masks, crops[shown].size if cropped[-1] else size, target_maps(answer, side)))
        columns = [np.stack([scene.image for scene in scenes]), *map(np.stack, zip(*rows, strict=True))]
        columns += [objects, _samples(rng, scenes), np.array(2 * own), *_stack(crops, len(scenes)), np.array(cropped)]
        return Batch(*map(torch.from_numpy, columns))

    def _pair(self, rng: Rng, side: int, own: bool) -> list[Scene]:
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


def _clear(group: Group) -> Group:
    return group[group.visible >= min(0.8, group.visible.max())]


def _prompt(rng: Rng, group: Group, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Boxes, a click or a name, each as masks, and the size input."""
    shape = side // FEATURE_STRIDE, side // FEATURE_STRIDE
    mode = pick(rng, ("box", "point", "text"), (8, 1.6, 0.4))
    if mode == "text":  # stands in for a CLIP mask: coarse, patchy, and leaking onto the background
        mask = box_mask(group.centres, group.sizes * rng.uniform(1.2, 2.8), shape) * smooth_noise(rng, shape, 5) ** 2
        leak = smooth_noise(rng, shape, 8) ** 4
        mask = mask / mask.sum() + leak / leak.sum() * np.float32(rng.uniform(0, 0.4))
        return np.stack([mask / mask.sum()] * SLOTS), size_input(None)
    clear = _clear(group)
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


def _crop(rng: Rng, scene: Scene) -> Crop:
    """One object of about the usual size, cut out and scaled as an exemplar is."""
    clear = _clear(scene.groups[0])
    one = clear[(np.abs(np.log(clear.sides / OBJECT_SIDE)) + rng.exponential(0.2, len(clear))).argmin(keepdims=True)]
    zoom = np.clip(OBJECT_SIDE / one.sides[0], 0.6, 1.6) if one.measured else 1
    window = Window.around(one.centres[0], TOKEN_WINDOW / zoom, scene.image)
    zoom, cells = TOKEN_WINDOW / window.size[0], TOKEN_WINDOW // FEATURE_STRIDE
    centres = (one.centres + rng.normal(0, 0.04, 2) * one.sizes - window.corner) * zoom
    sizes = one.sizes * np.exp(rng.normal(0.02, 0.08, 2)) * zoom
    pixels = cv2.resize(scene.image[window.slices], (TOKEN_WINDOW, TOKEN_WINDOW))
    return Crop(pixels, box_mask(centres, sizes, (cells, cells)), size_input(sizes))


def _stack(crops: dict[int, Crop], scenes: int) -> tuple[np.ndarray, np.ndarray]:
    """A scene without its kind is never shown, so any crop may fill its place."""
    if not crops:
        return np.empty(0, np.uint8), np.empty(0, np.float32)
    every = [crops.get(at) or crops[min(crops)] for at in range(scenes)]
    return np.stack([crop.pixels for crop in every]), np.stack([crop.mask for crop in every])


def _samples(rng: Rng, scenes: list[Scene]) -> np.ndarray:
    rows = []
    for index, scene in enumerate(scenes):
        for group in filter(len, scene.groups):
            cells = rng.permutation(_clear(group).centres)[:SAMPLES].clip(0, len(scene.image) - 1) // FEATURE_STRIDE
            rows += [(index, y, x, zlib.crc32(group.name.encode())) for x, y in cells]
    return np.array(rows, np.int64)
