"""Draw zones and lines, with their counts, on a picture."""

from collections.abc import Mapping

import cv2
import numpy as np

from pcsdk.io.drawing import draw_label
from pcsdk.video.zones import Zones

_ZONE, _LINE, _OUTLINE = (120, 255, 120), (255, 130, 255), (30, 30, 30)


def draw_zones(
    picture: np.ndarray,
    zones: Zones,
    counts: Mapping[str, int | None],
    crossings: Mapping[str, Mapping[str, int]] | None = None,
) -> None:
    stretch = zones.stretch(picture.shape)
    for name, corners in zones.zones.items():
        count = counts.get(name)
        _draw(picture, corners * stretch, _ZONE, name if count is None else f"{name}: {count}")
    for name, line in zones.lines.items():
        totals = ", ".join(f"{total} {direction}" for direction, total in (crossings or {}).get(name, {}).items())
        _draw(picture, line.ends * stretch, _LINE, f"{name}: {totals}" if totals else name)


def _draw(picture: np.ndarray, points: np.ndarray, colour: tuple[int, int, int], text: str) -> None:
    weight, path = max(round(max(picture.shape) / 400), 2), points.round().astype(np.int32)
    cv2.polylines(picture, [path], len(path) > 2, _OUTLINE, weight + 2, cv2.LINE_AA)
    cv2.polylines(picture, [path], len(path) > 2, colour, weight, cv2.LINE_AA)
    lowest = max(path.tolist(), key=lambda point: (point[1], -point[0]))  # the count has the top left corner
    draw_label(picture, text, above=lowest, size=0.6, colour=colour)
