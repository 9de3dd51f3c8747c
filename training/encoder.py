"""The encoder: pixels to features. It never sees the prompt."""

import math

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

DINO = "vit_small_patch14_reg4_dinov2.lvd142m"
RESNET = "resnet18.a1_in1k"
PATCH, HEAD_WIDTH = 16, 64
KNOWER_PATCH = 20  # pixels to a token: all twelve blocks then take about as long as base's six
MEAN, SPREAD = 114.5, 57.6  # of pixel values


def conv(inputs: int, outputs: int, dilation: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


class Trunk(nn.Module):
    """The first `depths[i]` blocks of each ResNet-18 stage."""

    def __init__(self, depths: tuple[int, ...], pretrained: bool) -> None:
        super().__init__()
        layers = dict(timm.create_model(RESNET, pretrained=pretrained).named_children())
        self.stem = nn.Sequential(*(layers[name] for name in ("conv1", "bn1", "act1", "maxpool")))
        self.stages = nn.ModuleList(
            nn.Sequential(*list(layers[f"layer{number}"].children())[:depth]) for number, depth in enumerate(depths, 1)
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        x = self.stem(x)
        return [x := stage(x) for stage in self.stages]


class Transformer(nn.Module):
    """The first blocks of DINOv2-S. Positions are cropped, not resized, so `tile` is the longest side it takes."""

    def __init__(self, depth: int, tile: int, pretrained: bool) -> None:
        super().__init__()
        dino = timm.create_model(DINO, pretrained=pretrained, patch_size=PATCH, img_size=tile)
        weights = dino.state_dict()
        self.patches = dino.get_submodule("patch_embed.proj")
        self.blocks = nn.ModuleList(list(dino.get_submodule("blocks").children())[:depth])
        self.positions = nn.Parameter(weights["pos_embed"].unflatten(1, (tile // PATCH, -1)))
        self.prefix = nn.Parameter(torch.cat([weights["cls_token"], weights["reg_token"]], 1))
        self.channels = 2 * self.prefix.shape[2]

    def forward(self, x: Tensor) -> Tensor:
        x = self.patches(x).permute(0, 2, 3, 1)
        batch, height, width, channels = x.shape
        if self.training:  # scenes are smaller than a tile, and every position must be learned
            top, left = (int(torch.randint(self.positions.shape[1] + 1 - side, ())) for side in (height, width))
        else:
            top = left = 0
        x = x + self.positions[:, top : top + height, left : left + width]
        x = torch.cat([self.prefix.expand(batch, -1, -1), x.flatten(1, 2)], 1)
        taps = []
        for number, block in enumerate(self.blocks, 1):
            x = block(x)
            if number in (len(self.blocks) // 2, len(self.blocks)):
                taps.append(F.layer_norm(x[:, self.prefix.shape[1] :], (channels,)))
        return torch.cat(taps, 2).reshape(batch, height, width, self.channels).permute(0, 3, 1, 2)


class Knower(nn.Module):
    """All of DINOv2-S, never trained. Only its last block knows a kind apart from its colour and its place."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        dino = timm.create_model(DINO, pretrained=pretrained)
        weights = dino.state_dict()
        self.patches, self.blocks, self.norm = map(dino.get_submodule, ("patch_embed.proj", "blocks", "norm"))
        self.patch, self.channels = weights["patch_embed.proj.weight"].shape[2], weights["cls_token"].shape[2]
        side = math.isqrt(weights["pos_embed"].shape[1])
        self.positions = nn.Parameter(weights["pos_embed"][0].T.unflatten(1, (side, side)).contiguous())
        self.prefix = nn.Parameter(torch.cat([weights["cls_token"], weights["reg_token"]], 1))
        self.requires_grad_(False)

    def forward(self, image: Tensor) -> list[Tensor]:
        """The middle block's map, and the last one's."""
        grid = [(side + KNOWER_PATCH // 2) // KNOWER_PATCH for side in image.shape[2:]]
        x = self.patches(F.interpolate(image, [self.patch * side for side in grid], mode="bilinear"))
        x = x + F.interpolate(self.positions[None], grid, mode="bilinear")
        x = torch.cat([self.prefix.expand(len(x), -1, -1), x.flatten(2).mT], 1)
        blocks, taps = list(self.blocks.children()), []
        for number, block in enumerate(blocks, 1):
            x = block(x)
            if number in (len(blocks) // 2, len(blocks)):
                tokens = self.norm(x[:, self.prefix.shape[1] :])
                taps.append(tokens.reshape(len(x), *grid, self.channels).permute(0, 3, 1, 2))
        return taps


class Encoder(nn.Module):
    """uint8 BGR (batch, height, width, 3) to features at stride 8: `detail` channels, then `kind` channels.

    The detail channels locate objects. The kind channels are one projection away from the backbone, so they keep
    what it knows about kinds that training never showed.
    """

    def __init__(
        self, depths: tuple[int, ...], blocks: int, knower: bool, detail: int, kind: int, tile: int, pretrained: bool
    ) -> None:
        super().__init__()
        self.trunk = Trunk(depths, pretrained)
        self.transformer = Transformer(blocks, tile, pretrained) if blocks else None
        coarse = self.transformer.channels if self.transformer else 256
        self.up = nn.Sequential(nn.Conv2d(coarse, 4 * detail, 1), nn.PixelShuffle(2))
        self.side = nn.Conv2d(128, detail, 1)
        self.fuse = nn.Sequential(nn.BatchNorm2d(detail), nn.ReLU(), conv(detail, detail), nn.Conv2d(detail, detail, 1))
        self.knower = Knower(pretrained) if knower else None
        if self.knower:
            coarse = self.knower.channels
            self.hints = nn.ModuleList(nn.Conv2d(coarse, detail, 1) for _ in range(2))
        self.kind = nn.Sequential(nn.Conv2d(coarse, kind, 1, bias=False), nn.BatchNorm2d(kind))

    def forward(self, pixels: Tensor) -> Tensor:
        image = (pixels.to(self.side.weight.dtype).permute(0, 3, 1, 2).flip(1) - MEAN) / SPREAD
        maps = self.trunk(image)
        coarse = self.transformer(image) if self.transformer else maps[2]
        mixed = self.up(coarse) + self.side(maps[1])
        if self.knower:
            (middle, last), grid = self.knower(image), maps[1].shape[2:]
            mixed = mixed + F.interpolate(self.hints[0](middle) + self.hints[1](last), grid, mode="bilinear")
            kind = F.interpolate(self.kind(last), grid, mode="bilinear")
        else:
            kind = F.interpolate(self.kind(coarse), scale_factor=2.0, mode="bilinear")
        detail = self.fuse(mixed)
        return torch.cat([detail, kind.to(detail.dtype)], 1)

    def early_layers(self) -> list[nn.Module | nn.Parameter]:
        """Layers that cost much to train and gain little from it."""
        layers: list[nn.Module | nn.Parameter] = [self.trunk.stem, self.trunk.stages[0]]
        if vit := self.transformer:
            layers += [vit.patches, vit.positions, vit.prefix, vit.blocks[: len(vit.blocks) // 2]]
        return layers
