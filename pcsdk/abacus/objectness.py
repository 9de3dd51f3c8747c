"""Where the described objects lie, read from the language model's attention."""

from torch import Tensor, nn

CELLS = 32  # that a map has a side, or a few more
SIGMA = 0.24  # of the Gaussian that marks an object, as a share of the object's side
GAIN = 0.25  # lets one rate suit this and the LoRA


class Alignment(nn.Module):
    """An affine map from every head's log attention on a picture token to the logits of the cells under that token."""

    def __init__(self, heads: int, grid: int) -> None:
        super().__init__()
        self._grid, self._split = grid, -(-CELLS // grid)
        self.standardise = nn.BatchNorm1d(heads, affine=False)  # heads differ a thousandfold in how much they look
        self.mix = nn.Conv1d(heads, self._split**2, 1)
        nn.init.normal_(self.mix.weight, std=0.01)
        nn.init.constant_(self.mix.get_parameter("bias"), -3)  # most cells are empty

    def forward(self, attention: Tensor) -> Tensor:
        """From (texts, heads, grid * grid) to (texts, cells, cells)."""
        logits = self.mix(GAIN * self.standardise((attention.float() + 1e-9).log()))
        return nn.functional.pixel_shuffle(logits.unflatten(2, (self._grid, self._grid)), self._split)[:, 0]
