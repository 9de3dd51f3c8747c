"""The errors that pcsdk raises on purpose. Each message says how to fix the fault."""

import importlib
import sys
from pathlib import Path
from types import ModuleType


class PcsdkError(Exception):
    """The base of every pcsdk error."""


class InputError(PcsdkError, ValueError):
    """A picture, prompt, label file or setting cannot be used."""


class ModelError(PcsdkError):
    """A bundle, engine folder or checkpoint is missing, damaged or too new."""


class BackendError(PcsdkError, RuntimeError):
    """A back end cannot start or run."""


class MissingExtraError(PcsdkError, ImportError):
    """An optional package is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import a module, or name the extra that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(f"{error.name} is not installed. {how_to_install(extra)}") from error


def how_to_install(extra: str) -> str:
    choice = "Take cpu, or cuda for an NVIDIA GPU; Jetson has its own install. " if extra == "cpu" else ""
    if (Path(__file__).parent.parent / "pyproject.toml").exists():
        return f"{choice}In the pcsdk folder, run: pip install '.[{extra}]'"
    # Only this Python's pip has pcsdk already. Any other would look for the name on PyPI, where it is not ours.
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f'{choice}Run: {python} -m pip install "pcsdk[{extra}]"'
