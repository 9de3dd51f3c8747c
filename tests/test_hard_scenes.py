"""Scenes that one pass at one scale gets wrong."""

import cv2
import numpy as np
import pytest
from drawn import BLUE, YELLOW, ball, balls, box, cross, ground, places, with_tiny

import pcsdk
from pcsdk import Doubt

FRAME, CENTRES = balls(17)


@pytest.fixture
def passes(nano, monkeypatch):
    """The pixels of each encoder pass that nano makes from here on."""
    seen, run = [], nano._model.backend.run
    monkeypatch.setattr(nano._model.backend, "run", lambda tile, asked: seen.append(tile.size // 3) or run(tile, asked))
    return seen


def mixed(other):
    frame, centres = ground(), places(20)
    for number, centre in enumerate(centres):
        (ball if number < 12 else other)(frame, centre)
    return frame, centres


def blue_ball(frame, centre):
    ball(frame, centre, colour=BLUE)


def test_a_sparse_picture_gets_one_pass(nano, passes):
    assert nano.count(FRAME, box=box(CENTRES[0])).count == 17
    assert len(passes) == 1


def test_a_dense_corner_is_counted_again_at_a_finer_scale(counter):
    frame = ground(960, 720)
    for centre in places(12, 480, 720, gap=120):
        ball(frame, centre, radius=30)
    for centre in places(150, 400, 300, gap=24) + np.array([520, 390]):
        ball(frame, centre, radius=10)
    result = counter.count(frame, box=box(places(12, 480, 720, gap=120)[0], 30))
    assert result.count == pytest.approx(162, abs=3)


@pytest.mark.parametrize(("small", "wanted"), [(ball, 92), (cross, 12)])
def test_tiny_things_beside_full_sized_ones_count_only_if_they_are_of_the_kind(counter, small, wanted):
    assert counter.count(*with_tiny(small)).count == pytest.approx(wanted, abs=2)


def test_objects_much_larger_than_the_exemplar_count_once(counter):
    frame = ground(900, 500)
    small = places(10, 200, 500)
    for centre in small:
        ball(frame, centre)
    for centre, radius in ((290, 90), 26), ((300, 330), 40), ((480, 130), 55), ((720, 330), 70):
        ball(frame, centre, radius)
    assert counter.count(frame, box=box(small[0])).count == 14


def test_a_mosaic_counts_25_times_its_picture_at_a_cost_in_proportion(nano, passes):
    one = nano.count(pcsdk.SAMPLE, box=pcsdk.SAMPLE_BOX).count
    cost = sum(passes)
    mosaic = np.tile(cv2.imread(str(pcsdk.SAMPLE)), (5, 5, 1))
    assert nano.count(mosaic, box=pcsdk.SAMPLE_BOX).count == pytest.approx(25 * one, rel=0.08)
    assert sum(passes) - cost < 25 * cost * 1.6


def test_ten_thousand_objects_are_each_counted_once(nano):
    frame, centres = ground(4100, 4100), places(10_000, 4100, 4100, gap=40)
    for centre in centres:
        ball(frame, centre, radius=14)
    assert nano.count(frame, box=box(centres[0], 14)).count == 10_000


@pytest.mark.parametrize("zoom", [0.3, 5])
def test_a_saved_prompt_works_at_another_resolution(counter, zoom):
    frame = cv2.resize(balls(23, seed=2)[0], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    assert counter.count(frame, prompt=counter.prompt(FRAME, box=box(CENTRES[0]))).count == 23


@pytest.mark.parametrize(("radius", "count"), [(6, 60), (45, 4)])
def test_a_saved_prompt_works_from_another_distance(counter, radius, count):
    frame = ground()
    for centre in places(count, gap=2.7 * radius + 6):
        ball(frame, centre, radius)
    assert counter.count(frame, prompt=counter.prompt(FRAME, box=box(CENTRES[0]))).count == count


def test_an_absent_kind_counts_zero(counter):
    assert counter.count(pcsdk.SAMPLE, prompt=counter.prompt(mixed(cross)[0], box=box(places(20)[-1]))).count == 0


def test_negatives_leave_out_look_alikes(counter):
    frame, centres = mixed(blue_ball)
    result = counter.count(frame, box=box(centres[0]), not_box=box(centres[-1]))
    assert result.count == 12 and np.linalg.norm(result.points[:, None] - centres[:12], axis=2).min(1).max() < 5
    red, blue = (counter.prompt(frame, box=box(centre)) for centre in centres[[0, -1]])
    assert (counter.count(frame, prompt=blue - red).count, counter.count(frame, prompt=red + blue).count) == (8, 20)


def test_a_prompt_from_several_pictures_covers_each_look(counter):
    near = ground()
    ball(near, (200, 200), 50, YELLOW)
    prompt = counter.prompt(near, box=box(np.array([200, 200]), 50), prompt=counter.prompt(FRAME, box=box(CENTRES[0])))
    assert counter.count(mixed(lambda frame, at: ball(frame, at, colour=YELLOW))[0], prompt=prompt).count == 20


@pytest.mark.parametrize("other", [cross, blue_ball])
def test_kinds_share_one_pass_and_no_object(nano, passes, other):
    frame, centres = mixed(other)
    prompts = {"first": nano.prompt(frame, box=box(centres[0])), "other": nano.prompt(frame, box=box(centres[-1]))}
    assert {name: result.count for name, result in nano.count_kinds(frame, prompts).items()} == {
        "first": 12,
        "other": 8,
    }
    assert len(passes) == 1


def test_a_box_on_nothing_is_doubted(counter):
    frame = ground()
    frame[:, 240:] = FRAME[:, 240:]
    assert Doubt.EXEMPLAR_MISSED in counter.count(frame, box=(60, 60, 92, 92)).doubts


def test_specks_are_doubted(nano):
    frame, centres = balls(40, 160, 120, radius=2)
    result = nano.count(frame, box=box(centres[0], 2))
    assert Doubt.TOO_SMALL in result.doubts and not result.trusted
