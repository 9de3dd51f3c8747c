"""A running back end, with the settings that its network was made for."""

from dataclasses import dataclass
from pathlib import Path

from pcsdk.backends import open_backend
from pcsdk.backends.contract import Backend
from pcsdk.formats.bundle import Bundle

MAX_SCALE = 3.0  # enlarging further shows nothing new


@dataclass(frozen=True)
class Model:
    backend: Backend
    id: str
    channels: int
    tile: int
    object_side: float
    threshold: float
    least_likeness: float
    bundle: Bundle | None = None
    threads: int | None = None

    @classmethod
    def open(cls, model: str | Path, backend: str, threads: int | None, precision: str = "auto") -> "Model":
        bundle, running = open_backend(model, backend, threads, precision)
        manifest = bundle.manifest
        read_out = manifest.object_side, manifest.threshold, manifest.least_likeness
        return cls(running, bundle.id, manifest.channels, manifest.tile, *read_out, bundle, threads)

    def scale_for(self, side: float) -> float:
        """Network pixels per frame pixel, for objects of this many frame pixels a side."""
        return min(self.object_side / side, MAX_SCALE)
