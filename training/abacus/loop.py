"""The update loop that every stage shares."""

import json
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from tqdm import trange

from pcsdk.errors import InputError, ModelError

Figures = dict[str, Tensor | float]  # "loss" is minimised, and all are logged
History = list[dict[str, float]]
WARM_UP = 0.04
SAVE_SECONDS = 600


@dataclass(frozen=True)
class Run:
    updates: int
    batch: int
    rate: float
    seed: int = 0
    log: Path | None = None
    save: Callable[[], None] | None = None  # called every ten minutes, at the end, and on Ctrl-C

    def __post_init__(self) -> None:
        if not (min(self.updates, self.batch) > 0 and 0 < self.rate < math.inf and 0 <= self.seed < 2**32):
            raise InputError("Updates, batch and rate must be above zero, and the seed from 0 to 2^32.")

    def optimise(
        self, stage: str, weights: Sequence[tuple[Iterable[Tensor], float]], step: Callable[[int], Figures]
    ) -> History:
        """AdamW, with a short warm-up and a linear decay. Each group of weights comes with its multiple of the rate."""
        groups = [([one for one in some if one.requires_grad], times * self.rate) for some, times in weights]
        optimiser = torch.optim.AdamW(
            [{"params": some, "lr": rate} for some, rate in groups], betas=(0.9, 0.98), weight_decay=0, fused=True
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, self._pace)
        history: History = []
        start = saved = time.monotonic()
        try:
            for update in (bar := trange(self.updates, desc=stage, disable=None, leave=False)):
                figures = step(update)
                torch.autograd.backward(torch.as_tensor(figures["loss"]))
                if not torch.nn.utils.clip_grad_norm_([one for some, _ in groups for one in some], 1).isfinite():
                    raise ModelError(f"The {stage} stage diverged at update {update + 1}. Lower the rate.")
                optimiser.step()
                optimiser.zero_grad()
                schedule.step()
                history.append({name: round(torch.as_tensor(value).item(), 5) for name, value in figures.items()})
                bar.set_postfix(history[-1])
                self._write(stage=stage, update=update + 1, seconds=round(time.monotonic() - start, 1), **history[-1])
                if self.save and (time.monotonic() - saved > SAVE_SECONDS or update + 1 == self.updates):
                    self.save()
                    saved = time.monotonic()
        except KeyboardInterrupt:
            if self.save:
                self.save()
            raise
        return history

    def _pace(self, update: int) -> float:
        return min((update + 1) / (WARM_UP * self.updates), 1, 1.5 * (1 - update / self.updates))

    def _write(self, **figures: float | str) -> None:
        if self.log:
            with self.log.open("a") as file:
                print(json.dumps(figures), file=file)
