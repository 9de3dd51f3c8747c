"""Networks as safetensors files that name their own architecture."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from pcsdk.errors import ModelError
from pcsdk.formats.bundle import MODELS, SHIPPED, WEIGHTS
from pcsdk.io.files import write_atomically
from pcsdk.training.network import Architecture, Network

FORMAT = 1
# Far beyond any model that we train, yet small enough to build at once.
_LIMITS = {
    "blocks": range(13),
    "detail": range(16, 2049, 16),
    "kind": range(1, 2049),
    "hidden": range(1, 1025),
    "tile": range(32, 2049, 32),
    "steps": range(1, 65),
}


def check_architecture(shape: Architecture) -> None:
    """A stranger's checkpoint could otherwise ask for any amount of memory or time."""
    for field, allowed in _LIMITS.items():
        if type(value := getattr(shape, field)) is not int or value not in allowed:
            multiple = f"a multiple of {allowed.step} " * (allowed.step > 1)
            raise ValueError(f"{field} must be {multiple}from {allowed.start} to {allowed[-1]}, not {value!r:.20}")
    stages = range(2 if shape.blocks else 3, 5)
    if len(shape.depths) not in stages or not all(type(depth) is int and 0 < depth <= 8 for depth in shape.depths):
        raise ValueError(f"depths must be {stages.start} to 4 numbers from 1 to 8")
    if not (isinstance(shape.name, str) and shape.name.isprintable() and isinstance(shape.replace_token, bool)):
        raise ValueError("name must be text, and replace_token true or false")


def write(path: Path, architecture: Architecture, tensors: dict[str, Tensor], **notes: Any) -> None:
    header = json.dumps({"format": FORMAT, "architecture": asdict(architecture), **notes})
    on_host = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, save(on_host, {"pcsdk": header}))


def read(path: Path) -> tuple[Architecture, dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["pcsdk"])
            if header["format"] != FORMAT:
                raise ModelError(f"{path} has checkpoint format {header['format']}, not {FORMAT}. Upgrade pcsdk.")
            shape = Architecture(**{**header["architecture"], "depths": tuple(header["architecture"]["depths"])})
            check_architecture(shape)
            return shape, {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118 (not a dict)
    except (OSError, SafetensorError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise ModelError(
            f"{path} is not a whole pcsdk checkpoint ({error}). Give {', '.join(SHIPPED)}, a bundle, "
            "or a file that `pcsdk train` wrote."
        ) from error


def save_network(network: Network, path: str | Path, dtype: torch.dtype = torch.float32) -> None:
    weights = {name: w.to(dtype) if w.is_floating_point() else w for name, w in network.state_dict().items()}
    write(Path(path), network.architecture, weights)


def load_network(source: str | Path) -> Network:
    """Load "base", "nano", a checkpoint, or the folder of a bundle or a training run, in float32 and eval mode."""
    path = MODELS / source if source in SHIPPED else Path(source)
    architecture, tensors, _ = read(path / WEIGHTS if path.is_dir() else path)
    network = Network(architecture)
    try:
        network.load_state_dict({name: tensors[name] for name in network.state_dict()})
    except (KeyError, RuntimeError) as error:
        raise ModelError(f"The weights in {path} do not fit their architecture ({error}).") from error
    if not all(weight.isfinite().all() for weight in network.state_dict().values()):
        raise ModelError(f"The weights in {path} hold NaN or infinity. Copy or train the model again.")
    return network.eval()
