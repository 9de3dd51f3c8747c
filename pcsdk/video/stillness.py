"""Notice when a fixed camera's picture has not changed, so that work on it need not be done again."""

import cv2
import numpy as np

from pcsdk.network.windows import resized


class Watch:
    """`levels` is the change of brightness, in any colour of any cell, that is more than noise."""

    def __init__(self, levels: int) -> None:
        self._levels, self._scene = levels, np.empty(0)

    def changed(self, frame: np.ndarray, cell: float) -> bool:
        """Since the last frame for which this was true, so that slow changes add up. `cell` is in pixels."""
        scene = resized(frame, min(1 / cell, 1))
        if scene.shape == self._scene.shape and cv2.norm(scene, self._scene, cv2.NORM_INF) < self._levels:
            return False
        self._scene = scene
        return True
