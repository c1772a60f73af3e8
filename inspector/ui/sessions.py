"""What belongs to one open page, and to nobody else: its uploads, its dataset and what it shows."""

import itertools
import secrets
import shutil
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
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
from inspector.ui.viewer.scene_task import MakeScenes, SceneTask

MOST_VISITS = 200
ABANDONED_SECONDS = 24 * 3600
MOST_UPLOADS = 20  # of each visit; then its oldest goes
STRAGGLER_SECONDS = 10
GRACE_SECONDS = 300  # a page that seems closed may only have lost its connection for a while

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
    opening: int = field(default_factory=itertools.count().__next__)  # tells it from the same dataset opened again


class Session:
    def __init__(self, key: str) -> None:
        self.url = f"inspector/visits/{key}"
        self.last_seen = time.monotonic()
        self.left = False
        self.uploads: dict[str, tuple[Path, str]] = {}  # by label: the file, and its own name
        self._upload_names = Counter[str]()
        self.place = DatasetPosition()
        self._showings: dict[str, dict[int, SceneTask]] = {}  # by tab, then by serial number
        self._rows: dict[int, int] = {}  # the serial number of each row that is shown or prepared
        self._newest: dict[str, int] = {}  # by tab
        self._serials = itertools.count(time.time_ns() // 1000)  # never the same after a restart
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._kept: dict[str, Any] = {}
        self._lock = threading.RLock()

    def keep(self, name: str, make: Callable[[], T]) -> T:
        """A tab's own state, made on first use. Its `close`, if it has one, is called when the page closes."""
        with self._lock:
            if name not in self._kept:
                self._kept[name] = make()
            return self._kept[name]

    def see(self) -> None:
        """A request soon after the page left was already on its way. A later one shows that it is back."""
        now = time.monotonic()
        self.left = self.left and now - self.last_seen < STRAGGLER_SECONDS
        self.last_seen = self.last_seen if self.left else now

    def serial(self) -> int:
        return next(self._serials)

    def move(self, opening: int, **changes: Any) -> DatasetPosition:
        """Changes the place, unless another dataset has been opened since."""
        with self._lock:
            if self.place.opening == opening:
                self.place = replace(self.place, **changes)
            return self.place

    def show(self, tab: str, make: MakeScenes) -> dict[str, Any]:
        """Stops what the tab was making, and returns the value for its viewer."""
        with self._lock:
            self._newest[tab] = self.serial()
            self._replace(tab, {self._newest[tab]: SceneTask(make)})
            return {"url": self._url(tab, self._newest[tab])}

    def show_rows(self, tab: str, makers: Mapping[int, MakeScenes], again: bool) -> list[str]:
        """As `show`, for several rows at once. Those that are under way go on, unless they are wanted `again`."""
        with self._lock:
            earlier = {} if again else self._showings.get(tab, {})
            kept = {row: serial for row, serial in self._rows.items() if serial in earlier and earlier[serial].is_sound}
            self._rows = {row: kept.get(row) or self.serial() for row in makers}
            self._newest.pop(tab, None)
            self._replace(tab, {it: earlier.get(it) or SceneTask(makers[row]) for row, it in self._rows.items()})
            return [self._url(tab, serial) for serial in self._rows.values()]

    def _replace(self, tab: str, wanted: dict[int, SceneTask]) -> None:
        earlier = {serial: each for serial, each in self._showings.get(tab, {}).items() if serial not in wanted}
        for showing in earlier.values():
            showing.close()
        on_screen = [item for item in earlier.items() if item[1].exhibit][-2:]  # until the new one is ready
        self._showings[tab] = dict(on_screen) | wanted

    def _url(self, tab: str, serial: int) -> str:
        return f"{self.url}/showings/{tab}/{serial}"

    def showing(self, tab: str, serial: int) -> SceneTask:
        if (showing := self._showings.get(tab, {}).get(serial)) is None:
            raise InspectorError("This view is no longer on the server. Choose the clip or row again.")
        return showing

    def newer_url(self, tab: str, serial: int) -> str | None:
        newest = self._newest.get(tab, serial)
        return self._url(tab, newest) if newest != serial else None

    def new_file(self, suffix: str = "") -> Path:
        """A path in a folder that goes when the visit does."""
        with self._lock:
            if not (self._folder and Path(self._folder.name).is_dir()):
                self._folder = tempfile.TemporaryDirectory(prefix="visit-", dir=cache_root())
            return Path(self._folder.name, secrets.token_hex(8) + suffix)

    def add_upload(self, path: Path, name: str) -> str:
        with self._lock:
            self._upload_names[name] += 1
            label = f"uploads/{name}" + f" ({self._upload_names[name]})" * (self._upload_names[name] > 1)
            self.uploads[label] = (path, name)
            if len(self.uploads) > MOST_UPLOADS:
                self.uploads.pop(next(iter(self.uploads)))[0].unlink(missing_ok=True)
        return label

    def stop_work(self) -> None:
        for showings in list(self._showings.values()):
            for showing in showings.values():
                showing.close()
        for kept in list(self._kept.values()):
            if hasattr(kept, "close"):
                kept.close()

    def close(self) -> None:
        self.stop_work()
        if self._folder:
            self._folder.cleanup()


class Sessions:
    """Keyed by Gradio's session hash, which only the page itself knows."""

    def __init__(self) -> None:
        self._visits: dict[str, Session] = {}
        _remove_abandoned_folders()
        self._watched: dict[Store, Dataset] = {}
        self._lock = threading.Lock()

    def of(self, request: gr.Request) -> Session:
        key = str(request.session_hash)
        with self._lock:
            visit = self._visits.setdefault(key, Session(key))
            visit.see()
        self._sweep()
        return visit

    def __getitem__(self, key: str) -> Session:
        if (visit := self._visits.get(key)) is None:
            raise InspectorError("The server has restarted, or this page was away for too long. Reload it.")
        visit.see()
        return visit

    def stop_unwatched_indexing(self) -> None:
        """Or each correction of a layout would leave one more pass over the store running."""
        with self._lock:
            # Visitors with different codecs have their own copies of a dataset, which share a store and its indexes.
            datasets = [visit.place.dataset for visit in self._visits.values()]
            watched = {dataset.store: dataset for dataset in datasets if dataset is not None}
            for store in self._watched.keys() - watched.keys():
                self._watched[store].stop_measuring()
            self._watched = watched

    def leave(self, request: gr.Request) -> None:
        if visit := self._visits.get(str(request.session_hash)):
            visit.left, visit.last_seen = True, time.monotonic()
            visit.stop_work()
            timer = threading.Timer(GRACE_SECONDS + 1, self._sweep)
            timer.daemon = True
            timer.start()

    def close(self) -> None:
        while self._visits:
            self._visits.popitem()[1].close()

    def _sweep(self) -> None:
        with self._lock:
            ranked = sorted(self._visits.items(), key=lambda item: (item[1].left, -item[1].last_seen))
            for rank, (key, visit) in enumerate(ranked):
                if rank >= MOST_VISITS or (visit.left and time.monotonic() - visit.last_seen > GRACE_SECONDS):
                    self._visits.pop(key).close()


def _remove_abandoned_folders() -> None:
    """A server that was killed leaves its visitors' uploads behind."""
    for folder in cache_root().glob("visit-*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(folder)
