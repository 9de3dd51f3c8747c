"""The training loop, and the state that lets it resume."""

import copy
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from tqdm import tqdm

from pcsdk.errors import InputError, ModelError
from pcsdk.formats.bundle import MANIFEST, WEIGHTS
from pcsdk.io.files import make_folder
from pcsdk.training import checkpoints, ranks
from pcsdk.training.batches import Batch, Batches
from pcsdk.training.logs import Log
from pcsdk.training.network import Architecture, Network
from pcsdk.training.objective import Objective, fastest_precision
from pcsdk.training.recipe import Recipe
from pcsdk.training.scenes.library import Library
from pcsdk.training.scenes.own import OwnScenes

STATE = "state.safetensors"
Validator = Callable[[Network], float]
_BAR = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"


class Trainer:
    """Trains into a folder. If the folder holds an unfinished run of the same recipe, that run carries on.

    Under `torch.distributed`, every process makes one, and the first does the writing.
    """

    def __init__(self, network: Network, recipe: Recipe, folder: Path, device: str | None = None) -> None:
        self.recipe, self.folder = recipe, folder
        self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self.network = network.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        if recipe.freeze != "none":
            _freeze(network, [network.encoder] if recipe.freeze == "encoder" else network.encoder.early_layers())
        self.average = copy.deepcopy(self.network).eval()
        self._averaged = _changing(self.average), _changing(self.network)
        self.optimiser = _optimiser(self.network)
        self.updates, self.scenes, self.seconds = 0, 0, 0.0
        self.precision = fastest_precision(self.device)
        self._objective = Objective(recipe, self.precision, copy.deepcopy(self.average) if recipe.retain else None)
        self._scaler = torch.GradScaler(self.device.type, 2.0**10, enabled=self.precision == torch.float16)
        make_folder(folder)
        if (folder / STATE).exists():
            self._resume()
        elif (folder / WEIGHTS).exists() or (folder / MANIFEST).exists():
            raise InputError(f"{folder} already holds a model. Train into another folder.")
        if ranks.once(lambda: self.updates) != self.updates:
            raise InputError(f"{folder} differs between the machines. Train into a folder that they share.")

    @property
    def progress(self) -> float:
        return self.updates / self.recipe.updates if self.recipe.updates else self.seconds / 60 / self.recipe.minutes

    def run(
        self,
        library: Library,
        validate: Validator | None = None,
        workers: int = 0,
        save_every: float = 60,
        own: OwnScenes | None = None,
        until: float = 1,
    ) -> Network:
        """Train, saving every `save_every` seconds and validating after each quarter. Returns the weight average."""
        recipe, first = self.recipe, ranks.rank() == 0
        settings = recipe.batch * 256**2, recipe.sides, recipe.photo_share, recipe.contrastive, recipe.seed
        stream = Batches(library, *settings, self.updates, own, ranks.rank(), recipe.crop_share)
        start = "fork" if workers and sys.platform == "linux" else None  # otherwise each worker copies the library
        pinned = self.device.type == "cuda"
        batches = iter(DataLoader(stream, None, num_workers=workers, pin_memory=pinned, multiprocessing_context=start))
        saved, losses = self.seconds, []
        with ExitStack() as stack:
            bar = stack.enter_context(tqdm(total=100, bar_format=_BAR, initial=self._percent(), disable=not first))
            log = stack.enter_context(closing(Log(self.folder, self.updates))) if first else None
            while self.progress < until:
                begun, quarter = time.monotonic(), int(self.progress * 4)
                loss = self._update(next(batches).to(self.device))
                # Every process must see the same clock, or one would stop before the others.
                shared = torch.stack([loss, loss.new_tensor(time.monotonic() - begun)])
                ranks.average([shared])
                losses.append(shared[0].item())
                self.seconds += shared[1].item()
                if not log:
                    continue
                bar.update(self._percent() - bar.n)
                log.plot(self.updates, loss=losses[-1], rate=recipe.rate * self._pace())
                due = int(self.progress * 4) > quarter
                if due or self.seconds > saved + save_every or self.progress >= until:
                    figures = {"scenes": self.scenes, "loss": round(sum(losses) / len(losses), 4)}
                    self._save()
                    if validate and due:
                        figures["error"] = round(validate(self.average), 4)
                        log.plot(self.updates, error=figures["error"])
                        bar.write(f"{self._percent()}%: validation error {figures['error']:.1%}")
                    log.write(updates=self.updates, seconds=round(self.seconds), **figures)
                    bar.set_postfix(figures)
                    saved, losses = self.seconds, []
        # A kill may have come between the two files.
        ranks.once(lambda: checkpoints.save_network(self.average, self.folder / WEIGHTS))
        return self.average

    def _percent(self) -> int:
        return min(int(self.progress * 100), 100)

    def _pace(self) -> float:
        return min(self.updates / 40, 1) * min(max(1 - self.progress, 0.01) / 0.7, 1)

    def _update(self, batch: Batch) -> Tensor:
        network, recipe = self.network, self.recipe
        torch.manual_seed(recipe.seed * 1_000_003 + self.updates + (ranks.rank() << 52))
        loss = self._objective(network, batch)
        self.updates, self.scenes = self.updates + 1, self.scenes + len(batch.pixels) * ranks.world()
        for group in self.optimiser.param_groups:
            group["lr"] = recipe.rate * group["share"] * self._pace()
        self._scaler.scale(loss).backward()
        ranks.average([weight.grad for weight in network.parameters() if weight.grad is not None])
        self._scaler.unscale_(self.optimiser)
        # In float16 an overflow is routine: the scaler skips that update.
        if not nn.utils.clip_grad_norm_(network.parameters(), 2.0).isfinite() and not self._scaler.is_enabled():
            raise InputError(f"Training diverged at update {self.updates}. Train into another folder at a lower rate.")
        self._scaler.step(self.optimiser)
        self._scaler.update()
        self.optimiser.zero_grad()
        torch._foreach_lerp_(*self._averaged, max(10 / (self.updates + 9), 0.002))
        return loss.detach()

    def _save(self) -> None:
        tensors = dict(self.average.state_dict())  # under their plain names, so that the state is a checkpoint too
        tensors |= {f"live/{name}": weight for name, weight in self.network.state_dict().items()}
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": moment for name, moment in moments.items()}
        reached = [self.updates, self.scenes, self.seconds]
        checkpoints.write(
            self.folder / STATE, self.network.architecture, tensors, recipe=asdict(self.recipe), at=reached
        )
        checkpoints.save_network(self.average, self.folder / WEIGHTS)

    def _resume(self) -> None:
        architecture, tensors, header = checkpoints.read(self.folder / STATE)
        try:
            self._restore(architecture, tensors, header)
        except InputError:
            raise
        except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
            raise ModelError(
                f"{self.folder / STATE} is not a run's state ({error}). Train into another folder."
            ) from error

    def _restore(self, architecture: Architecture, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
        before = Recipe(**{**header["recipe"], "sides": tuple(header["recipe"]["sides"])})
        longer = replace(before, minutes=self.recipe.minutes, updates=self.recipe.updates)
        if longer != self.recipe or architecture != self.network.architecture:
            raise InputError(
                f"{self.folder} holds a run of {architecture.name} with other settings: {before}. "
                "Repeat those to resume it, or train into another folder."
            )
        updates, scenes, seconds = header["at"]
        self.updates, self.scenes, self.seconds = int(updates), int(scenes), float(seconds)
        self.average.load_state_dict({name: tensors[name] for name in self.average.state_dict()})
        self.network.load_state_dict({name: tensors[f"live/{name}"] for name in self.network.state_dict()})
        weights = [weight for group in self.optimiser.param_groups for weight in group["params"]]
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in tensors.items():
            if key.startswith("optimiser/"):
                _, index, name = key.split("/")
                # The fused optimiser needs each moment laid out in memory as its weight is.
                moments[int(index)][name] = (
                    torch.empty_like(weights[int(index)]).copy_(tensor) if tensor.ndim else tensor
                )
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})


def _freeze(network: Network, layers: list[nn.Module | nn.Parameter]) -> None:
    for layer in layers:
        layer.requires_grad_(False)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):  # a small batch's statistics are too noisy to improve a trained model
            module.eval()


def _changing(network: Network) -> list[Tensor]:
    weights = [weight.detach() for weight in network.parameters() if weight.requires_grad]
    return weights + [statistic for statistic in network.buffers() if statistic.is_floating_point()]


def _optimiser(network: Network) -> torch.optim.Optimizer:
    """Pretrained backbones learn more slowly than the layers on top, so that they keep what they know."""
    groups = defaultdict(list)
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            share = 0.05 if "transformer" in name else 0.4 if "trunk" in name else 2 if "decoder" in name else 1
            groups[share, weight.ndim > 1].append(weight)
    return torch.optim.AdamW(
        [{"params": ws, "share": share, "weight_decay": 0.05 * decays} for (share, decays), ws in groups.items()],
        betas=(0.9, 0.98),
        fused=True,
    )
