"""Teach the counter to write the count, and to attend to the objects that it counts."""

from contextlib import ExitStack

import numpy as np
from torch import nn

from pcsdk.abacus.reader import MOST, Reader
from pcsdk.training.abacus.lessons import MAP_WEIGHT, describe_all, encode_scenes, map_loss
from pcsdk.training.abacus.loop import Figures, History, Run
from pcsdk.training.abacus.scenes import Stage

SUPERVISED = Run(updates=500, batch=8, rate=1e-3)
DESCRIPTIONS = 2  # of each scene
FRESH = 8  # how much faster than the LoRA the parts learn that start from nothing


def supervise(reader: Reader, stage: Stage, run: Run = SUPERVISED, objectness: bool = True) -> History:
    """Without `objectness`, the map's loss still fits the alignment, but does not reach the attention."""
    rng = np.random.default_rng([run.seed, 4])
    fresh = nn.ModuleList(filter(None, [reader.alignment, reader.marker])).train()

    def step(update: int) -> Figures:
        batch = encode_scenes(reader.backbone, stage, run.seed, range(update * run.batch, (update + 1) * run.batch))
        asks, groups = describe_all(stage, rng, batch, DESCRIPTIONS)
        reading = reader([one.seen for one in batch], asks)
        text = -reading.odds[range(len(asks)), [min(len(group), MOST) for group in groups]].mean()
        heat = map_loss(reading.objectness, groups)
        return {"loss": text + MAP_WEIGHT * heat, "text": text, "objectness": heat}

    with ExitStack() as stack:
        stack.callback(fresh.eval)
        if not objectness:
            stack.enter_context(reader.alignment.register_forward_pre_hook(lambda _, given: (given[0].detach(),)))
        return run.optimise("supervised", [(reader.backbone.parameters(), 1), (fresh.parameters(), FRESH)], step)
