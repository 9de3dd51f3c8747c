"""`pcsdk train`"""

import copy
import os
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from pcsdk.cli.options import positive
from pcsdk.cli.outputs import warn
from pcsdk.counter import Counter
from pcsdk.errors import InputError
from pcsdk.export.names import TaughtNames, taught_prompts
from pcsdk.export.teaching import teach
from pcsdk.formats.bundle import WEIGHTS
from pcsdk.io.files import make_folder
from pcsdk.labels import read_folder
from pcsdk.labels.formats import ANNOTATIONS
from pcsdk.training import ranks
from pcsdk.training.checkpoints import check_architecture, load_network
from pcsdk.training.lesson import Lesson
from pcsdk.training.network import ARCHITECTURES, Network
from pcsdk.training.recipe import FREEZES, LOSSES, TEACHING, Recipe
from pcsdk.training.scenes.library import Library
from pcsdk.training.trainer import Trainer
from pcsdk.training.validation import composed_cases, labelled_cases, relative_error


def add_arguments(parser: ArgumentParser) -> None:
    add, usual = parser.add_argument, Recipe()
    add(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="your labelled pictures, or a library of cutouts/, textures/ and train/ (default: composed scenes alone)",
    )
    add(
        "--library",
        type=Path,
        metavar="FOLDER",
        help="a library to mix with your pictures (default: the built-in pack)",
    )
    add(
        "--val",
        type=Path,
        metavar="FOLDER",
        help="labelled pictures to validate on (default: a part of yours, or composed scenes)",
    )
    add("-o", "--out", type=Path, default=Path("runs/train"), metavar="FOLDER", help="an unfinished run there resumes")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--model", default="base", help="start from base (the default), nano, a bundle or a checkpoint")
    start.add_argument("--new", choices=ARCHITECTURES, help="start afresh; all but tiny download their backbones")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--minutes", type=float, help=f"how long to train (default: {usual.minutes})")
    length.add_argument("--updates", type=positive, help="or how many batches")
    add("--steps", type=positive, metavar="T", help="steps of the fixed-point loop (default: the model's)")
    add("--loss", choices=LOSSES, help=f"default: {usual.loss}")
    add("--contrastive", action=BooleanOptionalAction, help="also ask for absent kinds (default: on)")
    add("--replace-token", action="store_true", help="forget the prompt after the first step, as the paper does")
    add("--freeze", choices=FREEZES, help=f"encoder layers to leave alone (default: {usual.freeze}; none with --new)")
    add(
        "--batch",
        type=positive,
        help=f"scenes of 256 pixels a side (default: {usual.batch}; {TEACHING.batch} for your pictures)",
    )
    add(
        "--photo-share",
        type=float,
        help=f"the share of scenes that are photographs ({usual.photo_share}; {TEACHING.photo_share} for yours)",
    )
    add("--crop-share", type=float, help="the share of prompts that are encoded apart from their scene (default: 0)")
    add("--rate", type=float, help=f"the peak learning rate (default: {usual.rate}; {TEACHING.rate} for your pictures)")
    add("--retain", type=float, help=f"how hard to hold to what the model knew (default: {TEACHING.retain})")
    add("--seed", type=int)
    add("--device", choices=("cpu", "cuda"), help="default: cuda if there is a GPU")
    add("--workers", type=int, help="processes that make scenes (default: none on a CPU, most cores with a GPU)")
    add("--save-every", type=float, default=60, metavar="SECONDS", help="default: 60")


def run(arguments: Namespace) -> None:
    with ranks.joined(arguments.device) as device, _claimed(arguments.out):
        if arguments.data and not is_library(arguments.data):
            _teach(arguments, device)
        elif arguments.library:
            raise InputError("--library goes with a --data folder of your own labelled pictures.")
        else:
            _train(arguments, device)


def is_library(data: Path) -> bool:
    """Whether a folder is laid out for training a general model, and is not just someone's labelled pictures."""
    return any((data / part).is_dir() for part in ("cutouts", "textures")) or any(
        data.glob(f"train/*/**/{ANNOTATIONS}")
    )


def _train(arguments: Namespace, device: str) -> None:
    if arguments.retain:
        raise InputError("--retain goes with a --data folder of your own labelled pictures.")
    trainer = _trainer(arguments, Recipe(), _network(arguments), device)
    library, labelled = Library(arguments.data), arguments.val and read_folder(arguments.val)
    _report(library.notes + (labelled.notes if labelled else []))
    validate = partial(relative_error, sets=labelled_cases(labelled) if labelled else [composed_cases(library)])
    ranks.announce(f"{_state(trainer)}: validation error {ranks.once(lambda: validate(trainer.average)):.1%}")
    trainer.run(library, validate, _workers(arguments, device), arguments.save_every)
    ranks.announce(f"Wrote {arguments.out / WEIGHTS}. To count with it, run: pcsdk export {arguments.out}")


def _teach(arguments: Namespace, device: str) -> None:
    network = _network(arguments)
    with Counter("nano", "cpu", torch.get_num_threads()) as scout:
        lesson = Lesson(arguments.data, arguments.val, scout)
    library, start = Library(arguments.library), copy.deepcopy(network).to(device).eval()
    names = TaughtNames(lesson.kinds, {} if arguments.new else taught_prompts(arguments.model))
    _report(lesson.notes + library.notes + names.notes)
    trainer = _trainer(arguments, Recipe() if arguments.new else TEACHING, network, device)
    ranks.announce(f"{_state(trainer)}, with {len(lesson.pictures)} labelled pictures")
    run_with = partial(trainer.run, library, workers=_workers(arguments, device), save_every=arguments.save_every)
    teach(start, trainer, run_with, lesson, names)


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """Keep other runs out of the folder, and clear away the halves of files that a kill left."""
    lock = FileLock(folder / ".lock", timeout=0)

    def claim() -> None:
        make_folder(folder)
        try:
            lock.acquire()
        except Timeout as error:
            raise InputError(f"Another run is training into {folder}. Give --out another folder.") from error
        for leftover in folder.glob(f".{'[0-9a-f]' * 32}.part"):
            leftover.unlink()

    ranks.once(claim)
    try:
        yield
    finally:
        lock.release()


def _trainer(arguments: Namespace, usual: Recipe, network: Network, device: str) -> Trainer:
    given = {
        field.name: value for field in fields(Recipe) if (value := getattr(arguments, field.name, None)) is not None
    }
    if arguments.new:
        usual = replace(usual, freeze="none")
    return Trainer(network, replace(usual, **given), arguments.out, device)


def _state(trainer: Trainer) -> str:
    state = f"Resuming at update {trainer.updates}" if trainer.updates else "Starting"
    processes = f", {ranks.world()} processes" if ranks.world() > 1 else ""
    return f"{state} on {trainer.device} ({str(trainer.precision).removeprefix('torch.')}{processes})"


def _report(notes: list[str]) -> None:
    for note in notes if ranks.rank() == 0 else []:
        warn(note)


def _workers(arguments: Namespace, device: str) -> int:
    spare = (os.cpu_count() or 2) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1
    usual = min(spare, 15) if device == "cuda" else 0
    return max(usual if arguments.workers is None else arguments.workers, 0)


def _network(arguments: Namespace) -> Network:
    torch.manual_seed((arguments.seed or 0) % 2**32)
    if arguments.new:
        start = Network(ARCHITECTURES[arguments.new], pretrained=arguments.new != "tiny")
    else:
        start = load_network(arguments.model)
    shape = start.architecture
    shape = replace(
        shape, steps=arguments.steps or shape.steps, replace_token=arguments.replace_token or shape.replace_token
    )
    try:
        check_architecture(shape)
    except ValueError as error:
        raise InputError(f"The network's {error}.") from error
    network = Network(shape)
    network.load_state_dict(start.state_dict())
    return network
