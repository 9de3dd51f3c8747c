"""The `pcsdk` command. Each subcommand is a module with `add_arguments` and `run`, imported only when it is named."""

import argparse
import os
import sys
from collections.abc import Sequence

from pcsdk.errors import PcsdkError, require
from pcsdk.version import __version__

COMMANDS = {
    "count": "count objects in pictures",
    "prompt": "save what to count, to reuse on other pictures",
    "ask": "answer a count question about a picture",
    "generate": "draw a given number of objects",
    "stream": "count in a video or from cameras",
    "batch": "count a large folder or bucket on Ray",
    "serve": "open a page and an HTTP API for counting",
    "label": "draft labels for a folder of pictures",
    "eval": "measure the error on a labelled folder",
    "fetch": "download CLIP, which counting by name needs",
    "info": "show versions, models and back ends",
    "bench": "time the models on this machine",
    "train": "teach a model your own objects, or train one",
    "abacus": "train the vision-language counter or its generator",
    "export": "turn a checkpoint into a bundle",
    "build": "build TensorRT engines",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 for success, 1 if some pictures failed, and 2 if the command could not run."""
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser("pcsdk", description="Count any kind of object from one box, click, mask or word.")
    parser.add_argument("--version", action="version", version=f"pcsdk {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    try:
        for name, summary in COMMANDS.items():
            command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
            if argv and argv[0] == name:
                module = require(f"pcsdk.cli.{name}", "train" if name == "train" else "cpu")
                module.add_arguments(command)
                return module.run(command.parse_intermixed_args(argv[1:])) or 0
        parser.parse_args(argv)  # prints help, the version or an error, and exits
        return 2
    except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (PcsdkError, OSError) as error:
        print(f"pcsdk: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
