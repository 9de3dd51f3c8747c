"""What training learned, as safetensors files that name their own design."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from pcsdk.errors import BackendError, ModelError
from pcsdk.io.files import inner_file, parse_json, quoted, write_atomically

FORMAT = 1
MAX_BYTES = 4 << 30
_KEY = "pcsdk_abacus"


class Stored(nn.Module):
    """A network that is built from its `design`, a dataclass, and then takes the tensors that were learned."""

    design: Any

    def learned(self) -> dict[str, Tensor]:
        return self.state_dict()

    def save(self, path: Path) -> None:
        tensors = {name: _halved(tensor).cpu().contiguous() for name, tensor in self.learned().items()}
        write_atomically(path, save(tensors, {_KEY: json.dumps({"format": FORMAT, "design": asdict(self.design)})}))


Network = TypeVar("Network", bound=Stored)


def load(path: Path, build: Callable[[dict[str, Any]], Network]) -> Network:
    try:
        with safe_open(inner_file(path.parent, path.name, MAX_BYTES), "pt") as file:
            header = parse_json((file.metadata() or {})[_KEY].encode())
            if header["format"] != FORMAT:
                raise ModelError(f"{path} has format {header['format']!r:.20}, not {FORMAT}. Upgrade pcsdk.")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("it holds NaN or infinity")
        network = build(header["design"])
        if tensors.keys() != network.learned().keys():
            raise ValueError("its weights do not fit its design")
        network.load_state_dict(tensors, strict=False)
    except BackendError:
        raise
    except (OSError, SafetensorError, ValueError, TypeError, KeyError, RuntimeError) as error:
        raise ModelError(
            f"{path} is not a whole ABACUS model ({quoted(error)}). Give abacus, or a folder that `pcsdk abacus` wrote."
        ) from error
    return network.eval()


def _halved(tensor: Tensor) -> Tensor:
    fits = tensor.is_floating_point() and tensor.abs().max() < torch.finfo(torch.float16).max
    return tensor.detach().half() if fits else tensor.detach()
