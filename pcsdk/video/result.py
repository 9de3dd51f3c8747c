"""What a stream gives for each frame."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from pcsdk.counting.doubts import Doubt
from pcsdk.counting.result import Result
from pcsdk.io.drawing import draw_label, draw_marks
from pcsdk.video.overlay import draw_zones
from pcsdk.video.zones import Zones

FORMAT = 1
_COLUMNS = "source", "frame", "time", "clock", "count", "raw_count", "dropped", "gap", "doubts"
_BLANK = 360, 640, 3  # for a camera that has not yet sent a frame


@dataclass(frozen=True, eq=False, repr=False)
class StreamResult:
    """One frame's counts, or a gap. Counts are None in a gap, and while the stream has no prompt."""

    source: str  # its name, without secrets
    number: int | None  # of the frame, from 0, dropped ones included
    time: float  # seconds from the start
    clock: datetime | None  # when a live frame arrived, in UTC
    frame: np.ndarray | None  # BGR
    dropped: int  # frames skipped since the last result
    gap: str | None  # why there is no frame
    count: int | None  # steady
    zones: dict[str, int | None]  # steady
    crossings: dict[str, dict[str, int]]  # totals so far, by line and direction
    raw: Result | None  # this frame alone
    _layout: Zones
    _shape: tuple[int, ...] | None  # of the latest frame

    @property
    def raw_count(self) -> int | None:
        return self.raw.count if self.raw else None

    @property
    def points(self) -> np.ndarray:
        return self.raw.points if self.raw else np.empty((0, 2), np.float32)

    @property
    def boxes(self) -> np.ndarray:
        return self.raw.boxes if self.raw else np.empty((0, 4), np.float32)

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        return self.raw.doubts if self.raw else ()

    @property
    def state(self) -> tuple:
        """Equal for two results when there is nothing new to tell."""
        return self.gap, self.count, self.zones, self.crossings

    def plot(self, boxes: bool = False) -> np.ndarray:
        """A BGR copy of the frame with its objects, zones, lines and counts. A gap is dark and says "no signal"."""
        frame = np.full(self._shape or _BLANK, 50, np.uint8) if self.frame is None else self.frame
        marked = draw_marks(frame, self.points, self.boxes, boxes)
        draw_zones(marked, self._layout, self.zones, self.crossings)
        if self.gap or self.count is not None:
            draw_label(marked, "no signal" if self.gap else str(self.count), warning=bool(self.gap))
        return marked

    def record(self, points: bool = False) -> dict[str, Any]:
        """The result as plain values, for JSON."""
        return {
            "pcsdk_stream": FORMAT,
            "source": self.source,
            "frame": self.number,
            "time": round(self.time, 3),
            "clock": self.clock and self.clock.isoformat(timespec="milliseconds"),
            "count": self.count,
            "raw_count": self.raw_count,
            "dropped": self.dropped,
            "gap": self.gap,
            "doubts": [doubt.value for doubt in self.doubts],
            "zones": self.zones,
            "crossings": self.crossings,
            **({"points": self.points.astype(float).round(1).tolist()} if points else {}),
        }

    def row(self) -> dict[str, Any]:
        """The record made flat, for CSV: a column for each zone and for each direction of a line. None is empty."""
        record = self.record()
        record["doubts"] = " ".join(record["doubts"])
        totals = [total for ways in self.crossings.values() for total in ways.values()]
        cells = [*(record[column] for column in _COLUMNS), *self.zones.values(), *totals]
        return dict(zip(columns([self._layout]), ("" if cell is None else cell for cell in cells), strict=True))

    def __repr__(self) -> str:
        what = f"gap={self.gap!r}" if self.gap else f"number={self.number}, count={self.count}"
        return f"StreamResult(time={self.time:.3f}, {what})"


def columns(layouts: Iterable[Zones]) -> list[str]:
    """The header of a table of rows from streams with these zones."""
    names = list(_COLUMNS)
    for layout in layouts:
        names += [f"zone {name}" for name in layout.zones]
        names += [f"line {name} {way}" for name, line in layout.lines.items() for way in line.directions]
    return list(dict.fromkeys(names))
