"""Teach the focus by itself. With no language model to run, it meets far more descriptions a second."""

import numpy as np
from torch import nn
from tqdm import trange

from pcsdk.abacus.focus import WIDTH
from pcsdk.abacus.reader import Reader
from pcsdk.training.abacus.lessons import MAP_WEIGHT, Encoded, describe_all, encode_scenes, map_loss
from pcsdk.training.abacus.loop import Figures, History, Run
from pcsdk.training.abacus.scenes import Stage

FOCUS = Run(updates=7000, batch=8, rate=6e-3)
DESCRIPTIONS = 6  # of each scene
SHOWINGS = 14  # of each scene, as encoding one costs far more than learning from it
POOL = 4000  # scenes that are held at a time, in 4 GB


def teach_focus(reader: Reader, stage: Stage, run: Run = FOCUS) -> History:
    """Two linear probes, which are then thrown away, must read the map and the count from the focus's features."""
    assert reader.focus is not None
    where, total = nn.Sequential(nn.Conv2d(WIDTH, 4, 1), nn.PixelShuffle(2)), nn.Conv2d(WIDTH, 1, 1)
    nn.init.constant_(where[0].get_parameter("bias"), -3)
    learning = nn.ModuleList([reader.focus, where, total]).to(reader.backbone.device).train()
    rng, pool = np.random.default_rng([run.seed, 0]), list[Encoded]()
    held = max(min(POOL, run.updates * run.batch // SHOWINGS), run.batch)

    def step(update: int) -> Figures:
        turn, slot = divmod(update, held * SHOWINGS // run.batch)
        if slot == 0:
            pool.clear()
            for first in trange(turn * held, (turn + 1) * held, run.batch, desc="encoding", disable=None, leave=False):
                pool.extend(encode_scenes(reader.backbone, stage, run.seed, range(first, first + run.batch)))
        batch = [pool[index] for index in rng.choice(len(pool), run.batch, replace=False)]
        asks, groups = describe_all(stage, rng, batch, DESCRIPTIONS)
        features = reader.focused([one.seen for one in batch], asks)
        true = features.new_tensor(list(map(len, groups)))
        errors = (20 * total(features).mean((1, 2, 3)) - true).abs()
        heat = map_loss(where(features)[:, 0], groups)
        return {"loss": MAP_WEIGHT * heat + (errors / (true + 3)).mean(), "map": heat, "error": errors.median()}

    history = run.optimise("focus", [(learning.parameters(), 1)], step)
    learning.eval()
    return history
