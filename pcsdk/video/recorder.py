"""Save a stream's marked frames as a video that browsers play."""

import os
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2

from pcsdk.errors import InputError, require
from pcsdk.io.files import make_folder
from pcsdk.video.result import StreamResult

_TICK = Fraction(1, 1000)  # of a second
_FRAGMENTED = {"movflags": "frag_keyframe+empty_moov+default_base_moof", "flush_packets": "1"}
_ENCODING = {"preset": "veryfast", "tune": "zerolatency", "g": "50", "colorspace": "smpte170m"}


class Recorder:
    """Writes H.264 to a new .mp4 file, in fragments, so that even a killed run leaves one that plays.

    Frames keep their times, so the video runs at true speed however many were dropped.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self._av = Path(path), require("av", "video")
        if self.path.suffix.lower() != ".mp4":
            raise InputError(f"Video is saved as .mp4, so {path} needs that ending.")
        if self.path.exists():
            raise InputError(f"{path} would be overwritten. Give another name.")
        make_folder(self.path.parent)
        self._open = ExitStack()
        self._video: Any = None
        self._start, self._tick = 0.0, -1

    def write(self, result: StreamResult) -> None:
        if self._video is None and result.frame is None:
            return  # the size is not known yet
        picture = result.plot()
        if self._video is None:
            self._begin(*picture.shape[1::-1])
            self._start = result.time
        frame = self._av.VideoFrame.from_ndarray(cv2.resize(picture, self._size), format="bgr24")
        self._tick = max(round((result.time - self._start) / _TICK), self._tick + 1)
        frame.pts, frame.time_base = self._tick, _TICK
        self._encode(frame)

    def close(self) -> None:
        """Finish the file. Safe to repeat."""
        self._open.close()

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin(self, width: int, height: int) -> None:
        file = self._open.enter_context(self.path.open("xb", buffering=0))
        self._container = self._open.enter_context(self._av.open(file, "w", "mp4", container_options=_FRAGMENTED))
        self._video = self._container.add_stream("libx264", rate=30, options=_ENCODING)
        self._size = width + width % 2, height + height % 2  # browsers need colour at half the resolution
        codec = self._video.codec_context
        (codec.width, codec.height), codec.pix_fmt, codec.time_base = self._size, "yuv420p", _TICK
        self._open.callback(self._encode, None)

    def _encode(self, frame: Any) -> None:
        self._container.mux(self._video.encode(frame))
