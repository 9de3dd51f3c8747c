"""What scenes are made from: cut-outs, textures and labelled photographs, each optional."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from pcsdk.errors import InputError
from pcsdk.io.pictures import read_picture
from pcsdk.labels import Labels, search_folder
from pcsdk.training.scenes.chance import Rng, any_colour, pick, smooth_noise
from pcsdk.training.scenes.colours import any_shift, paint, recolour
from pcsdk.training.scenes.compounds import join
from pcsdk.training.scenes.pack import packed_sprites, packed_textures
from pcsdk.training.scenes.scene import Group, Scene
from pcsdk.training.scenes.shapes import draw_kind

DRAWN_SHARE = 0.25
COMPOUND_SHARE = 0.15


@dataclass
class Kind:
    name: str
    sprites: list[np.ndarray]  # BGRA; all of them count as this kind
    material: np.ndarray | None = None  # the colour that it is painted all over, if any


class Library:
    """Decodes `cutouts/SOURCE/KIND/*`, `textures/*` and the labelled folders in `train/`, once.

    Without a root, it holds the pack that comes with pcsdk.
    """

    def __init__(self, root: Path | None = None) -> None:
        self.cutouts: list[list[Kind]] = []
        self.textures: list[np.ndarray] = []
        self.sets: list[list[Scene]] = []
        self.notes: list[str] = []  # what reading the labels left out
        if root is None:
            self.cutouts = [[Kind(f"pack:{number}", [sprite]) for number, sprite in enumerate(packed_sprites())]]
            self.textures = packed_textures()
        else:
            sources = [_read_cutouts(source) for source in sorted(root.glob("cutouts/*")) if source.is_dir()]
            self.cutouts = [kinds for kinds in sources if kinds]
            self.textures = [cv2.resize(read_picture(file), (384, 384)) for file in _pictures(root / "textures")]
            if (root / "train").is_dir():
                labelled = search_folder(root / "train")
                self.sets, self.notes = [_read_photos(one.cases) for one in labelled.sets if one.cases], labelled.notes
            if not (self.cutouts or self.sets):
                raise InputError(f"{root} holds no cutouts/SOURCE/KIND/*.png and no train/SET/annotations.json.")
        self._source_odds = [sum(len(kind.sprites) for kind in kinds) for kinds in self.cutouts]
        self._set_odds = [len(photos) ** 0.5 for photos in self.sets]

    def photos(self, rng: Rng) -> list[Scene]:
        """The photographs of one kind from one set."""
        photos = pick(rng, self.sets, self._set_odds)
        name = pick(rng, photos).groups[0].name
        return [photo for photo in photos if photo.groups[0].name == name]

    def texture(self, rng: Rng) -> np.ndarray:
        if self.textures:
            return pick(rng, self.textures)
        noise = smooth_noise(rng, (192, 192), pick(rng, (4, 16, 64)))[..., None] - 0.5
        return (any_colour(rng) + noise * rng.uniform(10, 70)).clip(0, 255).astype(np.uint8)

    def kind(self, rng: Rng, material: np.ndarray | None = None) -> Kind:
        name, sprites = self._looks(rng)
        if rng.random() < COMPOUND_SHARE:
            sprites = join(rng, sprites, sprites if rng.random() < 0.5 else self._looks(rng)[1])
        roll = rng.random()
        if material is not None or roll < 0.28:  # other kinds can then be of the same stuff, and differ only in shape
            material = any_colour(rng) if material is None else material
            return Kind(name, [paint(sprite, material) for sprite in sprites], material)
        if roll < 0.4:
            shift = any_shift(rng)
            sprites = [recolour(sprite, *shift) for sprite in sprites]
        elif roll < 0.55:
            sprites = [recolour(pick(rng, sprites), *any_shift(rng)) for _ in range(6)]
        elif roll < 0.73:
            sprites = [paint(pick(rng, sprites), colour) for colour in [any_colour(rng), any_colour(rng)] * 2]
        return Kind(name, sprites)

    def _looks(self, rng: Rng) -> tuple[str, list[np.ndarray]]:
        if not self.cutouts or rng.random() < DRAWN_SHARE:
            return draw_kind(rng, self.texture(rng))
        source = pick(rng, pick(rng, self.cutouts, self._source_odds))
        looks = 6 if len(source.sprites) > 1 and rng.random() < 0.6 else 1
        return source.name, [pick(rng, source.sprites) for _ in range(looks)]


def _pictures(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if file.suffix.lower() in (".jpg", ".jpeg", ".png", ".webp"))


def _read_cutouts(source: Path) -> list[Kind]:
    kinds = []
    for folder in sorted(source.iterdir()):
        sprites = []
        for file in _pictures(folder):
            try:
                with Image.open(file) as image:
                    sprites.append(cv2.cvtColor(np.asarray(image.convert("RGBA")), cv2.COLOR_RGBA2BGRA))
            except OSError as error:
                raise InputError(f"The cut-out {file} cannot be read ({error}). Replace or remove it.") from error
        if sprites:
            kinds.append(Kind(folder.name, sprites))
    return kinds


def _read_photos(cases: list[Labels]) -> list[Scene]:
    """One scene for each kind in each picture; three times over where the kind has enough objects to teach much."""
    by_picture = defaultdict(list)
    for labels in cases:
        by_picture[labels.picture].append(labels)
    photos = []
    for picture, kinds in by_picture.items():
        image, names = read_picture(picture), {labels.name for labels in kinds}
        for labels in kinds:
            labels.check(image)
        photo = Scene(image, [as_group(labels) for labels in kinds], names, photographic=True)
        for group in photo.groups:
            photos += [photo.about(group.name)] * (1 if len(group) < 3 else 3)
    return photos


def as_group(labels: Labels, dot_side: float = 24) -> Group:
    """Objects that are labelled by dots are taken to be `dot_side` pixels, or less where they crowd."""
    count, sizes = len(labels.centres), labels.sizes
    if sizes is None:  # dots: guess each size from the gaps to the nearest three
        gaps = KDTree(labels.centres).query(labels.centres, [2, 3, 4])[0]
        sizes = gaps.mean(1, keepdims=True).clip(dot_side / 4, dot_side).repeat(2, 1)
    return Group(labels.name, labels.centres, sizes.clip(2), np.ones(count), measured=labels.sizes is not None)
