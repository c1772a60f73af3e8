"""Decoding on every core: on threads at first, and in processes once it has proved to be much of the work."""

import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from inspector.errors import Cancelled, InspectorError
from inspector.jobs import Job
from inspector.models.devices import cpu_cores, memory_bytes
from inspector.storage.cache import cache_root

THREADS = 4  # for each consumer, so that downloads overlap
# Processes start when the threads have used this much CPU time for each consumer, and this share of the program's.
START_SECONDS, START_SHARE = 0.5, 0.25
TASK_SECONDS, LARGEST_TASK = 0.1, 16  # a task for a process holds several calls, as sending one takes a millisecond
PROCESS_BYTES = 0.4e9  # of one that has imported torch
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Otherwise glibc hands back each clip's memory, and the next clip pays for every page of it again.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}

Made = TypeVar("Made")


class Scratch(NamedTuple):
    """Folders through which a process hands over arrays. A pipe would wait for the GIL after every 64 kB."""

    small: Path  # the system's temporary folder, which is often memory
    large: Path


class Cores:
    """Threads may share it. A call must give the same result on a thread as in a process.

    The processes are loky's. Unlike torch's they need no torch, and unlike the standard library's they neither fork
    a program that has threads nor run its main script again.
    """

    def __init__(self, consumers: int = 1, processes: int | None = None) -> None:
        """With fewer than two `processes`, all runs on threads. The default is one for each core."""
        that_fit = int(memory_bytes("cpu") / 4 / PROCESS_BYTES)
        self.processes = min(cpu_cores() if processes is None else processes, that_fit)
        self._consumers = consumers
        self._threads = ThreadPoolExecutor(THREADS * consumers)
        self._pool: Any = None
        self._started: Future[None] | None = None
        self._lock, self._cleanup = threading.Lock(), ExitStack()
        self._began, self._seconds, self._calls = time.process_time(), 0.0, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        with self._lock:
            self.processes = 0
            self._cleanup.close()

    @property
    def has_processes(self) -> bool:
        """Whether they are up. Nothing waits for them, and if they cannot start, the threads go on."""
        return self._started is not None and self._started.done() and not self._started.exception()

    @property
    def calls_in_a_task(self) -> int:
        return max(1, min(LARGEST_TASK, int(TASK_SECONDS * self._calls / (self._seconds or 1))))

    def on_a_thread(self, work: Callable[[], Made]) -> Future[Made]:
        return self._threads.submit(work)

    def measured(self, work: Callable[[], Made], needs: object) -> Made:
        """Does, on this thread, work that a process could do. A new process imports all that `needs` refers to."""
        before = time.thread_time()
        made = work()
        with self._lock:
            self._seconds += time.thread_time() - before
            self._calls += 1
            enough = max(START_SECONDS * self._consumers, START_SHARE * (time.process_time() - self._began))
            if self.processes > 1 and self._pool is None and self._seconds >= enough:
                self._start(needs)
        return made

    def in_a_process(self, work: Callable[..., Made], *arguments: Any) -> Future[Made]:
        try:
            return self._pool.submit(work, *arguments)
        except BrokenExecutor:
            raise _died() from None

    def _start(self, needs: object) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        try:
            self.scratch = Scratch(self._folder(None), self._folder(cache_root()))
            arguments, env = (os.getpid(), self.scratch, needs), ONE_THREAD | KEEP_MEMORY
            self._pool = ProcessPoolExecutor(self.processes, initializer=_begin, initargs=arguments, env=env)
            self._cleanup.callback(self._pool.shutdown, kill_workers=True)
            self._started = self._pool.submit(time.sleep, 0)
        except (OSError, NotImplementedError):  # as in a container with no /dev/shm
            self.processes = 0

    def _folder(self, inside: Path | None) -> Path:
        folder = tempfile.mkdtemp(prefix="inspector-", dir=inside)
        self._cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)


def result_of(future: Future[Made], job: Job) -> Made:
    """Waits, but not beyond the cancelling of the job."""
    while not job.cancelled and not wait([future], 0.2).done:
        pass
    if job.cancelled:
        raise Cancelled
    try:
        return future.result()
    except BrokenExecutor:
        raise _died() from None


class ProcessDied(InspectorError):
    """No file is known to be at fault, so the job stops."""


def _died() -> ProcessDied:
    return ProcessDied(
        "A process that decodes audio has died, for lack of memory or on a file that crashes FFmpeg. Free some "
        "memory, and run the command again."
    )


def _begin(parent: int, scratch: Scratch, _needs: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this process
    threading.Thread(target=_end_with, args=(parent, scratch), daemon=True).start()


def _end_with(parent: int, scratch: Scratch) -> None:
    """A parent that is killed cannot tidy up, and loky's processes would wait for it for ever."""
    while os.getppid() == parent:
        time.sleep(0.2)
    for folder in scratch:
        with suppress(OSError):
            shutil.rmtree(folder)
    os._exit(1)
