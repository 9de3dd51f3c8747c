"""Boundary-aware GRPO: the counter answers for each quadrant of a crowded scene, as it does when zoom splits one."""

from dataclasses import replace

import numpy as np
import torch

from pcsdk.abacus.reader import Ask, Reader
from pcsdk.network.windows import Window
from pcsdk.training.abacus.grpo import advantages, policy_loss
from pcsdk.training.abacus.lessons import MAP_WEIGHT, map_loss
from pcsdk.training.abacus.loop import Figures, History, Run
from pcsdk.training.abacus.ownership import Rewards, nested_rewards, take_census
from pcsdk.training.abacus.scenes import Stage

BOUNDARY = Run(updates=200, batch=2, rate=2e-4)
ROLLOUTS = 32
SHARES = np.array([1, 0.5, 0.5])  # of each of the rewards
KL_PENALTY = 0.1


def train_boundaries(reader: Reader, stage: Stage, run: Run = BOUNDARY) -> History:
    """Only the LoRA learns. The objectness loss stays on, or the attention would drift from its alignment."""
    reference = {name: weight.detach().clone() for name, weight in reader.learned().items() if "lora_" in name}
    rng = np.random.default_rng([run.seed, 2])

    def step(_: int) -> Figures:
        frames: list[np.ndarray] = []
        asks, groups, censuses = [], [], []
        for scene in (stage.crowd(rng) for _ in range(run.batch)):
            quadrants = Window.of(scene.image).split(2, 2)
            while "place" in (about := stage.describe(rng, scene)).form:  # zoom asks a quadrant only what to count
                pass
            censuses.append(take_census(about.objects, quadrants))
            asks += [Ask(len(frames) + index, about.text) for index in range(4)]
            groups += [replace(about.objects, centres=about.objects.centres - one.corner) for one in quadrants]
            frames += [scene.image[one.slices] for one in quadrants]
        pictures = reader.backbone.encode(frames)
        with torch.no_grad():
            before = torch.func.functional_call(reader, reference, (pictures, asks)).odds
        odds, objectness = reader(pictures, asks)
        counts = odds.exp().multinomial(ROLLOUTS, replacement=True)
        by_scene = zip(counts.view(-1, 4, ROLLOUTS).cpu().numpy(), censuses, strict=True)
        rewards = np.stack([np.stack(nested_rewards(*pair)) for pair in by_scene], 1)
        advantage = advantages(odds.new_tensor(np.tensordot(SHARES, rewards, 1))).flatten(0, 1)
        divergence = (odds.exp() * (odds - before)).sum(1, keepdim=True)
        loss = policy_loss(odds.gather(1, counts), advantage, divergence, KL_PENALTY)
        loss = loss + MAP_WEIGHT * map_loss(objectness, groups)
        means = dict(zip(Rewards._fields, rewards.mean((1, 2, 3)).tolist(), strict=True))
        return {"loss": loss, "kl": divergence.mean(), **means}

    return run.optimise("boundary", [(reader.backbone.parameters(), 1)], step)
