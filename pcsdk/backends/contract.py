"""What every back end provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

Arrays = Mapping[str, np.ndarray]
Shape = tuple[int, ...]
Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

PIXELS = "pixels"  # the encoder's input
FEATURES = "features"  # the encoder's output, and an input of the decoder
CELLS = "cells"  # the same in the INT8 graphs, with the channels last


class Backend(ABC):
    """Runs a bundle's two graphs. Safe to call from several threads; the arrays it returns belong to the caller.

    `pixels` is always uint8 BGR of shape (height, width, 3), each side a multiple of 32 and at most the bundle's tile.
    """

    name: str
    precision: str

    @abstractmethod
    def encode(self, pixels: np.ndarray) -> np.ndarray:
        """Return the features as float32 of shape (channels, height / 8, width / 8)."""

    @abstractmethod
    def run(self, pixels: np.ndarray, prompts: Sequence[Arrays]) -> list[Arrays]:
        """Encode once, then decode once for each prompt. The features stay on the device in between.

        A prompt holds the decoder's inputs other than the features; each answer holds its outputs, by name.
        """

    def ask(self, pixels: np.ndarray, prompt_from: Callable[[np.ndarray], Arrays]) -> Arrays:
        """Answer a prompt that is made from these pixels' own features."""
        return self.run(pixels, [prompt_from(self.encode(pixels))])[0]

    def map(self, work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> list[Outcome]:
        """Do jobs that call this back end and are independent of one another, at once if that is faster."""
        return [work(job) for job in jobs]

    @abstractmethod
    def close(self) -> None:
        """Free what the back end holds. Safe to repeat."""


@dataclass(frozen=True)
class Profile:
    """The shapes that a graph takes for its one dynamic input."""

    input: str
    smallest: Shape
    usual: Shape
    largest: Shape


@dataclass(frozen=True)
class GraphFiles:
    """A graph with one input and one output, stored at each precision as a bundle's graphs are."""

    folder: Path
    stage: str
    profile: Profile
    id: str  # changes whenever the graphs or their weights do


class Graph(ABC):
    """Runs `GraphFiles` beside a bundle, on the same kind of back end. Safe to call from several threads."""

    @abstractmethod
    def run(self, array: np.ndarray) -> np.ndarray:
        """Return the output, which belongs to the caller."""

    @abstractmethod
    def close(self) -> None:
        """Free what the graph holds. Safe to repeat."""
