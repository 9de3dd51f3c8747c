"""On PYTHONPATH, this loads into every Python process of a batch, Ray's own included.

It stops and notes any call to another machine, and lets a test catch a worker as it opens a file.
"""

import os
import signal
import sys
import time
from pathlib import Path

FOLDER = Path(os.environ["PCSDK_TEST_WATCH"])
LOOPBACK = (None, "", "localhost", "127.0.0.1", "::1")


def note(log, line):
    with (FOLDER / log).open("a") as file:
        print(line, file=file)


def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        address = arguments if event == "socket.getaddrinfo" else arguments[1]
        if isinstance(address, tuple) and address[0] not in LOOPBACK:
            note("calls", address)
            raise OSError("the tests call no other machine")
    elif event == "open" and (name := ascii(os.path.basename(str(arguments[0])))[1:-1]).endswith(".png"):  # noqa: PTH119
        note("opened", name)
        if name.startswith("poison"):
            os.kill(os.getpid(), signal.SIGKILL)
        if (gate := FOLDER / f"{name}.gate").exists():
            note(f"{name}.held", os.getpid())
            while gate.exists():
                time.sleep(0.05)


sys.addaudithook(watch)
