"""Run one stage of training, from one model folder to another."""

from dataclasses import replace
from pathlib import Path

import torch

from pcsdk.abacus.generator import open_pair
from pcsdk.abacus.painter import Painter, Repertoire
from pcsdk.abacus.reader import Design, Reader
from pcsdk.errors import InputError
from pcsdk.formats.abacus import COUNTER, GENERATOR, abacus_folder
from pcsdk.io.files import make_folder, write_atomically
from pcsdk.training.abacus.boundary import BOUNDARY, train_boundaries
from pcsdk.training.abacus.cycle import CYCLE, train_cycle
from pcsdk.training.abacus.drawing import DRAWING, teach_drawing
from pcsdk.training.abacus.focusing import FOCUS, teach_focus
from pcsdk.training.abacus.loop import History, Run
from pcsdk.training.abacus.scenes import Stage, plural
from pcsdk.training.abacus.still_lifes import StillLifes
from pcsdk.training.abacus.supervised import SUPERVISED, supervise
from pcsdk.training.logs import LOG
from pcsdk.training.scenes.library import Library

RUNS = {"focus": FOCUS, "supervised": SUPERVISED, "boundary": BOUNDARY, "drawing": DRAWING, "cycle": CYCLE}


class Workshop:
    """`start` is the model to go on from. What a stage does not train is copied from it, so `out` is a whole model."""

    def __init__(self, start: str | None, out: Path, data: Path | None, run: Run, device: str | None) -> None:
        if any((out / name).exists() for name in (COUNTER, GENERATOR)):
            raise InputError(f"{out} holds a model already. Give it as --init, and another folder to write to.")
        self._start, self._out, self._run, self._device = start, out, run, device
        self._stage = Stage(Library(data))
        torch.manual_seed(run.seed)

    def focus(self, design: Design) -> History:
        reader = Reader(replace(design, focus=True), self._device)
        return teach_focus(reader, self._stage, self._saving(reader, COUNTER))

    def supervised(self, design: Design, objectness: bool) -> History:
        reader = Reader.open(self._start, self._device) if self._start else Reader(design, self._device)
        return supervise(reader, self._stage, self._saving(reader, COUNTER), objectness)

    def boundary(self) -> History:
        reader = Reader.open(self._needed, self._device)
        return train_boundaries(reader, self._stage, self._saving(reader, COUNTER))

    def drawing(self, kinds: list[str], most: int = 9, **shape: int) -> History:
        kinds = list(dict.fromkeys(plural(kind.strip().replace("-", " ")) for kind in kinds))
        scenes, reader = StillLifes(self._stage, kinds), Reader.open(self._needed, self._device)
        width = reader.backbone.language.config.hidden_size
        painter = Painter(Repertoire(kinds, most, reader.design.backbone, width, **shape))
        return teach_drawing(painter, reader, scenes, self._saving(painter, GENERATOR))

    def cycle(self) -> History:
        reader, painter = open_pair(self._needed, self._device)
        scenes = StillLifes(self._stage, painter.design.kinds)
        return train_cycle(painter, reader, scenes, self._saving(painter, GENERATOR))

    @property
    def _needed(self) -> str:
        if self._start is None:
            raise InputError("This stage goes on from a model. Give --init abacus, or an earlier stage's folder.")
        return self._start

    def _saving(self, network: Reader | Painter, name: str) -> Run:
        make_folder(self._out)
        others = [abacus_folder(self._start) / other for other in {COUNTER, GENERATOR} - {name} if self._start]

        def save() -> None:
            network.save(self._out / name)
            for other in filter(Path.is_file, others):
                write_atomically(self._out / other.name, other.read_bytes())

        return replace(self._run, log=self._out / LOG, save=save)
