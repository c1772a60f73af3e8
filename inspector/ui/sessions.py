"""What belongs to one open page, and to nobody else: its uploads, its dataset and its tasks."""

import itertools
import secrets
import shutil
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import gradio as gr

from inspector.datasets.dataset import Dataset
from inspector.datasets.review.review import Review
from inspector.datasets.search.selection import Selection
from inspector.datasets.stores.base import Store
from inspector.errors import InspectorError
from inspector.models.specs import ModelSpec
from inspector.storage.cache import cache_root
from inspector.ui.tasks import Slot, Tasks

MOST_SESSIONS = 200
ABANDONED_SECONDS = 24 * 3600
MOST_UPLOADS = 20  # in each session; beyond that, the oldest is deleted
STRAGGLER_SECONDS = 10  # a request this soon after a page has left was already on its way
GRACE_SECONDS = 300  # a page that seems closed may only have lost its connection for a while
FOLDER_PREFIX = "visit-"  # as in earlier releases, so that what they left behind is cleaned up too

T = TypeVar("T")


@dataclass(frozen=True)
class DatasetPosition:
    """Where a visitor is in the Dataset tab."""

    name: str = ""  # of the dataset, as it was chosen
    dataset: Dataset | None = None
    review: Review | None = None
    selection: Selection | None = None
    row: int = 0
    codec: ModelSpec | None = None
    warnings: tuple[str, ...] = ()
    opening: int = field(default_factory=itertools.count().__next__)  # a new number each time that a dataset is opened


class Session:
    def __init__(self, key: str, shared_slots: dict[str, Slot]) -> None:
        self.url = f"inspector/sessions/{key}"
        self.tasks = Tasks(f"{self.url}/tasks", shared_slots)
        self.last_seen = time.monotonic()
        self.left = False
        self.uploads: dict[str, tuple[Path, str]] = {}  # by label: the file, and its own name
        self.position = DatasetPosition()
        # A link and the tab's own event can ask for a dataset at once. The second must wait until it is open.
        self.opening_lock = threading.RLock()
        self._upload_names = Counter[str]()
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._states: dict[type, Any] = {}
        self._lock = threading.RLock()

    def state(self, kind: type[T]) -> T:
        """This session's one instance of a class that holds a tab's state. It is made on first use."""
        with self._lock:
            if kind not in self._states:
                self._states[kind] = kind()
            return self._states[kind]

    def mark_seen(self) -> None:
        now = time.monotonic()
        if self.left and now - self.last_seen < STRAGGLER_SECONDS:
            return
        self.left = False
        self.last_seen = now

    def move(self, opening: int, **changes: Any) -> DatasetPosition:
        """Changes the position, unless another dataset has been opened since."""
        with self._lock:
            if self.position.opening == opening:
                self.position = replace(self.position, **changes)
            return self.position

    def new_file(self, suffix: str = "") -> Path:
        """A path in a folder that is deleted with the session."""
        with self._lock:
            if not (self._folder and Path(self._folder.name).is_dir()):
                self._folder = tempfile.TemporaryDirectory(prefix=FOLDER_PREFIX, dir=cache_root())
            return Path(self._folder.name, secrets.token_hex(8) + suffix)

    def add_upload(self, path: Path, name: str) -> str:
        with self._lock:
            self._upload_names[name] += 1
            count = self._upload_names[name]
            label = f"uploads/{name}" if count == 1 else f"uploads/{name} ({count})"
            self.uploads[label] = (path, name)
            if len(self.uploads) > MOST_UPLOADS:
                oldest, _ = self.uploads.pop(next(iter(self.uploads)))
                oldest.unlink(missing_ok=True)
        return label

    def close(self) -> None:
        self.tasks.close()
        if self._folder:
            self._folder.cleanup()


class Sessions:
    """Keyed by Gradio's session hash, which only the page itself knows."""

    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._shared_slots: dict[str, Slot] = {}
        self._watched: dict[Store, Dataset] = {}
        self._lock = threading.Lock()
        _remove_abandoned_folders()

    def of(self, request: gr.Request) -> Session:
        key = str(request.session_hash)
        with self._lock:
            session = self._sessions.setdefault(key, Session(key, self._shared_slots))
            session.mark_seen()
        self._sweep()
        return session

    def __getitem__(self, key: str) -> Session:
        if (session := self._sessions.get(key)) is None:
            raise InspectorError("The server has restarted, or this page was away for too long. Reload it.")
        session.mark_seen()
        return session

    def stop_unwatched_indexing(self) -> None:
        """Stops measuring the stores that nobody has open. Each correction of a layout leaves one behind."""
        with self._lock:
            # Visitors with different codecs have their own copies of a dataset, which share a store and its indexes.
            datasets = [session.position.dataset for session in self._sessions.values()]
            watched = {dataset.store: dataset for dataset in datasets if dataset is not None}
            for store in self._watched.keys() - watched.keys():
                self._watched[store].stop_measuring()
            self._watched = watched

    def leave(self, request: gr.Request) -> None:
        if session := self._sessions.get(str(request.session_hash)):
            session.left = True
            session.last_seen = time.monotonic()
            session.tasks.close()
            timer = threading.Timer(GRACE_SECONDS + 1, self._sweep)
            timer.daemon = True
            timer.start()

    def close(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].close()

    def _sweep(self) -> None:
        """Closes the sessions whose pages have gone, and the least recently seen if there are too many."""
        with self._lock:
            ranked = sorted(self._sessions.items(), key=lambda item: (item[1].left, -item[1].last_seen))
            for rank, (key, session) in enumerate(ranked):
                if rank >= MOST_SESSIONS or (session.left and time.monotonic() - session.last_seen > GRACE_SECONDS):
                    self._sessions.pop(key).close()


def _remove_abandoned_folders() -> None:
    """A server that was killed leaves its visitors' uploads behind."""
    for folder in cache_root().glob(f"{FOLDER_PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(folder)
