"""`pcsdk count`"""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from PIL import UnidentifiedImageError
from tqdm import tqdm

from pcsdk.cli.inputs import find_pictures
from pcsdk.cli.marked import MarkedPictures
from pcsdk.cli.options import (
    SHOW_SOMETHING,
    add_any_model_options,
    add_mark_options,
    anything_shown,
    build_prompt,
    check_on,
    given_marks,
    open_any_counter,
)
from pcsdk.cli.outputs import as_json, as_text, say, warn
from pcsdk.cli.table import STDOUT, Table
from pcsdk.counter import AnyCounter
from pcsdk.counting.result import Result
from pcsdk.errors import InputError
from pcsdk.formats.prompt import Prompt
from pcsdk.io.pictures import read_picture
from pcsdk.sample import SAMPLE, SAMPLE_BOX

Counts = Callable[[Path], Mapping[str, Result]]  # by kind; a lone kind has no name


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("pictures", nargs="*", type=Path, metavar="PICTURES", help="files and folders")
    parser.add_argument("--sample", action="store_true", help="count the apples in the sample photograph")
    add_mark_options(parser)
    parser.add_argument("--on", type=Path, metavar="PICTURE", help="where the marks lie (default: the first picture)")
    parser.add_argument(
        "--kind", action="append", type=_kind, metavar="NAME=FILE", help="count several kinds, a saved prompt for each"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write a table of counts; - prints it")
    parser.add_argument(
        "--save", type=Path, metavar="FOLDER", help="save marked pictures; for one, a file name will do"
    )
    add_any_model_options(parser)


def run(arguments: Namespace) -> int:
    if arguments.sample:
        arguments.pictures.insert(0, SAMPLE)
        if not any(getattr(arguments, name) for name in ("box", "point", "mask", "text", "prompt", "kind")):
            arguments.box = [SAMPLE_BOX]
    _check(arguments)
    masks = [*(arguments.mask or []), *(arguments.not_mask or [])]
    pictures = find_pictures(arguments.pictures, but=masks)
    single = len(pictures) == 1 and len(arguments.kind or []) < 2
    table = Table(arguments.csv, ("picture", "kind", "count", "doubts", "error"))
    failures = 0
    with open_any_counter(arguments) as counter:
        counts = _counting(counter, arguments, pictures)
        inputs = [*pictures, *masks, *filter(None, [arguments.on])]
        marked = arguments.save and MarkedPictures(arguments.save, inputs, single)
        for picture in tqdm(pictures, unit="picture", disable=len(pictures) == 1 or None, leave=False):
            try:
                results = counts(picture)
            except InputError as error:
                failures += 1
                warn(str(error))
                table.add(picture, "", "", "", error, failed=True)
                if arguments.json:
                    say(json.dumps({"picture": str(picture), "count": None, "error": str(error)}))
                continue
            for kind, result in results.items():
                table.add(picture, kind, result.count, " ".join(doubt.value for doubt in result.doubts), "")
                if arguments.csv != STDOUT:
                    say((as_json if arguments.json else as_text)(picture, kind, result))
                if marked:
                    saved = marked.save(picture, kind, result)
                    if single:
                        warn(f"saved {saved}")
    if failures and len(pictures) > 1:
        warn(f"{failures} of {len(pictures)} pictures could not be counted.")
    return 1 if failures else 0


def _kind(text: str) -> tuple[str, str]:
    name, _, file = text.partition("=")
    if not (name and file):
        raise ArgumentTypeError(f"{text!r} is not NAME=FILE, as in bolt=bolt.json")
    return name, file


def _check(arguments: Namespace) -> None:
    shown = anything_shown(arguments)
    if not arguments.pictures:
        raise InputError("Give pictures or folders to count, or try: pcsdk count --sample")
    if not (shown or arguments.kind):
        raise InputError(SHOW_SOMETHING)
    check_on(arguments)
    if shown and arguments.kind:
        raise InputError("--kind does not mix with marks, names or --prompt. Save each kind with `pcsdk prompt` first.")
    if arguments.kind and len(dict(arguments.kind)) < len(arguments.kind):
        raise InputError("Two kinds have the same name. Join their prompts with `pcsdk prompt`, or rename one.")
    if arguments.json and arguments.csv == STDOUT:
        raise InputError("--json and --csv - would both print. Give --csv a file.")


def _counting(counter: AnyCounter, arguments: Namespace, pictures: list[Path]) -> Counts:
    if arguments.kind:
        prompts = {name: Prompt.load(file) for name, file in arguments.kind}
        return lambda picture: counter.count_kinds(picture, prompts)
    prompt = build_prompt(counter, arguments, _marked_frame(arguments, pictures) if given_marks(arguments) else None)
    return lambda picture: {"": counter.count(picture, prompt=prompt)}


def _marked_frame(arguments: Namespace, pictures: list[Path]) -> np.ndarray:
    """The marks lie on the first picture that opens, unless the user named an earlier one that they could have seen."""
    if not arguments.on and len(pictures) > 1:
        for picture in pictures:
            try:
                frame = read_picture(picture)
            except InputError as error:
                if picture in arguments.pictures and not isinstance(error.__cause__, UnidentifiedImageError):
                    raise InputError(f"{error} If the marks lie on another picture, name it with --on.") from error
                continue
            warn(f"taking the marks from {picture} (--on chooses another)")
            return frame
    return read_picture(arguments.on or pictures[0])
