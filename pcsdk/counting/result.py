"""What a count gives."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from pcsdk.counting.doubts import Doubt
from pcsdk.counting.scan import Patch
from pcsdk.counting.survey import Tally
from pcsdk.formats.prompt import Prompt
from pcsdk.io.drawing import draw_label, draw_marks


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The objects found, best first, in the frame's own pixels. Zero objects is an ordinary result."""

    points: np.ndarray  # (count, 2): x, y
    boxes: np.ndarray  # (count, 4): x1, y1, x2, y2, cut to the frame
    scores: np.ndarray  # (count,), in 0..1
    doubts: tuple[Doubt, ...]  # reasons to check this count by eye
    prompt: Prompt  # what was counted, with exemplars for the names that were in view
    _frame: np.ndarray = field(compare=False)
    _patches: list[Patch] = field(compare=False)

    @classmethod
    def of(cls, frame: np.ndarray, prompt: Prompt, tally: Tally, doubts: tuple[Doubt, ...]) -> "Result":
        found = tally.found[np.argsort(-tally.found.scores, kind="stable")]
        boxes = np.c_[found.points - found.sizes / 2, found.points + found.sizes / 2].clip(0, frame.shape[1::-1] * 2)
        points, boxes, scores = (array.astype(np.float32) for array in (found.points, boxes, found.scores))
        return cls(points, boxes, scores, doubts, prompt, frame, tally.patches)

    @property
    def count(self) -> int:
        return len(self.points)

    @property
    def trusted(self) -> bool:
        return not self.doubts

    @cached_property
    def density(self) -> np.ndarray:
        """Objects per pixel, float32 of the frame's height and width. Its sum is a second estimate of the count."""
        density = np.zeros(self._frame.shape[:2], np.float32)
        for patch in self._patches:  # a finer patch comes after the one it replaces
            spread = cv2.resize(patch.density, patch.part.size.tolist(), interpolation=cv2.INTER_AREA)
            density[patch.part.slices] = spread * (patch.density.size / spread.size)
        return density

    def listed(self) -> dict[str, list]:
        """The doubts, points, boxes and scores as rounded plain values, for JSON."""
        arrays = {"points": (self.points, 1), "boxes": (self.boxes, 1), "scores": (self.scores, 3)}
        rounded = {name: array.astype(float).round(digits).tolist() for name, (array, digits) in arrays.items()}
        return {"doubts": [doubt.value for doubt in self.doubts], **rounded}

    def plot(self, boxes: bool = False) -> np.ndarray:
        """A BGR copy of the frame with a dot on each object, and the count. A count in doubt ends in "?"."""
        marked = draw_marks(self._frame, self.points, self.boxes, boxes)
        draw_label(marked, f"{self.count}{'' if self.trusted else '?'}", warning=not self.trusted)
        return marked

    def __repr__(self) -> str:
        return f"Result(count={self.count}, doubts={[doubt.value for doubt in self.doubts]})"
