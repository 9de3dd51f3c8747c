"""Ask whatever needs a library in a process of its own, since a broken one may crash Python."""

import importlib
import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import asdict
from typing import Any, NamedTuple

PATIENCE = 300  # seconds
_MARK = "\npcsdk probe: "  # libraries print too
_CHILD = "import sys; sys.path[:] = sys.argv[3:]; from pcsdk.cli.checkup.probes import answer; answer(*sys.argv[1:3])"


class Probe(NamedTuple):
    facts: dict[str, Any]
    error: str = ""
    log: str = ""


def probe(question: str, subject: str = "") -> Probe:
    """Ask one of `_QUESTIONS`."""
    command = [sys.executable, "-c", _CHILD, question, subject, *sys.path]
    settings = {"ORT_DISABLE_TELEMETRY": "1", **os.environ}
    try:
        child = subprocess.run(
            command, env=settings, capture_output=True, text=True, errors="replace", timeout=PATIENCE
        )
    except subprocess.TimeoutExpired:
        return Probe({}, f"it gave no answer in {PATIENCE} seconds")
    if _MARK in child.stdout:
        return Probe(json.loads(child.stdout.partition(_MARK)[2].splitlines()[0]))
    if child.returncode < 0:
        return Probe({}, f"Python crashed: {signal.strsignal(-child.returncode)}", child.stderr)
    errors = re.findall(r"^[\w.]*(?:Error|Exception)\b: \S.*", child.stderr, re.M)
    return Probe({}, errors[-1] if errors else f"Python stopped with status {child.returncode}", child.stderr)


def locate(module: str) -> str | None:
    """The file or the package's folder that an import would take."""
    if (spec := importlib.util.find_spec(module)) is None:
        return None
    return next(iter(spec.submodule_search_locations or ()), spec.origin)


def answer(question: str, subject: str) -> None:
    print(_MARK + json.dumps(_QUESTIONS[question](subject)), flush=True)


def _library(name: str) -> dict[str, Any]:
    module = importlib.import_module(name)
    facts = {"version": module.__version__}
    if name == "cv2":
        facts["gstreamer"] = module.videoio_registry.hasBackend(module.CAP_GSTREAMER)
    if name == "PIL":
        importlib.import_module("PIL.Image")  # which loads the compiled part
    if name == "onnxruntime":
        facts["cuda"] = "CUDAExecutionProvider" in module.get_available_providers()
    return facts


def _backends(_: str) -> dict[str, str]:
    from pcsdk.backends import describe

    return describe()


def _models(names: str) -> dict[str, Any]:
    from pcsdk.formats.bundle import SHIPPED, WEIGHTS, Bundle
    from pcsdk.text.weights import cache_entry, is_cached

    models = {}
    for name in json.loads(names) or SHIPPED:
        bundle = Bundle.open(name)
        settings = {key: value for key, value in asdict(bundle.manifest).items() if key != "sha256" and value != []}
        megabytes = round((bundle.folder / WEIGHTS).stat().st_size / 1e6, 1)
        models[name] = {"id": bundle.id, **settings, "megabytes": megabytes}
    return {"models": models, "clip": str(cache_entry()) if is_cached() else "not fetched: run `pcsdk fetch`"}


def _count(backend: str) -> dict[str, int]:
    from pcsdk.counter import Counter
    from pcsdk.sample import SAMPLE, SAMPLE_BOX

    with Counter("nano", backend) as counter:
        return {"count": counter.count(SAMPLE, SAMPLE_BOX).count}


_QUESTIONS = {"library": _library, "backends": _backends, "models": _models, "count": _count}
