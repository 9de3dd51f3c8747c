"""Look for a prompt's unseen names now and then, until their kinds come into view."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from pcsdk.formats.prompt import Exemplar, Prompt
from pcsdk.video.stillness import Watch

if TYPE_CHECKING:
    from pcsdk.counter import Counter

IDLE_PAUSE, COUNTING_PAUSE = 0.5, 5.0  # seconds of video between looks, without and with something to count
CHANGE = 16  # grey levels, in any cell of a thumbnail
THUMBNAIL = 96
PART = 0.5  # of an object's side


class Lookout:
    def __init__(self, counter: "Counter", prompt: Prompt, live: bool) -> None:
        self._settled = self._best = prompt
        self._counter, self._live = counter, live
        self._time, self._watch, self._pause = -np.inf, Watch(CHANGE), 0.0
        self._looking: Future[Prompt] | None = None

    def prompt_for(self, frame: np.ndarray, time: float) -> Prompt:
        is_due = self._settled.unseen and not self._looking and time - self._time >= self._pause
        if is_due and self._watch.changed(frame, max(frame.shape) / THUMBNAIL):
            self._time = time
            if self._live and self._best.positives:  # a look takes seconds, and would lose the tracks
                pool = ThreadPoolExecutor(1, "pcsdk-lookout")
                self._looking = pool.submit(self._counter.prompt, frame.copy(), prompt=self._settled)
                pool.shutdown(wait=False)
            else:
                self._take(self._counter.prompt(frame, prompt=self._settled))
        if self._looking and self._looking.done():
            looked, self._looking = self._looking, None
            self._take(looked.result())
        return self._best

    def _take(self, seen: Prompt) -> None:
        new, passing = ([x for x in one.positives if x not in self._settled.exemplars] for one in (seen, self._best))
        if new and passing and _is_part(new[0], passing[0]):  # as a car's window is, once the car fills the view
            seen = self._best
        elif new and all(map(_is_cut_off, new)):  # half an object serves only until a whole one shows
            self._best, self._pause = seen, IDLE_PAUSE
            return
        if len(seen.unseen) < len(self._settled.unseen):
            self._settled = self._best = seen
        self._pause = COUNTING_PAUSE if self._settled.positives else IDLE_PAUSE


def _is_part(exemplar: Exemplar, earlier: Exemplar) -> bool:
    distance = np.linalg.norm(exemplar.picture_centre - earlier.picture_centre)
    return bool(exemplar.side < PART * earlier.side and distance < earlier.side)


def _is_cut_off(exemplar: Exemplar) -> bool:
    gaps = np.minimum(exemplar.picture_centre, np.subtract(exemplar.picture_size, exemplar.picture_centre))
    return bool((gaps < 0.55 * exemplar.size / exemplar.zoom).any())
