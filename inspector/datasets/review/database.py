"""The verdicts file: one SQLite database, to which verdicts are only ever added. See docs/formats.md."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, replace
from typing import Final, Literal

from inspector.errors import InspectorError, cause
from inspector.storage.cache import data_root
from inspector.text import encodable

VERSION = 1
FILE_NAME = "verdicts.sqlite"
Verdict = Literal["good", "unsure", "bad"]
UNJUDGED: Final = ""
TABLES = (
    """CREATE TABLE sightings (
        dataset INTEGER NOT NULL, location TEXT NOT NULL, marks TEXT NOT NULL, UNIQUE (dataset, location, marks)
    )""",
    """CREATE TABLE verdicts (
        serial INTEGER PRIMARY KEY, dataset INTEGER NOT NULL,
        row INTEGER NOT NULL, clip TEXT NOT NULL, id TEXT, content TEXT NOT NULL,
        verdict TEXT, tags TEXT NOT NULL, note TEXT NOT NULL, reviewer TEXT NOT NULL, time TEXT NOT NULL
    )""",
    "CREATE INDEX verdicts_by_dataset ON verdicts (dataset, serial)",
    f"PRAGMA user_version = {VERSION}",
)

# Closing a file drops all of the process's POSIX locks on it, even one that another thread has only just taken.
# A second process could then write at the same time. So a process opens the database once at a time.
_ONE_CONNECTION = threading.Lock()


@dataclass(frozen=True)
class VerdictEntry:
    row: int  # when it was judged
    clip: str  # a digest of what names the clip
    id: str | None
    content: str  # a digest of the codes that were judged
    verdict: Verdict | Literal[""] | None  # None takes an earlier entry back; UNJUDGED keeps only tags and a note
    tags: tuple[str, ...]
    note: str
    reviewer: str
    time: str  # ISO 8601, in UTC


class VerdictFile:
    """One dataset's part of the file. It is recognized by its first rows or, if they changed, by its location."""

    def __init__(self, location: str, marks: Sequence[str]) -> None:
        self._location, self._marks = encodable(location), list(marks)
        self._id: int | None = None
        self.seen = 0  # the serial number of the last entry that was read

    def add(self, entry: VerdictEntry) -> None:
        """The entry is on disk when this returns."""
        stored = replace(entry, tags=json.dumps(entry.tags))  # type: ignore[arg-type]
        values = [encodable(value) if isinstance(value, str) else value for value in astuple(stored)]
        with _database() as database:
            database.execute("BEGIN IMMEDIATE")
            unused = database.execute("SELECT coalesce(max(dataset), 0) + 1 FROM sightings").fetchone()[0]
            dataset = self._id or self._find(database) or unused
            self._note_sighting(database, dataset)
            database.execute("INSERT INTO verdicts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", [dataset, *values])
            database.execute("COMMIT")

    def new_entries(self) -> list[VerdictEntry]:
        """The entries that anyone has added since the last call, oldest first."""
        with _database() as database:
            if self._id is None and (found := self._find(database)):
                self._id = found
                self._note_sighting(database, found)
            query = "SELECT * FROM verdicts WHERE dataset = ? AND serial > ? ORDER BY serial"
            rows = database.execute(query, (self._id, self.seen)).fetchall()
        self.seen = rows[-1][0] if rows else self.seen
        entries = (VerdictEntry(*row[2:]) for row in rows)
        return [replace(entry, tags=tuple(json.loads(str(entry.tags)))) for entry in entries]

    def _note_sighting(self, database: sqlite3.Connection, dataset: int) -> None:
        row = (dataset, self._location, json.dumps(self._marks))
        database.execute("INSERT OR IGNORE INTO sightings VALUES (?, ?, ?)", row)

    def _find(self, database: sqlite3.Connection) -> int | None:
        """The dataset that shares most of its marks, or else its location. Of several, the oldest."""
        ranked = []
        for dataset, location, marks in database.execute("SELECT * FROM sightings"):
            is_alike = len(set(json.loads(marks)).intersection(self._marks)) * 2 > len(self._marks)
            is_there = location == self._location
            if is_alike or is_there:
                ranked.append((is_alike, is_there, -dataset))
        return -max(ranked)[2] if ranked else None


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    """A connection. It uses SQLite's rollback journal, as the write-ahead log does not work in a home folder on NFS."""
    path = data_root() / FILE_NAME
    try:
        with _ONE_CONNECTION, closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as database:
            if not _version(database):
                database.execute("BEGIN IMMEDIATE")
                if not _version(database):  # another process may have just made the tables
                    for statement in TABLES:
                        database.execute(statement)
                database.execute("COMMIT")
            if _version(database) > VERSION:
                raise InspectorError(f"{path}: has format version {_version(database)}. Upgrade Inspector.")
            yield database
    except sqlite3.Error as error:
        raise InspectorError(
            f"{path}: verdicts cannot be read or saved ({cause(error)}). Check the file, its permissions and free "
            "space, or point INSPECTOR_DATA at another folder."
        ) from None


def _version(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]
