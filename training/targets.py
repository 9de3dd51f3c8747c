"""The maps that the decoder should give for a group of objects."""

import cv2
import numpy as np

from pcsdk.formats.bundle import MAP_STRIDE
from pcsdk.network.tokens import SIZE_UNIT, gaussians
from pcsdk.training.scenes.scene import Group

PEAK, DENSITY, LOG_SIZES, SIZE_WEIGHT = 0, 1, slice(2, 4), slice(4, 5)


def target_maps(group: Group, side: int) -> np.ndarray:
    """Five maps at stride 4, in the order named above."""
    cells = side // MAP_STRIDE
    maps = np.zeros((5, cells, cells), np.float32)
    if not group:
        return maps
    x, y = (group.centres / MAP_STRIDE).astype(int).clip(0, cells - 1).T
    elsewhere = np.ones((cells, cells), np.uint8)
    elsewhere[y, x] = 0
    distance, regions = cv2.distanceTransformWithLabels(elsewhere, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    owners = np.zeros(int(regions.max()) + 1, int)
    owners[regions[y, x]] = np.arange(len(group))
    nearest = owners[regions.astype(int)]
    sigmas = (group.sides / 24).clip(0.8, 4)
    maps[PEAK] = np.exp(-0.5 * (distance / sigmas[nearest]) ** 2)
    maps[DENSITY] = gaussians(np.c_[x, y] + 0.5, 1.25 * np.c_[sigmas, sigmas], (cells, cells))
    maps[LOG_SIZES] = np.log(group.sizes / SIZE_UNIT)[nearest].transpose(2, 0, 1)
    maps[SIZE_WEIGHT] = (maps[PEAK] > 0.4) / sigmas[nearest] ** 2 * (1 if group.measured else 0.3)
    return maps
