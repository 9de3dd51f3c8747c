"""`pcsdk bench`"""

import json
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from pcsdk.benchmark import counting_call, peak_megabytes, peer_call, processor, scene, time_calls
from pcsdk.cli.options import add_threads_option, positive
from pcsdk.cli.outputs import say, warn
from pcsdk.counter import Counter
from pcsdk.errors import InputError, require
from pcsdk.pictures import MAX_PIXELS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--model", action="append", help="may be repeated (default: nano and base)")
    parser.add_argument("--paper", action="store_true", help="also time the paper's network (needs the train extra)")
    parser.add_argument("--peer", action="append", default=[], type=Path, metavar="FILE", help="also time an ONNX file")
    parser.add_argument("--frame", type=_size, default=(1280, 720), metavar="WxH", help="default: 1280x720")
    parser.add_argument("--object", type=positive, default=60, metavar="PIXELS", help="an object's side (default: 60)")
    parser.add_argument("--runs", type=positive, default=20, help="default: 20")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    parser.add_argument("--backend", default="auto")
    add_threads_option(parser)


def run(arguments: Namespace) -> None:
    width, height = arguments.frame
    if not 4 <= arguments.object <= min(width / 2, height / 2, 1000) or width * height > MAX_PIXELS:
        raise InputError("Objects must be 4 to 1000 pixels and at most half the frame, and the frame within the limit.")
    frame, box = scene(width, height, arguments.object)
    calls, rows = {}, {}
    for model in arguments.model or ("nano", "base"):
        counter = Counter(model, arguments.backend, arguments.threads)
        calls[model] = counting_call(counter, frame, box)
        calls[model]()
        rows[model] = {"backend": counter.backend, "peak_megabytes": peak_megabytes()}  # before any peer is loaded
    peers = {str(file): peer_call(file, arguments.threads) for file in arguments.peer}
    if arguments.paper:
        paper = require("pcsdk.export.paper", "train")
        warn("making the paper's network")
        with tempfile.TemporaryDirectory() as folder:
            paper.write_paper_graph(Path(folder) / "paper.onnx")
            peers["paper"] = peer_call(Path(folder) / "paper.onnx", arguments.threads)
    times = time_calls(calls | peers, arguments.runs)
    if not arguments.json:
        say(f"{processor()}\n{width} x {height}, {arguments.object}-pixel objects, a saved prompt, the whole call")
    for name, milliseconds in times.items():
        median, slow = np.percentile(milliseconds, (50, 95)).tolist()
        row: dict[str, Any] = {"name": name, "p50_ms": median, "p95_ms": slow, **rows.get(name, {"backend": "cpu"})}
        row["times_as_fast_as"] = {peer: float(np.median(times[peer])) / median for peer in peers if name in calls}
        say(json.dumps({**row, "processor": processor()}) if arguments.json else _line(row))


def _line(row: dict[str, Any]) -> str:
    memory = f"  process peak {row['peak_megabytes']:.0f} MB" if row.get("peak_megabytes") else ""
    ratios = "".join(f"  {ratio:.1f}x {peer}" for peer, ratio in row["times_as_fast_as"].items())
    return "{name:8} {backend:8} p50 {p50_ms:7.1f} ms  p95 {p95_ms:7.1f} ms".format(**row) + memory + ratios


def _size(text: str) -> tuple[int, int]:
    width, cross, height = text.lower().partition("x")
    if not cross:
        raise ArgumentTypeError(f"{text!r} is not a width and height, as in 1920x1080")
    return positive(width), positive(height)
