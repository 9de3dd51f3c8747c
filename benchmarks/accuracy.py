"""The mean relative error of each kind of prompt, for each set, and how much worse the counts in doubt are.

Each set is a folder with a `prompts.jsonl`. A line of it has an `image`, its `count`, and the prompts: `boxes`, a
`point` and a `text`.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

from pcsdk.cli.options import add_any_model_options, open_any_counter
from pcsdk.counter import AnyCounter

MODES = ("box", "boxes", "point", "text", "saved", "absent", "absent-name")
SYNONYMS = {"bolt": "screw", "nucleus": "cell", "vehicle": "car", "soldier": "person", "goose": "bird"}
UNRELATED = "dense-mix"  # its pictures share no scene, so none gives another a saved prompt
Case = dict[str, Any]


def read_cases(root: Path) -> list[Case]:
    return [
        {**(fields := json.loads(line)), "image": file.parent / fields["image"], "set": file.parent.name, "at": at}
        for file in sorted(root.glob("*/prompts.jsonl"))
        for at, line in enumerate(file.read_text().splitlines())
    ]


def arguments_for(counter: AnyCounter, mode: str, case: Case, cases: list[Case]) -> dict[str, Any] | None:
    """What to count the case with, or None if the mode does not suit it."""
    kind, boxed = SYNONYMS.get(case["text"], case["text"]), [one for one in cases if one["boxes"]]
    foreign = [one for one in boxed if one["set"] != case["set"] and SYNONYMS.get(one["text"], one["text"]) != kind]
    source: Case | None = foreign[case["at"] * 37 % len(foreign)]
    if mode in ("point", "text"):
        return {mode: case[mode]}
    if source and mode == "absent-name":
        return {"text": source["text"]}
    if not case["boxes"]:
        return None
    if mode in ("box", "boxes"):
        return {"box": case["boxes"][: 1 if mode == "box" else None]}
    if mode == "saved":
        alike = [one for one in boxed if one is not case and (one["set"], one["text"]) == (case["set"], case["text"])]
        source = min(alike, key=lambda one: one["at"] < case["at"]) if alike and case["set"] != UNRELATED else None
    return source and {"prompt": counter.prompt(source["image"], box=source["boxes"][0])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    add_any_model_options(parser)
    arguments = parser.parse_args()
    counter, cases = open_any_counter(arguments), read_cases(arguments.sets)
    table: dict[str, dict[str, list[float]]] = {case["set"]: defaultdict(list) for case in cases}
    by_doubt = defaultdict(list)
    for mode in arguments.modes:
        for case in cases:
            if shown := arguments_for(counter, mode, case, cases):
                result, absent = counter.count(case["image"], **shown), mode.startswith("absent")
                table[case["set"]][mode].append(error := abs(result.count / case["count"] - (not absent)))
                for label in [] if absent else [doubt.value for doubt in result.doubts] or ["no doubt"]:
                    by_doubt[label].append(error)
    print(f"| Set | {' | '.join(arguments.modes)} |\n|---|{'---|' * len(arguments.modes)}")
    for name, errors in table.items():
        print(f"| {name} |", *(f"{mean(errors[mode]):.0%} |" if errors[mode] else "|" for mode in arguments.modes))
    means = (mean(mean(errors[mode]) for errors in table.values() if errors[mode]) for mode in arguments.modes)
    print("| Mean of the sets |", *(f"{one:.1%} |" for one in means))
    for label, figures in sorted(by_doubt.items()):
        print(f"{label}: {len(figures)} counts, {mean(figures):.0%} off")


if __name__ == "__main__":
    main()
