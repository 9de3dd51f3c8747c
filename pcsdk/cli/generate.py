"""`pcsdk generate`"""

import json
from argparse import ArgumentParser, Namespace
from itertools import count
from pathlib import Path

import cv2

from pcsdk.cli.options import positive
from pcsdk.cli.outputs import say, warn
from pcsdk.errors import InputError, require
from pcsdk.formats.abacus import ABACUS
from pcsdk.io.files import write_atomically


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("text", nargs="+", metavar="TEXT", help='a number and a kind, such as "7 apples"')
    parser.add_argument("-o", "--out", type=Path, metavar="FILE", help="a new .png or .jpg (default: named for TEXT)")
    parser.add_argument("--tries", type=positive, default=8, metavar="N", help="drawings to make at most (default: 8)")
    parser.add_argument("--seed", type=int, help="the same seed draws the same picture")
    parser.add_argument("--json", action="store_true", help="print a JSON object")
    parser.add_argument("--model", default=ABACUS, help="abacus (the default), or a folder that `pcsdk abacus` wrote")


def run(arguments: Namespace) -> int:
    if (out := arguments.out) and (out.exists() or out.suffix.lower() not in (".png", ".jpg", ".jpeg")):
        raise InputError(f"{out} {'exists already' if out.exists() else 'is no .png or .jpg'}. Give -o another name.")
    generator = require("pcsdk.abacus.generator", "abacus").Generator(arguments.model)
    drawing = generator.generate(" ".join(arguments.text), arguments.seed, arguments.tries)
    stem = "".join(letter if letter.isalnum() else "-" for letter in f"{drawing.count} {drawing.kind}")
    names = (Path(f"{stem}{f'_{number}' * (number > 1)}.png") for number in count(1))
    out = out or next(name for name in names if not name.exists())
    write_atomically(out, cv2.imencode(out.suffix, drawing.picture)[1].tobytes())
    fields = {name: getattr(drawing, name) for name in ("kind", "asked", "count", "tries", "seed")}
    line = "{picture}: counted {count} {kind} (asked {asked}, tries {tries}, seed {seed})".format(picture=out, **fields)
    say(json.dumps({"picture": str(out), **fields}) if arguments.json else line)
    if drawing.count != drawing.asked:
        warn(f"no drawing counted {drawing.asked}, so this is the nearest. Raise --tries, or try again.")
    return int(drawing.count != drawing.asked)
