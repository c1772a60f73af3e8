"""What belongs to one open page, and to nobody else: its link, its dataset and its tasks."""

import itertools
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gradio as gr

from inspector.datasets.dataset import Dataset
from inspector.datasets.review.review import Review
from inspector.datasets.search.selection import Selection
from inspector.datasets.stores.base import Store
from inspector.errors import InspectorError
from inspector.models.specs import ModelSpec
from inspector.ui.tasks import Slot, Tasks
from inspector.ui.visitor import Stateful, Visitor, remove_abandoned_folders

MOST_SESSIONS = 200
STRAGGLER_SECONDS = 10  # a request this soon after a page has left was already on its way
GRACE_SECONDS = 300  # a page that seems closed may only have lost its connection for a while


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
    link: Mapping[str, str] = field(default_factory=dict)  # opens the dataset with its corrections
    opening: int = field(default_factory=itertools.count().__next__)  # a new number each time that a dataset is opened


class Session(Stateful):
    def __init__(self, key: str, shared_slots: dict[str, Slot], visitor: Visitor) -> None:
        super().__init__()
        self.url = f"inspector/sessions/{key}"
        self.visitor = visitor
        self.tasks = Tasks(f"{self.url}/tasks", shared_slots)
        self.last_seen = time.monotonic()
        self.left = False
        self.query = ""  # of the link that the page last followed
        self.position = DatasetPosition()

    @property
    def uploads(self) -> Mapping[str, tuple[Path, str]]:
        return self.visitor.uploads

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
        return self.visitor.new_file(suffix)


class Sessions:
    """Keyed by Gradio's session hash, which only the page itself knows."""

    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._shared_slots: dict[str, Slot] = {}
        self._watched: dict[Store, Dataset] = {}
        self._lock = threading.Lock()
        remove_abandoned_folders()

    def of(self, request: gr.Request, browser: str = "") -> Session:
        """A new page joins the visitor who has the same login, and whose `browser` keeps the same secret."""
        key = str(request.session_hash)
        with self._lock:
            if key not in self._sessions:
                self._sessions[key] = Session(key, self._shared_slots, self._visitor(request.username, browser))
            session = self._sessions[key]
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
            session.tasks.cancel()
            timer = threading.Timer(GRACE_SECONDS + 1, self._sweep)
            timer.daemon = True
            timer.start()

    def close(self) -> None:
        with self._lock:
            for key in list(self._sessions):
                self._close(key)

    def _visitor(self, username: str | None, browser: str) -> Visitor:
        if not browser:
            return Visitor()
        known = (session.visitor for session in self._sessions.values())
        identity = (username, browser)
        return next((visitor for visitor in known if visitor.identity == identity), None) or Visitor(identity)

    def _sweep(self) -> None:
        """Closes the sessions whose pages have gone, and the least recently seen if there are too many."""
        with self._lock:
            ranked = sorted(self._sessions.items(), key=lambda item: (item[1].left, -item[1].last_seen))
            for rank, (key, session) in enumerate(ranked):
                if rank >= MOST_SESSIONS or (session.left and time.monotonic() - session.last_seen > GRACE_SECONDS):
                    self._close(key)

    def _close(self, key: str) -> None:
        session = self._sessions.pop(key)
        session.tasks.close()
        if all(other.visitor is not session.visitor for other in self._sessions.values()):
            session.visitor.close()
