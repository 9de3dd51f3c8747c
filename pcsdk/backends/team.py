"""Give whole jobs a core each. Our layers are small, so that beats sharing each layer out among the cores."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from pcsdk.backends.contract import Job, Outcome

MOST_MEMBERS = 8  # each holds a tile's working memory


class Team:
    def __init__(self, cores: int) -> None:
        self._cores, self._thread = cores, threading.local()
        self._pools: dict[int, ThreadPoolExecutor] = {}  # by process, as a forked one inherits no threads

    def is_member(self) -> bool:
        return getattr(self._thread, "joined", False)

    def map(self, work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> list[Outcome]:
        """On the caller's own thread if there are too few jobs to keep the cores busy."""
        if self.is_member() or not (1 < self._cores <= MOST_MEMBERS and len(jobs) >= 0.75 * self._cores):
            return [work(job) for job in jobs]
        if os.getpid() not in self._pools:
            self._pools[os.getpid()] = ThreadPoolExecutor(self._cores, "pcsdk", setattr, (self._thread, "joined", True))
        return list(self._pools[os.getpid()].map(work, jobs))
