"""What belongs to one browser, and to nobody else: its uploads. Its pages share them, so they outlive a reload."""

import secrets
import shutil
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from inspector.storage.cache import cache_root

ABANDONED_SECONDS = 24 * 3600
MOST_UPLOADS = 20  # beyond that, the oldest is deleted
FOLDER_PREFIX = "visit-"  # as in earlier releases, so that what they left behind is cleaned up too

T = TypeVar("T")


class Stateful:
    def __init__(self) -> None:
        self._states: dict[type, Any] = {}
        self._lock = threading.RLock()

    def state(self, kind: type[T]) -> T:
        """The one instance of a class that holds a tab's state. It is made on first use."""
        with self._lock:
            if kind not in self._states:
                self._states[kind] = kind()
            return self._states[kind]


class Visitor(Stateful):
    def __init__(self, identity: tuple[str | None, str] | None = None) -> None:
        """`identity` is their login, and the secret that their browser keeps."""
        super().__init__()
        self.identity = identity
        self.mark = secrets.token_hex(3)  # in a link, it tells their upload from another's of that name
        self.uploads: dict[str, tuple[Path, str]] = {}  # by label: the file, and its own name
        self._upload_names = Counter[str]()
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def new_file(self, suffix: str = "") -> Path:
        """A path in a folder that is deleted once the visitor's last page has gone."""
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
        if self._folder:
            self._folder.cleanup()


def remove_abandoned_folders() -> None:
    """A server that was killed leaves its visitors' uploads behind."""
    for folder in cache_root().glob(f"{FOLDER_PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(folder)
