"""The time of ABACUS's calls, each the median of five."""

import time
from functools import partial
from statistics import median
from timeit import repeat

import numpy as np

start = time.perf_counter()
from pcsdk.abacus import Generator, VisionLanguageCounter  # noqa: E402

counter = VisionLanguageCounter()
print(f"Importing and loading: {time.perf_counter() - start:.1f} s")
generator = Generator()
picture = generator.generate("7 apples", seed=0).picture
calls: dict[str, partial] = {
    f"{7 * side**2} apples": partial(counter.count, np.tile(picture, (side, side, 1)), text="apples")
    for side in (1, 2, 4)
}
calls["One try at drawing"] = partial(generator.generate, "7 apples", 0, 1)
for name, call in calls.items():
    print(f"{name}: {median(repeat(call, number=1)):.2f} s, and counted {call().count}")
