"""`pcsdk info`. It imports no library, so that it starts however broken they are."""

import json
import platform
from argparse import ArgumentParser, Namespace
from typing import Any

from pcsdk.cli.checkup.diagnoses import diagnose
from pcsdk.cli.checkup.machine import UNAVAILABLE, Machine
from pcsdk.cli.checkup.probes import probe
from pcsdk.errors import ModelError
from pcsdk.sample import SAMPLE
from pcsdk.version import __version__


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", metavar="MODEL", help="default: the shipped models")
    parser.add_argument("--json", action="store_true")


def run(arguments: Namespace) -> int:
    stored = probe("models", json.dumps(arguments.models))
    if refusal := stored.error.partition(f"{ModelError.__name__}: ")[2]:
        raise ModelError(refusal)
    machine = Machine.examine()
    report: dict[str, dict[str, Any]] = {
        "versions": {
            "pcsdk": __version__,
            "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
            **{name: one.version or UNAVAILABLE + one.trial.error for name, one in machine.libraries.items()},
            **({"jetson": ".".join(map(str, machine.jetson.release))} if machine.jetson else {}),
        },
        "backends": _backends(machine),
        "cameras": _cameras(machine),
        "models": stored.facts.get("models", {}),
        "files": {"sample": str(SAMPLE), "clip": stored.facts.get("clip", UNAVAILABLE + stored.error)},
    }
    problems = diagnose(machine)
    if arguments.json:
        print(json.dumps({**report, "problems": [problem._asdict() for problem in problems]}))
        return int(bool(problems))
    for heading, entries in report.items():
        print(heading)
        for name, entry in entries.items():
            text = ", ".join(f"{key} {value}" for key, value in entry.items()) if isinstance(entry, dict) else entry
            print(f"  {name:11} {text}")
    print("problems" if problems else "No problems found.")
    for fault, remedy in problems:
        print(f"  {fault}\n    To mend it: {remedy}")
    return int(bool(problems))


def _backends(machine: Machine) -> dict[str, str]:
    reports = machine.backends.facts or dict.fromkeys(("cpu", "cuda", "tensorrt"), UNAVAILABLE + machine.backends.error)
    # The usual advice is an extra, whose OpenCV would hide JetPack's.
    advice = {"cpu": "run: pip install onnxruntime", "cuda": "on Jetson, use tensorrt"} if machine.jetson else {}
    return reports | {name: UNAVAILABLE + text for name, text in advice.items() if UNAVAILABLE in reports[name]}


def _cameras(machine: Machine) -> dict[str, str]:
    gstreamer = machine.libraries["cv2"].trial.facts.get("gstreamer")
    cameras = {"pipelines": "OpenCV has GStreamer" if gstreamer else "unavailable: they need an OpenCV with GStreamer"}
    if machine.jetson:
        absent = "unavailable: run `sudo systemctl restart nvargus-daemon`. A container needs /tmp/argus_socket."
        cameras["csi"] = "nvargus-daemon's socket is there" if machine.jetson.has_camera_daemon else absent
    return cameras
