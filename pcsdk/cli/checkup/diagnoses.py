"""What is wrong with a set-up, and how to mend it."""

import importlib.metadata
import re
import site
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pcsdk.cli.checkup.machine import PACKAGES, Library, Machine, numbers

_OTHER_NUMPY = re.compile(r"compiled using NumPy 1|_ARRAY_API|numpy\.core\.multiarray failed|compiled against A[BP]I")


class Problem(NamedTuple):
    fault: str
    remedy: str


def diagnose(machine: Machine) -> list[Problem]:
    """Causes only: what fails because something else is broken is left out."""
    problems = [problem for one in machine.libraries.values() if (problem := _library_problem(machine, one))]
    if machine.jetson:
        problems += _jetson_problems(machine)
    if not problems and machine.count.error and machine.libraries["onnxruntime"].place:
        remedy = "Install pcsdk again, in a new virtual environment."
        problems.append(Problem(f"The libraries load, but counting the sample fails ({machine.count.error}).", remedy))
    return problems


def _library_problem(machine: Machine, library: Library) -> Problem | None:
    module, place, error = library.module, library.place, library.trial.error
    if place is None:
        if module == "onnxruntime" and not machine.tensorrt_fault:
            return None
        return Problem(f"{module} is not installed.", _installing(machine, library))
    if not error:
        return _too_old(machine, library) or _overwritten(machine, library)
    numpy = machine.libraries["numpy"]
    if library is not numpy and numpy.trial.error and "numpy" in library.trial.log.lower():
        return None
    if library is not numpy and _OTHER_NUMPY.search(library.trial.log):
        return Problem(f"{module} was built for another NumPy than {numpy.version}.", "pip install -U 'numpy<2'")
    if not library.packages and Path(place).parent.name not in ("site-packages", "dist-packages"):
        fault = f"{place} is imported in place of {module} ({error})."
        return Problem(fault, "Rename it, or take its folder off PYTHONPATH.")
    if not library.packages and Path(place).is_dir() and not Path(place, "__init__.py").exists():
        remedy = _installing(machine, replace(library, place=None))
        return Problem(f"{place} is left over from an uninstall.", f"Delete it. Then: {remedy}")
    return Problem(f"{module} in {place} does not load ({error}).", _installing(machine, library))


def _installing(machine: Machine, library: Library) -> str:
    """The commands that replace whatever is there with a working copy."""
    uninstall = f"pip uninstall -y {' '.join(library.packages)}"
    if library.module == "cv2" and machine.jetson:
        if not (library.place and library.packages):
            return _from_jetpack(machine)
        if Path(library.place).is_relative_to(sys.prefix) and sys.prefix != sys.base_prefix:
            return uninstall
        sudo = "" if Path(library.place).is_relative_to(site.getuserbase()) else "sudo "
        return f"{sudo}/usr/bin/python3 -m {uninstall}"  # a virtual environment's pip removes nothing outside it
    wanted = "onnxruntime-gpu" if "onnxruntime-gpu" in library.packages else PACKAGES[library.module][0]
    force = "--force-reinstall --no-deps " if library.place else ""
    install = "pip install " + force + ("'numpy<2'" if wanted == "numpy" and machine.jetson else wanted)
    return install if library.packages in ([], [wanted]) else f"{uninstall} && {install}"


def _from_jetpack(machine: Machine) -> str:
    if machine.isolated:
        return "This virtual environment hides JetPack's packages. Make one with deploy/jetson/install.sh."
    return "sudo apt install nvidia-jetpack, and use its /usr/bin/python3."


def _too_old(machine: Machine, library: Library) -> Problem | None:
    if library.module == "cv2":  # a system's older build serves for its GStreamer
        return None
    package, requirements = PACKAGES[library.module][0], ""
    with suppress(importlib.metadata.PackageNotFoundError):  # pcsdk may be run from its folder
        requirements = "\n".join(importlib.metadata.requires("pcsdk") or ())
    least = re.search(rf"^{package}>=([\d.]+)", requirements, re.M)
    if least and numbers(library.version) < numbers(least[1]):
        fault = f"{library.module} is version {library.version}, and pcsdk needs {least[1]}."
        return Problem(fault, _installing(machine, library))
    return None


def _overwritten(machine: Machine, library: Library) -> Problem | None:
    if "onnxruntime-gpu" in library.packages and not library.trial.facts["cuda"]:
        return Problem("onnxruntime has overwritten onnxruntime-gpu, so CUDA is hidden.", _installing(machine, library))
    return None


def _jetson_problems(machine: Machine) -> Iterator[Problem]:
    assert machine.jetson
    opencv, fault = machine.libraries["cv2"], machine.tensorrt_fault
    if opencv.version and not opencv.trial.facts["gstreamer"]:
        whose = "pip's OpenCV, which hides JetPack's," if opencv.packages else "This OpenCV"
        yield Problem(f"{whose} has no GStreamer, so CSI cameras cannot open.", _installing(machine, opencv))
    if machine.jetson.release < (36, 4):
        yield Problem("This JetPack's TensorRT is too old.", "Flash JetPack 6.1 or 6.2.")
    elif not machine.jetson.may_use_gpu:
        yield Problem("This user may not use the GPU.", "sudo usermod -aG video,render $USER, and log in again.")
    elif fault.startswith("TensorRT is not installed"):
        yield Problem("TensorRT is not installed.", _from_jetpack(machine))
    elif fault and not machine.libraries["numpy"].trial.error:
        remedy = "pip install 'cuda-bindings<13'. In a container, also give Docker --runtime nvidia."
        yield Problem(f"TensorRT does not start: {fault}", remedy)
