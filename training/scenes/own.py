"""Scenes from the few pictures that a user labelled: many windows of them, and their objects in new places."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pcsdk.io.pictures import NEUTRAL
from pcsdk.network.model import MAX_SCALE
from pcsdk.training.scenes.camera import degrade
from pcsdk.training.scenes.canvas import Canvas
from pcsdk.training.scenes.chance import Rng, pick
from pcsdk.training.scenes.composed import compose
from pcsdk.training.scenes.library import Kind, Library
from pcsdk.training.scenes.photos import any_view, show
from pcsdk.training.scenes.scene import Group, Scene
from pcsdk.training.scenes.sprites import cut_out

COMPOSED = 0.08  # the share of scenes whose objects lie on a strange ground, among strange kinds
ENRICHED = 0.35  # of windows that get more objects pasted in
ANYWHERE = 0.2  # of second scenes that are cut with no regard to the objects, and so may hold none


class OwnScenes:
    """Every kind is taken to be labelled wherever it shows, so a picture with no groups is a true zero."""

    def __init__(self, pictures: Sequence[Scene]) -> None:
        self._pictures = pictures
        self._showing: dict[str, list[Scene]] = defaultdict(list)
        for picture in pictures:
            for group in picture.groups:
                self._showing[group.name].append(picture.about(group.name))
        self._sprites = {name: cut_out(photos) for name, photos in self._showing.items()}
        self._sides = {
            name: float(np.median([np.median(photo.groups[0].sides) for photo in photos]))
            for name, photos in self._showing.items()
        }
        self._odds = [sum(len(photo.groups[0]) for photo in photos) ** 0.5 for photos in self._showing.values()]

    def pair(self, library: Library, rng: Rng, side: int, sizes: np.ndarray) -> list[Scene]:
        """One kind in two places. The first surely shows it."""
        name = pick(rng, list(self._showing), self._odds)
        anywhere = rng.random() < ANYWHERE
        scenes = [self._holding(library, rng, side, sizes[0], name)]
        scenes.append(
            self._anywhere(rng, side, sizes[1], name) if anywhere else self._holding(library, rng, side, sizes[1], name)
        )
        for scene in scenes:
            scene.names |= self._showing.keys()
            if rng.random() < 0.6:
                scene.image = degrade(rng, scene.image)
        return scenes

    def _holding(self, library: Library, rng: Rng, side: int, size: float, name: str) -> Scene:
        sprites = self._sprites[name]
        if sprites and rng.random() < COMPOSED:
            kind = Kind(name, [pick(rng, sprites) for _ in range(4)])
            if scene := compose(library, rng, side, size, kind):
                return scene
        while True:
            photo = pick(rng, self._showing[name])
            wanted = photo.groups[0]
            chosen = rng.integers(len(wanted))
            scale = min(size / wanted.sides[chosen], MAX_SCALE, 0.9 * side / wanted.sizes[chosen].max())
            if (scene := self._window(rng, side, photo, scale, wanted.centres[chosen])).groups[0]:
                return scene

    def _anywhere(self, rng: Rng, side: int, size: float, name: str) -> Scene:
        photo = pick(rng, self._pictures).about(name)
        typical = np.median(photo.groups[0].sides) if photo.groups[0] else self._sides[name]
        return self._window(rng, side, photo, min(size / typical, MAX_SCALE), rng.random(2) * photo.image.shape[1::-1])

    def _window(self, rng: Rng, side: int, photo: Scene, scale: float, centre: np.ndarray) -> Scene:
        angle = rng.normal(0, 0.12) if rng.random() < 0.5 else 0
        tilt = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        matrix, shift = any_view(rng, side, photo, scale, centre, upright=photo.groups[0].name == "person")
        middle = np.full(2, side / 2)
        blank = np.full((side, side, 3), NEUTRAL, np.uint8)
        scene = show(photo, tilt @ matrix, tilt @ (shift - middle) + middle, blank)
        return self._enriched(rng, scene, scale) if rng.random() < ENRICHED else scene

    def _enriched(self, rng: Rng, scene: Scene, scale: float) -> Scene:
        """Paste objects where they may touch the labelled ones, but hide none."""
        names = [name for name, sprites in self._sprites.items() if sprites]
        groups, side = {group.name: group for group in scene.groups}, len(scene.image)
        centres, sizes = (np.concatenate([getattr(one, part) for one in scene.groups]) for part in ("centres", "sizes"))
        canvas, spin = Canvas(rng, scene.image, squash=0.05), pick(rng, (0.1, 3))
        for _ in range(rng.integers(2, 16) if names else 0):
            name, place = pick(rng, names), rng.uniform(0, side, 2)
            size = float(np.median(groups[name].sides)) if groups.get(name) else self._sides[name] * scale
            if 8 < size < side / 2 and (np.abs(centres - place) > 0.4 * (sizes + size)).any(1).all():
                row = np.r_[place, np.exp(rng.normal(0, 0.12)), rng.normal(0, spin), rng.uniform(0.85, 1.15)]
                canvas.paste(name, pick(rng, self._sprites[name]), size, row)
                centres, sizes = np.r_[centres, [place]], np.r_[sizes, [[0.7 * size] * 2]]
        image, pasted = canvas.finish()
        for name, group in pasted.items():
            groups[name] = groups.get(name, Group.none(name)) + group
        first, *others = groups.values()
        return Scene(image, [first, *filter(len, others)], scene.names, photographic=True)
