"""Each clip's vectors, kept as they are made, so that a cancelled map resumes and a grown folder costs little."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from inspector.maps.embedders import Embedded
from inspector.storage import cache

VERSION = 1  # of the table, and of how vectors are pooled
FILE = "vectors.sqlite"
FLUSH_SECONDS = 1


class VectorCache:
    """One cache entry holds all the clips: the cache is not made for thousands of small entries."""

    def __init__(self, *identity: object) -> None:
        self._key = cache.digest(VERSION, identity)
        self._waiting: list[tuple[str, bytes, bytes, str, bool]] = []
        self._flushed = time.monotonic()
        try:
            self._connect()
        except sqlite3.DatabaseError:  # a damaged cache entry
            cache.discard(self._folder)
            self._connect()

    def get(self, key: str) -> Embedded | None:
        with self._forgiving():
            query = "SELECT vectors, spans, track, silent FROM items WHERE key = ?"
            for vectors, spans, track, silent in self._database.execute(query, [key]).fetchall():
                times = np.frombuffer(spans).reshape(-1, 2)
                return Embedded(np.frombuffer(vectors, np.float32).reshape(len(times), -1), times, track, bool(silent))
        return None

    def put(self, key: str, embedded: Embedded) -> None:
        vectors = embedded.vectors.astype(np.float32).tobytes()
        self._waiting.append((key, vectors, embedded.spans.tobytes(), embedded.track, embedded.silent))
        if time.monotonic() - self._flushed > FLUSH_SECONDS:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._database.close()

    def _connect(self) -> None:
        self._folder = cache.entry("vectors", self._key, lambda folder: None)
        self._database = sqlite3.connect(self._folder / FILE)
        self._database.execute("CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, vectors, spans, track, silent)")

    def _flush(self) -> None:
        with self._forgiving(), self._database:
            self._database.executemany("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?)", self._waiting)
        if self._waiting:
            cache.grown(self._folder, sum(len(vectors) for _, vectors, *_ in self._waiting))
        self._waiting, self._flushed = [], time.monotonic()

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        """A cache that is busy, full, evicted or damaged costs only time."""
        try:
            yield
        except sqlite3.OperationalError:
            pass
        except (sqlite3.DatabaseError, ValueError):
            cache.discard(self._folder)
