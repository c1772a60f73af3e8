"""A cache entry that takes a pass over a dataset to build."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from inspector.errors import Cancelled, InspectorError
from inspector.jobs import Background, Job
from inspector.storage import cache

Read = TypeVar("Read")


class ParquetIndex:
    """Built in the background, once however many threads wait for it, and again if it is evicted or damaged."""

    def __init__(self, kind: str, key: str, build: Callable[[Path, Job], object]) -> None:
        self._kind = kind
        self._key = key
        self._build = build
        self._task: Background[Path] | None = None
        self._lock = threading.Lock()

    @property
    def is_built(self) -> bool:
        return cache.holds(self._kind, self._key)

    @property
    def progress(self) -> tuple[str, float | None] | None:
        """None unless it is being built."""
        return self._task.progress if self._task and not self._task.finished else None

    @property
    def has_failed(self) -> bool:
        return bool(self._task and self._task.error and not self._task.job.cancelled)

    def cancel(self) -> None:
        if self._task:
            self._task.job.cancel()

    def start(self) -> Background[Path]:
        def build(job: Job) -> Path:
            return cache.entry(self._kind, self._key, lambda folder: self._build(folder, job))

        with self._lock:
            if self._task is None or self._task.error or (self._task.finished and not self.is_built):
                self._task = Background(build)
            return self._task

    def read(self, reader: Callable[[Path], Read], job: Job) -> Read:
        folder = self.start().result(job)
        try:
            return reader(folder)
        except (InspectorError, Cancelled):
            raise
        except Exception:
            cache.discard(folder)
            return reader(self.start().result(job))
