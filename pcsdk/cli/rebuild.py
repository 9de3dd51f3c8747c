"""Train and export the shipped models again: `python -m pcsdk.cli.rebuild DATA`."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from pcsdk import cli
from pcsdk.cli.train import is_library
from pcsdk.errors import PcsdkError
from pcsdk.formats.bundle import SHIPPED
from pcsdk.training import ranks

# Updates that come to the scenes in the model card: afresh at a batch of 64, then with the default recipe.
AFRESH = 3540
TUNING = {"base": 2860, "nano": 4260, "tiny": 4260}


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser("python -m pcsdk.cli.rebuild", description=__doc__)
    parser.add_argument("data", type=Path, help="holds cutouts/, textures/ and train/")
    parser.add_argument("-o", "--out", type=Path, default=Path("runs/rebuild"), help="default: runs/rebuild")
    parser.add_argument("--only", choices=TUNING, help="default: base, then nano")
    parser.add_argument("--share", type=float, default=1, help="of the full length, for a trial")
    arguments = parser.parse_args(argv)
    if not is_library(arguments.data):
        parser.error(f"{arguments.data} holds no cutouts/ and no train/SET/annotations.json")
    if not 0 < arguments.share <= 100:
        parser.error("--share must be above 0, and at most 100")
    try:
        with ranks.joined(None):
            names = [arguments.only] if arguments.only else SHIPPED
            return next(
                filter(None, (_rebuild(name, arguments.data, arguments.out, arguments.share) for name in names)), 0
            )
    except PcsdkError as error:
        print(f"pcsdk: {error}", file=sys.stderr)
        return 2


def _rebuild(name: str, data: Path, out: Path, share: float) -> int:
    def pcsdk(*words: object) -> int:
        ranks.announce(f"pcsdk {' '.join(map(str, words))}")
        return cli.main(list(map(str, words)))

    def train(folder: Path, updates: int, batch: int, *options: object) -> int:
        length = "--updates", max(round(updates * share), 1), "--batch", max(batch // ranks.world(), 1)
        return pcsdk("train", "--data", data, "--out", folder, *length, *options)

    afresh, tuned = out / f"{name}-afresh", out / f"{name}-tuned"
    return (
        train(afresh, AFRESH, 64, "--new", name, "--rate", 1.5e-3, "--photo-share", 0.35)
        or train(tuned, TUNING[name], 16, "--model", afresh)
        or ranks.once(lambda: pcsdk("export", tuned, "--out", out / name, "--replace"))
    )


if __name__ == "__main__":
    sys.exit(main())
