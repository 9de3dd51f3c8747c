"""The generator's training pictures: a known number of one kind, apart, on a plain ground."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pcsdk.abacus.painter import SIDE
from pcsdk.errors import InputError
from pcsdk.training.abacus.scenes import Stage, plural, spread
from pcsdk.training.scenes.canvas import Canvas
from pcsdk.training.scenes.chance import Rng, pick, smooth_noise
from pcsdk.training.scenes.scene import Scene

SIZE = 0.19 * SIDE


class StillLifes:
    """Kinds are named in the plural."""

    def __init__(self, stage: Stage, kinds: Sequence[str]) -> None:
        self._sprites: dict[str, list[np.ndarray]] = defaultdict(list)
        for kind in stage.kinds:
            self._sprites[plural(kind.name)] += kind.sprites
        if missing := [name for name in kinds if name not in self._sprites]:
            some = ", ".join(kind.name for kind in stage.kinds[:: len(stage.kinds) // 8])
            raise InputError(f"No cut-outs are named {', '.join(missing)}. Some that are: {some}.")

    def compose(self, rng: Rng, count: int, kind: str) -> Scene:
        places = np.empty((0, 2))
        while len(places) < count:
            places = spread(rng, count, 0.62 * SIZE, SIDE - 0.62 * SIZE, 1.15 * SIZE)
        tint = rng.uniform(195, 235) + rng.normal(0, 8, 3)
        ground = tint + 24 * (smooth_noise(rng, (SIDE, SIDE), 2)[..., None] - 0.5)
        canvas, sprite = Canvas(rng, ground.clip(0, 255).astype(np.uint8), squash=0), pick(rng, self._sprites[kind])
        for x, y in places:
            canvas.paste(kind, sprite, SIZE, np.array([x, y, 1, 0, 1]))
        image, groups = canvas.finish()
        return Scene(image, [groups[kind]], {kind}, photographic=False)
