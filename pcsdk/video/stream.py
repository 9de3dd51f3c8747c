"""Count the frames of a video or a camera."""

import os
import weakref
from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from pcsdk.counting.kinds import NOTHING
from pcsdk.counting.result import Result
from pcsdk.errors import InputError
from pcsdk.formats.prompt import Prompt
from pcsdk.video.lookout import Lookout
from pcsdk.video.reader import Arrival, Reader
from pcsdk.video.result import StreamResult
from pcsdk.video.scoreboard import Scoreboard
from pcsdk.video.sources import Source, open_feed
from pcsdk.video.stillness import Watch
from pcsdk.video.zones import Zones

if TYPE_CHECKING:
    from pcsdk.counter import Counter

__all__ = ["Source", "Stream"]

TIMEOUT = 3.0
STILL, CELLS = 8, 160  # a frame is as the last if no cell moved by this many grey levels; the fewest cells across
ZonesLike = Zones | str | os.PathLike[str] | None


class Stream:
    """An iterator of `StreamResult`. Leaving a `for` loop over it closes it, as do `with` and `close()`.

    A file or an iterable gives every frame. A camera gives its newest, and gaps while it is away. `live` treats any
    source so: a file then plays at its own speed. `fps` is the frame rate of an iterable, or overrides a file's.
    `timeout` is the seconds of silence after which a camera is taken to be away. `name` labels the results.

    Any thread may close the stream, or replace `prompt` or `zones`. With a prompt of None, frames are not counted.
    """

    def __init__(
        self,
        counter: "Counter",
        source: Source,
        prompt: Prompt | None,
        *,
        zones: ZonesLike = None,
        name: str | None = None,
        live: bool = False,
        fps: float | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        for option, value in ("fps", 1 if fps is None else fps), ("timeout", timeout):
            if not (isinstance(value, Real) and 1e-6 <= float(value) <= 2000):
                raise InputError(f"{option} must be a number above 0 and up to 2000, not {value!r}.")
        self.prompt, self.zones = prompt, zones
        self._counter, self._feed = counter, open_feed(source, fps, timeout)
        self.name = name or self._feed.name
        self._reader = Reader(self._feed, live, timeout)
        self._board, self._counted = Scoreboard(), prompt
        self._lookout: Lookout | None = None
        self._shape: tuple[int, ...] | None = None
        self._watch = Watch(STILL)
        self._last: Result | None = None
        weakref.finalize(self, self._reader.stop)

    @property
    def zones(self) -> Zones:
        return self._zones

    @zones.setter
    def zones(self, zones: ZonesLike) -> None:
        if not isinstance(zones, Zones | str | os.PathLike | None):
            raise InputError(f"zones must be a Zones or a zones file's path, not {type(zones).__name__}.")
        self._zones = Zones() if zones is None else zones if isinstance(zones, Zones) else Zones.load(zones)

    @property
    def live(self) -> bool:
        return self._reader.live

    @property
    def length(self) -> int | None:
        """The number of frames, if the source says so. It is known from the first result on."""
        return self._feed.length

    def __iter__(self) -> Iterator[StreamResult]:
        with self:
            while result := next(self, None):
                yield result

    def __next__(self) -> StreamResult:
        arrival = self._reader.take()
        if arrival is None:
            raise StopIteration
        return self._count(arrival)

    def close(self) -> None:
        """Release the source, and end the iteration. Safe to repeat."""
        self._reader.stop()
        self._reader.join()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Stream({self.name!r})"

    def _count(self, arrival: Arrival) -> StreamResult:
        prompt, zones, frame = self.prompt, self._zones, arrival.pixels  # read once: another thread may replace them
        if prompt is not self._counted:  # totals of one kind must not run on into another's
            self._board, self._counted, self._lookout = Scoreboard(), prompt, None
        self._board.use(zones)
        if frame is not None:
            zones.check_within(frame.shape)
            self._shape = frame.shape
        raw, count, in_zones = None, None, dict.fromkeys(zones.zones)
        if frame is None or prompt is None:
            self._board.interrupt()
        else:
            raw = self._count_frame(frame, prompt, arrival.time)
            count, in_zones = self._board.update(arrival.time, raw.points, raw.boxes, frame.shape)
        return StreamResult(
            source=self.name,
            number=arrival.number,
            time=arrival.time,
            clock=arrival.clock,
            frame=frame,
            dropped=arrival.dropped,
            gap=arrival.gap,
            count=count,
            zones=in_zones,
            crossings=self._board.crossings,
            raw=raw,
            _layout=zones,
            _shape=self._shape,
        )

    def _count_frame(self, frame: np.ndarray, prompt: Prompt, time: float) -> Result:
        if prompt.unseen:
            self._lookout = self._lookout or Lookout(self._counter, prompt, self.live)
            prompt = self._lookout.prompt_for(frame, time)
        if not prompt.positives:
            return Result.of(frame, prompt, NOTHING, ())
        cell = min(max(max(frame.shape) / CELLS, 4), *(one.side / 4 for one in prompt.positives))
        changed, last = self._watch.changed(frame, cell), self._last
        if last and not changed and last.prompt.exemplars == prompt.exemplars and last._frame.shape == frame.shape:
            return replace(last, _frame=frame.copy())
        self._last = self._counter.count(frame, prompt=Prompt(prompt.exemplars))  # the lookout alone looks for names
        return self._last
