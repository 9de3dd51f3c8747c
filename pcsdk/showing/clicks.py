"""Find the object under a click."""

from functools import partial

import numpy as np

from pcsdk.network.detections import Detections
from pcsdk.network.model import Model
from pcsdk.network.tokens import TOKEN_WINDOW, box_mask
from pcsdk.network.windows import View, Window
from pcsdk.showing.ladder import agreement, credence, look, rungs


def measure_click(model: Model, frame: np.ndarray, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and size of the clicked object."""
    answers, weights = [], []
    for scale in rungs(model, frame):
        view = View.cut(frame, Window.around(point, int(TOKEN_WINDOW / scale), frame), scale)
        found = look(model, view, partial(box_mask, view.to_network(point[None]), np.zeros((1, 2))))
        under = found.scores * np.exp(-0.5 * (np.linalg.norm((found.points - point) / found.sizes, axis=1) / 0.3) ** 2)
        if under.max(initial=0) > 0.02:
            answers.append(best := found[under.argmax(keepdims=True)])
            weights.append(under.max() ** 3 * credence(model, best, scale))
    if not answers:
        return point, np.full(2, max(np.sqrt(frame.shape[0] * frame.shape[1]) / 16, 8))
    votes = Detections.join(answers)
    agreed = agreement(votes, np.concatenate(weights))
    return np.average(votes.points, 0, agreed), np.exp(np.average(np.log(votes.sizes), 0, agreed)).clip(2)
