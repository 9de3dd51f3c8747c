"""`pcsdk abacus`"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from statistics import mean

from pcsdk.cli.options import positive, words
from pcsdk.cli.outputs import say
from pcsdk.errors import InputError, require

SHAPE = "backbone", "side", "rank"
# Each stage, with the options that not all take.
STAGES = {
    "focus": SHAPE,
    "supervised": ("init", *SHAPE, "no_objectness"),
    "boundary": ("init",),
    "drawing": ("init", "kinds", "most", "heads", "layers"),
    "cycle": ("init",),
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("stage", choices=STAGES, help="the first three train the counter, and the last two the generator")
    add("-o", "--out", type=Path, required=True, metavar="FOLDER", help="where the model goes")
    add("--init", metavar="MODEL", help="abacus, or an earlier stage's folder")
    add("--data", type=Path, metavar="FOLDER", help="cutouts/, textures/ and train/ (default: the built-in cut-outs)")
    add("--updates", type=positive, metavar="N")
    add("--batch", type=positive, metavar="N", help="scenes or requests in each update")
    add("--rate", type=float, help="the learning rate")
    add("--seed", type=int)
    add("--no-objectness", action="store_true", help="in the supervised stage, leave the attention untaught")
    add("--device", help="cpu or cuda (default: a GPU if there is one)")
    add = parser.add_argument_group("a new counter").add_argument
    add("--backbone", metavar="NAME", help="on Hugging Face, or a folder (default: SmolVLM-256M-Instruct)")
    add("--side", type=positive, metavar="PIXELS", help="of one look (default: 256, or a given backbone's own)")
    add("--rank", type=positive, metavar="N", help="of the LoRA (default: 4)")
    add = parser.add_argument_group("drawing").add_argument
    add("--kinds", type=words, metavar="NAME,NAME", help="cut-outs to learn to draw")
    add("--most", type=positive, metavar="N", help="objects in a picture (default: 9)")
    add("--heads", type=positive, metavar="N", help="of the denoiser, 24 channels each (default: 4)")
    add("--layers", type=positive, metavar="N", help="of the denoiser (default: 5)")


def run(arguments: Namespace) -> None:
    _check(arguments)
    require("pcsdk.training", "abacus,train")
    stages, reader = (require(f"pcsdk.{module}", "abacus") for module in ("training.abacus.stages", "abacus.reader"))
    settings = replace(stages.RUNS[arguments.stage], **_given(arguments, "updates", "batch", "rate", "seed"))
    design = reader.Design(**({"side": None} if arguments.backbone else {}) | _given(arguments, *SHAPE))
    workshop = stages.Workshop(arguments.init, arguments.out, arguments.data, settings, arguments.device)
    if arguments.stage == "focus":
        history = workshop.focus(design)
    elif arguments.stage == "supervised":
        history = workshop.supervised(design, not arguments.no_objectness)
    elif arguments.stage == "drawing":
        history = workshop.drawing(arguments.kinds, **_given(arguments, "most", "heads", "layers"))
    else:
        history = getattr(workshop, arguments.stage)()
    fifth = max(len(history) // 5, 1)
    for name in history[0]:
        first, last = (mean(figures[name] for figures in part) for part in (history[:fifth], history[-fifth:]))
        say(f"{name}: {first:.3f} in the first fifth, {last:.3f} in the last")
    say(f"saved {arguments.out}")


def _check(arguments: Namespace) -> None:
    others = {option for options in STAGES.values() for option in options} - set(STAGES[arguments.stage])
    if stray := list(_given(arguments, *sorted(others))):
        raise InputError(f"The {arguments.stage} stage takes no --{stray[0].replace('_', '-')}.")
    if arguments.init and (fixed := list(_given(arguments, *SHAPE))):
        raise InputError(f"The model in --init has its own {fixed[0]}. Leave out one of the two options.")
    if arguments.stage == "drawing" and not arguments.kinds:
        raise InputError("Name the cut-outs to learn, as in --kinds lemon,strawberry.")


def _given(arguments: Namespace, *names: str) -> dict:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None and value is not False}
