"""Pictures of an evaluation."""

import io
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from pcsdk.errors import require
from pcsdk.io.drawing import draw_label, draw_marks
from pcsdk.io.pictures import as_frame
from pcsdk.network.windows import resized
from pcsdk.scoring.evaluation import Outcome

_WIDTH, _HEIGHT, _COLUMNS, _CAPTION = 640, 480, 3, 28


def scatter_plot(sets: Mapping[str, Sequence[Outcome]]) -> bytes:
    """Found against true counts, as a PNG."""
    figure = require("matplotlib.figure", "eval").Figure(figsize=(8.5, 6), layout="constrained")
    axes = figure.subplots()
    dots = [
        axes.scatter([o.true for o in outcomes], [o.count for o in outcomes], s=22, marker="os^D"[number // 10 % 4])
        for number, outcomes in enumerate(sets.values())
    ]
    top = 1.3 * max(max(outcome.true, outcome.count) for outcomes in sets.values() for outcome in outcomes)
    line = np.r_[0, np.geomspace(1, top)]
    axes.plot(line, line, color="grey", linewidth=1, zorder=0)
    axes.fill_between(line, 0.9 * line, 1.1 * line, color="grey", alpha=0.2, zorder=0)
    axes.set(xscale="symlog", yscale="symlog", xlim=(0, top), ylim=(0, top), xlabel="True count", ylabel="Count found")
    axes.set_title("The band is 10% each way")
    for text in figure.legend(dots, list(sets), loc="outside right upper").get_texts():
        text.set_parse_math(False)
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110)
    return file.getvalue()


def worst_sheet(outcomes: Sequence[Outcome], most: int = 9) -> bytes:
    """The pictures with the largest relative errors, as a JPEG: a dot on each find, a ring on each true object."""
    worst = sorted(outcomes, key=lambda outcome: -outcome.relative_error)[:most]
    rows, columns = -(-len(worst) // _COLUMNS), min(len(worst), _COLUMNS)
    sheet = np.full((rows * (_HEIGHT + _CAPTION), columns * _WIDTH, 3), 30, np.uint8)
    for number, outcome in enumerate(worst):
        top, left = number // _COLUMNS * (_HEIGHT + _CAPTION), number % _COLUMNS * _WIDTH
        panel = _panel(outcome)
        sheet[top : top + panel.shape[0], left : left + panel.shape[1]] = panel
        caption = f"{outcome.labels.name}: ...{str(outcome.labels.picture)[-44:]}"
        cv2.putText(sheet, caption, (left + 6, top + panel.shape[0] + 19), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (230,) * 3)
    return cv2.imencode(".jpg", sheet)[1].tobytes()


def _panel(outcome: Outcome) -> np.ndarray:
    frame = as_frame(outcome.labels.picture)
    scale = min((_WIDTH - 4) / frame.shape[1], _HEIGHT / frame.shape[0])
    panel = draw_marks(resized(frame, scale), outcome.points * scale, outcome.boxes * scale)
    for centre in (outcome.labels.centres * scale).astype(int).tolist():
        cv2.circle(panel, centre, 7, (255, 0, 255), 1, cv2.LINE_AA)
    draw_label(panel, f"{outcome.count} found, {outcome.true} true", warning=not outcome.trusted)
    return panel
