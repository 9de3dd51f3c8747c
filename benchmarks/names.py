"""The time of a count by name, first and later, beside a count from a box."""

import argparse
import time
from collections.abc import Callable

import numpy as np

from pcsdk.benchmark import counting_call, peak_megabytes, processor, scene, time_calls
from pcsdk.cli.options import add_model_options, open_counter
from pcsdk.counting.result import Result


def timed(label: str, call: Callable[[], Result]) -> Result:
    begun, result = time.perf_counter(), call()
    print(f"{label}: {(time.perf_counter() - begun) * 1000:.0f} ms")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_model_options(parser)
    counter, (frame, box) = open_counter(parser.parse_args()), scene(1280, 720, 60)
    print(processor())
    named = timed("the first name, which loads CLIP", lambda: counter.count(frame, text="apples")).prompt
    timed("a name in a new picture", lambda: counter.count(frame[::-1], text="apples"))
    timed("a new box", lambda: counter.count(frame, box=box))
    later = {"name": lambda: counter.count(frame, prompt=named), "box": counting_call(counter, frame, box)}
    for label, times in time_calls(later, 20).items():
        print(f"each later frame, from a {label}: {np.median(times):.0f} ms")
    print(f"peak memory: {peak_megabytes() or 0:.0f} MB")


if __name__ == "__main__":
    main()
