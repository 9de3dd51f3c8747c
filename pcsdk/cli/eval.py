"""`pcsdk eval`"""

import json
from argparse import ArgumentParser, Namespace
from functools import cache, partial
from pathlib import Path
from statistics import mean

from tqdm import tqdm

from pcsdk.cli.options import add_any_model_options, open_any_counter
from pcsdk.cli.outputs import say, warn
from pcsdk.cli.table import Table
from pcsdk.counter import AnyCounter
from pcsdk.errors import InputError, require
from pcsdk.formats.abacus import is_abacus
from pcsdk.formats.prompt import Prompt
from pcsdk.io.files import write_atomically
from pcsdk.io.pictures import read_picture
from pcsdk.labels import LabelledFolder, LabelledSet, read_folder
from pcsdk.labels.parsing import Notes
from pcsdk.scoring.charts import scatter_plot, worst_sheet
from pcsdk.scoring.evaluation import MODES, PROTOCOLS, SAVED_EXEMPLARS, Outcome, evaluate, prompt_across, summarise


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="pictures with their labels, or one label file")
    parser.add_argument(
        "--mode",
        choices=MODES,
        action="append",
        help="one box (the default), three, a click, the name, or a prompt from the train split; may be repeated",
    )
    parser.add_argument("--split", choices=("train", "val", "test"), help="score only this one")
    parser.add_argument(
        "-o", "--out", type=Path, default=Path("runs/eval"), metavar="FOLDER", help="default: runs/eval"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object for each set, and one for the mean")
    add_any_model_options(parser)


def run(arguments: Namespace) -> int:
    require("matplotlib", "eval")  # fail now, not after the counting
    if is_abacus(arguments.model):
        if set(arguments.mode or []) - {"text"}:
            raise InputError("ABACUS counts from text alone. Leave out --mode.")
        arguments.mode = ["text"]
    folder = read_folder(arguments.folder)
    chosen, modes = _chosen(folder, arguments.split), list(dict.fromkeys(arguments.mode or [None]))
    cases = [
        (mode, one, labels)
        for mode in modes
        for one in chosen
        for labels in one.cases + one.absent * (mode in (None, "text"))
    ]
    by_mode: dict[str, dict[str, list[Outcome]]] = {}
    header = "set", "picture", "kind", "true", "count", "matched", "trusted"
    table = Table(arguments.out / "counts.csv", header)
    with open_any_counter(arguments) as counter:
        saved_prompt = cache(partial(_saved_prompt, counter, folder))
        for given, one, labels in tqdm(cases, unit="picture", disable=None, leave=False):
            mode, suffix = given or PROTOCOLS.get(one.benchmark or "", "box"), f" ({given})" * (len(modes) > 1)
            saved = saved_prompt(labels.name) if mode == "saved" else None
            try:
                outcome = evaluate(counter, read_picture(labels.picture), labels, mode, saved=saved)
            except InputError as error:
                warn(f"left out: {error}")
                continue
            by_mode.setdefault(suffix, {}).setdefault(name := one.name + suffix, []).append(outcome)
            table.add(name, labels.picture, labels.name, outcome.true, outcome.count, outcome.matched, outcome.trusted)
    sets = {name: outcomes for of_mode in by_mode.values() for name, outcomes in of_mode.items()}
    outcomes = [outcome for one_set in sets.values() for outcome in one_set]
    if not outcomes:
        raise InputError("No picture could be counted.")
    for suffix, of_mode in by_mode.items():
        _print(of_mode, suffix, arguments.json)
    for word, trusted in ("trusted", True), ("in doubt", False):
        if (errors := [one.relative_error for one in outcomes if one.trusted == trusted]) and not arguments.json:
            say(f"{len(errors)} {word}: mean relative error {mean(errors):.1%}")
    write_atomically(arguments.out / "scatter.png", scatter_plot(sets))
    write_atomically(arguments.out / "worst.jpg", worst_sheet(outcomes))
    warn(f"saved counts.csv, scatter.png and worst.jpg in {arguments.out}")
    return 1 if len(outcomes) < len(cases) else 0


def _chosen(folder: LabelledFolder, split: str | None) -> list[LabelledSet]:
    """Also says what will not be scored."""
    usual = [one for one in folder.sets if not (one.benchmark and one.split == "train")] or folder.sets
    chosen = [one for one in folder.sets if one.split == split] if split else usual
    if not chosen:
        raise InputError(f"There is no {split} split. The sets are: {', '.join(one.name for one in folder.sets)}.")
    notes = Notes()
    notes.add("not scored, as they have no objects", *(picture for one in chosen for picture in one.empty))
    if not split:
        notes.add("not scored without --split train", *(Path(one.name) for one in folder.sets if one not in chosen))
    for note in folder.notes + notes.lines():
        warn(note)
    return chosen


def _saved_prompt(counter: AnyCounter, folder: LabelledFolder, name: str) -> Prompt:
    cases = [labels for one in folder.sets if one.split == "train" for labels in one.cases if labels.name == name]
    if not cases:
        raise InputError(f"The mode `saved` takes its exemplars from a train split, and none shows {name}.")
    return prompt_across(counter, cases, SAVED_EXEMPLARS)


def _print(sets: dict[str, list[Outcome]], suffix: str, as_json: bool) -> None:
    rows = [(name, summarise(outcomes)) for name, outcomes in sets.items()]
    if len(rows) > 1:
        means = {key: mean(figures[key] for _, figures in rows) for key in rows[0][1]}
        rows.append((f"mean of sets{suffix}", means | {"cases": sum(map(len, sets.values()))}))
    width = max(len(name) for name, _ in rows)
    if not as_json:
        say(f"{'':{width}}  cases     MAE    RMSE  relative     F1")
    for name, figures in rows:
        line = "{cases:7} {mae:7.1f} {rmse:7.1f} {relative_error:9.1%} {f1:6.3f}".format(**figures)
        say(json.dumps({"set": name, **figures}) if as_json else f"{name:{width}}{line}")
