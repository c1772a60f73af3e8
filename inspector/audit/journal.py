"""The work done so far, on disk, so that an audit goes on from where it was cancelled or killed."""

import json
import shutil
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from inspector.datasets.audits import folder_of, version_of
from inspector.datasets.dataset import Dataset
from inspector.errors import InspectorError, cause
from inspector.storage import cache
from inspector.storage.atomic import atomic_path

VERSION = 1  # raise it when a check changes, so that older journals are not resumed


class ScanJournal:
    """The rows' summaries are appended to one file. A second, replaced whole, has the counts and the rows done."""

    def __init__(self, stem: Path) -> None:
        self._summaries, self._counts = stem.with_suffix(".facts"), stem.with_suffix(".npz")
        self._kept = 0  # rows

    def restore(self, summaries: np.ndarray, counts: np.ndarray) -> int:
        """Fills both as far as they were kept, and returns the number of rows."""
        with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(self._counts) as state:
            rows = int(state["rows"])
            kept = np.fromfile(self._summaries, summaries.dtype, rows)
            if len(kept) == rows:
                counts[:] = state["counts"]
                summaries[:rows] = kept
                self._kept = rows
        return self._kept

    def keep(self, summaries: np.ndarray, counts: np.ndarray) -> None:
        with atomic_path(self._counts) as partial, partial.open("wb") as state:
            with self._summaries.open("ab") as file:
                file.truncate(self._kept * summaries.itemsize)
                file.write(summaries[self._kept :].tobytes())
            np.savez(state, rows=len(summaries), counts=counts)
        self._kept = len(summaries)


class LineJournal:
    """Small results, one JSON line each."""

    def __init__(self, stem: Path) -> None:
        self._path, self._lock = stem.with_suffix(".jsonl"), threading.Lock()

    def restore(self) -> Iterator[Any]:
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError):  # cut short by the kill
                yield json.loads(line)

    def keep(self, entry: Any) -> None:
        # An entry that cannot be written is only worked out again.
        with self._lock, suppress(OSError), self._path.open("a", encoding="utf-8") as file:
            file.write(f"\n{json.dumps(entry)}")


def unfinished(dataset: Dataset) -> list[Path]:
    return [path for path in folder_of(dataset).glob(f"{_prefix(dataset)}*") if path.is_dir() and any(path.iterdir())]


@contextmanager
def journal_folder(dataset: Dataset, *extent: object, doing: str = "audited") -> Iterator[Path]:
    """A locked folder for one run. If the block succeeds, it and the journals of older versions are removed."""
    parent = folder_of(dataset) if doing == "audited" else folder_of(dataset) / doing
    folder = parent / f"{_prefix(dataset)}{cache.digest(dataset.layout, extent)}"
    lock = FileLock(f"{folder}.lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InspectorError(f"{dataset.path}: these rows are being {doing} already. Wait, or stop that run.") from None
    except OSError as error:
        raise InspectorError(f"{folder}: cannot be made ({cause(error)}). Point INSPECTOR_DATA elsewhere.") from None
    try:
        yield folder
        shutil.rmtree(folder, ignore_errors=True)
        _remove_outdated(folder.parent, _prefix(dataset))
    finally:
        lock.release()


def _prefix(dataset: Dataset) -> str:
    return f"unfinished-{cache.digest(VERSION, version_of(dataset))}-"


def _remove_outdated(parent: Path, prefix: str) -> None:
    for folder in parent.glob("unfinished-*"):
        if folder.is_dir() and not folder.name.startswith(prefix):
            with suppress(OSError), FileLock(f"{folder}.lock", blocking=False):
                shutil.rmtree(folder)
