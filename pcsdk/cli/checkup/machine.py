"""The facts about this Python and this machine that `pcsdk info` diagnoses."""

import importlib.metadata
import os
import re
import site
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pcsdk.cli.checkup.probes import Probe, locate, probe

# The packages of pip's that supply each module, the usual one first. Two of one module overwrite each other.
PACKAGES = {
    "numpy": ("numpy",),
    "cv2": ("opencv-python-headless", "opencv-python", "opencv-contrib-python", "opencv-contrib-python-headless"),
    "PIL": ("pillow",),
    "tqdm": ("tqdm",),
    "onnxruntime": ("onnxruntime", "onnxruntime-gpu"),
}
UNAVAILABLE = "unavailable: "  # how the report of a back end that does not work begins
JETSON_RELEASE = Path("/etc/nv_tegra_release")
JETSON_MEMORY = Path("/dev/nvmap")  # CUDA and the cameras both open it
CAMERA_DAEMON = Path("/tmp/argus_socket")


@dataclass(frozen=True)
class Library:
    module: str
    place: str | None  # None if it is missing
    packages: list[str]  # those that pip has installed there
    trial: Probe

    @classmethod
    def examine(cls, module: str) -> "Library":
        if (place := locate(module)) is None:
            return cls(module, None, [], Probe({}, "it is not installed"))
        beside = importlib.metadata.distributions(path=[str(Path(place).parent)])
        names = {str(one.metadata["Name"]).lower().replace("_", "-") for one in beside}
        return cls(module, place, [name for name in PACKAGES[module] if name in names], probe("library", module))

    @property
    def version(self) -> str:
        return self.trial.facts.get("version", "")


@dataclass(frozen=True)
class Jetson:
    release: tuple[int, ...]  # of Jetson Linux: 36.4 is in JetPack 6.1 and 6.2
    may_use_gpu: bool
    has_camera_daemon: bool

    @classmethod
    def find(cls) -> "Jetson | None":
        text = JETSON_RELEASE.read_text(errors="replace") if JETSON_RELEASE.is_file() else ""
        if not (release := re.search(r"R(\d+) .*?REVISION: ([\d.]+)", text)):
            return None
        allowed = not JETSON_MEMORY.exists() or os.access(JETSON_MEMORY, os.R_OK | os.W_OK)
        return cls(numbers(".".join(release.groups())), allowed, CAMERA_DAEMON.exists())


@dataclass(frozen=True)
class Machine:
    libraries: dict[str, Library]
    backends: Probe
    count: Probe  # of the sample picture, on the CPU
    jetson: Jetson | None
    isolated: bool  # in a virtual environment that does not see the system's packages

    @classmethod
    def examine(cls) -> "Machine":
        with ThreadPoolExecutor(4) as pool:
            backends, count = pool.submit(probe, "backends"), pool.submit(probe, "count", "cpu")
            libraries = dict(zip(PACKAGES, pool.map(Library.examine, PACKAGES), strict=True))
        isolated = sys.prefix != sys.base_prefix and sys.base_prefix not in site.PREFIXES
        return cls(libraries, backends.result(), count.result(), Jetson.find(), isolated)

    @property
    def tensorrt_fault(self) -> str:
        """Why TensorRT is unavailable, or nothing if it works."""
        report = self.backends.facts.get("tensorrt", UNAVAILABLE + self.backends.error)
        return report.partition(UNAVAILABLE)[2]


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
