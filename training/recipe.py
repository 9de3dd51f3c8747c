"""The settings of a run."""

import math
from dataclasses import dataclass

from pcsdk.errors import InputError

LOSSES = ("baseline", "fixed-point", "infinite", "unrolled", "both")
FREEZES = ("none", "early", "encoder")


@dataclass(frozen=True)
class Recipe:
    """A run lasts for `minutes`, or for `updates` if those are given."""

    minutes: float = 10
    updates: int | None = None
    loss: str = "baseline"
    contrastive: bool = True
    freeze: str = "early"
    batch: int = 16  # scenes of 256 pixels a side, in each process; other sides get the same number of pixels
    sides: tuple[int, ...] = (224, 256, 256, 256, 320, 384)
    photo_share: float = 0.5
    rate: float = 3e-4
    seed: int = 0
    retain: float = 0  # how hard to hold to the starting model's answers on scenes that are not the user's
    crop_share: float = 0  # prompts whose token comes from a crop of its own, as at run time

    def __post_init__(self) -> None:
        if self.loss not in LOSSES or self.freeze not in FREEZES:
            raise InputError(f"The loss must be one of {', '.join(LOSSES)}, and freeze one of {', '.join(FREEZES)}.")
        amounts = self.minutes, self.batch, self.rate, self.updates or self.updates is None
        if not all(0 < amount < math.inf for amount in amounts):
            raise InputError("Minutes, updates, batch and rate must be above zero.")
        shares = 0 <= self.photo_share <= 1 and 0 <= self.crop_share <= 1
        if not (shares and 0 <= self.retain < math.inf and 0 <= self.seed < 2**32):
            raise InputError("Each share must be from 0 to 1, the seed from 0 to 2^32, and retain at least 0.")


TEACHING = Recipe(batch=6, sides=(192, 224), photo_share=0.7, rate=1.5e-3, retain=2)
