"""Open files, cameras and iterables as one kind of thing: a feed of frames."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from pcsdk.errors import BackendError, InputError, require
from pcsdk.io.pictures import Picture, as_frame
from pcsdk.video.redaction import URL, redact

Source = str | int | os.PathLike[str] | Iterable[Picture]

USUAL_FPS = 30.0  # for a source that states none
OPENING = 15.0  # seconds for a camera that answers at all to say what it sends


class Shot(NamedTuple):
    pixels: np.ndarray | None  # None for a frame that is damaged
    interval: float  # seconds since the one before, by the source's own clock


class Outage(Exception):
    """A camera is away, and may come back. The message holds no secret."""


class Feed(ABC):
    """`camera` is true of a source that sets its own pace and has no end, so that an end is a fault."""

    def __init__(self, name: str, camera: bool) -> None:
        self.name, self.camera = name, camera
        self.length: int | None = None  # in frames, once it is open, if it says

    @property
    def recorded(self) -> bool:
        """Whether frames come as fast as they are read, however far apart they were taken."""
        return not self.camera

    @abstractmethod
    def shots(self) -> Generator[Shot, None, None]:
        """Connect and read. Closing the generator releases the source."""


def open_feed(source: Source, fps: float | None, timeout: float) -> Feed:
    if isinstance(source, int | str | os.PathLike) and not isinstance(source, bool):
        text = str(source) if isinstance(source, int) else os.fspath(source)
        if re.fullmatch(r"[0-9]{1,4}|/dev/(video\d+|v4l/.+)", text):
            return _Device(text)
        if URL.match(text):
            return _Address(text.strip(), fps, timeout)
        if os.path.exists(text):  # noqa: PTH110  (Path.exists raises on long text, and would quote it)
            return _File(Path(text), fps)
        if re.search(r"!\s*appsink\b", text):
            return _Pipeline(text, timeout)
        raise InputError(
            f"{redact(text)} does not exist. Give a video file, a camera's number, a URL such as rtsp://host/path, "
            "or a GStreamer pipeline that ends in appsink."
        )
    if not isinstance(source, Iterable) or (isinstance(source, np.ndarray) and source.ndim < 4):
        raise InputError(
            f"A source must be a path, a camera's number, a URL or an iterable of frames, not {type(source).__name__}. "
            "For one picture, use count."
        )
    return _Frames(source, fps)


class _Frames(Feed):
    def __init__(self, frames: Iterable[Picture], fps: float | None) -> None:
        super().__init__("frames", camera=False)
        self._frames, self._fps = frames, fps

    @property
    def recorded(self) -> bool:
        return self._fps is not None

    def shots(self) -> Generator[Shot, None, None]:
        for picture in self._frames:
            yield Shot(as_frame(picture).copy(), 1 / (self._fps or USUAL_FPS))  # its maker may reuse the buffer


class _Container(Feed):
    """Read by PyAV, which unlike OpenCV keeps FFmpeg's log, and the passwords in it, off the terminal."""

    def __init__(self, name: str, camera: bool, fps: float | None) -> None:
        super().__init__(name, camera)
        self._av, self._fps = require("av", "video"), fps
        # Before version 19, a tag that is not UTF-8 would stop the file from opening.
        self._lenient = {"metadata_errors": "replace"} if int(self._av.__version__.split(".")[0]) < 19 else {}

    @abstractmethod
    def _open(self) -> Any: ...

    @abstractmethod
    def _fault(self, error: Any) -> Exception: ...

    def shots(self) -> Generator[Shot, None, None]:
        try:
            with self._open() as container:
                yield from self._decode(container)
            return
        except self._av.FFmpegError as error:
            fault = self._fault(error)
        raise fault  # outside the handler, since PyAV's error quotes the whole URL

    def _decode(self, container: Any) -> Iterator[Shot]:
        video = container.streams.best("video")
        if video is None:
            raise InputError(f"{self.name} holds no video. Check the source.")
        self.length = video.frames or None
        usual = 1 / float(self._fps or video.guessed_rate or USUAL_FPS)
        last, packets, seconds = None, 0, 0.0
        for packet in container.demux(video):
            packets += packet.size > 0
            try:
                frames = packet.decode()
            except self._av.InvalidDataError:
                yield Shot(None, 0)
                continue
            for frame in frames:
                stated = 0 if self._fps or None in (last, frame.time) else frame.time - last
                last, interval = frame.time, stated if stated > 0 else usual
                seconds += interval
                upright = np.rot90(frame.to_ndarray(format="bgr24"), round(frame.rotation / 90))
                yield Shot(np.ascontiguousarray(upright), interval)
        if packets < video.frames and seconds + 1 < (video.duration or 0) * video.time_base:
            raise InputError(f"{self.name} is cut off after {packets} of its {video.frames} frames. Copy it again.")


class _File(_Container):
    def __init__(self, path: Path, fps: float | None) -> None:
        super().__init__(str(path), False, fps)
        self._path = path.absolute()  # or FFmpeg would read "12:30.mp4" as a protocol

    def _open(self) -> Any:
        return self._av.open(str(self._path), **self._lenient)

    def _fault(self, error: Any) -> Exception:
        return InputError(f"{self.name} cannot be read as a video: {error.strerror}. Check it, or copy it again.")


class _Address(_Container):
    def __init__(self, url: str, fps: float | None, timeout: float) -> None:
        super().__init__(redact(url), not url.lower().startswith("file:"), fps)
        self._url, self._timeout, self._answered = url, timeout, False

    def _open(self) -> Any:
        # FFmpeg would study the stream for seconds, and then deliver those frames late.
        options = {"analyzeduration": "100000", "fpsprobesize": "0"}
        rtsp, microseconds = self._url.lower().startswith("rtsp"), str(round(self._timeout * 1e6))
        if rtsp:  # without sound, which could keep a connection alive after its video has stopped
            options |= {"rtsp_transport": "tcp", "allowed_media_types": "video", "timeout": microseconds}
        else:
            options["rw_timeout"] = microseconds
        timeouts = max(OPENING, self._timeout), self._timeout
        container = self._av.open(self._url, container_options=options, timeout=timeouts, **self._lenient)
        if not (rtsp or self._answered):  # a web server's file has an end; a playlist's size says nothing
            self.camera = not (container.duration or (container.format.name != "hls" and (container.size or 0) > 0))
        self._answered = True
        return container

    def _fault(self, error: Any) -> Exception:
        errors = self._av.error
        if isinstance(error, errors.ProtocolNotFoundError):
            return InputError(f"{self.name} has an unknown protocol. Use rtsp://, http:// or another of FFmpeg's.")
        # Cameras lock an account that keeps failing.
        if isinstance(error, errors.HTTPUnauthorizedError | errors.HTTPForbiddenError) and not self._answered:
            return InputError(f"{self.name} refused the login. Check it, and write @ / ? # % as %40 %2F %3F %23 %25.")
        reason = "no answer in time" if isinstance(error, errors.ExitError) else error.strerror
        return Outage(reason) if self.camera else InputError(f"{self.name} cannot be read: {reason}. Try again.")


class _Capture(Feed):
    """Read by OpenCV, whose JetPack build has the GStreamer that CSI cameras need."""

    @abstractmethod
    def _open(self) -> cv2.VideoCapture: ...

    def shots(self) -> Generator[Shot, None, None]:
        capture = self._open()
        try:
            if not capture.isOpened():
                raise Outage("it does not open")
            fps = capture.get(cv2.CAP_PROP_FPS)
            while (frame := capture.read()[1]) is not None:
                yield Shot(as_frame(frame), 1 / (fps if fps > 0 else USUAL_FPS))
        finally:
            capture.release()


class _Device(_Capture):
    def __init__(self, device: str) -> None:
        super().__init__(f"camera {device}" if device.isdecimal() else device, camera=True)
        self._device = device

    def _open(self) -> cv2.VideoCapture:
        if self._device.isdecimal():
            return cv2.VideoCapture(int(self._device))
        return cv2.VideoCapture(self._device, cv2.CAP_V4L2)


class _Pipeline(_Capture):
    def __init__(self, pipeline: str, timeout: float) -> None:
        super().__init__(redact(pipeline), camera=not re.match(r"\s*(multi)?filesrc\b", pipeline))
        self._pipeline, self._timeout = pipeline, timeout
        if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
            raise BackendError(
                "This OpenCV has no GStreamer, as none from pip has. Use JetPack's or Debian's python3-opencv."
            )
        if self.name != pipeline:  # OpenCV's warnings quote properties, and it has one log level for the process
            getattr(cv2.utils, "logging", cv2).setLogLevel(0)

    def _open(self) -> cv2.VideoCapture:
        opening, reading = round(max(OPENING, self._timeout) * 1000), round(self._timeout * 1000)
        settings = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, opening, cv2.CAP_PROP_READ_TIMEOUT_MSEC, reading]
        known = (cv2.getVersionMajor(), cv2.getVersionMinor()) >= (4, 7)  # Debian 12's 4.6 would refuse to open
        return cv2.VideoCapture(self._pipeline, cv2.CAP_GSTREAMER, settings if known else [])
