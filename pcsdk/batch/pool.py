"""Run the workers on Ray Data, which gives a dead worker's share to another."""

import collections
import math
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

import pyarrow as pa

from pcsdk.batch.inputs import Input, shares
from pcsdk.batch.job import GPU_BACKENDS, Job
from pcsdk.batch.worker import Row, Worker
from pcsdk.errors import BackendError, require

LONE_TRIES = 2
DIED = "Its worker died each time it was counted. It may need more memory: try fewer --workers, or `pcsdk count`."


def count_on_ray(ray: ModuleType, job: Job, inputs: Sequence[Input], workers: int | None) -> Iterator[pa.Table]:
    """Rows for all the inputs, as they come."""
    workers, needs = size_pool(ray.cluster_resources(), job, workers)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    here = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), False)
    lasting = ray.remote(num_cpus=0, scheduling_strategy=here, max_restarts=-1, max_task_retries=-1)
    attempts = lasting(_Attempts).remote()
    items = [{"inputs": [one._asdict() for one in share]} for share in shares(inputs, workers)]
    counted = ray.data.from_items(items, override_num_blocks=len(items)).map_batches(
        _Actor,
        fn_constructor_args=[job, attempts],
        batch_size=None,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(size=min(workers, len(items))),
        **needs,
    )
    try:
        yield from counted.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
    except ray.exceptions.RayError as error:
        raise BackendError(f"The workers could not run: {str(error).strip().splitlines()[-1]}") from error


def size_pool(resources: dict[str, float], job: Job, workers: int | None) -> tuple[int, dict[str, float]]:
    """The number of workers, and what each needs. By default, one for each GPU, or as many as the CPUs hold."""
    on_gpu = job.backend in GPU_BACKENDS
    room = int(resources.get("GPU", 0) if on_gpu else resources.get("CPU", 0) // job.threads)
    if not (workers := workers or room):
        raise BackendError(
            f"Ray has no {'GPU' if on_gpu else f'{job.threads} CPUs'} for a worker. "
            "If the cluster grows on demand, give --workers."
        )
    sharing = math.ceil(workers / room) if room else 1
    return workers, {"num_cpus": job.threads, "num_gpus": math.floor(1000 / sharing) / 1000 if on_gpu else 0}


class _Attempts:
    """Outlives the workers, and so knows what they died on."""

    def __init__(self) -> None:
        self._unfinished: collections.Counter[Any] = collections.Counter()

    def begin(self, work: Any) -> int:
        """Gives the number of earlier attempts that never ended."""
        self._unfinished[work] += 1
        return self._unfinished[work] - 1

    def end(self, work: Any) -> None:
        del self._unfinished[work]


class _Actor:
    """Ray retries without end, so a file that kills its worker would hold up the run for ever.

    A share that comes round again is therefore watched file by file, to find the one at fault.
    """

    def __init__(self, job: Job, attempts: Any) -> None:
        self._get, self._attempts = require("ray", "batch").get, attempts
        self._schema, self._worker = job.schema, Worker(job)

    def __call__(self, block: pa.Table) -> pa.Table:
        inputs = [Input(**fields) for share in block["inputs"].to_pylist() for fields in share]
        again = self._get(self._attempts.begin.remote(("share", inputs[0].key)))
        rows = list(map(self._watched, inputs)) if again else self._worker.count(inputs)
        return pa.Table.from_pylist(rows, self._schema)

    def _watched(self, one: Input) -> Row:
        if self._get(self._attempts.begin.remote(one.key)) >= LONE_TRIES:
            return {"key": one.key, "error": DIED}
        (row,) = self._worker.count([one])
        self._get(self._attempts.end.remote(one.key))
        return row
