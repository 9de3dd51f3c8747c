"""What one request may cost."""

import math
import time
from dataclasses import dataclass

from pcsdk.errors import InputError
from pcsdk.formats.prompt import Prompt

FINEST_SIDE = 10  # pixels; smaller objects are enlarged no further, and so cost no more


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 50_000_000
    pixels: int = 65_000_000
    object_areas: int = 50_000  # the picture's area over the object's, which the time to count follows
    requests: int = 32  # uploads that are arriving, waiting or being counted
    workers: int = 2  # so that one long count does not hold up the short ones
    count_seconds: float = 60
    silent_seconds: float = 30  # in the middle of an upload

    def check_work(self, prompt: Prompt, shape: tuple[int, ...] | None) -> None:
        """Refuse at once a count that would only run out of time. A camera's shape may not be known yet."""
        area = math.prod(shape[:2]) if shape else math.inf
        # A prompt from a smaller picture is first tried as if that picture were this one at a lower resolution.
        areas = [min(area, math.prod(one.picture_size)) / max(one.side, FINEST_SIDE) ** 2 for one in prompt.positives]
        if max(areas, default=0) > self.object_areas:
            raise InputError(
                f"The marked object is too small for so large a picture: the limit is {self.object_areas:,} times its "
                "area. Mark one whole object, crop the picture, or use `pcsdk count`, which has no such limit."
            )

    def check_time(self, deadline: float) -> None:
        if time.monotonic() > deadline:
            raise InputError(
                f"Counting took over the limit of {self.count_seconds:g} seconds. "
                "Crop the picture, or use `pcsdk count`, which has no such limit."
            )
