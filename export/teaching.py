"""Teach a model a user's objects: learn, check on pictures that it has not seen, and export the better model."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from pcsdk.errors import InputError, ModelError
from pcsdk.export import export_bundle
from pcsdk.export.names import TaughtNames
from pcsdk.io.files import write_atomically
from pcsdk.training import ranks
from pcsdk.training.lesson import Lesson
from pcsdk.training.network import Network
from pcsdk.training.scenes.own import OwnScenes
from pcsdk.training.trainer import STATE, Trainer
from pcsdk.training.validation import Score, score

FORMAT = 1
RECORD = "teaching.json"
BUNDLE = "bundle"
CHECK_AT = 0.7  # of the run; the held-out pictures of a small folder then join the rest


@dataclass
class Record:
    """What a run knows beyond its weights."""

    labels: str  # fingerprints
    start: str
    held: list[int]
    joined: Score | None = None  # the last score on the held-out pictures before training took them in


def teach(start: Network, trainer: Trainer, run: Callable[..., Network], lesson: Lesson, names: TaughtNames) -> None:
    """`run` is the trainer's, with its library and settings given. `start` is a copy of its first network."""
    file = trainer.folder / RECORD
    record = ranks.once(lambda: _open_record(file, start, lesson))
    cases = lesson.held_cases(record.held)
    measure = partial(score, cases=cases)
    before = ranks.once(lambda: measure(start))
    pictures = list(dict.fromkeys(labels.picture.name for labels in cases))
    ranks.announce(f"Classes: {', '.join(lesson.kinds)}")
    ranks.announce(f"Held out: {', '.join(pictures[:3])}{f' and {len(pictures) - 3} more' * (len(pictures) > 3)}")
    ranks.announce(f"Before: {before}")

    if not record.joined:
        own = OwnScenes(lesson.photos(but=record.held))
        run_held = partial(run, validate=lambda network: measure(network).error, own=own)
        if lesson.few:
            run_held(until=CHECK_AT)
            so_far = ranks.once(lambda: measure(trainer.average))
            if so_far.no_worse_than(before) and trainer.progress < 1:
                record.joined = so_far
                ranks.once(lambda: _save(file, record))
        if not record.joined:
            run_held()
    if record.joined:
        ranks.announce(f"After:  {record.joined}\nNow learning from the held-out pictures too.")
        run(own=OwnScenes(lesson.photos()))
    after = ranks.once(lambda: measure(trainer.average))
    ranks.announce(f"At the end, on pictures that it has now seen: {after}" if record.joined else f"After:  {after}")

    better = after.no_worse_than(before)
    ranks.announce(
        "Keeping the taught model."
        if better
        else "Keeping the starting model, which did better. Check the labels, label more pictures, or train for longer."
    )
    bundle = trainer.folder / BUNDLE
    ranks.once(lambda: _export(trainer.average if better else start, bundle, names))
    ranks.announce(f"Wrote {bundle}. Count with --model {bundle}, and a box or --text: {', '.join(names.names)}")


def _open_record(file: Path, start: Network, lesson: Lesson) -> Record:
    digest, folder = hashlib.sha256(), file.parent
    for weight in start.state_dict().values():
        digest.update(weight.cpu().contiguous().numpy().tobytes())
    if not (folder / STATE).exists():
        if (folder / BUNDLE).exists():
            raise InputError(f"{folder / BUNDLE} would be overwritten. Train into another folder.")
        record = Record(
            lesson.fingerprint, digest.hexdigest(), lesson.hold_out(lambda cases: score(start, cases, 1).error)
        )
        _save(file, record)
        return record
    try:
        fields = json.loads(file.read_bytes())
        if (version := fields.pop("format")) != FORMAT:
            raise ModelError(f"{file} has format {version}, and this pcsdk reads {FORMAT}. Upgrade pcsdk.")
        record = Record(**{**fields, "joined": fields["joined"] and Score(**fields["joined"])})
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(
            f"{folder} holds a run that cannot be resumed ({error}). Train into another folder."
        ) from error
    if (record.labels, record.start) != (lesson.fingerprint, digest.hexdigest()):
        raise InputError(f"{folder} holds a run on other labels, or from another model. Give --out another folder.")
    return record


def _save(file: Path, record: Record) -> None:
    write_atomically(file, json.dumps({"format": FORMAT, **asdict(record)}).encode())


def _export(network: Network, bundle: Path, names: TaughtNames) -> None:
    """By way of a draft, so that a kill leaves a whole bundle or none."""
    draft, former = bundle.with_name(".bundle.new"), bundle.with_name(".bundle.old")
    for leftover in draft, former:
        shutil.rmtree(leftover, ignore_errors=True)
    export_bundle(network, draft, naming=names)
    if bundle.exists():
        bundle.rename(former)
    draft.rename(bundle)
    shutil.rmtree(former, ignore_errors=True)
