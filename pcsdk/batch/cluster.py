"""Start a Ray of our own that contacts nobody, or join the user's cluster."""

import logging
import os
import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from types import ModuleType
from unittest import mock
from urllib.parse import urlsplit

from pcsdk.errors import BackendError, InputError, require

# Every pool of actors logs a harmless error, and every retry a page of text.
_QUIET = {
    "RAY_BACKEND_LOG_LEVEL": "FATAL",
    "RAY_DATA_LOG_LEVEL": "FATAL",
    "RAY_enable_output_error_log_if_still_retry": "0",
}
# Despite its name, it holds on Linux. Otherwise Ray finds its address by a socket to 8.8.8.8, and listens on that.
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_STORE_BYTES = 256 << 20  # only names and rows pass through it


def check_address(address: str) -> None:
    """Ray itself would try for minutes."""
    if address == "auto":
        return
    try:
        url = urlsplit(f"//{address}")
        if "/" in address or not (url.hostname and url.port):
            raise ValueError
    except ValueError:
        raise InputError(
            "--address must be auto or HOST:PORT, as `ray start --head` prints it. Run pcsdk on one of the "
            "cluster's nodes, or through `ray job submit`: Ray Data does not work over ray://."
        ) from None
    try:
        socket.create_connection((url.hostname, url.port), timeout=10).close()
    except OSError as error:
        raise BackendError(f"No Ray cluster answers at {address} ({error}). Check `ray status` there.") from error


@contextmanager
def running_ray(address: str | None, cpus: int | None) -> Iterator[ModuleType]:
    """Ray reads its settings as it is imported, so nothing may import it before this."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)
    if address is None:
        # The token keeps this machine's other users out. Under `uv run`, Ray would copy the whole working folder.
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        os.environ.update(_LOOPBACK | token | {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"})
    elif urlsplit(f"//{address}").hostname in ("localhost", "127.0.0.1", "::1"):
        os.environ.update(_LOOPBACK)
    ray = require("ray", "batch")
    require("ray.data", "batch")
    with redirect_stdout(sys.stderr):  # Ray prints news of a worker's death
        try:
            _start(ray, address, cpus)
            yield ray
        finally:
            ray.shutdown()


def _start(ray: ModuleType, address: str | None, cpus: int | None) -> None:
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address is not None:
            ray.init(address, **quiet)
            return
        # With the dashboard and usage statistics both off, Ray still starts the dashboard's process, which asks three
        # clouds' metadata servers where it is. No setting stops that. A TPU would make it ask Google's too.
        with mock.patch("ray._private.services.start_api_server", return_value=("", None)):
            sizes = {"num_cpus": cpus, "object_store_memory": _STORE_BYTES, "resources": {"TPU": 0}}
            ray.init("local", include_dashboard=False, **sizes, **quiet)
    except Exception as error:  # it raises many kinds, and bare ones
        raise BackendError(f"Ray could not {f'join {address}' if address else 'start'}: {error}") from error
