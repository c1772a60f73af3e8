"""Records by number. The first are read at once; behind that, all are numbered into a Parquet index."""

import threading
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from inspector.datasets.metadata.formats import open_manifest
from inspector.datasets.metadata.index import ParquetIndex
from inspector.datasets.metadata.records import SCHEMA, Manifest, Record, unbatched
from inspector.jobs import UNWATCHED, Job
from inspector.limits import Limit
from inspector.storage import cache
from inspector.storage.files import File
from inspector.storage.locations import shown

INDEX_VERSION = 1  # of the index, and of what the readers make of a file
PAGE_BYTES = 1 << 20  # a row group: what is read to get at one record


class Metadata:
    def __init__(self, source: str | Manifest, job: Job = UNWATCHED) -> None:
        self.file = File(source) if isinstance(source, str) else None
        self._manifest = manifest = source if isinstance(source, Manifest) else open_manifest(self.file or File(source))
        self.location, self.name = manifest.location, shown(manifest.location)
        self.version = cache.digest(INDEX_VERSION, Limit.LINE.most, manifest.version)
        self.index = ParquetIndex("records", self.version, lambda folder, job: _write_index(manifest, folder, job))
        self._pages: _Pages | None = None
        self._head, self._is_all_in_head = SCHEMA.empty_table(), False
        if not self.index.is_built:
            first = list(islice(manifest.batches(job), 2))
            self._head, self._is_all_in_head = pa.concat_tables([self._head, *first]), len(first) < 2
            if not self._is_all_in_head:
                self.index.start()

    @property
    def is_counted(self) -> bool:
        """Whether `len` answers at once."""
        return self._is_all_in_head or self._pages is not None or self.index.is_built

    def count(self, job: Job) -> int:
        return len(self._head) if self._is_all_in_head else int(self._open(job).starts[-1])

    def __bool__(self) -> bool:
        """Or Python would count the records to answer."""
        return True

    def __len__(self) -> int:
        return self.count(UNWATCHED)

    def get(self, number: int, job: Job = UNWATCHED) -> Record | None:
        """None past the end. Any but the first records wait for the index."""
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
        """As many of the first records as need no waiting."""
        page = self._head if len(self._head) else next(self.pages(UNWATCHED), self._head)
        return list(unbatched(page.slice(0, count)))

    def pages(self, job: Job) -> Iterator[pa.Table]:
        if self._is_all_in_head:
            return iter([self._head])
        pages = self._open(job)
        return map(pages.read, range(len(pages.starts) - 1))

    def _open(self, job: Job) -> "_Pages":
        self._pages = self._pages or self.index.read(_Pages, job)
        return self._pages


class _Pages:
    """The file stays open, so it can be read after it is evicted."""

    def __init__(self, folder: Path) -> None:
        self._file = pq.ParquetFile(pa.OSFile(str(folder / "records.parquet")), page_checksum_verification=True)
        about = self._file.metadata
        self.starts = np.cumsum([0, *(about.row_group(page).num_rows for page in range(about.num_row_groups))])
        self._lock = threading.Lock()
        self._recent = lru_cache(16)(self.read)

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
