"""A store in many files, which are opened only as their rows are needed."""

import json
import threading
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from pathlib import Path

import numpy as np

from inspector.datasets.metadata.index import ParquetIndex
from inspector.datasets.stores.base import Store
from inspector.jobs import UNWATCHED, Job
from inspector.settings import NamedDataset
from inspector.storage import cache
from inspector.storage.files import File
from inspector.storage.locations import base_name

FEW_SHARDS = 32  # so many are counted on opening
REMOTE_READERS = 16


class ShardedStore(Store):
    """Each shard has one or more *parts*: runs of rows that are read from their start, such as Parquet's row groups."""

    def __init__(self, files: Sequence[File], stated: NamedDataset, job: Job) -> None:
        super().__init__(files, stated, job)
        self._parts: list[tuple[File, int]] = []  # of the shards that are counted so far
        self._starts = [0]  # each part's first row, and then the number of rows so far
        self._counted = 0  # shards
        self._counting = threading.Lock()
        self._sizes = ParquetIndex("shards", cache.digest(self.kind, self.version), self._write_sizes)
        if len(files) <= FEW_SHARDS:
            for done in range(len(files)):
                job.step(f"Opening {base_name(stated.path)}", done / len(files))
                self._add(done, self.part_sizes(files[done], job))
        elif self._sizes.is_built:
            self.count(job)

    @abstractmethod
    def part_sizes(self, file: File, job: Job) -> list[int]:
        """The rows in each part of a shard."""

    @property
    def rows(self) -> int:  # type: ignore[override]
        return self.count(UNWATCHED)

    def count(self, job: Job) -> int:
        if self._counted < len(self.files):
            sizes = self._sizes.read(lambda folder: json.loads((folder / "sizes.json").read_bytes()), job)
            for shard, each in enumerate(sizes):
                self._add(shard, each)
        return self._starts[-1]

    @property
    def first_rows(self) -> int | None:
        return self._starts[-1] if self._counted < len(self.files) else None

    def has_row(self, row: int) -> bool:
        """A near row opens the shards before it. A far one waits until all are counted, which is done in parallel."""
        while row >= self._starts[-1] and (shard := self._counted) < len(self.files):
            if shard < FEW_SHARDS:
                self._add(shard, self.part_sizes(self.files[shard], UNWATCHED))
            else:
                self.count(UNWATCHED)
        return 0 <= row < self._starts[-1]

    def seams(self) -> np.ndarray:
        self.count(UNWATCHED)
        return np.array(self._starts)

    def place_of(self, row: int) -> tuple[File, int, int]:
        """A row's shard, its part there, and its place in that part."""
        return next(self.spans_of(row, row + 1))[:3]

    def spans_of(self, first: int, stop: int) -> Iterator[tuple[File, int, int, int]]:
        """The same for each part that these rows touch, with the place at which they stop in it."""
        self.has_row(stop - 1)
        while first < stop:
            part = bisect_right(self._starts, first) - 1
            start, end = self._starts[part], min(stop, self._starts[part + 1])
            yield *self._parts[part], first - start, end - start
            first = end

    def _add(self, shard: int, sizes: list[int]) -> None:
        with self._counting:
            if shard == self._counted:  # or another thread was first
                self._parts += [(self.files[shard], part) for part in range(len(sizes))]
                self._starts += list(accumulate(sizes, initial=self._starts[-1]))[1:]
                self._counted += 1

    def _write_sizes(self, folder: Path, job: Job) -> None:
        sizes: list[list[int]] = []
        with ThreadPoolExecutor(REMOTE_READERS if self.is_remote else 1) as pool:
            for each in pool.map(lambda file: self.part_sizes(file, UNWATCHED), self.files):
                job.step("Counting rows", len(sizes) / len(self.files))
                sizes.append(each)
        (folder / "sizes.json").write_text(json.dumps(sizes), encoding="utf-8")
