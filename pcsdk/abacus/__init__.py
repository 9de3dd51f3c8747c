"""ABACUS: a vision-language model that counts by description, and draws a given count."""

from typing import TYPE_CHECKING, Any

from pcsdk.abacus.questions import Answer, ask
from pcsdk.errors import require

if TYPE_CHECKING:
    from pcsdk.abacus.counter import VisionLanguageCounter
    from pcsdk.abacus.generator import Drawing, Generator

__all__ = ["Answer", "Drawing", "Generator", "VisionLanguageCounter", "ask"]
_HOMES = {"Drawing": "generator", "Generator": "generator", "VisionLanguageCounter": "counter"}


def __getattr__(name: str) -> Any:
    """Import late, as asking the core's counter a question needs no PyTorch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'pcsdk.abacus' has no attribute {name!r}")
    return getattr(require(f"pcsdk.abacus.{_HOMES[name]}", "abacus"), name)
