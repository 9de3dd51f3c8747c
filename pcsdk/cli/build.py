"""`pcsdk build`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pcsdk.backends.engines import build_engines
from pcsdk.formats.bundle import Bundle


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", default="base", help="base (the default), nano, or a bundle's folder")
    parser.add_argument("-o", "--out", type=Path, metavar="FOLDER", help="default: the cache, where Counter finds them")


def run(arguments: Namespace) -> None:
    print(build_engines(Bundle.open(arguments.model), arguments.out))
