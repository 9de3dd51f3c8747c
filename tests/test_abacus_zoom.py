"""Zoom, places and read-outs, with a stand-in for the network that sees exactly, but only up to twenty objects."""

from types import SimpleNamespace

import numpy as np
import pytest
from drawn import places
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("peft")

import torch

import pcsdk
from pcsdk.abacus import VisionLanguageCounter
from pcsdk.abacus.phrases import half, split_place
from pcsdk.abacus.reader import Reader, Reading
from pcsdk.network.windows import Window


class Seer(Reader):
    """An object is one lit pixel: red ones are lit in red."""

    def __init__(self):
        torch.nn.Module.__init__(self)
        self.encoded = []
        self.backbone = SimpleNamespace(side=256, encode=lambda frames: self.encoded.extend(frames) or frames)

    def forward(self, pictures, asks):
        odds, maps = torch.full((len(asks), 100), -99.0), torch.full((len(asks), 32, 32), -9.0)
        for row, (picture, text) in enumerate(asks):
            frame, (what, place) = pictures[picture], split_place(text)
            points = np.argwhere(frame[..., 2] if what.startswith("red") else frame.max(2))[:, ::-1]
            points = points[half(Window.of(frame), place).holds(points)]
            x, y = (points * 32 // frame.shape[1::-1]).T
            odds[row, min(len(points), 20)], maps[row, y, x] = 0, 9
        return Reading(odds, maps)


def dotted(count, width=800, height=600, seed=0):
    frame, spots = np.zeros((height, width, 3), np.uint8), places(count, width, height, 36, seed)
    frame[spots[:, 1], spots[:, 0], 2 * (np.arange(count) % 3 > 0)] = 255
    return frame, spots, spots[np.arange(count) % 3 > 0]


@settings(max_examples=15)
@given(st.integers(0, 250), st.sampled_from([(800, 600), (601, 799), (4000, 150)]), st.integers(0, 9))
def test_every_object_is_counted_once_in_its_own_half(count, size, seed):
    (frame, spots, red), counter = dotted(count, *size, seed), VisionLanguageCounter(Seer(), "number")
    assert counter.count(frame, text="objects").count == len(spots)
    for place in "left", "bottom":
        true = red[half(Window.of(frame), place).holds(red)]
        assert counter.count(frame, text=f"the red ones on the {place}").count == len(true)


@pytest.mark.parametrize("read_out", ["number", "components"])
def test_both_read_outs_find_the_objects_and_the_density_is_the_other_one(read_out):
    frame, spots, _ = dotted(60)
    result = VisionLanguageCounter(Seer(), read_out).count(frame, text="objects")
    assert abs(result.count - 60) <= 2 and result.density.sum() == pytest.approx(60, abs=2) and result.trusted
    assert np.median(np.linalg.norm(result.points[:, None] - spots, axis=2).min(0)) < 8


def test_only_crowded_parts_cost_more_passes_and_descriptions_share_them():
    frame = np.zeros((1200, 1600, 3), np.uint8)
    frame[:600, :800] = dotted(9)[0]
    assert (
        VisionLanguageCounter(seer := Seer(), "number").count(frame, text="objects").count == 9
        and len(seer.encoded) == 1
    )
    frame[:600, :800] = dotted(24)[0]
    counter = VisionLanguageCounter(seer := Seer(), "number")
    results = counter.count_kinds(frame, {text: counter.prompt(text=text) for text in ("objects", "red ones")})
    assert [result.count for result in results.values()] == [24, 16] and len(seer.encoded) == 1 + 4 + 4


def test_a_description_that_a_crop_would_change_is_not_zoomed():
    VisionLanguageCounter(seer := Seer(), "number").count(dotted(60)[0], text="objects in the top row")
    assert len(seer.encoded) == 1


def test_read_outs_that_disagree_raise_a_doubt():
    result = VisionLanguageCounter(Seer(), "number").count(dotted(60)[0], text="objects in the top row")
    assert result.count == 20 and pcsdk.Doubt.DISAGREEMENT in result.doubts


def test_what_is_not_one_description_is_refused(nano):
    counter, frame = VisionLanguageCounter(Seer(), "number"), dotted(3)[0]
    for shown in (
        {},
        {"box": (1, 1, 30, 30)},
        {"text": ["nuts", "bolts"]},
        {"text": "nuts", "not_text": "bolts"},
        {"prompt": nano.prompt(pcsdk.SAMPLE, pcsdk.SAMPLE_BOX)},
    ):
        with pytest.raises(pcsdk.InputError, match="one description"):
            counter.count(frame, **shown)
    assert counter.count(frame, prompt=counter.count(frame, text="red ones").prompt).count == 2
    assert counter.count(np.zeros((1, 1, 3), np.uint8), text="objects on the left").count == 0
    counter.close()
    with pytest.raises(pcsdk.BackendError, match="closed"):
        counter.count(frame, text="nuts")
