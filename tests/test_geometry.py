"""Tiles, seams and pairing, with no network."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcsdk.counting.crowds import read_crowd
from pcsdk.counting.merging import overlay, stitch
from pcsdk.counting.scale_prior import normalise
from pcsdk.counting.scan import Patch
from pcsdk.counting.survey import Tally
from pcsdk.formats.prompt import Exemplar
from pcsdk.network.detections import Detections, close_pairs
from pcsdk.network.windows import View, Window, tiles


def found(points, side=32.0, score=0.9):
    count = len(points)
    return Detections(np.array(points, float), np.full((count, 2), side), np.full(count, score), np.ones((count, 2)))


@given(st.integers(1, 1500), st.integers(1, 1500), st.floats(0.02, 3), st.sampled_from([256, 640]))
def test_tiles_cover_each_pixel_once_and_fit_the_encoder(width, height, scale, tile):
    frame = np.zeros((height, width, 3), np.uint8)
    covered = np.zeros((height, width), np.uint8)
    for part, window in tiles(frame, Window.of(frame), scale, tile):
        covered[part.slices] += 1
        assert all(0 < side <= tile and side % 32 == 0 for side in View.cut(frame, window, scale).pixels.shape[:2])
    assert (covered == 1).all()


@given(st.integers(0, 1000), st.floats(0.5, 80))
def test_close_pairs_misses_none(seed, reach):
    first, second = np.random.default_rng(seed).uniform(0, 200, (2, 40, 2))
    wanted = set(zip(*np.nonzero((np.abs(first[:, None] - second) <= reach).all(2)), strict=True))
    pairs = list(zip(*close_pairs(first, second, reach), strict=True))
    assert wanted <= set(pairs) and len(set(pairs)) == len(pairs)


@given(st.integers(0, 1000))
def test_an_object_on_a_seam_belongs_to_exactly_one_part(seed):
    rng = np.random.default_rng(seed)
    truth = np.stack(np.meshgrid(*[np.arange(25, 290, 25)] * 2), 2).reshape(-1, 2) + rng.uniform(-4, 4, 2)
    parts = [(part, 1.0, found(truth + rng.uniform(-3, 3, truth.shape))) for part in Window(0, 0, 300, 300).split(3, 3)]
    assert len(stitch(parts)) == len(truth)


def test_a_large_object_replaces_its_pieces_but_not_a_sure_group():
    large = found([(100, 100), (400, 100)], side=120.0, score=0.7)
    pieces, group = found([(80, 100), (120, 100)], score=0.55), found([(380, 100), (420, 100)], score=0.95)
    assert sorted(overlay(large, Detections.join([pieces, group])).points[:, 0]) == [100, 380, 420]


def test_a_crowd_is_read_from_its_density():
    density = np.zeros((20, 20), np.float32)
    density[:, :10] = 30 / 200
    peaks = Detections.join([found([(10, 10), (20, 40)]), found([(30, 60)], score=0.2)])
    crowd = read_crowd(Patch(Window(0, 0, 80, 80), 1.0, peaks, density), 0.5)
    assert len(crowd) == len(np.unique(crowd.points, axis=0)) == 30 and crowd.points[:, 0].max() < 40


@pytest.mark.parametrize(("mass", "count"), [(1.2, 6), (2.0, 3)])
def test_the_scale_prior_divides_by_the_mass_in_the_box(mass, count):
    halves = Detections.join(found([(x, 20), (x + 60, 20), (x + 120, 20)], score=x / 30) for x in (14, 26))
    density = np.zeros((10, 40), np.float32)
    density[5, 5] = mass
    tally = Tally(halves, [Patch(Window(0, 0, 160, 40), 1.0, halves, density)], 6)
    centre = np.array([20.0, 20.0])
    kept = normalise(
        replace(tally, shown=[Exemplar(None, centre, np.array([32.0, 32.0]), 1.0, (160, 40), centre)])
    ).found
    assert len(kept) == count and set(kept.points[:, 0] // 60) == {0, 1, 2}
