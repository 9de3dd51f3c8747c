"""A stream counts a frame again only if it has changed."""

import cv2
import numpy as np
import pytest
from clips import BOX, SHELF, shelf
from drawn import BLUE, ball


@pytest.fixture
def counted(nano, monkeypatch):
    frames, count = [], nano.count
    monkeypatch.setattr(nano, "count", lambda frame, **marks: frames.append(frame) or count(frame, **marks))
    return frames


def test_noise_is_not_counted_again_but_a_new_object_is(nano, counted):
    rng = np.random.default_rng(0)
    frames = [cv2.add(shelf(count), rng.integers(0, 9, shelf(3).shape, np.uint8)) for count in [3] * 5 + [4] * 5]
    results = list(nano.stream(frames, nano.prompt(shelf(5), BOX), fps=1))
    assert [result.raw.count for result in results] == [3] * 5 + [4] * 5 and len(counted) == 2
    assert (results[4].raw.plot()[-9:] == frames[4][-9:]).all()  # still its own frame


def test_an_object_that_fades_in_is_noticed(nano, counted):
    frames = [(shelf(3) * (1 - share) + shelf(4) * share).astype(np.uint8) for share in np.linspace(0, 1, 100)]
    results = list(nano.stream(frames, nano.prompt(shelf(5), BOX), fps=1))
    assert (results[0].raw.count, results[-1].raw.count) == (3, 4) and len(counted) < 50


def test_a_new_prompt_is_counted_on_a_still_picture(nano):
    frame = shelf(4)
    ball(frame, SHELF[4], colour=BLUE)
    red, blue = nano.prompt(frame, BOX), nano.prompt(frame, point=SHELF[4])
    stream = nano.stream([frame] * 2, red - blue, fps=1)
    assert next(stream).raw.count == 4
    stream.prompt = blue - red
    assert next(stream).raw.count == 1
