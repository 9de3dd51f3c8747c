"""The hardware, and what this process takes of it."""

import platform
import re
import sys
from pathlib import Path

import cv2


def peak_megabytes() -> float | None:
    """The most memory that this process has held, where the system says."""
    if sys.platform == "win32":
        return None
    if sys.platform == "linux":  # where getrusage would count the parent's memory too
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    flags = {word for line in lines if line.startswith(("flags", "Features")) for word in line.split()}
    features = [
        flag for flag in ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16", "asimddp") if flag in flags
    ]
    return ", ".join(
        [names[0] if names else platform.processor() or platform.machine(), f"{cv2.getNumberOfCPUs()} cores", *features]
    )
