"""Scenes whose objects have names, and descriptions of them with their exact truth."""

import re
from dataclasses import dataclass, replace
from functools import cache

import inflect
import numpy as np

from pcsdk.abacus.looks import EVERYTHING
from pcsdk.abacus.phrases import half
from pcsdk.errors import InputError
from pcsdk.network.windows import Window
from pcsdk.training.scenes.backgrounds import background
from pcsdk.training.scenes.camera import degrade
from pcsdk.training.scenes.canvas import Canvas
from pcsdk.training.scenes.chance import Rng, log_uniform, pick
from pcsdk.training.scenes.colours import paint
from pcsdk.training.scenes.composed import stands_out
from pcsdk.training.scenes.library import Kind, Library
from pcsdk.training.scenes.pack import packed_names
from pcsdk.training.scenes.photos import cut
from pcsdk.training.scenes.scene import Group, Scene

SIDE = 256  # of one look; a scene that is meant to be split is twice as large
PAINTS = {  # BGR
    "red": (35, 30, 210),
    "yellow": (30, 215, 235),
    "green": (50, 165, 45),
    "blue": (215, 90, 30),
    "purple": (175, 45, 135),
    "white": (232, 232, 232),
    "black": (35, 35, 35),
}
# A short run meets few scenes, so most show these kinds. The others teach what to do with an unfamiliar name.
EVERYDAY = """airplane apple balloon banana bell bicycle bird book bottle butterfly button camera car carrot cat chair
coin cookie dog doughnut duck egg fish guitar hammer hat key leaf lemon mushroom pear pen pill scissors shoe spoon
strawberry tangerine tomato umbrella""".split()  # noqa: SIM905
EVERYDAY_SHARE = 0.88
PHRASES = {
    "left": ("on the left", "on the left", "in the left half"),
    "right": ("on the right", "on the right", "in the right half"),
    "top": ("at the top", "at the top", "in the top half"),
    "bottom": ("at the bottom", "at the bottom", "in the bottom half"),
}
FORMS = {"name": 5, "absent": 1.2, "everything": 0.8, "colour": 4, "place": 2, "colour and place": 2}  # with their odds


@dataclass(frozen=True)
class Description:
    text: str
    form: str
    objects: Group


@dataclass
class Described(Scene):
    colours: tuple[str, ...] = ()  # of each group, where every object is painted

    def within(self, window: Window) -> "Described":
        """Objects whose centres lie outside stay listed, as parts of them may show."""
        groups = [replace(group, centres=group.centres - window.corner) for group in self.groups]
        return replace(self, image=self.image[window.slices], groups=groups)


class Stage:
    """Composes scenes from a library's named cut-outs."""

    def __init__(self, library: Library) -> None:
        self.library = library
        kinds = [kind for source in library.cutouts for kind in source]
        names = packed_names() if kinds and kinds[0].name.startswith("pack:") else [kind.name for kind in kinds]
        named = zip((re.sub("[-_]", " ", name) for name in names), kinds, strict=True)
        # "object-0012" names nothing, and "green apple" would contradict its paint.
        self.kinds = [Kind(name, kind.sprites) for name, kind in named if not re.search(r"\d", name)]
        self._plain = [Kind(re.sub(rf"^({'|'.join(PAINTS)}) ", "", kind.name), kind.sprites) for kind in self.kinds]
        self._everyday = [some for name in EVERYDAY if (some := [kind for kind in self._plain if kind.name == name])]
        if len(self._plain) < 8:
            raise InputError("Scenes need at least 8 kinds of cut-outs, in folders that are named for them.")

    def look(self, rng: Rng) -> Described:
        """What one pass may meet: mostly a few objects, some cut by the edge; at times a crowd, or a photograph."""
        roll = rng.random()
        if roll < 0.14 and self.library.sets:
            photo = pick(rng, self.library.photos(rng))
            if scene := cut(self.library, rng, SIDE, log_uniform(rng, 16, 80), photo):
                return Described(scene.image, scene.groups, scene.names, photographic=True)
        count = round(log_uniform(rng, 14, 80)) if roll > 0.88 else int(rng.integers(1, 15))
        return self.compose(rng, SIDE, count, cut_by_edge=rng.random() < 0.6)

    def crowd(self, rng: Rng) -> Described:
        """Too many objects for one pass, and few enough for four."""
        return self.compose(rng, 2 * SIDE, int(rng.integers(20, 45)), cut_by_edge=False)

    def compose(self, rng: Rng, side: int, count: int, cut_by_edge: bool) -> Described:
        size = min(side * rng.uniform(0.38, 0.64) / count**0.5, side * rng.uniform(0.15, 0.3))
        margin = round(size)
        ground = background(self.library, rng, side + 2 * margin, "")
        while ground.photographic:  # it would show objects that nobody listed
            ground = background(self.library, rng, side + 2 * margin, "")
        cast = self._cast(rng, ground)
        if not cast:
            return self.compose(rng, side, count, cut_by_edge)
        inset = -0.3 * size if cut_by_edge else 0.55 * size
        canvas, shares = Canvas(rng, ground.image, squash=0.06), rng.uniform(0.25, 1, len(cast))
        tilt = pick(rng, (0.1, 0.3, 3))
        for x, y in margin + spread(rng, count, inset, side - inset, size * rng.uniform(0.95, 1.3)):
            index = pick(rng, range(len(cast)), shares.tolist())
            row = np.array([x, y, np.exp(rng.normal(0, 0.08)), rng.normal(0, tilt), np.exp(rng.normal(0, 0.06))])
            canvas.paste(str(index), pick(rng, cast[index][0].sprites), size, row)
        image, groups = canvas.finish()
        shown = [cast[int(index)] for index in groups]
        named = [replace(group, name=kind.name) for group, (kind, _) in zip(groups.values(), shown, strict=True)]
        colours = tuple(colour for _, colour in shown if colour)
        image = degrade(rng, image) if rng.random() < 0.3 and not colours else image
        scene = Described(image, named, ground.names, False, colours)
        return scene.within(Window(margin, margin, margin + side, margin + side))

    def describe(self, rng: Rng, scene: Described) -> Description:
        """One description, of any form that suits the scene."""
        forms = [one for one in FORMS if scene.colours or "colour" not in one]
        forms = ["name", "name", "place", "absent"] if scene.photographic else forms
        form = pick(rng, forms, [FORMS[one] for one in forms])
        chosen = 0 if scene.photographic else int(rng.integers(len(scene.groups)))
        name = None if form == "everything" else scene.groups[chosen].name
        if form == "absent":
            name = self._stranger(rng, scene).name
        elif form != "name" and not scene.photographic and rng.random() < (0.5 if "colour" in form else 0.2):
            name = None
        colour = None
        if "colour" in form:
            colour = pick(rng, scene.colours) if rng.random() < 0.9 else pick(rng, list(PAINTS))
        objects = Group.none("")
        for index, group in enumerate(scene.groups):
            if name in (None, group.name) and (colour is None or colour == scene.colours[index]):
                objects += group
        noun = pick(rng, ("ones", "ones", EVERYTHING, "things")) if colour else EVERYTHING
        words = [colour, (plural(name) if rng.random() < 0.85 else name) if name else noun]
        if "place" in form:
            place, whole = pick(rng, list(PHRASES)), Window.of(scene.image)
            objects = objects[half(whole, place).holds(objects.centres)]
            words.append(pick(rng, PHRASES[place]))
        return Description(" ".join(filter(None, words)), form, objects)

    def _cast(self, rng: Rng, ground: Scene) -> list[tuple[Kind, str | None]]:
        """The kinds of a scene, each with its paint if any."""
        painted, kinds = rng.random() < 0.4, []
        for _ in range(pick(rng, (1, 1, 2) if painted else (1, 2, 2, 3))):
            kind = self._stranger(rng, ground)
            ground.names.add(kind.name)
            kinds.append(Kind(kind.name, [pick(rng, kind.sprites) for _ in range(pick(rng, (1, 1, 3)))]))
        cast: list[tuple[Kind, str | None]] = [(kind, None) for kind in kinds]
        if painted:
            colours = rng.choice(list(PAINTS), pick(rng, (2, 2, 3)), replace=False).tolist()
            cast = [
                (Kind(kind.name, [paint(sprite, np.array(PAINTS[colour])) for sprite in kind.sprites]), colour)
                for kind in kinds
                for colour in colours
            ]
        return [one for one in cast if all(stands_out(sprite, ground.image) for sprite in one[0].sprites)]

    def _stranger(self, rng: Rng, scene: Scene) -> Kind:
        """A kind that is like none in the scene, if the library has one."""
        for _ in range(50):
            everyday = len(self._everyday) > 8 and rng.random() < EVERYDAY_SHARE
            if scene.lacks((kind := pick(rng, pick(rng, self._everyday) if everyday else self._plain)).name):
                return kind
        raise InputError("The cut-outs' names are too alike to tell kinds apart. Add other kinds.")


@cache
def plural(name: str) -> str:
    """A name that is plural already, as "scissors" is, stays as it is."""
    return name if name.endswith("s") and not name.endswith(("ss", "us")) else inflect.engine().plural_noun(name)


def spread(rng: Rng, count: int, low: float, high: float, gap: float) -> np.ndarray:
    """Up to `count` places in a square, at least `gap` apart."""
    places: list[np.ndarray] = []
    free = rng.uniform(low, high, (1 + 30 * count, 2))
    while len(free) and len(places) < count:
        places.append(free[0])
        free = free[np.linalg.norm(free - free[0], axis=1) >= gap]
    return np.array(places)
