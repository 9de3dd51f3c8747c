"""Print results for people and for programs."""

import json
import sys
from pathlib import Path

from tqdm import tqdm

from pcsdk.counting.result import Result


def say(line: str) -> None:
    """Print above any progress bar. A file's name may hold bytes that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    tqdm.write(line.encode(encoding, "backslashreplace").decode(encoding))
    sys.stdout.flush()


def warn(line: str) -> None:
    tqdm.write(f"pcsdk: {line}", sys.stderr)


def as_text(picture: Path, kind: str | None, result: Result) -> str:
    doubts = "".join(f"\n  check this count: {doubt.advice}" for doubt in result.doubts)
    return f"{picture}: {result.count}{f' {kind}' if kind else ''}{doubts}"


def as_json(picture: Path, kind: str | None, result: Result) -> str:
    named = {"kind": kind} if kind else {}
    return json.dumps({"picture": str(picture), **named, "count": result.count, **result.listed()})
