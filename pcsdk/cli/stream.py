"""`pcsdk stream`"""

import os
import re
import signal
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn

import numpy as np

from pcsdk.cli.options import (
    SHOW_SOMETHING,
    add_mark_options,
    add_model_options,
    anything_shown,
    build_prompt,
    check_on,
    given_marks,
    open_counter,
)
from pcsdk.cli.outputs import warn
from pcsdk.cli.stream_outputs import Outputs
from pcsdk.cli.table import STDOUT
from pcsdk.counter import Counter
from pcsdk.errors import InputError
from pcsdk.io.pictures import read_picture
from pcsdk.video.redaction import redact
from pcsdk.video.stream import TIMEOUT, Stream


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="a video file, a camera's number, a URL or a GStreamer pipeline")
    add_mark_options(parser)
    add("--on", metavar="PICTURE|FRAME", help="where the marks lie (default: frame 0 of the first source)")
    add("--zones", action="append", type=Path, metavar="FILE", help="zones and lines; one file, or one for each source")
    add("--name", action="append", help="what to call each source, in their order")
    add("--json", action="store_true", help="print one JSON object a frame")
    add("--csv", type=Path, metavar="FILE", help="write a table with a row a frame; - prints it")
    add("--save", type=Path, metavar="FILE.mp4", help="save marked video")
    add("--mqtt", metavar="URL", help="publish to mqtt://user:password@host:port/topic")
    add("--live", action="store_true", help="play a file at its own speed, and drop frames as from a camera")
    add("--timeout", type=float, default=TIMEOUT, metavar="SECONDS", help=f"a camera's longest silence ({TIMEOUT:g})")
    add_model_options(parser)

    def refuse(message: str) -> NoReturn:  # argparse quotes the words that it cannot place
        ArgumentParser.error(parser, re.sub(r"\w+://\S*", lambda url: redact(url[0]), message))

    parser.error = refuse  # type: ignore[method-assign]


def run(arguments: Namespace) -> int:
    _check(arguments)
    with ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        counter = stack.enter_context(open_counter(arguments))
        streams = _streams(counter, arguments)
        outputs = Outputs(arguments, streams, stack)
        prompt = build_prompt(counter, arguments, _marked_frame(counter, arguments) if given_marks(arguments) else None)
        # Ctrl-C lands in this thread, so it never cuts a row or a frame short in the others.
        pool = stack.enter_context(ThreadPoolExecutor(len(streams)))
        for stream in streams:
            stack.enter_context(stream).prompt = prompt
        return max(done.result() for done in as_completed([pool.submit(_follow, one, outputs) for one in streams]))


def _check(arguments: Namespace) -> None:
    if not anything_shown(arguments):
        raise InputError(SHOW_SOMETHING)
    check_on(arguments)
    if arguments.json and arguments.csv == STDOUT:
        raise InputError("--json and --csv - would both print. Give --csv a file.")
    if arguments.zones and len(arguments.zones) not in (1, len(arguments.sources)):
        raise InputError("Give --zones once for all the sources, or once for each.")
    if arguments.name and not len(arguments.name) == len(set(filter(None, arguments.name))) == len(arguments.sources):
        raise InputError("Give --name once for each source, with a different name each time.")


def _streams(counter: Counter, arguments: Namespace) -> list[Stream]:
    streams, zones = [], arguments.zones or [None]
    for place, source in enumerate(arguments.sources):
        name, layout = arguments.name and arguments.name[place], zones[place % len(zones)]
        stream = Stream(counter, source, None, zones=layout, name=name, live=arguments.live, timeout=arguments.timeout)
        streams.append(stream)
    names = [stream.name for stream in streams]
    if len(set(names)) < len(names):  # as when two URLs differ only in what is hidden
        for number, stream in enumerate(streams, 1):
            stream.name += f" ({number})"
    return streams


def _marked_frame(counter: Counter, arguments: Namespace) -> np.ndarray:
    on, source = arguments.on or "0", arguments.sources[0]
    if not on.isdecimal():
        return read_picture(Path(on))
    stream, gap = Stream(counter, source, None, timeout=arguments.timeout), None
    if os.path.exists(source) and Path(source).is_fifo():  # noqa: PTH110  (Path.exists raises on a long URL)
        raise InputError(f"{source} can be read only once. Use --prompt, or give --on a picture.")
    for result in stream:
        if result.frame is not None and (result.number or 0) >= int(on):
            return result.frame
        if result.gap and result.gap != gap:
            warn(f"waiting for {stream.name}: {result.gap}")
        gap = result.gap
    raise InputError(f"{stream.name} ends before frame {on}. Give --on an earlier one; the first is 0.")


def _follow(stream: Stream, outputs: Outputs) -> int:
    """A source that fails leaves the others running."""
    try:
        for result in stream:
            outputs.write(stream, result)
    except InputError as error:
        warn(str(error))
        return 1
    return 0
