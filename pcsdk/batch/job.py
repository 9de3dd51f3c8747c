"""What a batch counts and how, and the columns that follow from it."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from pcsdk.formats.bundle import Bundle
from pcsdk.formats.names import Names
from pcsdk.formats.prompt import Prompt
from pcsdk.version import __version__
from pcsdk.video.result import columns
from pcsdk.video.zones import Zones

GPU_BACKENDS = ("cuda", "tensorrt")

_COLUMNS = {
    "key": pa.binary(16),
    "count": pa.int64(),
    "doubts": pa.string(),
    "error": pa.string(),
    "frames": pa.int64(),
    "dropped": pa.int64(),
    "seconds": pa.float64(),
    "least": pa.int64(),
    "most": pa.int64(),
}
_FLOATS = pa.list_(pa.float32())
_DETAILS = {
    "points": pa.list_(_FLOATS),
    "boxes": pa.list_(_FLOATS),
    "scores": _FLOATS,
    "frame_times": pa.list_(pa.float64()),
    "frame_counts": pa.list_(pa.int32()),
}


@dataclass(frozen=True)
class Job:
    """Travels to each worker."""

    model: str  # a shipped one's name, or a folder's whole path
    model_digest: str
    backend: str
    precision: str
    threads: int
    scale_prior: bool
    dictionary: Names
    prompt: Prompt
    zones: Zones
    details: bool
    version: str = __version__

    @property
    def terms(self) -> dict[str, str]:
        """Rows belong in one table only if all of these are the same."""
        return {
            "model": self.model_digest,
            "precision": self.precision,
            "prompt": _digest(_shown(self.prompt)),
            "zones": _digest(self.zones.to_dict()),
            "--scale-prior": _digest(self.scale_prior),
            "--dictionary": _digest(self.dictionary),
            "--details": _digest(self.details),
        }

    @property
    def id(self) -> str:
        return _digest(self.terms)

    @property
    def zone_columns(self) -> list[str]:
        """Named as in a stream's table: the zones, then each direction of each line."""
        return columns([self.zones])[len(columns([])) :]

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(_COLUMNS | dict.fromkeys(self.zone_columns, pa.int64()) | (_DETAILS if self.details else {}))


def model_digest(bundle: Bundle) -> str:
    """Unlike a bundle's id, this covers its thresholds and its names."""
    return _digest(asdict(bundle.manifest))


def _shown(prompt: Prompt) -> list[Any]:
    """Not the prompt's file, which changes with its cached tokens and with the PNG encoder."""
    return [[asdict(exemplar) | {"tokens": None} for exemplar in prompt.exemplars], prompt.unseen]


def _digest(value: Any) -> str:
    def plain(array: np.ndarray) -> Any:
        if array.dtype.kind == "f":
            return array.astype(float).round(2).tolist()
        return array.shape, hashlib.sha256(array.tobytes()).hexdigest()

    return hashlib.sha256(json.dumps(value, sort_keys=True, default=plain).encode()).hexdigest()[:16]
