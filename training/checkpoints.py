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

FORMAT = 2  # format 1 is the same without a knower, and so without weights in bytes
STEP = ".step"  # after a weight's name: what one unit of its bytes is worth, in each output channel
_BACKBONES = "encoder.trunk.", "encoder.knower."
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
    if not (isinstance(shape.name, str) and shape.name.isprintable()):
        raise ValueError("name must be text")
    if not (isinstance(shape.replace_token, bool) and isinstance(shape.knower, bool)):
        raise ValueError("replace_token and knower must be true or false")


def write(path: Path, architecture: Architecture, tensors: dict[str, Tensor], **notes: Any) -> None:
    header = json.dumps({"format": FORMAT, "architecture": asdict(architecture), **notes})
    on_host = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, save(on_host, {"pcsdk": header}))


def read(path: Path) -> tuple[Architecture, dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["pcsdk"])
            if header["format"] not in (1, FORMAT):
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
    """At 16 bits a network with a knower would still take 50 MB, so its backbones' matrices are then kept in bytes."""
    in_bytes = _BACKBONES if network.architecture.knower and dtype != torch.float32 else ()
    tensors: dict[str, Tensor] = {}
    for name, weight in network.state_dict().items():
        if name.startswith(in_bytes) and weight.ndim > 1 and len(weight) > 1:
            step = weight.abs().amax(tuple(range(1, weight.ndim)), keepdim=True).clamp(min=1e-10) / 127
            tensors |= {name: (weight / step).round().to(torch.int8), name + STEP: step}
        else:
            tensors[name] = weight.to(dtype) if weight.is_floating_point() else weight
    write(Path(path), network.architecture, tensors)


def load_network(source: str | Path) -> Network:
    """Load "base", "nano", a checkpoint, or the folder of a bundle or a training run, in float32 and eval mode."""
    path = MODELS / source if source in SHIPPED else Path(source)
    architecture, tensors, _ = read(path / WEIGHTS if path.is_dir() else path)
    network = Network(architecture)
    try:
        network.load_state_dict({name: tensors[name] * tensors.get(name + STEP, 1) for name in network.state_dict()})
    except (KeyError, RuntimeError) as error:
        raise ModelError(f"The weights in {path} do not fit their architecture ({error}).") from error
    if not all(weight.isfinite().all() for weight in network.state_dict().values()):
        raise ModelError(f"The weights in {path} hold NaN or infinity. Copy or train the model again.")
    return network.eval()
