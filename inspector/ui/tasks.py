"""Work that runs on a thread while the page follows it. `widgets/shared/tasks.js` is the page's half."""

import itertools
import logging
import threading
import time
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from inspector.errors import Cancelled, InspectorError, cause
from inspector.jobs import Background, Job
from inspector.ui.wording import for_page

POLL_SECONDS = 0.25  # how long a reply waits for its task, so that quick work needs one request and no progress bar
MOST_ON_SCREEN = 2  # replaced tasks in a slot whose data a page may still be drawing

T = TypeVar("T")
log = logging.getLogger(__name__)
_serials = itertools.count(time.time_ns() // 1000)  # never the same after a restart


@dataclass(frozen=True)
class Progress:
    doing: str
    done: float | None  # from 0 to 1, if known


@dataclass(frozen=True)
class TaskState:
    """The reply about any task."""

    url: str
    title: str = ""
    progress: Progress | None = None  # None once the task has ended
    cancelled: bool = False
    error: str | None = None
    result: object = None  # see `Task.report`
    revision: int = 0  # the page sends it back as `seen`
    next: str | None = None  # the URL of the task that has replaced this one


@dataclass(frozen=True)
class Work:
    """A task as the other tabs list it."""

    url: str
    title: str
    link: Mapping[str, str]
    progress: Progress | None
    failed: bool


class Task(Background[T]):
    """It starts at once. The page gets what `work` returns, unless a subclass overrides `report`."""

    waits_when_cancelled = False  # if true, it is reported as running until its thread has really stopped

    def __init__(self, title: str, work: Callable[[Job], T]) -> None:
        self.title = title
        self.serial = next(_serials)
        self.lifetime = Job()  # for work that the page asks for later; it is cancelled when the task is closed
        super().__init__(partial(_explain_bugs, title, work))

    def report(self, seen: int) -> tuple[int, object]:
        """A revision number, and a result for the page. Work that gives results in parts sends those after `seen`."""
        return 0, self.result() if self.succeeded else None

    def state(self, url: str, seen: int) -> TaskState:
        has_stopped = self.job.cancelled and not self.waits_when_cancelled
        has_ended = has_stopped or self.wait(POLL_SECONDS)
        revision, result = self.report(seen)
        return TaskState(
            url,
            self.title,
            progress=None if has_ended else Progress(*self.progress),
            cancelled=self.job.cancelled and not self.succeeded,
            error=for_page(str(self.error)) if isinstance(self.error, InspectorError) else None,
            result=result,
            revision=revision,
        )

    @property
    def stays_on_screen(self) -> bool:
        """Whether the page goes on asking for its data until the task that replaces it has something to show."""
        return False

    def close(self) -> None:
        self.job.cancel()
        self.lifetime.cancel()


class SharedTask(Task[object]):
    """It goes on when its page is closed, and every page can follow it. It saves its result, which the page loads."""

    waits_when_cancelled = True  # it has not stopped until it has let go of its journal

    def __init__(self, title: str, work: Callable[[Job], object], plan: object, earlier: Task[Any] | None) -> None:
        def in_turn(job: Job) -> object:
            while earlier and not earlier.wait(0.1):
                with suppress(Cancelled):  # the run after this one waits only for this one
                    job.step("Stopping the last run")
            job.step("Starting")
            return work(job)

        self.plan = plan
        super().__init__(title, in_turn)

    def report(self, seen: int) -> tuple[int, None]:
        return 0, None


@dataclass(frozen=True)
class Slot:
    tasks: dict[int, Task[Any]] = field(default_factory=dict)  # by serial number, the oldest first
    newest: Task[Any] | None = None  # the followers of the slot's other tasks are sent on to it
    link: Mapping[str, str] | None = None  # to the view that shows the newest, if the other tabs are to list it


class Tasks:
    """The tasks that one session can reach. Each is in a named slot, and a new task replaces the last in its slot.

    A shared slot belongs to the server: every session can follow its task, which outlives them all.
    """

    _lock = threading.RLock()  # one for all sessions, as they write to the same shared slots

    def __init__(self, url: str, shared: dict[str, Slot]) -> None:
        self._url = url
        self._own: dict[str, Slot] = {}
        self._shared = shared
        self._slots = ChainMap(self._own, shared)

    def start(self, slot: str, task: Task[Any], link: Mapping[str, str] | None = None) -> str:
        """Returns the task's URL."""
        self._replace(self._own, slot, [task], task, link)
        return self.url(slot, task)

    def start_shared(
        self, slot: str, title: str, work: Callable[[Job], object], plan: object, link: Mapping[str, str]
    ) -> str:
        """Asking again for the `plan` that is running, as a double click does, joins that run."""
        with self._lock:
            task = self.newest(slot)
            if not isinstance(task, SharedTask) or task.finished or task.job.cancelled:
                task = SharedTask(title, work, plan, earlier=task)
                self._replace(self._shared, slot, [task], task, link)
            elif task.plan != plan:
                raise InspectorError(f"{task.title} is under way, with other choices. Wait for that, or cancel it.")
        return self.url(slot, task)

    def start_and_follow(self, slot: str, task: Task[Any]) -> TaskState:
        """For a route that starts a task: its reply is the task's first state."""
        self.start(slot, task)
        return self.follow(slot, task.serial)

    def keep_only(self, slot: str, tasks: Sequence[Task[Any]]) -> None:
        """Lets several tasks run side by side in a slot, or none."""
        self._replace(self._own, slot, tasks)

    def follow(self, slot: str, serial: int, seen: int = 0) -> TaskState:
        url = f"{self._url}/{slot}/{serial}"
        task = self._slots.get(slot, Slot()).tasks.get(serial)
        state = task.state(url, seen) if task else None
        # The replies to two quick events can cross, and leave the page on the older task.
        newest = self.newest(slot)
        if newest and newest is not task:
            return TaskState(url, next=self.url(slot, newest))
        if state is None:
            raise _gone()
        return state

    def get(self, slot: str, serial: int) -> Task[Any]:
        task = self._slots.get(slot, Slot()).tasks.get(serial)
        if task is None:
            raise _gone()
        return task

    def newest(self, slot: str) -> Task[Any] | None:
        return self._slots.get(slot, Slot()).newest

    def url(self, slot: str, task: Task[Any]) -> str:
        return f"{self._url}/{slot}/{task.serial}"

    def work(self) -> list[Work]:
        with self._lock:
            slots = dict(self._slots)
        listed = []
        for name, slot in slots.items():
            task = slot.newest
            if task and slot.link and not task.job.cancelled:
                progress = None if task.finished else Progress(*task.progress)
                listed.append(Work(self.url(name, task), task.title, slot.link, progress, task.error is not None))
        return listed

    def cancel(self) -> None:
        """Stops the session's running work. What has finished stays usable, in case the page comes back."""
        for task in self._own_tasks():
            task.job.cancel()

    def close(self) -> None:
        for task in self._own_tasks():
            task.close()

    def _own_tasks(self) -> list[Task[Any]]:
        return [task for slot in list(self._own.values()) for task in slot.tasks.values()]

    def _replace(
        self,
        slots: dict[str, Slot],
        slot: str,
        tasks: Sequence[Task[Any]],
        newest: Task[Any] | None = None,
        link: Mapping[str, str] | None = None,
    ) -> None:
        with self._lock:
            replaced = [task for task in slots.get(slot, Slot()).tasks.values() if task not in tasks]
            for task in replaced:
                task.close()
            on_screen = [task for task in replaced if task.stays_on_screen][-MOST_ON_SCREEN:]
            slots[slot] = Slot({task.serial: task for task in [*on_screen, *tasks]}, newest, link)


def _gone() -> InspectorError:
    return InspectorError("This result is no longer on the server. Ask for it again.")


def _explain_bugs(title: str, work: Callable[[Job], T], job: Job) -> T:
    try:
        return work(job)
    except (Cancelled, InspectorError):
        raise
    except Exception as error:
        log.exception("A task failed: %s", title)
        message = f"Inspector has a bug ({cause(error)}). Its log has the details: please report them."
        raise InspectorError(message) from error
