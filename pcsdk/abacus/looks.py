"""Passes of the counter's network over regions of one frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from pcsdk.abacus.backbone import Seen
from pcsdk.abacus.reader import Ask, Reader
from pcsdk.network.windows import Window

EVERYTHING = "objects"  # the description that all kinds meet
KEPT = 128  # encoded regions, of a megabyte each


class Look(NamedTuple):
    number: int  # as the network wrote it
    objectness: np.ndarray


class Looks:
    """Descriptions share the encodings of the latest regions."""

    def __init__(self, reader: Reader, frame: np.ndarray) -> None:
        self.reader, self.frame = reader, frame
        self._seen: dict[Window, Seen] = {}
        self._looks: dict[tuple[Window, str], Look] = {}

    def __getitem__(self, key: tuple[Window, str]) -> Look:
        self.prepare([key[0]], [key[1]])
        return self._looks[key]

    @torch.no_grad()
    def prepare(self, regions: Sequence[Window], texts: Sequence[str]) -> None:
        wanted = [
            (region, text) for region in regions for text in dict.fromkeys(texts) if (region, text) not in self._looks
        ]
        if not wanted:
            return
        if new := [region for region in regions if region not in self._seen]:
            self._seen |= zip(new, self.reader.backbone.encode([self.frame[one.slices] for one in new]), strict=True)
        asks = [Ask(regions.index(region), text) for region, text in wanted]
        reading = self.reader([self._seen[region] for region in regions], asks)
        self._looks |= zip(wanted, map(Look, reading.numbers, reading.objectness.sigmoid().cpu().numpy()), strict=True)
        self._seen = dict(list(self._seen.items())[-KEPT:])
