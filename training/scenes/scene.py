"""A training scene and its labels."""

from dataclasses import dataclass

import numpy as np

MIN_VISIBLE = 0.35  # an object that shows less than this share of itself is not counted


@dataclass
class Group:
    """Every object of one kind in a scene."""

    name: str
    centres: np.ndarray
    sizes: np.ndarray
    visible: np.ndarray  # the share of each object that shows
    measured: bool = True  # False where the labels are dots and the sizes are guesses

    @classmethod
    def none(cls, name: str) -> "Group":
        return cls(name, np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0))

    def __add__(self, other: "Group") -> "Group":
        parts = (
            np.concatenate([getattr(self, part), getattr(other, part)]) for part in ("centres", "sizes", "visible")
        )
        centres, sizes, visible = parts
        return Group(self.name, centres, sizes, visible, self.measured)

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, rows: np.ndarray | slice) -> "Group":
        return Group(self.name, self.centres[rows], self.sizes[rows], self.visible[rows], self.measured)

    @property
    def sides(self) -> np.ndarray:
        return np.sqrt(self.sizes.prod(1))


@dataclass
class Scene:
    image: np.ndarray  # BGR
    groups: list[Group]  # the scene was made for the first
    names: set[str]  # every kind known to show, labelled or not
    photographic: bool  # a photograph also shows things that nobody named

    def about(self, name: str) -> "Scene":
        """The same scene with this kind first, even if it has none."""
        first = next((group for group in self.groups if group.name == name), Group.none(name))
        others = [group for group in self.groups if group is not first]
        return Scene(self.image, [first, *others], self.names, self.photographic)

    def lacks(self, name: str) -> bool:
        """Whether a prompt for this kind safely counts zero here."""
        if self.photographic and name in ("person", "drawn:round", "drawn:box"):  # a drawn disc may well be a pill
            return False
        return not any(related(name, other) for other in self.names)


_ALIKE = (
    {"cell", "nucleus", "platelet", "colony"},
    {"car", "truck", "bus", "minibus", "vehicle", "van"},
    {"fruit", "apple", "orange", "lemon", "mango", "pear", "tomato", "cherry"},
    {"box", "product", "bottle", "book"},
    {"drawn:round", "ball", "pill", "egg", "bean", "button", "cap", "bubble", "piece", "stone", "checker", "sphere"},
    {"particle", "nanoparticle", "sphere", "nanosphere", "nanorod", "rod", "nanocube", "cube", "octahedron", "flake"},
    {"fish", "fry", "fingerling"},
    {"motorbike", "motorcycle", "bicycle"},
)


def related(name: str, other: str) -> bool:
    """Whether two names may mean the same thing, so that neither is a negative for the other."""
    first, second = ((text.replace("-", " ").split() or [text])[-1] for text in (name, other))
    return first == second or any(first in alike and second in alike for alike in _ALIKE)
