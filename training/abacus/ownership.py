"""Who counts an object that a cut runs through, and the rewards for getting that right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcsdk.network.windows import Window
from pcsdk.training.scenes.scene import Group


class Census(NamedTuple):
    """Numbers of objects, for each quadrant."""

    interior: np.ndarray  # wholly inside
    edge: np.ndarray  # cut, and centred inside: its own
    boundary: np.ndarray  # cut, and centred in a neighbour: in view, but not its own


class Rewards(NamedTuple):
    """For each quadrant and rollout, in 0..1."""

    quadrant: np.ndarray
    ownership: np.ndarray
    total: np.ndarray


def take_census(objects: Group, quadrants: Sequence[Window]) -> Census:
    owned = np.array([quadrant.holds(objects.centres) for quadrant in quadrants])
    shown = np.array([quadrant.holds(objects.centres, objects.sizes / 2) for quadrant in quadrants]) & owned.any(0)
    cut = shown.sum(0) > 1
    return Census((owned & ~cut).sum(1), (owned & cut).sum(1), (shown & ~owned).sum(1))


def nested_rewards(counts: np.ndarray, census: Census) -> Rewards:
    """`counts` are (quadrants, rollouts). What a quadrant counts beyond its interior is its claim on cut objects."""
    interior, edge, boundary = (column[:, None] for column in census)
    errors = counts - (interior + edge)
    claimed = (counts - interior).clip(0, edge + boundary)
    return Rewards(
        quadrant=np.exp(-np.abs(errors)),
        ownership=1 - np.abs(claimed - edge) / (edge + boundary).clip(1),
        total=np.broadcast_to(np.exp(-np.abs(errors.sum(0)) / 2), counts.shape),
    )
