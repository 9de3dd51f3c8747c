"""A pretrained vision-language model, taken apart into what counting needs."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoModelForImageTextToText, AutoProcessor

from pcsdk.errors import BackendError, ModelError
from pcsdk.io.files import quoted

SMALLEST = "HuggingFaceTB/SmolVLM-256M-Instruct"
_SLOT = "QUESTION"


def choose_device(name: str | None) -> torch.device:
    try:
        return torch.empty(0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError, TypeError) as error:
        raise BackendError(f"PyTorch cannot use the device {name!r:.40} ({quoted(error)}). Try cpu.") from error


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 is three times as fast as float32 where the hardware has it, and far slower where it does not."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def fast_maths(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)


class Seen(NamedTuple):
    """One picture, as the frozen encoder saw it."""

    tokens: Tensor  # (grid * grid, width), for the language model
    patches: Tensor  # (channels, rows, columns), from one and two thirds of the way through the encoder


class Backbone(nn.Module):
    """Any model that shows its language model a square picture as one square grid of tokens.

    `side` is the picture's, in pixels, and by default the model's own. The SmolVLM family also takes a smaller one.
    """

    def __init__(self, name: str, side: int | None, device: torch.device) -> None:
        super().__init__()
        try:
            processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
            self.model: Any = AutoModelForImageTextToText.from_pretrained(
                name,
                dtype=fast_dtype(device),
                attn_implementation={"text_config": "eager"},  # the fused kernels do not give their attention
                trust_remote_code=False,
                use_safetensors=True,
            )
        except (OSError, ValueError) as error:
            raise ModelError(
                f"The backbone {name!r:.200} could not be loaded ({quoted(error)}). Fetch it with `hf download`."
            ) from error
        self.model.to(device).requires_grad_(False)
        self.tokenizer, self._pictures = processor.tokenizer, processor.image_processor
        self._pictures.do_image_splitting = False  # zoom does that, and only where it is needed
        self._learn_template(name, processor)
        self.side = side or self._shape[-1]
        if self.side != self._shape[-1]:
            self._enlarge_patches(name)

    @property
    def language(self) -> Any:
        return self.model.get_decoder()

    @property
    def device(self) -> torch.device:
        return self.model.device

    def tokens(self, text: str) -> list[int]:
        """A text that spells a special token stays text."""
        return self.tokenizer(text, add_special_tokens=False, split_special_tokens=True).input_ids

    def turn(self, description: str) -> list[int]:
        """All that follows the picture, up to where the answer is due."""
        return self._before + self.tokens(f"How many {description}?") + self._after

    def words(self, descriptions: Sequence[str]) -> Tensor:
        """The sum of each one's word embeddings."""
        table = self.language.get_input_embeddings().weight
        return torch.stack([table[self.tokens(f" {text}")].float().sum(0) for text in descriptions])

    @torch.no_grad()
    def encode(self, frames: Sequence[np.ndarray]) -> list[Seen]:
        """BGR pictures of any shape."""
        squares = np.stack([_square(frame, self.side)[..., ::-1] for frame in frames]) / np.float32(255)
        pixels = torch.from_numpy((squares - self._pictures.image_mean) / self._pictures.image_std).permute(0, 3, 1, 2)
        pixels = pixels.reshape(len(frames), *self._shape[1:-2], self.side, self.side).to(self.device, self.model.dtype)
        output = self.model.get_image_features(pixel_values=pixels, output_hidden_states=True)
        tokens = torch.stack(list(output.pooler_output)).reshape(len(frames), self.grid**2, -1)
        early = torch.cat([output.hidden_states[len(output.hidden_states) * thirds // 3] for thirds in (1, 2)], 2)
        rows = math.isqrt(early.shape[1])
        patches = early[:, -rows * rows :].unflatten(1, (rows, rows)).permute(0, 3, 1, 2)  # less any class token
        return list(map(Seen, tokens, patches))

    def _learn_template(self, name: str, processor: Any) -> None:
        """Have the processor write one chat, and cut it at the picture and at the question."""
        content = [{"type": "image", "image": Image.new("RGB", (64, 64))}, {"type": "text", "text": _SLOT}]
        chat = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True, tokenize=True, return_dict=True
        )
        ids, self._shape = list(chat["input_ids"][0]), np.shape(chat["pixel_values"])
        places = np.flatnonzero(np.equal(ids, self.model.config.image_token_id))
        self.grid = math.isqrt(len(places))
        one_square = self._shape[-3:] == (3, self._shape[-1], self._shape[-1]) and math.prod(self._shape[:-3]) == 1
        if not (one_square and len(places) == self.grid**2 == np.ptp(places) + 1):
            raise ModelError(f"{name} does not show a picture as one square grid of tokens. Try {SMALLEST}.")
        self.opening: list[int] = ids[: places[0]]
        before, after = self.tokenizer.decode(ids[places[-1] + 1 :]).split(_SLOT)
        after += " " * (not after[-1:].isspace())
        self._before, self._after = self.tokenizer([before, after], add_special_tokens=False).input_ids

    def _enlarge_patches(self, name: str) -> None:
        """Encode few patches, then repeat them, so that the language model still gets its usual grid."""
        tower, patch = getattr(self.model.model, "vision_model", None), self.model.config.vision_config.patch_size
        if tower is None or self.side % patch or self.side > self._shape[-1]:
            raise ModelError(f"{name} cannot take pictures of {self.side} pixels. Its own side is {self._shape[-1]}.")
        few, usual = self.side // patch, self._shape[-1] // patch

        def enlarge(_module: nn.Module, _inputs: Any, output: Any) -> None:
            patches = output.last_hidden_state.unflatten(1, (few, few))
            nearest = torch.arange(usual, device=patches.device) * few // usual
            output.last_hidden_state = patches[:, nearest][:, :, nearest].flatten(1, 2)

        tower.register_forward_hook(enlarge)


def _square(frame: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(frame, (side, side), interpolation=cv2.INTER_AREA if len(frame) > side else cv2.INTER_CUBIC)
