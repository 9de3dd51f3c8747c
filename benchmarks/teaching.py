"""What five labelled pictures teach, and what the model forgets.

For each named set, `pcsdk train` gets five of its pictures, spread evenly, and its default recipe. The set's other
pictures, and all the other sets, are then counted from one box, as in accuracy.py. The weights have seen validation
pictures, so never ship them. A finished run is not trained again.
"""

import argparse
import json
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import mean

import numpy as np
from accuracy import Case, read_cases

from pcsdk import cli
from pcsdk.counter import Counter

PICTURES = 5


def copy_part(source: Path, folder: Path) -> set[Path]:
    """Make a labelled folder of a few of a set's pictures, and return those."""
    coco = json.loads((source / "annotations.json").read_bytes())
    places = np.linspace(0, len(coco["images"]) - 1, PICTURES).round().astype(int)
    images = {coco["images"][place]["id"]: coco["images"][place] for place in places}
    for image in images.values():
        (folder / image["file_name"]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source / image["file_name"], folder / image["file_name"])
    labels = [label for label in coco["annotations"] if label["image_id"] in images]
    (folder / "annotations.json").write_text(json.dumps(coco | {"images": [*images.values()], "annotations": labels}))
    return {source / image["file_name"] for image in images.values()}


def errors(model: str | Path, cases: list[Case], threads: int | None, by_name: bool = False) -> list[float]:
    with Counter(model, "cpu", threads) as counter:
        prompts = ({"text": case["text"]} if by_name else {"box": case["boxes"][0]} for case in cases)
        counts = (counter.count(case["image"], **prompt).count for case, prompt in zip(cases, prompts, strict=True))
        return [abs(count / case["count"] - 1) for count, case in zip(counts, cases, strict=True)]


def summary(cases: list[Case], figures: list[float], name: str, seen: set[Path]) -> tuple[float, float]:
    """The error on the named set's unseen pictures, and the mean of the other sets."""
    by_set = defaultdict(list)
    for case, error in zip(cases, figures, strict=True):
        if case["image"] not in seen:
            by_set[case["set"]].append(error)
    return mean(by_set.pop(name)), mean(map(mean, by_set.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("val", type=Path, help="a folder of sets, each with annotations.json and prompts.jsonl")
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--model", default="nano")
    parser.add_argument("--updates", type=int, help="default: ten minutes")
    parser.add_argument("--threads", type=int, help="for counting")
    parser.add_argument("--out", type=Path, default=Path("runs/teaching"))
    arguments = parser.parse_args()
    cases = [case for case in read_cases(arguments.val) if case["boxes"]]
    shipped, length = errors(arguments.model, cases, arguments.threads), ["--updates", arguments.updates]
    for name in arguments.sets:
        folder = arguments.out / f"{arguments.model}-{name}"
        seen = copy_part(arguments.val / name, folder / "data")
        command = ["train", "--model", arguments.model, "--data", folder / "data", "--out", folder / "run"]
        if status := cli.main([*map(str, command + length * bool(arguments.updates))]):
            raise SystemExit(status)
        bundle = folder / "run" / "bundle"
        before, after = (summary(cases, one, name, seen) for one in (shipped, errors(bundle, cases, arguments.threads)))
        unseen = [case for case in cases if case["set"] == name and case["image"] not in seen]
        named = mean(errors(bundle, unseen, arguments.threads, by_name=True))
        cells = " | ".join(f"{figure:.1%}" for figure in (before[0], after[0], named, before[1], after[1]))
        print(f"| {arguments.model} | {name} | {len(unseen)} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
