"""Write a network as a bundle."""

import logging
import tempfile
from itertools import product
from pathlib import Path

import torch
from tqdm import tqdm

from pcsdk.errors import InputError
from pcsdk.export.graphs import write_graph
from pcsdk.export.int8 import write_int8_graphs
from pcsdk.export.names import Naming
from pcsdk.export.parity import TOLERANCES, check_parity, int8_difference
from pcsdk.formats.bundle import ALL_FILES, INT8, INT8_FILES, MANIFEST, PRECISIONS, STAGES, WEIGHTS, Bundle
from pcsdk.io.files import make_folder
from pcsdk.training.checkpoints import load_network, save_network
from pcsdk.training.inference import read_out
from pcsdk.training.network import Network

MAX_STEPS = 8

log = logging.getLogger(__name__)


def export_bundle(
    network: Network, folder: Path, steps: int | None = None, replace: bool = False, naming: Naming | None = None
) -> dict[str, float]:
    """Write the bundle only if it agrees with PyTorch, and return the worst difference at each precision."""
    shape = network.architecture
    steps = shape.steps if steps is None else steps
    if not 1 <= steps <= MAX_STEPS:
        raise InputError(f"Steps must be from 1 to {MAX_STEPS}, not {steps}.")
    _check_destination(folder, replace)
    make_folder(folder)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as name:
        draft = Path(name)
        save_network(network, draft / WEIGHTS, torch.float16)
        rounded = load_network(draft)
        for stage, precision in tqdm(list(product(STAGES, PRECISIONS)), "Tracing", unit="graph", disable=None):
            write_graph(rounded, stage, precision, steps, draft / WEIGHTS)
        settings = {"name": shape.name, "channels": shape.channels, "steps": steps, "tile": shape.tile}
        settings |= read_out(shape)
        differences = check_parity(rounded, Bundle.seal(draft, **settings))
        write_int8_graphs(rounded, draft)
        if (difference := int8_difference(rounded, Bundle.seal(draft, **settings))) <= TOLERANCES[INT8]:
            differences[INT8] = difference
        else:
            log.warning("At 8 bits these weights are off by %.2g, so the bundle will use FP32 on a CPU.", difference)
            for file in INT8_FILES:
                (draft / file).unlink()
        bundle = Bundle.seal(draft, **settings)
        if naming:
            naming.store(draft)
            bundle = Bundle.seal(draft, **settings, names=naming.names)
        for file in (*bundle.manifest.sha256, MANIFEST):
            (draft / file).replace(folder / file)
    for file in set(ALL_FILES) - bundle.manifest.sha256.keys():  # left by the bundle that this one replaces
        (folder / file).unlink(missing_ok=True)
    return differences


def _check_destination(folder: Path, replace: bool) -> None:
    if (folder / MANIFEST).exists():
        if not replace:
            raise InputError(f"{folder} already holds a bundle. Choose another folder, or pass --replace.")
    elif folder.is_file() or any((folder / file).exists() for file in ALL_FILES):
        raise InputError(f"{folder} holds files that the bundle would overwrite. Choose another folder.")
