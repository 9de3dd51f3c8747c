"""Each stage learns, on a tiny backbone with random weights."""

import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("peft")

import tiny
import torch

from pcsdk.abacus import VisionLanguageCounter
from pcsdk.abacus.backbone import fast_maths
from pcsdk.abacus.painter import Painter, Repertoire, roll
from pcsdk.abacus.phrases import split_place
from pcsdk.abacus.reader import Ask, Design, Reader
from pcsdk.network.windows import Window
from pcsdk.training.abacus import cycle
from pcsdk.training.abacus.boundary import train_boundaries
from pcsdk.training.abacus.cycle import train_cycle
from pcsdk.training.abacus.drawing import teach_drawing
from pcsdk.training.abacus.focusing import teach_focus
from pcsdk.training.abacus.grpo import advantages, policy_loss
from pcsdk.training.abacus.loop import Run
from pcsdk.training.abacus.ownership import Census, nested_rewards, take_census
from pcsdk.training.abacus.scenes import PAINTS, Stage
from pcsdk.training.abacus.still_lifes import StillLifes
from pcsdk.training.abacus.supervised import supervise
from pcsdk.training.scenes.library import Library
from pcsdk.training.scenes.scene import Group

QUADRANTS = Window(0, 0, 100, 100).split(2, 2)


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return tiny.backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="module")
def stage():
    return Stage(Library())


@pytest.fixture(scope="module")
def few_scenes():
    """So few that a tiny model can learn them by heart."""
    stage = Stage(Library())
    scenes = [stage.compose(np.random.default_rng(seed), 256, 2 + seed, False) for seed in range(6)]
    crowds = [stage.crowd(np.random.default_rng(0))]
    stage.look, stage.crowd = (lambda rng, some=some: some[rng.integers(len(some))] for some in (scenes, crowds))
    return stage


def new_reader(backbone, **design):
    torch.manual_seed(0)
    return Reader(Design(backbone, None, **design), "cpu")


def change(history, name):
    fifth = len(history) // 5
    return tuple(np.mean([figures[name] for figures in part]) for part in (history[:fifth], history[-fifth:]))


def changed(network, before):
    return {name for name, weight in network.state_dict().items() if not torch.equal(weight, before[name])}


def snapshot(network):
    return {name: weight.clone() for name, weight in network.state_dict().items()}


def test_descriptions_are_true_of_the_pixels(stage):
    rng, checked = np.random.default_rng(0), 0
    paints = np.array(list(PAINTS.values()))
    for _ in range(60):
        scene = stage.compose(rng, 256, 8, cut_by_edge=False)
        about = stage.describe(rng, scene)
        what, place = split_place(about.text)
        assert (place is not None) == ("place" in about.form) and (about.form != "absent" or not about.objects)
        x, y = about.objects.centres.T
        assert {None: x == x, "left": x < 128, "right": x >= 128, "top": y < 128, "bottom": y >= 128}[place].all()
        if "colour" in about.form and about.objects:
            middles = np.median(scene.image[y.astype(int), x.astype(int)], 0)
            checked += list(PAINTS)[np.linalg.norm(paints - middles, axis=1).argmin()] == what.split()[0] or -1
    assert checked >= 5  # some objects are hollow


@pytest.mark.parametrize("family", ["idefics3", "llava"])
def test_answers_scored_together_are_as_the_backbone_scores_each_alone(family, tmp_path):
    reader = new_reader(tiny.backbone(tmp_path, family))
    backbone, frames = reader.backbone, np.random.default_rng(0).integers(0, 255, (2, 70, 90, 3), np.uint8)
    asks = [Ask(0, "bolts"), Ask(1, "<image> red nuts")]
    pictures, digits = backbone.encode(list(frames)), backbone.tokens("0123456789")
    embed, together = backbone.language.get_input_embeddings(), reader(pictures, asks).odds.detach()
    assert torch.allclose(together.exp().sum(1), torch.ones(2))
    for ask, number in product(asks, (4, 7, 12, 71)):
        turn, answer = backbone.turn(ask.text), backbone.tokens(str(number))
        assert backbone.model.config.image_token_id not in turn
        opening, rest = (embed(torch.tensor(tokens)) for tokens in (backbone.opening, turn + answer[:1]))
        with torch.no_grad(), fast_maths(backbone.device):
            whole = torch.cat([opening, pictures[ask.picture].tokens, rest])[None]
            first, second = backbone.model(inputs_embeds=whole).logits[0, -2:].float().softmax(1)
        ending = second[answer[1]] if answer[1:] else 1 - second[digits].sum()
        alone = first[answer[0]] / first[digits].sum() * ending
        assert together[ask.picture, number] == pytest.approx(alone.log().item(), abs=0.1)


def test_the_focus_learns_where_the_described_objects_are(backbone, few_scenes):
    reader = new_reader(backbone, focus=True)
    before = snapshot(reader)
    first, last = change(teach_focus(reader, few_scenes, Run(200, 4, 2e-2)), "map")
    assert last < 0.6 * first and all(name.startswith("focus") for name in changed(reader, before))


def test_supervision_teaches_the_number_and_only_objectness_teaches_the_attention(backbone, few_scenes):
    maps = []
    for objectness in False, True:
        reader = new_reader(backbone)
        before = snapshot(reader)
        history = supervise(reader, few_scenes, Run(100, 4, 1e-2), objectness)
        first, last = change(history, "text")
        assert last < 0.6 * first and changed(reader, before) <= reader.learned().keys()
        maps.append(change(history, "objectness")[1])
    assert maps[1] < 0.95 * maps[0]


def test_boundary_grpo_raises_its_rewards_and_changes_only_the_lora(backbone, few_scenes):
    reader = new_reader(backbone)
    supervise(reader, few_scenes, Run(20, 4, 1e-2))
    before = snapshot(reader)
    history = train_boundaries(reader, few_scenes, Run(120, 2, 5e-3))
    first, last = change(history, "quadrant")
    assert last > first + 0.1 and all("lora_" in name for name in changed(reader, before))
    assert history[0]["kl"] == 0 < history[-1]["kl"]


@given(st.lists(st.tuples(st.floats(0, 99.9), st.floats(0, 99.9), st.floats(1, 40)), max_size=20))
def test_each_object_has_one_owner_and_only_the_truth_earns_every_reward(objects):
    table = np.reshape(objects, (-1, 3))
    census = take_census(Group("", table[:, :2], table[:, [2, 2]], table[:, 2]), QUADRANTS)
    true = census.interior + census.edge
    assert true.sum() == len(objects) and census.edge.sum() <= census.boundary.sum() <= 3 * census.edge.sum()
    rewards = np.stack(nested_rewards(np.c_[true, true + census.boundary], census))
    assert (rewards[..., 0] == 1).all() and (rewards[..., 1] < 1).any((1,)).tolist() == [census.edge.any()] * 3


def test_an_object_given_to_the_wrong_quadrant_keeps_the_total_but_loses_ownership():
    census = take_census(Group("", np.array([[47.0, 20], [10, 10]]), np.full((2, 2), 12), np.ones(2)), QUADRANTS)
    assert np.array_equal(census, Census([1, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0]))
    rewards = nested_rewards(np.array([[1], [1], [0], [0]]), census)
    assert (rewards.total == 1).all() and rewards.ownership.ravel().tolist() == [0, 0, 1, 1]


def test_advantages_are_relative_to_the_group_and_the_penalty_pulls_back():
    rewards = torch.tensor([[0.0, 1, 2], [10, 20, 30], [5, 5, 5]])
    assert torch.allclose(advantages(rewards), torch.tensor([[-1.0, 0, 1], [-1, 0, 1], [0, 0, 0]]), atol=0.01)
    shift = torch.tensor([2.0], requires_grad=True)
    policy_loss(shift, torch.zeros(1), shift**2, 0.1).backward()
    assert shift.grad == pytest.approx(0.4)


def test_the_painter_learns_to_draw_and_then_to_please_a_frozen_counter(backbone, stage, monkeypatch):
    reader, scenes = new_reader(backbone), StillLifes(stage, ["lemons"])
    painter = Painter(Repertoire(["lemons"], 1, backbone, 48, heads=2, layers=1))
    history = teach_drawing(painter, reader, scenes, Run(60, 8, 4e-3))
    first, last = change(history, "loss")
    assert last < 0.8 * first
    # Random weights cannot count, so stand in for them: the "count" is right where a latent is above the usual.
    draw, latents = painter.draw, []

    def drawing(*arguments):
        frames, steps = draw(*arguments)
        latents[:] = steps[-1].after[:, 0].mean((1, 2)).tolist()
        return frames, steps

    sample = reader.understand("1 lemons").expand(64, -1, -1), roll(torch.Generator().manual_seed(0), 64)
    drawing(*sample)
    usual = np.median(latents)
    monkeypatch.setattr(painter, "draw", drawing)
    monkeypatch.setattr(cycle, "find_components", lambda *_: range(1 if latents.pop(0) > usual else 2))
    before, frozen = snapshot(painter), snapshot(reader)
    train_cycle(painter, reader, scenes, Run(24, 2, 2e-3))
    drawing(*sample)
    assert np.mean(latents > usual) > 0.75 and not changed(reader, frozen)  # from a half
    assert all("lora_" in name for name in changed(painter, before))


def test_the_stages_run_from_the_command_line_and_lose_nothing(cli, backbone):
    short = "--updates", 2, "--batch", 2
    for stage in (
        ("focus", "--backbone", backbone, "--rank", 2, "-o", "a"),
        ("supervised", "--init", "a", "-o", "b"),
        ("drawing", "--init", "b", "--kinds", "lemon,soccer-ball", "--most", 2, "--layers", 1, "-o", "c"),
        ("boundary", "--init", "c", "-o", "d"),
        ("cycle", "--init", "d", "-o", "e"),
    ):
        status, output, errors = cli("abacus", *stage, *short)
        assert status == 0 and "in the last" in output, errors
    assert cli("generate", "two", "soccer balls", "--model", "e", "--tries", 1, "-o", "balls.png")[0] in (0, 1)
    assert "counted" not in cli("count", "balls.png", "--text", "balls", "--model", "e")[2]
    assert Path("e/counter.safetensors").read_bytes() == Path("d/counter.safetensors").read_bytes()
    for arguments, advice in {
        ("cycle", "--init", "d", "-o", "e"): "holds a model already",
        ("cycle", "--init", "b", "-o", "f"): "generator.safetensors is not a whole",
        ("boundary", "-o", "f"): "Give --init",
        ("boundary", "--init", "b", "--rank", 3, "-o", "f"): "takes no --rank",
        ("drawing", "--init", "b", "--kinds", "unicorn", "-o", "f"): "No cut-outs are named unicorns",
        ("supervised", "--backbone", backbone, "--side", 60, "-o", "f"): "cannot take pictures of 60",
        ("supervised", "--backbone", backbone, "--rate", 0, "-o", "f"): "above zero",
        ("supervised", "--backbone", backbone, "--device", "abacus", "-o", "f"): "device",
    }.items():
        status, _, errors = cli("abacus", *arguments)
        assert status == 2 and advice in errors


def test_a_saved_counter_reads_as_it_did_and_an_interrupted_run_is_saved(backbone, few_scenes, tmp_path, monkeypatch):
    reader, frame = new_reader(backbone, focus=True), few_scenes.look(np.random.default_rng(0)).image
    run, describe, calls = Run(50, 2, 1e-2), few_scenes.describe, iter(range(20))

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return describe(*arguments)

    monkeypatch.setattr(few_scenes, "describe", interrupted)
    with pytest.raises(KeyboardInterrupt):
        supervise(reader, few_scenes, replace(run, save=lambda: reader.save(tmp_path / "counter.safetensors")))
    asks = [Ask(0, "objects")]
    trained, opened, fresh = (
        one(one.backbone.encode([frame]), asks).odds.exp()
        for one in (reader, Reader.open(tmp_path), new_reader(backbone, focus=True))
    )
    assert (opened - trained).abs().max() < 0.02 < (fresh - trained).abs().max()
    shutil.copy(tmp_path / "counter.safetensors", tmp_path / "whole")
    for content in (
        b"",
        (tmp_path / "whole").read_bytes()[:-9],
        (tmp_path / "whole").read_bytes().replace(b'rank\\": 4', b'rank\\": 5'),
    ):
        (tmp_path / "counter.safetensors").write_bytes(content)
        with pytest.raises(Exception, match="not a whole ABACUS model"):
            VisionLanguageCounter(tmp_path)
