"""`pcsdk export`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pcsdk.cli.inputs import find_pictures
from pcsdk.cli.options import add_dictionary_option, words
from pcsdk.cli.triton import export_repository


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "checkpoint", nargs="?", default="base", help="a .safetensors file, a run's folder, a bundle, base or nano"
    )
    parser.add_argument("-o", "--out", type=Path, metavar="FOLDER", help="default: bundle, or triton")
    parser.add_argument("--triton", action="store_true", help="write a Triton model repository")
    parser.add_argument("--steps", type=int, metavar="T", help="steps of the loop to unroll (default: as trained)")
    parser.add_argument("--replace", action="store_true", help="overwrite a bundle in that folder")
    parser.add_argument("--text", action="extend", type=words, metavar="NAME,NAME", help="names to store in the bundle")
    parser.add_argument(
        "--reference",
        action="extend",
        nargs="+",
        type=Path,
        metavar="PICTURES",
        help="files and folders that show them",
    )
    add_dictionary_option(parser)


def run(arguments: Namespace) -> None:
    if arguments.triton:
        export_repository(arguments, _export)
    else:
        print(f"{(out := arguments.out or Path('bundle'))}: written, and {_export(arguments, out)}")


def _export(arguments: Namespace, out: Path) -> str:
    from pcsdk.export import Naming, export_bundle
    from pcsdk.export.names import TaughtNames, taught_prompts
    from pcsdk.training.checkpoints import load_network

    naming = None
    if arguments.text is not None or arguments.reference:
        references = find_pictures(arguments.reference) if arguments.reference else []
        naming = Naming(arguments.text or [], references, arguments.dictionary)
    elif taught := taught_prompts(arguments.checkpoint):
        naming = TaughtNames({}, taught)
    network = load_network(arguments.checkpoint)
    differences = export_bundle(network, out, arguments.steps, arguments.replace, naming)
    agreement = ", ".join(f"{precision} within {difference:.1e}" for precision, difference in differences.items())
    return f"agrees with PyTorch ({agreement})"
