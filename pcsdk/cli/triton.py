"""`pcsdk export --triton`"""

import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from pcsdk.formats.bundle import MANIFEST, SHIPPED, Bundle
from pcsdk.triton.repository import check_destination, write_repository


def export_repository(arguments: Namespace, export: Callable[[Namespace, Path], object]) -> None:
    """A bundle is copied as it is, which needs no PyTorch. Anything else goes through `export` first."""
    model, out = arguments.checkpoint, arguments.out or Path("triton")
    check_destination(out, arguments.replace)  # now, rather than after an export
    changed = arguments.steps is not None or arguments.text is not None or arguments.reference
    with tempfile.TemporaryDirectory() as workspace:
        if changed or not (model in SHIPPED or Path(model, MANIFEST).is_file()):
            export(arguments, model := Path(workspace))
        folder = write_repository(Bundle.open(model), out, arguments.replace)
    print(f"{folder}: written. Give Triton {out} as its --model-repository.")
