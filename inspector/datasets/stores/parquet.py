"""A list column of a Parquet file, or of a folder of them."""

import re
import threading
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.datasets.layout.layout import BadRow
from inspector.datasets.metadata.formats import parquet
from inspector.datasets.metadata.records import Manifest
from inspector.datasets.stores.base import RAGGED, Store, as_row, choose_field
from inspector.jobs import Job
from inspector.settings import NamedDataset
from inspector.storage import cache
from inspector.storage.files import File
from inspector.storage.locations import base_name

BATCH_VALUES = 4 << 20  # held in memory at a time


class ParquetStore(Store):
    kind = "Parquet"
    shared_suffixes = (".parquet",)
    shard_name = re.compile(r"[^.]+(\.tar)?|.*\.parquet")  # CosyVoice names its Parquet files .tar
    is_sequential = True

    def __init__(self, files: Sequence[File], stated: NamedDataset, job: Job) -> None:
        super().__init__(files, stated, job)
        self._groups: list[tuple[File, int, str]] = []  # each row group, with its file and the codes' column there
        sizes = []
        for done, file in enumerate(files):
            job.step(f"Opening {base_name(stated.path)}", done / len(files))
            with parquet.explaining(file):
                opened = parquet.open_parquet(file)
            lists = [field.name for field in opened.schema_arrow if parquet.holds_numbers(field.type)]
            column = choose_field(lists, stated, file.name)
            self._groups += [(file, group, column) for group in range(opened.num_row_groups)]
            sizes += [opened.metadata.row_group(group).num_rows for group in range(opened.num_row_groups)]
        self._starts = np.cumsum([0, *sizes])
        self.rows = int(self._starts[-1])
        self.manifest = Manifest(files[0].location, self.version, partial(parquet.batches, files))
        self.version = cache.digest(self.version, column)
        # A row group can only be read from its start, so a cursor keeps the latest batch and its first row.
        self._group = -1
        self._first = 0
        self._batch = pa.array([])
        self._upcoming: Iterator[pa.RecordBatch] = iter(())
        self._lock = threading.Lock()
        self.infer_from_rows(stated)

    @classmethod
    def recognizes(cls, file: File) -> bool:
        return parquet.is_parquet(file)

    def read(self, row: int) -> np.ndarray:
        group = int(np.searchsorted(self._starts, row, "right")) - 1
        with self._lock, parquet.explaining(self._groups[group][0]):
            if group != self._group or row < self._first:
                self._upcoming = self._batches(group)
                self._first = self._starts[group]
                self._batch = pa.array([])
            self._group = -1  # so that the cursor starts again if this read fails
            while row >= self._first + len(self._batch):
                self._first += len(self._batch)
                self._batch = next(self._upcoming).column(0)
            self._group = group
            cell = self._batch.slice(row - self._first, 1)
        return _array(cell, self.row_name(row))

    def _batches(self, group: int) -> Iterator[pa.RecordBatch]:
        file, number, column = self._groups[group]
        opened = parquet.open_parquet(file)
        about = opened.metadata.row_group(number)
        values = max(about.column(each).num_values for each in range(about.num_columns))
        size = max(1, BATCH_VALUES * about.num_rows // max(values, 1))
        return opened.iter_batches(size, [number], [column], use_threads=False)


def _array(values: pa.Array, where: str) -> np.ndarray:
    """One cell of nested lists."""
    shape = []
    while hasattr(values.type, "value_type") and not values.null_count:
        sizes = pc.unique(pc.list_value_length(values)).to_pylist()
        if len(sizes) > 1:
            raise BadRow(f"{where}: {RAGGED}")
        shape.append(sizes[0] if sizes else 0)
        values = values.flatten()
    if values.null_count:
        raise BadRow(f"{where}: has null in place of codes. Write it again.")
    return as_row(values.to_numpy(zero_copy_only=False).reshape(shape), where)
