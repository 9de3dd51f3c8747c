"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import reduce
from pathlib import Path
from typing import Any

from pcsdk.backends import BACKENDS, CPU_PRECISIONS
from pcsdk.counter import AnyCounter, Counter
from pcsdk.errors import InputError, require
from pcsdk.formats.abacus import is_abacus
from pcsdk.formats.marks import parse_numbers
from pcsdk.formats.prompt import Prompt
from pcsdk.io.pictures import Picture
from pcsdk.text.lookup import DICTIONARIES

MARKS = ("box", "point", "mask", "not_box", "not_point", "not_mask")
SHOW_SOMETHING = "Show what to count, with --box X1,Y1,X2,Y2, --point X,Y, --mask FILE, --text NAME or --prompt FILE."


def numbers(text: str) -> list[float]:
    try:
        return parse_numbers(text)
    except InputError as error:
        raise ArgumentTypeError(str(error)) from None


def words(text: str) -> list[str]:
    return [word for word in text.split(",") if word.strip()]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def add_backend_options(parser: ArgumentParser) -> None:
    parser.add_argument("--backend", choices=BACKENDS, default="auto")
    parser.add_argument("--precision", choices=CPU_PRECISIONS, default="auto", help="on the CPU, auto is int8")
    parser.add_argument("--threads", type=positive, metavar="N", help="CPU threads to use (default: all cores)")


def add_dictionary_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--dictionary",
        type=lambda text: text if text in DICTIONARIES else words(text),
        default="built-in",
        metavar="WORD,WORD",
        help="what a name is told from: built-in (the default), caption, none, or your own words",
    )


def add_model_options(parser: ArgumentParser, others: str = "or a bundle or engine folder") -> None:
    parser.add_argument("--model", default="base", help=f"base (the default), nano, {others}")
    parser.add_argument("--scale-prior", action="store_true", help="scale down if an exemplar counts as several")
    add_dictionary_option(parser)
    add_backend_options(parser)


def open_counter(arguments: Namespace) -> Counter:
    settings = {name: getattr(arguments, name) for name in ("threads", "scale_prior", "dictionary", "precision")}
    return Counter(arguments.model, arguments.backend, **settings)


def add_any_model_options(parser: ArgumentParser) -> None:
    add_model_options(parser, "abacus, or a model's folder")
    parser.add_argument("--read-out", choices=("number", "components"), help="for abacus (default: components)")


def open_any_counter(arguments: Namespace) -> AnyCounter:
    if not is_abacus(arguments.model):
        if arguments.read_out:
            raise InputError("--read-out is for --model abacus.")
        return open_counter(arguments)
    tuned = arguments.scale_prior or arguments.dictionary != "built-in" or arguments.precision != "auto"
    if tuned or arguments.backend == "tensorrt":
        raise InputError("ABACUS runs in PyTorch, and takes no --scale-prior, --dictionary, --precision or TensorRT.")
    if arguments.threads:
        require("torch", "abacus").set_num_threads(arguments.threads)
    device = None if arguments.backend == "auto" else arguments.backend
    counter = require("pcsdk.abacus.counter", "abacus").VisionLanguageCounter
    return counter(arguments.model, arguments.read_out or "components", device)


def add_mark_options(parser: ArgumentParser) -> None:
    marks = parser.add_argument_group("what to count", "Each may be repeated, and they mix.")
    for prefix, what in ("--", "one object"), ("--not-", "a look-alike to leave out"):
        add = marks.add_argument
        add(f"{prefix}box", action="append", type=numbers, metavar="X1,Y1,X2,Y2", help=f"a box around {what}")
        add(f"{prefix}point", action="append", type=numbers, metavar="X,Y", help=f"a click on {what}")
        add(f"{prefix}mask", action="append", type=Path, metavar="FILE", help=f"a mask picture of {what}")
        add(f"{prefix}text", action="append", metavar="NAME", help=f"the English name of {what}")
    marks.add_argument("--prompt", action="append", default=[], type=Path, metavar="FILE", help="a saved prompt")


def given_marks(arguments: Namespace) -> dict[str, Any]:
    return {name: values for name in MARKS if (values := getattr(arguments, name))}


def check_on(arguments: Namespace) -> None:
    if arguments.on and not given_marks(arguments):
        raise InputError("--on names the picture or frame that marks lie on, and none were given.")


def anything_shown(arguments: Namespace) -> bool:
    return bool(given_marks(arguments) or arguments.text or arguments.not_text or arguments.prompt)


def build_prompt(counter: AnyCounter, arguments: Namespace, frame: Picture | None) -> Prompt:
    """Join the saved prompts with the marks, which lie on `frame`, and the names. With no marks, names stay unseen."""
    saved = reduce(Prompt.__add__, map(Prompt.load, arguments.prompt)) if arguments.prompt else None
    if not anything_shown(arguments):
        raise InputError(SHOW_SOMETHING)
    names = {"text": arguments.text, "not_text": arguments.not_text}
    if not (marks := given_marks(arguments)):
        return counter.prompt(prompt=saved, **names)
    return counter.prompt(frame, prompt=saved, **marks, **names)
