"""A shortcut for short runs: a small network that marks, in the picture tokens, what a description fits.

The language model's attention does not learn that from the few thousand scenes that a CPU can show it.
"""

import torch
from torch import Tensor, nn

SEEN, WIDTH = 80, 32
LOUDNESS = 0.3  # of the picture tokens' own


class Focus(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.see = nn.Sequential(nn.Dropout(0.1), *_layer(channels, SEEN, 1), *_layer(SEEN, SEEN, 3, groups=2)[:2])
        self.hear = nn.Sequential(
            nn.BatchNorm1d(width, affine=False),
            nn.Linear(width, 96),
            nn.LayerNorm(96),
            nn.GELU(),
            nn.Linear(96, SEEN + 2),
        )
        self.match = nn.Sequential(
            *_layer(2 * (SEEN + 2), WIDTH, 1), *_layer(WIDTH, WIDTH, 3), *_layer(WIDTH, WIDTH, 3)
        )

    def forward(self, patches: Tensor, pictures: list[int], words: Tensor) -> Tensor:
        """For each description's `words`, features of the picture whose index is in `pictures`."""
        seen = self.see(patches)
        sides = torch.linspace(-6, 6, seen.shape[-1]).tanh().to(seen)  # a convolution knows no left or right
        places = torch.stack(torch.meshgrid(sides, sides, indexing="ij")).expand(len(seen), -1, -1, -1)
        seen = torch.cat([seen, places], 1)[pictures]
        return self.match(torch.cat([seen, seen * self.hear(words)[..., None, None]], 1))


class Marker(nn.Module):
    """Adds to each picture token the focus's features under it, and their mean over the picture. It starts at zero."""

    def __init__(self, width: int, grid: int) -> None:
        super().__init__()
        self.near = nn.Sequential(nn.AdaptiveAvgPool2d(2 * grid), nn.PixelUnshuffle(2), *_writer(4 * WIDTH, width))
        self.whole = nn.Sequential(nn.AdaptiveAvgPool2d(1), *_writer(WIDTH, width))

    def forward(self, tokens: Tensor, features: Tensor) -> Tensor:
        marks = (self.near(features) + self.whole(features)).flatten(2).transpose(1, 2)
        return tokens + LOUDNESS * tokens.std((1, 2), keepdim=True) * marks


def _writer(given: int, made: int) -> list[nn.Module]:
    write = nn.Conv2d(given, made, 1, bias=False)
    nn.init.zeros_(write.weight)
    return [nn.BatchNorm2d(given, affine=False), write]


def _layer(given: int, made: int, side: int, groups: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(given, made, side, padding="same", groups=groups, bias=False), nn.BatchNorm2d(made), nn.GELU()]
