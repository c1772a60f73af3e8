"""Records by number. The first ones are read at once, while all are copied to an index in the background."""

import threading
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from cachetools import LRUCache, cached

from inspector.datasets.metadata.formats import open_manifest
from inspector.datasets.metadata.index import ParquetIndex
from inspector.datasets.metadata.records import SCHEMA, Manifest, Record, unbatched
from inspector.jobs import UNWATCHED, Job
from inspector.limits import Limit
from inspector.storage import cache
from inspector.storage.files import File
from inspector.storage.locations import shown

VERSION = 1  # saved audits are filed under it, so changing it loses them
INDEX_VERSION = 4  # raise it when the index changes, or what the readers make of a file
PAGE_BYTES = 1 << 20  # the size of a row group, which is read whole to get one record


class Metadata:
    def __init__(self, source: str | Manifest, job: Job = UNWATCHED) -> None:
        self.file: File | None = None
        if isinstance(source, str):
            self.file = File(source)
            manifest = open_manifest(self.file)
        else:
            manifest = source
        self.location = manifest.location
        self.name = shown(manifest.location)
        self.warnings = manifest.warnings
        self.version = cache.digest(VERSION, Limit.LINE.most, manifest.version)
        self.index_key = cache.digest(INDEX_VERSION, self.version, manifest.stamp)
        self.index = ParquetIndex("records", self.index_key, lambda folder, job: _write_index(manifest, folder, job))
        self._pages: _Pages | None = None
        self._head = SCHEMA.empty_table()  # the first records, which need no index
        self._is_all_in_head = False
        if not self.index.is_built:
            first = list(islice(manifest.batches(job), 2))
            self._head = pa.concat_tables([self._head, *first])
            self._is_all_in_head = len(first) < 2
            if not self._is_all_in_head:
                self.index.start()

    @property
    def is_counted(self) -> bool:
        """Whether `len` can return without waiting for the index."""
        return self._is_all_in_head or self._pages is not None or self.index.is_built

    def is_at_hand(self, number: int) -> bool:
        """Whether `get` can return without waiting for the index."""
        return number < len(self._head) or self.is_counted

    def count(self, job: Job) -> int:
        return len(self._head) if self._is_all_in_head else int(self._open(job).starts[-1])

    def __bool__(self) -> bool:
        """Without this, `if metadata` would call `__len__`, which waits for the index."""
        return True

    def __len__(self) -> int:
        return self.count(UNWATCHED)

    def get(self, number: int, job: Job = UNWATCHED) -> Record | None:
        """The record, or None past the end. Only the first records are returned without waiting for the index."""
        if 0 <= number < len(self._head):
            return next(unbatched(self._head.slice(number, 1)))
        if not 0 <= number < self.count(job):
            return None
        try:
            return self._open(job).record(number)
        except (OSError, ValueError):  # a damaged page
            cache.discard(self.index.start().result(job))
            self._pages = None
            return self._open(job).record(number)

    def __getitem__(self, number: int) -> Record:
        if (record := self.get(number)) is None:
            raise IndexError(number)
        return record

    def __iter__(self) -> Iterator[Record]:
        return (record for page in self.pages(UNWATCHED) for record in unbatched(page))

    def first(self, count: int) -> list[Record]:
        """Up to `count` of the first records, without waiting for the index."""
        page = self._head if len(self._head) else next(self.pages(UNWATCHED), self._head)
        return list(unbatched(page.slice(0, count)))

    def take(self, numbers: np.ndarray) -> pa.Table:
        """These records as one batch, in the order given."""
        if self._is_all_in_head:
            return self._head.take(numbers)
        pages = self._open(UNWATCHED)
        page_of = np.searchsorted(pages.starts, numbers, "right") - 1
        parts = [pages.read(page).take(numbers[page_of == page] - pages.starts[page]) for page in np.unique(page_of)]
        return pa.concat_tables([SCHEMA.empty_table(), *parts]).take(np.argsort(np.argsort(page_of, kind="stable")))

    def pages(self, job: Job) -> Iterator[pa.Table]:
        if self._is_all_in_head:
            return iter([self._head])
        pages = self._open(job)
        return map(pages.read, range(len(pages.starts) - 1))

    def _open(self, job: Job) -> "_Pages":
        self._pages = self._pages or self.index.read(_Pages, job)
        return self._pages


class _Pages:
    """The index's row groups. Its file stays open, so it can still be read after the cache evicts it."""

    def __init__(self, folder: Path) -> None:
        self._file = pq.ParquetFile(pa.OSFile(str(folder / "records.parquet")), page_checksum_verification=True)
        about = self._file.metadata
        self.starts = np.cumsum([0, *(about.row_group(page).num_rows for page in range(about.num_row_groups))])
        self._lock = threading.Lock()
        self._recent = cached(LRUCache(16), lock=threading.Lock())(self.read)

    def read(self, page: int) -> pa.Table:
        with self._lock:
            return self._file.read_row_group(page, use_threads=False)

    def record(self, number: int) -> Record:
        page = int(np.searchsorted(self.starts, number, "right")) - 1
        return next(unbatched(self._recent(page).slice(number - self.starts[page], 1)))


def _write_index(manifest: Manifest, folder: Path, job: Job) -> None:
    options = {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
    with pq.ParquetWriter(
        pa.OSFile(str(folder / "records.parquet"), "w"), SCHEMA, compression="lz4", **options
    ) as file:
        for batch in manifest.batches(job):
            if len(batch):
                file.write_table(batch, max(1, len(batch) * PAGE_BYTES // batch.nbytes))
