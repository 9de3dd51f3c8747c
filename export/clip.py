"""Trace open_clip's towers into the graphs that pcsdk ships, and embed the built-in dictionary.

Run `python -m pcsdk.export.clip` in an editable install after changing either.
"""

from itertools import accumulate, product
from typing import Any

import open_clip
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim
from tqdm import tqdm

from pcsdk.export.graphs import DTYPES, point_at, trace
from pcsdk.formats.bundle import PRECISIONS, graph_name, tower_files
from pcsdk.text import weights
from pcsdk.text.clip import MOST_TOKENS, PROFILES, Clip
from pcsdk.text.vocabulary import BUILT_IN, WORDS, save_embeddings


class Tower(nn.Module):
    """Keeps the published names of the weights."""

    def __init__(self, clip: Any, tower: str) -> None:
        super().__init__()
        self._forward = {"vision": _see, "text": _read}[tower]
        self.clip = clip

    def forward(self, given: Tensor) -> Tensor:
        return F.normalize(self._forward(self.clip, given).float(), dim=-1)


def _see(clip: Any, pixels: Tensor) -> Tensor:
    """The class token, then MaskCLIP's value features: the last block's values, with no attention or residual."""
    vision, dtype = clip.visual, clip.visual.proj.dtype
    mean, spread = (255 * torch.tensor(c) for c in (open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD))
    image = ((pixels.float().flip(3) - mean) / spread).permute(0, 3, 1, 2).to(dtype)
    x = torch.cat([vision.class_embedding[None, None], vision.conv1(image).flatten(2).mT], 1)
    x = vision.ln_pre(x + vision.positional_embedding)
    *early, last = vision.transformer.resblocks
    for block in early:
        x = _finish(block, x, _project(block, x))
    queries, keys, values = _project(last, x)
    whole = _finish(last, x[:, :1], (queries[:, :, :1], keys, values))
    cells = last.attn.out_proj(values.transpose(1, 2).flatten(2)[:, 1:])
    return vision.ln_post(torch.cat([whole, cells], 1))[0] @ vision.proj


def _read(clip: Any, tokens: Tensor) -> Tensor:
    """An embedding at each token; a sentence's is the one at its end."""
    x = clip.token_embedding(tokens) + clip.positional_embedding[: tokens.shape[1]]
    for block in clip.transformer.resblocks:
        x = _finish(block, x, _project(block, x), causal=True)
    return clip.ln_final(x) @ clip.text_projection


def _project(block: Any, x: Tensor) -> tuple[Tensor, ...]:
    joint = F.linear(block.ln_1(x), block.attn.in_proj_weight, block.attn.in_proj_bias)
    return tuple(part.unflatten(2, (block.attn.num_heads, -1)).transpose(1, 2) for part in joint.chunk(3, 2))


def _finish(block: Any, x: Tensor, projections: tuple[Tensor, ...], causal: bool = False) -> Tensor:
    queries, keys, values = projections
    attended = F.scaled_dot_product_attention(queries, keys, values, is_causal=causal)
    x = x + block.attn.out_proj(attended.transpose(1, 2).flatten(2))
    return x + block.mlp(block.ln_2(x))


def write_graphs() -> None:
    for tower, precision in product(weights.TOWERS, PRECISIONS):
        clip = open_clip.create_model(f"hf-hub:{weights.REPOSITORY}").to(DTYPES[precision]).requires_grad_(False)
        profile, tensors = PROFILES[tower], clip.state_dict()
        given = torch.zeros(profile.usual, dtype=torch.uint8 if tower == "vision" else torch.int32)
        axes = {} if tower == "vision" else {1: Dim("length", min=2, max=MOST_TOKENS)}
        graph = trace(Tower(clip, tower).eval(), {profile.input: given}, [axes], ("embeddings",), prefix="")
        order = weights.tensor_order(tensors, tower)
        starts = accumulate((2 * tensors[name].numel() for name in order), initial=0)
        places = {f"clip.{name}": start for name, start in zip(order, starts, strict=False)}
        point_at(graph.graph, tower_files(tower)[0], places)
        (weights.GRAPHS / graph_name(tower, precision)).write_bytes(graph.SerializeToString())


def main() -> None:
    write_graphs()
    clip = Clip("cpu", None)
    words = WORDS.read_text().replace("\n", ",").split(",")
    save_embeddings(BUILT_IN, {word: clip.embed(word) for word in tqdm(list(filter(None, map(str.strip, words))))})


if __name__ == "__main__":
    main()
