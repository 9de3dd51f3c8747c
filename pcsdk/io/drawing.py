"""Mark counted objects on a picture."""

from collections.abc import Sequence

import cv2
import numpy as np

_MARK, _OUTLINE, _WARNING = (255, 255, 0), (30, 30, 30), (0, 190, 255)
_LEAST_SIDE = 480  # small pictures keep their size, but their marks are drawn as if for this one


def draw_marks(frame: np.ndarray, points: np.ndarray, boxes: np.ndarray, outlines: bool = False) -> np.ndarray:
    marked = frame.copy()
    unit = max(np.sqrt(frame.shape[0] * frame.shape[1]), _LEAST_SIDE) / 640
    sides = (boxes[:, 2:] - boxes[:, :2]).min(1)
    for point, box, side in zip(points.astype(int).tolist(), boxes.astype(int).tolist(), sides, strict=True):
        radius = round(min(max(side / 7, 2), 8 * unit))
        if outlines:
            cv2.rectangle(marked, box[:2], box[2:], _MARK, max(radius // 4, 1))
        cv2.circle(marked, point, radius + max(radius // 3, 1), _OUTLINE, -1, cv2.LINE_AA)
        cv2.circle(marked, point, radius, _MARK, -1, cv2.LINE_AA)
    return marked


def draw_label(
    picture: np.ndarray,
    text: str,
    warning: bool = False,
    above: Sequence[int] = (0, 0),
    size: float = 1,
    colour: tuple[int, int, int] = _MARK,
) -> None:
    """Write above and to the right of a point, or as near as fits: by default, in the top left corner."""
    scale = max(size * np.sqrt(picture.shape[0] * picture.shape[1]) / 640, 0.5)
    font, weight, pad = cv2.FONT_HERSHEY_SIMPLEX, max(round(2 * scale), 1), round(8 * scale)
    width, height = (side + 2 * pad for side in cv2.getTextSize(text, font, scale, weight)[0])
    x, y = max(min(above[0], picture.shape[1] - width), 0), max(min(above[1], picture.shape[0]), height)
    cv2.rectangle(picture, (x, y - height), (x + width, y), _OUTLINE, -1)
    cv2.putText(picture, text, (x + pad, y - pad), font, scale, _WARNING if warning else colour, weight, cv2.LINE_AA)
