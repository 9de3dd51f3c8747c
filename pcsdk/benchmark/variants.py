"""The ways to run a model: each back end, precision and number of steps."""

import logging
import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pcsdk.benchmark.machine import peak_megabytes
from pcsdk.benchmark.scenes import counting_call, scene
from pcsdk.counter import Counter
from pcsdk.errors import PcsdkError, require
from pcsdk.formats.bundle import INT8, Bundle
from pcsdk.network.model import Model

EVERY_WAY = (("cpu", INT8), ("cpu", "fp32"), ("cuda", "auto"), ("tensorrt", "auto"))

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Variant:
    name: str
    steps: int
    folder: Path
    model: Model


def open_variants(
    name: str, ways: Sequence[tuple[str, str]], steps: Sequence[int], threads: int | None, scratch: Path
) -> Iterator[Variant]:
    """Of several ways, those that do not work here are passed over. Other steps are exported into `scratch`."""
    bundle = Bundle.open(name)
    for number in steps or [bundle.manifest.steps]:
        folder = bundle.folder
        if number != bundle.manifest.steps:
            folder, network = scratch / f"{bundle.id}-{number}", require("pcsdk.training", "train").load_network(name)
            require("pcsdk.export", "train").export_bundle(network, folder, number, replace=True)
        for backend, precision in ways:
            try:
                yield Variant(name, number, folder, Model.open(folder, backend, threads, precision))
            except PcsdkError as error:
                if len(ways) == 1:
                    raise
                log.warning("Not timing %s on %s: %s", name, backend, error)


def peak_alone(variant: Variant, size: tuple[int, int], object_side: int) -> float | None:
    """Megabytes, in a new process that does nothing but count the scene."""
    backend = variant.model.backend
    way = backend.name, variant.model.threads, backend.precision if backend.name == "cpu" else "auto"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_peak, variant.folder, way, size, object_side).result()


def _peak(folder: Path, way: tuple[str, int | None, str], size: tuple[int, int], object_side: int) -> float | None:
    count = counting_call(Counter(Model.open(folder, *way)), *scene(*size, object_side))
    for _ in range(2):  # the runtime plans its memory anew for the second
        count()
    return peak_megabytes()
