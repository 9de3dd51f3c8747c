"""Time calls side by side."""

import time
from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
from tqdm import tqdm

Call = Callable[[], object]
Name = TypeVar("Name")
WARM_UP = 2


def time_calls(calls: Mapping[Name, Call], runs: int, warm_up: int = WARM_UP) -> dict[Name, np.ndarray]:
    """Milliseconds of each run. The calls take turns, so that a busy spell slows them all alike."""
    times: dict[Name, list[float]] = {name: [] for name in calls}
    for _ in tqdm(range(warm_up + runs), "Timing", unit="round", disable=None, leave=False):
        for name, call in calls.items():
            begun = time.perf_counter()
            call()
            times[name].append((time.perf_counter() - begun) * 1000)
    return {name: np.array(values[warm_up:]) for name, values in times.items()}


def summary(milliseconds: np.ndarray) -> dict[str, float]:
    figures = {f"p{share}_ms": float(np.percentile(milliseconds, share)) for share in (50, 95, 99)}
    return {**figures, "per_second": float(1000 / milliseconds.mean())}
