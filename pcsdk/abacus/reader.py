"""The counter's network: a backbone with LoRA that writes a number, and whose attention gives an objectness map."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.helpers import disable_input_dtype_casting
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn

from pcsdk.abacus.backbone import SMALLEST, Backbone, Seen, choose_device, fast_maths
from pcsdk.abacus.focus import Focus, Marker
from pcsdk.abacus.objectness import Alignment
from pcsdk.abacus.stored import Stored, load
from pcsdk.errors import InputError
from pcsdk.formats.abacus import COUNTER, abacus_folder

MOST = 99  # an answer has one or two digits, as zoom splits a look long before it holds more


@dataclass(frozen=True)
class Design:
    backbone: str = SMALLEST
    side: int | None = 256
    rank: int = 4
    focus: bool = False

    def __post_init__(self) -> None:
        sized = self.rank in range(1, 257) and self.side in (None, *range(32, 2049))
        if not (sized and isinstance(self.backbone, str)):
            raise InputError("The backbone must be a name or a folder, the side 32 to 2048, and the rank 1 to 256.")


class Ask(NamedTuple):
    picture: int
    text: str


class Reading(NamedTuple):
    odds: Tensor  # (asks, 100): the log-probability that the language model writes each number
    objectness: Tensor  # (asks, cells, cells), logits

    @property
    def numbers(self) -> list[int]:
        """The medians. The likeliest first digit would often be 1, as it opens eleven answers."""
        return (self.odds.exp().cumsum(1) < 0.5).sum(1).tolist()


class Reader(Stored):
    design: Design

    def __init__(self, design: Design, device: str | None = None) -> None:
        super().__init__()
        where = choose_device(device)
        self.design, self.backbone = design, Backbone(design.backbone, design.side, where)
        language = self.backbone.language
        lora = LoraConfig(r=design.rank, lora_alpha=2 * design.rank, target_modules="all-linear")
        inject_adapter_in_model(lora, language)
        for weight in language.parameters():
            weight.data = weight.data.float() if weight.requires_grad else weight.data  # small updates need the digits
        heads = language.config.num_hidden_layers * language.config.num_attention_heads
        self.alignment = Alignment(heads, self.backbone.grid).to(where)
        channels, width = 2 * self.backbone.model.config.vision_config.hidden_size, language.config.hidden_size
        self.focus = Focus(channels, width).to(where) if design.focus else None
        self.marker = Marker(width, self.backbone.grid).to(where) if design.focus else None
        self._digits = [self.backbone.tokens(digit)[-1] for digit in "0123456789"]
        self.eval()

    @classmethod
    def open(cls, model: str | os.PathLike[str], device: str | None = None) -> "Reader":
        return load(abacus_folder(model) / COUNTER, lambda design: cls(Design(**design), device))

    def learned(self) -> dict[str, Tensor]:
        state = self.state_dict().items()
        return {name: value for name, value in state if "lora_" in name or not name.startswith("backbone")}

    def forward(self, pictures: Sequence[Seen], asks: Sequence[Ask]) -> Reading:
        tokens = torch.stack([pictures[ask.picture].tokens for ask in asks])
        if self.marker is not None:
            with torch.no_grad():  # the focus learns in its own stage
                features = self.focused(pictures, asks)
            tokens = self.marker(tokens, features)
        turns = [self.backbone.turn(ask.text) for ask in asks]
        hidden, attentions = self._run(tokens, turns)
        grid = slice(len(self.backbone.opening), len(self.backbone.opening) + tokens.shape[1])
        rows, due = list(range(len(asks))), [grid.stop + len(turn) - 1 for turn in turns]
        attention = torch.cat([layer[rows, :, due, grid] for layer in attentions], 1)
        return Reading(self._odds(hidden[rows, due], hidden[:, -10:]), self.alignment(attention))

    def focused(self, pictures: Sequence[Seen], asks: Sequence[Ask]) -> Tensor:
        assert self.focus is not None
        patches = torch.stack([picture.patches for picture in pictures])
        words = self.backbone.words([ask.text for ask in asks])
        with fast_maths(self.backbone.device):
            return self.focus(patches, [ask.picture for ask in asks], words).float()

    @torch.no_grad()
    def understand(self, text: str) -> Tensor:
        """The language model's mean and last state for a text. The LoRA is off, so retraining does not change them."""
        tokens = torch.tensor([self.backbone.opening[:1] + self.backbone.tokens(text)], device=self.backbone.device)
        with adapters_off(self):
            states = self.backbone.language(input_ids=tokens, use_cache=False).last_hidden_state[0, 1:].float()
        return torch.stack([states.mean(0), states[-1]])

    def _run(self, pictures: Tensor, turns: list[list[int]]) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Each turn is followed by all ten digits, which do not see one another. One pass then tries every answer."""
        backbone, longest = self.backbone, max(map(len, turns))
        embed = backbone.language.get_input_embeddings()
        opening, rest = (
            embed(torch.tensor(tokens, device=backbone.device))
            for tokens in (
                [backbone.opening] * len(turns),
                [turn + [0] * (longest - len(turn)) + self._digits for turn in turns],
            )
        )
        embedded = torch.cat([opening, pictures.to(opening), rest], 1)
        place = torch.arange(embedded.shape[1], device=backbone.device)
        ends = place.new_tensor([len(place) - rest.shape[1] + len(turn) for turn in turns])
        sees = (place < torch.minimum(place[:, None], ends[:, None, None])) | (place == place[:, None])
        with fast_maths(backbone.device), disable_input_dtype_casting(backbone.language):
            output = backbone.language(
                inputs_embeds=embedded,
                attention_mask=torch.where(sees[:, None], 0, -torch.inf).to(embedded),
                position_ids=sees.sum(2) - 1,
                output_attentions=True,
                use_cache=False,
            )
        return output.last_hidden_state, output.attentions

    def _odds(self, due: Tensor, after_digits: Tensor) -> Tensor:
        """An answer opens with a digit. Any token but a second digit ends it."""
        head = self.backbone.model.get_output_embeddings()
        digits = head.weight[self._digits].float().T  # bfloat16 would round near counts to a tie
        others = head(after_digits.to(head.weight.dtype)).float()
        others[..., self._digits] = -torch.inf
        first = (due.float() @ digits).log_softmax(1)
        second = torch.cat([after_digits.float() @ digits, others.logsumexp(2, keepdim=True)], 2).log_softmax(2)
        both = (first[..., None] + second)[:, 1:]
        return torch.cat([first[:, :1], both[..., -1], both[..., :-1].flatten(1)], 1)


@contextmanager
def adapters_off(model: nn.Module) -> Iterator[None]:
    layers = [module for module in model.modules() if isinstance(module, LoraLayer)]
    for layer in layers:
        layer.enable_adapters(False)
    try:
        yield
    finally:
        for layer in layers:
            layer.enable_adapters(True)
