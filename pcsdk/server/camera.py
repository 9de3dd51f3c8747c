"""A configured camera, which counts in its own thread whether or not anybody watches."""

import logging
import threading
import time
from datetime import datetime, timezone

from pcsdk.counter import Counter
from pcsdk.errors import PcsdkError
from pcsdk.formats.prompt import Prompt
from pcsdk.server.answers import CameraStatus, Preview, State, found_in
from pcsdk.server.history import History
from pcsdk.server.workers import StoppedError
from pcsdk.video.result import StreamResult
from pcsdk.video.stream import Source, Stream
from pcsdk.video.zones import Zones

REPLAY_PAUSE = 0.5  # seconds, so that a file of one frame does not spin
LONGEST_SIDE = 65_500  # JPEG's limit. Marks are made on these pictures, so they keep the frame's size.
FAILURE = "it stopped, and the server's log says why"  # the error itself may name the source

_log = logging.getLogger(__name__)


class Camera:
    """Nothing that it tells clients holds its source. A file plays at its own speed, again and again."""

    def __init__(self, name: str, source: Source, counter: Counter, prompt: Prompt | None, zones: Zones) -> None:
        self.name, self.history = name, History()
        self.frames = self.dropped = 0
        self._source, self._counter = source, counter
        self._stream = self._open(prompt, zones)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"pcsdk camera {name}", daemon=True)
        self._revision = round(time.time() * 1000)  # so that a page notices a restart of the server
        self._prompts, self._failed = 0, False
        self._latest: tuple[StreamResult | None, int] = None, 0  # with the number of the prompt that it had
        self._preview: tuple[StreamResult, Preview] | None = None

    @property
    def prompt(self) -> Prompt | None:
        return self._stream.prompt

    @prompt.setter
    def prompt(self, prompt: Prompt | None) -> None:
        with self._lock:
            self._stream.prompt = prompt
            self._revision += 1
            self._prompts += 1

    @property
    def zones(self) -> Zones:
        return self._stream.zones

    @zones.setter
    def zones(self, zones: Zones) -> None:
        with self._lock:
            self._stream.zones = zones
            self._revision += 1

    @property
    def shape(self) -> tuple[int, ...] | None:
        result, _ = self._latest
        return None if result is None or result.frame is None else result.frame.shape

    def status(self, picture: bool = False, seen: int | None = None) -> CameraStatus:
        """The picture is the very frame that the points were found in. It is left out if its number is `seen`."""
        result, prompt_number = self._latest
        state = self._state(result, prompt_number)
        fields = {"name": self.name, "state": state, "revision": self._revision, "has_prompt": self.prompt is not None}
        if result is None or state == "failed":
            return CameraStatus.model_validate(fields | {"gap": FAILURE if state == "failed" else None})
        record = result.record()
        counts = ("count", "zones", "crossings") if state != "starting" else ()
        fields |= {key: record[key] for key in ("frame", "clock", "gap", *counts)}
        if result.raw and state == "counting":
            fields |= found_in(result.raw)
        if picture and result.frame is not None and result.number != seen:
            preview = self._preview
            if preview is None or preview[0] is not result:  # all who watch share one encoding
                preview = self._preview = result, Preview.of(result.frame, LONGEST_SIDE)
            fields["picture"] = preview[1]
        return CameraStatus.model_validate(fields)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
        self._stream.close()
        if self._thread.is_alive():
            self._thread.join()

    def _state(self, result: StreamResult | None, prompt_number: int) -> State:
        if self._failed:
            return "failed"
        if result and result.gap:
            return "gap"
        if result is None or prompt_number != self._prompts:  # an earlier prompt's count is not this one's
            return "starting"
        return "idle" if result.count is None else "counting"

    def _open(self, prompt: Prompt | None, zones: Zones) -> Stream:
        return Stream(self._counter, self._source, prompt, zones=zones, name=self.name, live=True)

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                if self._take():
                    self._failed = False
                elif self._failed:  # as after a refused login, which must not be tried again
                    return
                elif not self._closed.wait(REPLAY_PAUSE):
                    with self._lock:
                        self._stream = self._open(self.prompt, self.zones)
            except StoppedError:
                return
            except Exception as error:  # the other cameras go on, and so does this one if only its count failed
                if not self._failed:
                    _log.error("camera %s: %s", self.name, error, exc_info=not isinstance(error, PcsdkError))
                self._failed = True
                clock = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
                self.history.add({"source": self.name, "clock": clock, "dropped": 0, "gap": FAILURE}, time.monotonic())
                self._closed.wait(REPLAY_PAUSE)

    def _take(self) -> bool:
        prompt_number = self._prompts  # read first, so that the result's prompt is this one or a later one
        if (result := next(self._stream, None)) is None:
            return False
        self._latest = result, prompt_number
        self.frames += result.frame is not None
        self.dropped += result.dropped
        self.history.add(result.row(), time.monotonic())
        return True
