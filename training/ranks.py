"""The processes of a run: one, or as many as `torchrun` started."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from pcsdk.errors import InputError, PcsdkError

Answer = TypeVar("Answer")
PATIENCE = timedelta(hours=2)  # the others wait while the first validates or exports


@contextmanager
def joined(device: str | None) -> Iterator[str]:
    """Join the other processes, if there are any, and give this one's device."""
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no GPU. Check nvidia-smi, or pass --device cpu.")
    if "LOCAL_RANK" not in os.environ or distributed.is_initialized():
        yield device
        return
    if device == "cuda":
        if (local := int(os.environ["LOCAL_RANK"])) >= torch.cuda.device_count():
            raise InputError("There are more processes than GPUs. Give torchrun --nproc-per-node gpu.")
        torch.cuda.set_device(local)
    distributed.init_process_group("nccl" if device == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def world() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if world() > 1 else 0


def announce(line: str) -> None:
    if rank() == 0:
        print(line, flush=True)


def once(work: Callable[[], Answer]) -> Answer:
    """Do something in the first process alone. All get its answer, or its error."""
    if world() == 1:
        return work()
    parcel: list[Any] = [None]
    if rank() == 0:
        try:
            parcel = [work()]
        except PcsdkError as error:
            parcel = [error]
    distributed.broadcast_object_list(parcel)
    if isinstance(parcel[0], PcsdkError):
        raise parcel[0]
    return parcel[0]


def average(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor by its mean over the processes, in one exchange."""
    if world() > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors]) / world()
        distributed.all_reduce(flat)
        for tensor, mean in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(mean.view(tensor.shape))
