"""What the counter's stages learn from: encoded scenes, descriptions of them, and the map that each should give."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pcsdk.abacus.backbone import Backbone, Seen
from pcsdk.abacus.objectness import SIGMA
from pcsdk.abacus.reader import Ask
from pcsdk.network.windows import Window
from pcsdk.training.abacus.scenes import SIDE, Described, Stage
from pcsdk.training.scenes.chance import Rng
from pcsdk.training.scenes.scene import Group

MAP_WEIGHT = 40  # a map's loss is a mean over cells, most of them empty
LOOK = Window(0, 0, SIDE, SIDE)


class Encoded(NamedTuple):
    scene: Described
    seen: Seen


def encode_scenes(backbone: Backbone, stage: Stage, seed: int, numbers: Iterable[int]) -> list[Encoded]:
    scenes = [stage.look(np.random.default_rng([seed, 1, number])) for number in numbers]
    return list(map(Encoded, scenes, backbone.encode([scene.image for scene in scenes])))


def describe_all(stage: Stage, rng: Rng, batch: Sequence[Encoded], each: int) -> tuple[list[Ask], list[Group]]:
    """Descriptions of each scene, and the objects in view that each is about."""
    asks, groups = [], []
    for picture, (scene, _) in enumerate(batch):
        for text, objects in {(one := stage.describe(rng, scene)).text: one.objects for _ in range(each)}.items():
            asks.append(Ask(picture, text))
            groups.append(objects[LOOK.holds(objects.centres)])
    return asks, groups


def map_loss(logits: Tensor, groups: Sequence[Group]) -> Tensor:
    """The divergence from a Gaussian of height one on each object of a look. One that is centred outside gets none."""
    cells = logits.shape[-1]
    middles, maps = (np.arange(cells) + 0.5) * SIDE / cells, []
    for group in groups:
        group = group[LOOK.holds(group.centres)]
        sigmas = (SIGMA * group.sides).clip(0.6 * SIDE / cells)
        x, y = np.exp(-0.5 * ((middles - group.centres.T[..., None]) / sigmas[:, None]) ** 2)
        maps.append((y[:, :, None] * x[:, None]).max(0, initial=0))
    targets = torch.from_numpy(np.stack(maps)).to(logits)
    least = nn.functional.binary_cross_entropy(targets, targets)
    return nn.functional.binary_cross_entropy_with_logits(logits, targets) - least
