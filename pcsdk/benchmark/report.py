"""Timings as a table and as a plot."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from pcsdk.benchmark.stages import STAGES
from pcsdk.errors import require

Row = dict[str, Any]
FIGURES = {"p50 ms": "p50_ms", "p95 ms": "p95_ms", "p99 ms": "p99_ms", "per second": "per_second"}


def table(rows: Sequence[Row]) -> str:
    peers = list(rows[0]["times_as_fast_as"])
    lines = [["", *FIGURES, "peak MB", *map(_words, STAGES), *(f"against {peer}" for peer in peers)]]
    for row in rows:
        figures = [*(row[key] for key in FIGURES.values()), row.get("peak_megabytes")]
        figures += [row.get("stages_ms", {}).get(stage) for stage in STAGES]
        ratios = [f"{row['times_as_fast_as'][peer]:.1f}x" if row["times_as_fast_as"] else "" for peer in peers]
        lines.append([_label(row), *("" if one is None else f"{one:.1f}" for one in figures), *ratios])
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for label, *cells in lines
    )


def plot(rows: Sequence[Row], title: str) -> bytes:
    """A PNG with a bar for each median, shared out among the stages, and a whisker to the 99th percentile."""
    figure = require("matplotlib.figure", "eval").Figure(figsize=(9, 1.8 + 0.4 * len(rows)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(rows))
    medians, slowest = (np.array([row[key] for row in rows]) for key in ("p50_ms", "p99_ms"))
    axes.barh(places, medians, color="silver", xerr=[0 * medians, slowest - medians], capsize=3)
    stages = np.array([[row.get("stages_ms", {}).get(stage, 0) for stage in STAGES] for row in rows], float)
    stages *= (medians / stages.sum(1).clip(1e-9))[:, None]
    for stage, widths, ends in zip(STAGES, stages.T, stages.cumsum(1).T, strict=True):
        axes.barh(places, widths, left=ends - widths, label=_words(stage))
    for place, median, end in zip(places, medians, slowest, strict=True):
        axes.annotate(f"{median:.1f}", (end, place), (6, 0), textcoords="offset points", va="center")
    axes.set_yticks(places, list(map(_label, rows)), parse_math=False)
    axes.set(xlabel="Milliseconds: the median, with a whisker to the 99th percentile", xlim=(0, 1.1 * slowest.max()))
    axes.invert_yaxis()
    figure.suptitle(title, fontsize=10, parse_math=False)
    figure.legend(loc="outside lower center", ncols=len(STAGES))
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110)
    return file.getvalue()


def _label(row: Row) -> str:
    return "{name} {backend} {precision} T={steps}".format(**row) if "steps" in row else row["name"]


def _words(stage: str) -> str:
    return stage.replace("_", "-")
