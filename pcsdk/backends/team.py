"""Give whole jobs a core each. Our layers are small, so that beats sharing each layer out among the cores."""

import contextvars
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from pcsdk.backends.contract import Job, Outcome

MOST_MEMBERS = 8  # each holds a tile's working memory


class Team:
    def __init__(self, cores: int) -> None:
        self._cores, self._thread, self._taken = cores, threading.local(), threading.Lock()
        self._pools: dict[int, ThreadPoolExecutor] = {}  # by process, as a forked one inherits no threads

    def is_member(self) -> bool:
        return getattr(self._thread, "joined", False)

    def map(self, work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> list[Outcome]:
        """On the caller's own thread if there are too few jobs to keep the cores busy, or if the team is taken."""
        pays = 1 < self._cores <= MOST_MEMBERS and len(jobs) >= 0.75 * self._cores
        if self.is_member() or not (pays and self._taken.acquire(blocking=False)):
            return [work(job) for job in jobs]
        try:
            caller = contextvars.copy_context()  # which may hold a deadline
            return list(self._pool().map(lambda job: caller.copy().run(work, job), jobs))
        finally:
            self._taken.release()

    def _pool(self) -> ThreadPoolExecutor:
        if os.getpid() not in self._pools:
            self._pools[os.getpid()] = ThreadPoolExecutor(self._cores, "pcsdk", setattr, (self._thread, "joined", True))
        return self._pools[os.getpid()]
