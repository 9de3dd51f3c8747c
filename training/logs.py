"""A run's figures, as JSON lines and for TensorBoard."""

import json
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

LOG = "log.jsonl"
BOARD = "tensorboard"


class Log:
    def __init__(self, folder: Path, updates: int) -> None:
        self._file = folder / LOG
        # The purge hides what a killed run logged after its last checkpoint.
        self._board = SummaryWriter(str(folder / BOARD), purge_step=updates + 1)

    def plot(self, updates: int, **figures: float) -> None:
        for name, value in figures.items():
            self._board.add_scalar(name, value, updates)

    def write(self, **figures: float) -> None:
        self._board.flush()
        with self._file.open("a") as file:
            print(json.dumps(figures), file=file)

    def close(self) -> None:
        self._board.close()
