"""The whole network, and the shapes it comes in."""

from dataclasses import dataclass

from torch import nn

from pcsdk.training.decoder import Decoder
from pcsdk.training.encoder import Encoder


@dataclass(frozen=True)
class Architecture:
    name: str
    depths: tuple[int, ...]  # ResNet-18 blocks in each stage
    blocks: int  # transformer blocks; with none, the third ResNet stage takes their place
    detail: int
    kind: int
    hidden: int
    tile: int
    steps: int = 2
    replace_token: bool = False  # the paper's loop: each step forgets the prompt
    knower: bool = False  # the kind channels come from the whole of DINOv2-S, which is never trained

    @property
    def channels(self) -> int:
        return self.detail + self.kind


ARCHITECTURES = {
    shape.name: shape
    for shape in (
        Architecture("base", (1, 1), blocks=6, detail=192, kind=128, hidden=96, tile=640),
        Architecture("knower", (1, 1, 2), blocks=0, detail=128, kind=128, hidden=64, tile=640, knower=True),
        Architecture("nano", (1, 1, 2), blocks=0, detail=128, kind=64, hidden=64, tile=768),
        Architecture("tiny", (1, 1, 1), blocks=0, detail=32, kind=16, hidden=32, tile=512),
    )
}


class Network(nn.Module):
    """With `pretrained`, the backbones start from their published weights, which timm downloads."""

    def __init__(self, architecture: Architecture, pretrained: bool = False) -> None:
        super().__init__()
        self.architecture = shape = architecture
        self.encoder = Encoder(
            shape.depths, shape.blocks, shape.knower, shape.detail, shape.kind, shape.tile, pretrained
        )
        self.decoder = Decoder(shape.detail, shape.kind, shape.hidden, shape.replace_token)
