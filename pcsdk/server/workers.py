"""Run requests on a few threads, and end a count that runs out of time or that nobody waits for."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from starlette.requests import Request

from pcsdk.backends.watched import checked
from pcsdk.counter import Counter
from pcsdk.errors import PcsdkError
from pcsdk.network.model import Model
from pcsdk.server.limits import Limits

Answer = TypeVar("Answer")


class StoppedError(PcsdkError):
    """The server is stopping, or the client has gone."""


class Workers:
    """Owns the one counter that requests and cameras share."""

    def __init__(self, model: Model, limits: Limits, **settings: Any) -> None:
        self.counter = Counter(replace(model, backend=checked(model.backend, self._check)), **settings)
        self.limits = limits
        self.stopping = threading.Event()
        self._pool = ThreadPoolExecutor(limits.workers, "pcsdk-worker")
        self._terms: ContextVar[tuple[Callable[[], bool], float]] = ContextVar("terms")

    async def run(self, request: Request, job: Callable[[], Answer]) -> Answer:
        """The request's body must have been read, so that its next message can only say that the client has gone."""
        gone = asyncio.ensure_future(request.receive())
        try:
            return await asyncio.wrap_future(self._pool.submit(self._work, job, gone.done))
        finally:
            gone.cancel()

    def close(self) -> None:
        self.stopping.set()
        self._pool.shutdown(cancel_futures=True)
        self.counter.close()

    def _work(self, job: Callable[[], Answer], is_abandoned: Callable[[], bool]) -> Answer:
        self._terms.set((is_abandoned, time.monotonic() + self.limits.count_seconds))
        self._check()
        return job()

    def _check(self) -> None:
        is_abandoned, deadline = self._terms.get((lambda: False, np.inf))  # a camera's thread has none
        if self.stopping.is_set() or is_abandoned():
            raise StoppedError("The server is stopping.")
        self.limits.check_time(deadline)
