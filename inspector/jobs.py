"""Progress and cancelling for long work, shared by the page and the command line."""

import atexit
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from inspector.errors import Cancelled

Report = Callable[[str, float | None], None]  # what is being done, and the share of it done if known
T = TypeVar("T")


class Job:
    """The worker calls `step` often; any other thread may call `cancel`."""

    def __init__(self, report: Report | None = None, parent: "Job | None" = None) -> None:
        """Cancelling `parent` cancels this job too."""
        self._report, self._parent = report, parent
        self._cancelled = threading.Event()

    def step(self, doing: str, done: float | None = None) -> None:
        if self.cancelled:
            raise Cancelled
        if self._report:
            self._report(doing, done)

    def cancel(self) -> None:
        self._cancelled.set()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set() or (self._parent is not None and self._parent.cancelled)


UNWATCHED = Job()  # for callers that neither show progress nor cancel


class Background(Generic[T]):
    """Work on a thread of its own. Any number of other threads may watch it, or wait for it."""

    def __init__(self, work: Callable[[Job], T]) -> None:
        self.progress: tuple[str, float | None] = ("Starting", None)
        self.job = Job(self._report)
        self._outcome: Future[T] = Future()
        _running.add(self)
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    @property
    def finished(self) -> bool:
        return self._outcome.done()

    @property
    def error(self) -> BaseException | None:
        return self._outcome.exception() if self.finished else None

    @property
    def succeeded(self) -> bool:
        return self.finished and self.error is None

    def wait(self, seconds: float) -> bool:
        """Returns whether it has finished."""
        return bool(wait([self._outcome], seconds).done)

    def result(self, job: Job = UNWATCHED) -> T:
        """Waits, and passes the progress on to `job`. Cancelling `job` ends the wait, but not the work."""
        while not self.wait(0.1):
            job.step(*self.progress)
        return self._outcome.result()

    def _report(self, doing: str, done: float | None) -> None:
        self.progress = (doing, done)

    def _run(self, work: Callable[[Job], T]) -> None:
        try:
            self._outcome.set_result(work(self.job))
        except BaseException as error:
            self._outcome.set_exception(error)


_running: weakref.WeakSet[Background] = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    """A thread that is inside a native library when Python ends can abort the process."""
    tasks = list(_running)
    for task in tasks:
        task.job.cancel()
    for task in tasks:
        task.wait(5)
