"""What reading a labelled folder gives."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pcsdk.errors import InputError


@dataclass(frozen=True)
class Labels:
    """Every object of one kind in one picture, in the upright picture's pixels."""

    picture: Path
    name: str
    centres: np.ndarray  # (n, 2)
    sizes: np.ndarray | None  # (n, 2); None where the labels are dots
    picture_size: tuple[int, int] | None = None  # that the labels were made at
    has_crowd: bool = False
    source: Path | None = None  # the label file
    exemplars: np.ndarray | None = None  # the boxes that a benchmark prescribes, as corners
    published: bool = False  # then it is scored as it stands, stray dots and all

    def check(self, frame: np.ndarray) -> None:
        """Raise if these labels cannot be a true count of this frame."""
        size = frame.shape[1], frame.shape[0]
        offsets = np.abs(self.centres.reshape(-1, 2) / size - 0.5).max(1)  # from the middle
        if self.picture_size not in (None, size):
            fault = f"were made at {self.picture_size}, but it is {size}. Was it resized or turned since?"
        elif not len(self.centres):
            return
        elif (np.median(offsets) if self.published else offsets.max()) > 0.55:
            fault = "lie outside it. Give x before y, in pixels."
        elif self.centres.max() <= 1 and (self.sizes is None or self.sizes.max() <= 1):
            fault = "are fractions of the picture. Give pixels."
        elif self.has_crowd:
            fault = "include an iscrowd region, so the true count is unknown. Label each object, or drop the picture."
        else:
            return
        raise InputError(f"{f'{self.source}: ' if self.source else ''}The {self.name} labels of {self.picture} {fault}")


@dataclass(eq=False)
class LabelledSet:
    name: str
    split: str | None  # "train", "val" or "test", if the layout says
    benchmark: str | None = None  # the published data set that it is part of
    cases: list[Labels] = field(default_factory=list)
    absent: list[Labels] = field(default_factory=list)  # descriptions that a benchmark lists, and that nothing fits
    empty: list[Path] = field(default_factory=list)  # pictures that are listed with no objects


@dataclass
class LabelledFolder:
    sets: list[LabelledSet]
    notes: list[str]  # all that was left out or assumed, for the user to read

    @property
    def pictures(self) -> set[Path]:
        return {picture for one in self.sets for picture in (*one.empty, *(labels.picture for labels in one.cases))}
