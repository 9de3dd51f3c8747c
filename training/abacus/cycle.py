"""Cycle GRPO: the painter draws, the frozen counter counts, and only the painter's LoRA learns."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pcsdk.abacus.backbone import Seen
from pcsdk.abacus.painter import STEPS, Painter, noun, roll
from pcsdk.abacus.read_outs import find_components
from pcsdk.abacus.reader import Ask, Reader, adapters_off
from pcsdk.network.windows import Window
from pcsdk.training.abacus.grpo import advantages, policy_loss
from pcsdk.training.abacus.loop import Figures, History, Run
from pcsdk.training.abacus.still_lifes import StillLifes

CYCLE = Run(updates=160, batch=2, rate=1e-3)
ROLLOUTS = 8
LOOKS_SHARE = 0.3
KL_PENALTY = 0.05
EXAMPLES = 4  # true pictures of each kind that looks are judged against
EXPLORED = 4
LAYING_OUT = STEPS * 6 // 10  # the first steps, which settle how many objects there are


def train_cycle(painter: Painter, reader: Reader, scenes: StillLifes, run: Run = CYCLE) -> History:
    design, rng, dice = painter.design, np.random.default_rng([run.seed, 3]), torch.Generator().manual_seed(run.seed)
    examples = {
        kind: reader.backbone.encode([scenes.compose(rng, design.most, kind).image for _ in range(EXAMPLES)])
        for kind in design.kinds
    }
    meaning_of = {text: reader.understand(text) for text in design.texts}
    for name, weight in painter.named_parameters():
        weight.requires_grad_("lora_" in name)

    def step(_update: int) -> Figures:
        asked = rng.integers(1, design.most + 1, run.batch).repeat(ROLLOUTS)
        kinds = rng.choice(design.kinds, run.batch).repeat(ROLLOUTS).tolist()
        meanings = torch.stack(
            [meaning_of[design.text(*request)] for request in zip(asked.tolist(), kinds, strict=True)]
        )
        # A group shares its noise in all but a few steps, so that those alone answer for the rewards.
        noise, explored = roll(dice, run.batch).repeat_interleave(ROLLOUTS, 1), rng.choice(LAYING_OUT, EXPLORED, False)
        noise[(1 + explored).tolist()] = roll(dice, len(asked))[explored.tolist()]
        frames, steps = painter.draw(meanings, noise)
        pictures = reader.backbone.encode(frames)
        with torch.no_grad():
            maps = reader(pictures, [Ask(index, noun(kind)) for index, kind in enumerate(kinds)]).objectness.sigmoid()
        counts = [len(find_components(one, Window.of(frames[0]))) for one in maps.cpu().numpy()]
        errors = meanings.new_tensor(np.abs(counts - asked))
        looks = torch.stack([looks_reward(one, examples[kind]) for one, kind in zip(pictures, kinds, strict=True)])
        count_gain, looks_gain = (
            advantages(reward.view(-1, ROLLOUTS)).flatten() for reward in ((-errors).exp(), looks)
        )
        log_odds, divergence = torch.zeros(2, len(errors)).to(errors)
        for time, before, after in [steps[index] for index in explored]:
            with torch.no_grad(), adapters_off(painter):
                reference, _ = painter.next_latents(before, time, meanings)
            mean, deviation = painter.next_latents(before, time, meanings)
            log_odds = log_odds - ((after - mean) / deviation).square().sum((1, 2, 3)) / 2
            divergence = divergence + ((mean - reference) / deviation).square().sum((1, 2, 3)) / 2
        loss = policy_loss(log_odds, count_gain + LOOKS_SHARE * looks_gain, divergence, KL_PENALTY)
        figures = {"exact": errors == 0, "error": errors, "looks": looks, "kl": divergence}
        return {"loss": loss, **{name: values.float().mean() for name, values in figures.items()}}

    return run.optimise("cycle", [(painter.parameters(), 1)], step)


def looks_reward(picture: Seen, examples: Sequence[Seen]) -> Tensor:
    """How like a true picture's patches the strangest tenth of a drawing's are, to the frozen encoder."""
    drawn, true = (
        nn.functional.normalize(torch.cat([one.patches.flatten(1) for one in some], 1).float(), dim=0)
        for some in ([picture], examples)
    )
    likeness = (drawn.T @ true).amax(1)
    return likeness.topk(max(len(likeness) // 10, 1), largest=False).values.mean()
