"""Count any kind of object in pictures and video from one box, click, mask or word."""

from typing import TYPE_CHECKING, Any

from pcsdk.errors import BackendError, InputError, MissingExtraError, ModelError, PcsdkError, require
from pcsdk.version import __version__

if TYPE_CHECKING:
    from pcsdk.counter import Counter
    from pcsdk.counting.doubts import Doubt
    from pcsdk.counting.result import Result
    from pcsdk.formats.prompt import Prompt
    from pcsdk.sample import SAMPLE, SAMPLE_BOX
    from pcsdk.video.mqtt import Publisher
    from pcsdk.video.recorder import Recorder
    from pcsdk.video.result import StreamResult
    from pcsdk.video.stream import Stream
    from pcsdk.video.zones import Zones

__all__ = [
    "SAMPLE",
    "SAMPLE_BOX",
    "BackendError",
    "Counter",
    "Doubt",
    "InputError",
    "MissingExtraError",
    "ModelError",
    "PcsdkError",
    "Prompt",
    "Publisher",
    "Recorder",
    "Result",
    "Stream",
    "StreamResult",
    "Zones",
    "__version__",
]
_HOMES = {
    "Counter": "counter",
    "Doubt": "counting.doubts",
    "Prompt": "formats.prompt",
    "Result": "counting.result",
    "SAMPLE": "sample",
    "SAMPLE_BOX": "sample",
    "Publisher": "video.mqtt",
    "Recorder": "video.recorder",
    "Stream": "video.stream",
    "StreamResult": "video.result",
    "Zones": "video.zones",
}


def __getattr__(name: str) -> Any:
    """Import late, so that the command line still starts, and can say what is missing, without OpenCV."""
    if name not in _HOMES:
        raise AttributeError(f"module 'pcsdk' has no attribute {name!r}")
    return getattr(require(f"pcsdk.{_HOMES[name]}", "cpu"), name)


def __dir__() -> list[str]:
    return __all__
