"""The workers that turn shards into parts: threads on this machine, or the actors in `on_ray`."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from queue import Empty, SimpleQueue
from typing import Protocol

from inspector.extract.parts import make_part
from inspector.extract.plan import ExtractionPlan
from inspector.extract.request import ExtractionRequest
from inspector.extract.resume import Totals
from inspector.jobs import Job
from inspector.models.devices import cpu_cores, memory_bytes
from inspector.models.runtime.group import ModelGroup, threads_for_each

MOST_THREADS = 16  # they share one interpreter, so a larger machine is better used through Ray
WORKING_BYTES = 1e9  # of one worker, beside its weights


class Workers(Protocol):
    def loaded(self, request: ExtractionRequest, job: Job) -> AbstractContextManager[ModelGroup]:
        """A context for the whole job. It gives the models that the plan is made with."""

    def run(self, plan: ExtractionPlan, dataset: str, shards: Sequence[int]) -> Generator[Totals, None, None]:
        """Makes the parts. Each value that it yields is the work done since the one before."""


class Threads:
    """On a CPU, a worker for each core beats all the cores on one clip. Each worker has its own copy of the models."""

    def __init__(self, count: int | None = None, threads: int = 1) -> None:
        self._count, self._threads = count, threads
        self._idle: SimpleQueue[ModelGroup] = SimpleQueue()

    @contextmanager
    def loaded(self, request: ExtractionRequest, job: Job) -> Iterator[ModelGroup]:
        models = ModelGroup(request.specs(), request.settings, job)
        self._idle.put(models)
        self._count = self._count or self._default_count(models)
        with threads_for_each(self._threads, models.uses_torch):
            yield models

    def run(self, plan: ExtractionPlan, dataset: str, shards: Sequence[int]) -> Generator[Totals, None, None]:
        updates: SimpleQueue[Totals] = SimpleQueue()
        job = Job()
        with ThreadPoolExecutor(self._count) as pool:
            waiting = {pool.submit(self._make, plan, dataset, shard, job, updates.put) for shard in shards}
            try:
                while waiting:
                    ended, waiting = wait(waiting, 0.25, FIRST_EXCEPTION)
                    for each in ended:
                        each.result()
                    while not updates.empty():
                        yield updates.get()
                    yield Totals()  # lets the caller cancel while nothing finishes
            finally:
                job.cancel()
                pool.shutdown(cancel_futures=True)

    def _make(
        self, plan: ExtractionPlan, dataset: str, shard: int, job: Job, on_file: Callable[[Totals], None]
    ) -> None:
        try:
            models = self._idle.get_nowait()
        except Empty:
            models = ModelGroup(plan.request.specs(), plan.request.settings, job)
        try:
            with threads_for_each(self._threads, models.uses_torch):  # some libraries keep a count for each thread
                make_part(plan, dataset, shard, models, job, on_file)
        finally:
            self._idle.put(models)

    def _default_count(self, models: ModelGroup) -> int:
        if not models.on_cpu:
            return 1
        that_fit = int(memory_bytes("cpu") / 2 / (models.weight_bytes + WORKING_BYTES))
        return max(1, min(cpu_cores() // self._threads, that_fit, MOST_THREADS))
