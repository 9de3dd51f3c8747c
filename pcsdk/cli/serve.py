"""`pcsdk serve`"""

import logging
import os
import re
import sys
import threading
import webbrowser
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from pcsdk.cli.options import add_model_options
from pcsdk.cli.outputs import say
from pcsdk.errors import InputError, require
from pcsdk.formats.prompt import Prompt
from pcsdk.network.model import Model
from pcsdk.video.zones import Zones


def add_arguments(parser: ArgumentParser) -> None:
    cameras = parser.add_argument_group("cameras", "Each may be repeated.")
    for option, form, meaning in (
        ("--camera", "NAME=SOURCE", "a camera's number, a URL, a GStreamer pipeline or a video file"),
        ("--prompt", "NAME=FILE", "what that camera counts from the start"),
        ("--zones", "NAME=FILE", "that camera's zones and lines"),
    ):
        cameras.add_argument(option, action="append", default=[], type=_named, metavar=form, help=meaning)
    parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 lets other machines in, and needs PCSDK_TOKEN")
    parser.add_argument("--port", type=_port, default=8420, help="8420 by default; 0 takes a free one")
    parser.add_argument(
        "--allow-host", action="append", default=[], type=_host, metavar="NAME", help="another name for this server"
    )
    parser.add_argument("--no-browser", action="store_true", help="do not open the page")
    add_model_options(parser)


def run(arguments: Namespace) -> int:
    for module in "fastapi", "uvicorn", "python_multipart", "prometheus_client":
        require(module, "serve")
    from pcsdk.server.camera import Camera
    from pcsdk.server.limits import Limits
    from pcsdk.server.server import TOKEN_VARIABLE, Server
    from pcsdk.server.workers import Workers

    logging.basicConfig(format="pcsdk: %(message)s")
    sources = _by_camera(arguments, "camera")
    prompts = {name: Prompt.load(file) for name, file in _by_camera(arguments, "prompt").items()}
    zones = {name: Zones.load(file) for name, file in _by_camera(arguments, "zones").items()}
    model = Model.open(arguments.model, arguments.backend, arguments.threads, arguments.precision)
    workers = Workers(model, Limits(), scale_prior=arguments.scale_prior, dictionary=arguments.dictionary)
    cameras = {
        name: Camera(name, source, workers.counter, prompts.get(name), zones.get(name, Zones()))
        for name, source in sources.items()
    }
    token = os.environ.get(TOKEN_VARIABLE)
    server = Server(workers, cameras, arguments.host, arguments.port, arguments.allow_host, token)
    say(f"The page is at {server.url} (Ctrl-C stops it)")
    has_screen = sys.platform != "linux" or "DISPLAY" in os.environ  # without one, a text browser would take over
    if server.local and has_screen and sys.stdout.isatty() and not arguments.no_browser:
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    server.serve_until_stopped()
    return 0


def _named(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (re.fullmatch(r"\w[\w -]{0,39}", name) and value):  # the text is not quoted, as it may hold a password
        raise ArgumentTypeError(
            "put the camera's name and = first, as in shelf=0. A name has up to 40 letters or digits"
        )
    return name, value


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text!r} is not a number from 0 to 65535")
    return int(text)


def _host(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+|[\da-fA-F]*(:[\da-fA-F]*){2,}", text):
        raise ArgumentTypeError("give one name or address, with no scheme or port, as in counts.example.org")
    return text


def _by_camera(arguments: Namespace, option: str) -> dict[str, str]:
    pairs = getattr(arguments, option)
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"--{option} is given twice for one name. Give it once for each camera.")
    if unknown := dict(pairs).keys() - dict(arguments.camera).keys():
        raise InputError(f"--{option} names the camera {unknown.pop()!r}, and no --camera has that name.")
    return dict(pairs)
