"""The workers that turn shards into parts: threads on this machine, or the actors in `on_ray`."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain
from queue import Empty, SimpleQueue
from typing import Protocol

from inspector.errors import InspectorError
from inspector.extract.parts import make_parts
from inspector.extract.plan import ExtractionPlan
from inspector.extract.request import ExtractionRequest
from inspector.extract.resume import Totals
from inspector.jobs import Job
from inspector.models.devices import cpu_cores, memory_bytes, resolve_device
from inspector.models.runtime.cores import Cores
from inspector.models.runtime.group import ModelGroup, threads_for_each

MOST_THREADS = 16  # they share one interpreter, so a larger machine is better used through Ray
WORKING_BYTES = 1e9  # of one worker, beside its weights


class Workers(Protocol):
    def loaded(self, request: ExtractionRequest, job: Job) -> AbstractContextManager[ModelGroup]:
        """A context for the whole job. It gives the models that the plan is made with."""

    def gpus(self, request: ExtractionRequest) -> int:
        """How many GPUs will share the job."""

    def run(self, plan: ExtractionPlan, dataset: str, shards: Sequence[int]) -> Generator[Totals, None, None]:
        """Makes the parts. Each value that it yields is the work done since the one before."""


class Threads:
    """A worker for each GPU or else, as that beats all the cores on one clip, each core. Each has its own models."""

    def __init__(self, count: int | None = None, threads: int = 1) -> None:
        self._count, self._threads = count, threads

    @contextmanager
    def loaded(self, request: ExtractionRequest, job: Job) -> Iterator[ModelGroup]:
        self._first = models = ModelGroup(request.specs(), request.settings, job)
        # Trying a GPU takes some of its memory for as long as the process lives.
        asked = request.settings.device
        self._devices = [asked] if self._count == 1 else every_device(models, asked)
        self._workers = self._count or self._default_count(models)
        with threads_for_each(self._threads, models.uses_torch):
            yield models

    def gpus(self, request: ExtractionRequest) -> int:
        return 0 if self._first.on_cpu else min(self._workers, len(self._devices))

    def run(self, plan: ExtractionPlan, dataset: str, shards: Sequence[int]) -> Generator[Totals, None, None]:
        count, job = min(self._workers, len(shards)), Job()
        updates: SimpleQueue[Totals] = SimpleQueue()
        left: SimpleQueue[int] = SimpleQueue()
        for shard in shards[count:]:  # each worker is sure of one, however late its models load
            left.put(shard)

        def work(number: int) -> None:
            models = self._models_of(number, plan.request, job)
            own = chain([shards[number]], _taken_from(left))
            # Workers on a CPU fill each other's pauses, and one that took shards ahead would be the last to finish.
            runs = ([shard] for shard in own) if models.on_cpu and count > 1 else [own]
            with threads_for_each(self._threads, models.uses_torch):  # some libraries keep a count for each thread
                for run in runs:
                    make_parts(plan, dataset, run, models, cores, job, updates.put)

        with Cores(count) as cores, ThreadPoolExecutor(count) as pool:
            waiting = {pool.submit(work, number) for number in range(count)}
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

    def _models_of(self, worker: int, request: ExtractionRequest, job: Job) -> ModelGroup:
        if not worker:
            return self._first
        device = self._devices[worker % len(self._devices)]
        return ModelGroup(request.specs(), request.settings.model_copy(update={"device": device}), job)

    def _default_count(self, models: ModelGroup) -> int:
        if not models.on_cpu:
            return len(self._devices)
        that_fit = int(memory_bytes("cpu") / 2 / (models.weight_bytes + WORKING_BYTES))
        return max(1, min(cpu_cores() // self._threads, that_fit, MOST_THREADS))


def every_device(models: ModelGroup, asked: str) -> list[str]:
    """Every GPU that works, beginning with the one that the models are on, unless one was named by its number."""
    if "cuda" not in models.devices:
        return [asked]
    import torch

    devices = ["cuda"]
    for number in range(torch.cuda.device_count()):
        if number != torch.cuda.current_device():
            with suppress(InspectorError):
                devices.append(resolve_device(f"cuda:{number}"))
    return devices


def _taken_from(queue: SimpleQueue[int]) -> Iterator[int]:
    with suppress(Empty):
        while True:
            yield queue.get_nowait()
