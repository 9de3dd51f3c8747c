"""Plot the error from one box against the latency, for each row of `pcsdk bench --all --json`."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import mean

from accuracy import Case, read_cases
from matplotlib.figure import Figure

from pcsdk.counter import Counter


def box_error(counter: Counter, cases: list[Case]) -> float:
    by_set = defaultdict(list)
    for case in cases:
        by_set[case["set"]].append(abs(counter.count(case["image"], box=case["boxes"][0]).count / case["count"] - 1))
    return mean(map(mean, by_set.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timings", type=Path, help="what bench printed")
    parser.add_argument("sets", type=Path, help="as for accuracy.py")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    rows = [json.loads(line) for line in arguments.timings.read_text().splitlines()]
    cases = [case for case in read_cases(arguments.sets) if case["boxes"]]
    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for row in rows:
        if "precision" not in row:  # a peer, whose random weights have no error to show
            axes.axvline(row["p50_ms"], color="grey", linestyle=":")
            axes.text(row["p50_ms"], 0.5, Path(row["name"]).stem, rotation=90, ha="right", va="bottom", color="grey")
            continue
        precision = row["precision"] if row["backend"] == "cpu" else "auto"
        point = row["p50_ms"], 100 * box_error(Counter(row["name"], row["backend"], precision=precision), cases)
        axes.scatter(*point, color="C0" if row["precision"] == "int8" else "C1", zorder=3)
        axes.annotate("{name} {precision}".format(**row), point, (0, 7), textcoords="offset points", ha="center")
    axes.set(xscale="log", ylim=(0, 24), xlabel="Milliseconds for a 720p frame", ylabel="Error from one box, %")
    axes.set_xticks(ticks := [10, 20, 50, 100, 200, 500], list(map(str, ticks)))
    axes.set_title(rows[0]["processor"], fontsize=9)
    figure.savefig(arguments.out, dpi=100)


if __name__ == "__main__":
    main()
