"""`pcsdk bench`"""

import json
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from pcsdk.backends import gpu
from pcsdk.benchmark import counting_call, processor, scene, time_calls
from pcsdk.benchmark.peers import peer_call
from pcsdk.benchmark.report import Row, plot, table
from pcsdk.benchmark.stages import split_by_stage
from pcsdk.benchmark.timing import WARM_UP, Call, summary
from pcsdk.benchmark.variants import EVERY_WAY, Variant, open_variants, peak_alone
from pcsdk.cli.options import add_backend_options, positive
from pcsdk.cli.outputs import say, warn
from pcsdk.counter import Counter
from pcsdk.errors import InputError, PcsdkError, require
from pcsdk.io.files import write_atomically
from pcsdk.io.pictures import MAX_PIXELS


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", action="append", help="may be repeated (default: nano and base)")
    add("--all", action="store_true", help="time each back end and precision that works here")
    add("--steps", action="append", default=[], type=positive, metavar="T", help="may be repeated (train extra)")
    add("--paper", action="store_true", help="also time the paper's network (train extra)")
    add("--peer", action="append", default=[], type=Path, metavar="FILE", help="also time an ONNX file")
    add("--frame", type=_size, default=(1280, 720), metavar="WxH", help="default: 1280x720")
    add("--object", type=positive, default=60, metavar="PIXELS", help="an object's side (default: 60)")
    add("--runs", type=positive, default=50, help="default: 50")
    add("--warm-up", type=positive, default=WARM_UP, metavar="RUNS", help=f"default: {WARM_UP}")
    add("--json", action="store_true", help="print one JSON object a line")
    add("--plot", type=Path, metavar="FILE.png", help="also draw the timings (eval extra)")
    add_backend_options(parser)


def run(arguments: Namespace) -> None:
    width, height = arguments.frame
    if not 4 <= arguments.object <= min(width / 2, height / 2, 1000) or width * height > MAX_PIXELS:
        raise InputError("Objects must be 4 to 1000 pixels and at most half the frame, and the frame within the limit.")
    if arguments.plot:
        if arguments.plot.suffix.lower() != ".png":
            raise InputError(f"The plot is a PNG, so its name must end in .png, unlike {arguments.plot}.")
        require("matplotlib", "eval")
    ways = EVERY_WAY if arguments.all else [(arguments.backend, arguments.precision)]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        variants = [
            variant
            for name in dict.fromkeys(arguments.model or ("nano", "base"))
            for variant in open_variants(name, ways, arguments.steps, arguments.threads, Path(scratch))
        ]
        rows = _measure(variants, _peers(arguments, Path(scratch)), arguments)
    hardware = {"processor": processor(), **_gpu(rows)}
    title = f"{'; '.join(hardware.values())}\n{width} x {height}, {arguments.object}-pixel objects, a saved prompt"
    say("\n".join(json.dumps(row | hardware) for row in rows) if arguments.json else f"{title}\n{table(rows)}")
    if arguments.plot:
        write_atomically(arguments.plot, plot(rows, title))


def _peers(arguments: Namespace, scratch: Path) -> dict[str, Call]:
    peers = {str(file): peer_call(file, arguments.threads) for file in arguments.peer}
    if arguments.paper:
        paper = require("pcsdk.export.paper", "train")
        warn("making the paper's network")
        paper.write_paper_graph(scratch / "paper.onnx")
        peers["paper"] = peer_call(scratch / "paper.onnx", arguments.threads)
    return peers


def _measure(variants: list[Variant], peers: dict[str, Call], arguments: Namespace) -> list[Row]:
    frame, box = scene(arguments.frame[0], arguments.frame[1], arguments.object)
    ours = {variant: counting_call(Counter(variant.model), frame, box) for variant in variants}
    times = time_calls({**ours, **peers}, arguments.runs, arguments.warm_up)
    theirs: list[Row] = [{"name": name, "backend": "cpu", **summary(times[name])} for name in peers]
    rows = []
    for variant in variants:
        backend, figures = variant.model.backend, summary(times[variant])
        rows.append(
            {
                "name": variant.name,
                "backend": backend.name,
                "precision": backend.precision,
                "steps": variant.steps,
                **figures,
                "peak_megabytes": peak_alone(variant, arguments.frame, arguments.object),
                "stages_ms": split_by_stage(variant.model, frame, box, min(arguments.runs, 9)),
                "times_as_fast_as": {peer["name"]: peer["p50_ms"] / figures["p50_ms"] for peer in theirs},
            }
        )
    return rows + [peer | {"times_as_fast_as": {}} for peer in theirs]


def _gpu(rows: list[Row]) -> dict[str, str]:
    if all(row["backend"] == "cpu" for row in rows):
        return {}
    try:
        return {"gpu": gpu.device_name()}
    except PcsdkError:
        return {"gpu": "a GPU (install the tensorrt extra to see its name)"}


def _size(text: str) -> tuple[int, int]:
    width, cross, height = text.lower().partition("x")
    if not cross:
        raise ArgumentTypeError(f"{text!r} is not a width and height, as in 1920x1080")
    return positive(width), positive(height)
