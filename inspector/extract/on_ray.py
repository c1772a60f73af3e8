"""The same job on Ray Data: one actor for each GPU or CPU slot. Only shard numbers and counts travel through Ray."""

import logging
import math
import os
import pickle
import secrets
import socket
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from inspector.errors import InspectorError, cause
from inspector.extract.agreement import save_agreements
from inspector.extract.output_folder import open_folder
from inspector.extract.parts import make_parts
from inspector.extract.plan import ExtractionPlan, provenances
from inspector.extract.request import ExtractionRequest
from inspector.extract.resume import WORK, Totals, has_frozen_job, stem
from inspector.jobs import UNWATCHED, Job
from inspector.models.runtime.cores import Cores
from inspector.models.runtime.group import ModelGroup, threads_for_each
from inspector.storage.locations import CONNECT_SECONDS, shown

MOST_ATTEMPTS = 5  # Ray would try for ever on a file that crashes its worker
MOST_SHARDS_IN_A_TASK = 8  # for a GPU, which waits for decoding only at the start of a task


class RayData:
    def __init__(self, address: str, count: int | None = None, threads: int = 1) -> None:
        if address not in ("local", "auto"):
            _check_head(address)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray.data  # noqa: F401
        except ImportError:
            raise InspectorError("--ray needs Ray. In your clone of Inspector, run: pip install '.[ray]'") from None
        self._address, self._count, self._threads = address, count, threads
        self._connection, self._resources = ExitStack(), dict[str, float]()

    @contextmanager
    def loaded(self, request: ExtractionRequest, job: Job) -> Iterator[ModelGroup]:
        """Loads the models on the CPU, so that this machine needs no GPU, and takes none from an actor."""
        with self._connection:
            yield ModelGroup(request.specs(), request.settings.overridden_by(device="cpu", dtype="float32"), job)

    def gpus(self, request: ExtractionRequest) -> int:
        gpus, count = self._slots(request, self._join())
        return gpus * count

    def _join(self) -> dict[str, float]:
        """Connects, once. Returns what the cluster has."""
        import ray

        if not self._resources:
            self._connection.enter_context(self._connected())
            self._resources = ray.cluster_resources()
        return self._resources

    def run(self, plan: ExtractionPlan, dataset: str, shards: Sequence[int]) -> Generator[Totals, None, None]:
        import ray

        with self._connection:
            resources = self._join()
            gpus, count = self._slots(plan.request, resources)
            count = min(count, len(shards))
            in_a_task = max(1, min(MOST_SHARDS_IN_A_TASK, len(shards) // (4 * count))) if gpus else 1
            decoders = int(resources["CPU"] // resources["GPU"]) if gpus else 0  # the GPU's share of the cores
            pool = ray.data.ActorPoolStrategy(
                min_size=1, max_size=count, initial_size=count, max_tasks_in_flight_per_actor=1
            )
            tasks = math.ceil(len(shards) / in_a_task)
            numbers = ray.data.from_items([{"shard": it} for it in shards], override_num_blocks=tasks)
            outcomes = numbers.map_batches(
                _Actor,
                batch_size=None,
                compute=pool,
                fn_constructor_args=(plan, dataset, self._threads, decoders, secrets.token_hex(4)),
                num_cpus=self._threads,
                num_gpus=gpus,
            )
            try:
                for batch in outcomes.iter_batches(batch_size=None, prefetch_batches=0):
                    for outcome in map(pickle.loads, batch["outcome"]):
                        if isinstance(outcome, InspectorError):
                            raise outcome
                        yield outcome
            except ray.exceptions.RayError as error:
                last_line = str(error).strip().rpartition("\n")[2]
                raise InspectorError(
                    f"Ray failed ({last_line[:300]}). Check the cluster, and that each node has this Inspector."
                ) from None

    @contextmanager
    def _connected(self) -> Iterator[None]:
        import ray

        own: dict[str, Any] = {"include_dashboard": False} if self._address == "local" else {}
        try:
            ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False, **own)
        except Exception as error:
            raise _not_joined(self._address, cause(error)) from None
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.execution_no_progress_timeout_s = -1  # a shard may take hours
        context.max_consecutive_actor_init_deaths = MOST_ATTEMPTS
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        try:
            yield
        finally:
            ray.shutdown()

    def _slots(self, request: ExtractionRequest, resources: dict[str, float]) -> tuple[int, int]:
        """The GPUs for each actor, and how many actors."""
        device = request.settings.device
        if device not in ("auto", "cpu", "cuda"):
            raise InspectorError(f"--device {device}: Ray gives each actor its device. Choose auto, cpu or cuda.")
        uses_torch = any(spec.info.uses_torch for spec in request.specs())
        gpus = int(uses_torch and device != "cpu" and resources.get("GPU", 0) >= 1)
        slots = int(min(resources.get("CPU", 0) // self._threads, resources["GPU"] if gpus else np.inf))
        if not slots or (device == "cuda" and not resources.get("GPU")):
            lack = "a GPU" if slots else f"{self._threads} CPUs for a worker"
            raise InspectorError(f"The Ray cluster lacks {lack}. Add a node, or change --device or --threads.")
        return gpus, self._count or slots


def _check_head(address: str) -> None:
    """Refuses an address that does not answer, for which Ray itself would wait many minutes."""
    host, _, port = address.rpartition(":")
    if "://" in address or not (host and port.isdecimal() and int(port) < 2**16):
        raise _not_joined(address, "Ray Data takes no such address")
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise _not_joined(address, cause(error)) from None


def _not_joined(address: str, reason: str) -> InspectorError:
    return InspectorError(
        f"--ray {shown(address)}: cannot be joined ({reason}). Give local or, on a node of a cluster, its head's "
        "HOST:PORT or auto."
    )


class _Actor:
    def __init__(self, plan: ExtractionPlan, dataset: str, threads: int, decoders: int, run: str) -> None:
        self._plan, self._dataset, self._threads, self._run = plan, dataset, threads, run
        self._models: ModelGroup | None = None
        self._cores = Cores(processes=decoders)  # its processes end when the actor does

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, Any]:
        return {"outcome": [pickle.dumps(self._outcome(batch["shard"].tolist()))]}

    def _outcome(self, shards: list[int]) -> Totals | InspectorError:
        """An error is returned, as Ray would bury its message in tracebacks."""
        try:
            total = Totals()
            for shard in shards:
                self._count_attempt(shard)
            self._models = self._models or self._load()
            with threads_for_each(self._threads, self._models.uses_torch):
                make_parts(self._plan, self._dataset, shards, self._models, self._cores, UNWATCHED, total.add)
            return total
        except InspectorError as error:
            return error

    def _load(self) -> ModelGroup:
        import ray

        request, node = self._plan.request, socket.gethostname()
        with suppress(OSError):
            os.chdir(request.working_folder)  # for relative paths, where that folder is shared
        specs = request.specs()
        for name, found in provenances(specs, UNWATCHED).items():
            for key in ("version", "sha256", "files"):
                if found[key] != self._plan.models[name][key]:
                    raise InspectorError(f"{name}: has other weights or code on {node}. Give every node the same.")
        models = ModelGroup(specs, request.settings.overridden_by(device="auto" if ray.get_gpu_ids() else "cpu"))
        save_agreements(open_folder(self._plan.output), models.agreements)
        return models

    def _count_attempt(self, shard: int) -> None:
        folder, attempts = open_folder(self._plan.output), f"{WORK}/attempts/{self._run}-{stem(shard)}"
        if not has_frozen_job(folder):
            raise InspectorError(
                f"{folder.location}: cannot be seen from {socket.gethostname()}. Use shared storage or S3."
            )
        if len(folder.sizes(attempts)) >= MOST_ATTEMPTS:
            raise InspectorError(
                f"{folder.location}/{WORK}/inputs/{stem(shard)}.jsonl: {MOST_ATTEMPTS} workers died on these files. "
                "Look in Ray's logs for a lack of memory, or move away the file that crashes them."
            )
        folder.write(f"{attempts}/{secrets.token_hex(4)}", b"\n")
