"""What `pcsdk bench` and the scripts in benchmarks/ measure with."""

from pcsdk.benchmark.machine import peak_megabytes, processor
from pcsdk.benchmark.scenes import counting_call, scene
from pcsdk.benchmark.timing import time_calls

__all__ = ["counting_call", "peak_megabytes", "processor", "scene", "time_calls"]
