"""Codes in a column of Arrow lists, whichever kind of file it is in."""

import math
import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.datasets.layout.layout import BadRow
from inspector.datasets.metadata.formats.parquet import holds_numbers
from inspector.datasets.stores.base import RAGGED, as_row
from inspector.datasets.stores.packed import FLAT, IRREGULAR, Packed
from inspector.datasets.stores.shards import ShardedStore
from inspector.jobs import Job
from inspector.settings import NamedDataset
from inspector.storage.files import File

CURSORS_KEPT = 4


@dataclass(eq=False)
class _Cursor:
    """A part can only be read from its start, so this keeps its latest batch, and that batch's first row."""

    file: File
    part: int
    upcoming: Iterator[pa.Array]
    batch: pa.Array
    first: int = 0


class ListColumnStore(ShardedStore):
    def __init__(self, files: Sequence[File], stated: NamedDataset, job: Job) -> None:
        self._stated = stated
        self._idle: list[_Cursor] = []
        self._lock = threading.Lock()
        super().__init__(files, stated, job)

    @abstractmethod
    def batches(self, file: File, part: int) -> Iterator[pa.Array]:
        """The codes of one part, a few megabytes at a time."""

    def explaining(self, file: File) -> AbstractContextManager[None]:
        return nullcontext()

    def column_in(self, schema: pa.Schema, file: File) -> str:
        return self.choose_codes(number_lists(schema), self._stated, file.name)

    def read(self, row: int) -> np.ndarray:
        (cell,) = self._cells(row, row + 1)
        return _array(cell, self.row_name(row))

    def packed(self, first: int, stop: int) -> Iterator[Packed]:
        return map(_packed, self._cells(first, stop))

    def _cells(self, first: int, stop: int) -> Iterator[pa.Array]:
        for file, part, row, end in self.spans_of(first, stop):
            with self.explaining(file):
                cursor = self._cursor(file, part, row)
                while row < end:
                    while row >= cursor.first + len(cursor.batch):
                        cursor.first += len(cursor.batch)
                        cursor.batch = next(cursor.upcoming)
                    cells = cursor.batch.slice(row - cursor.first, end - row)
                    row += len(cells)
                    yield cells
            with self._lock:  # a cursor that failed is not kept
                self._idle = [cursor, *self._idle][:CURSORS_KEPT]

    def _cursor(self, file: File, part: int, row: int) -> _Cursor:
        """One that no other thread is using, and that has not passed the row."""
        with self._lock:
            for cursor in self._idle:
                if cursor.file is file and cursor.part == part and cursor.first <= row:
                    self._idle.remove(cursor)
                    return cursor
        return _Cursor(file, part, self.batches(file, part), pa.array([]))


def number_lists(schema: pa.Schema) -> list[str]:
    return [field.name for field in schema if holds_numbers(field.type)]


def _array(values: pa.Array, where: str) -> np.ndarray:
    """One cell of nested lists."""
    shape = []
    if isinstance(values, pa.FixedShapeTensorArray) and not values.null_count:
        return as_row(values.to_numpy_ndarray(), where)
    values = getattr(values, "storage", values)
    while hasattr(values.type, "value_type") and not values.null_count:
        sizes = pc.unique(pc.list_value_length(values)).to_pylist()
        if len(sizes) > 1:
            raise BadRow(f"{where}: {RAGGED}")
        shape.append(sizes[0] if sizes else 0)
        values = values.flatten()
    if values.null_count:
        raise BadRow(f"{where}: has null in place of codes. Write it again.")
    return as_row(values.to_numpy(zero_copy_only=False).reshape(shape), where)


def _packed(cells: pa.Array) -> Packed:
    """Rows that are null or ragged are marked as irregular, and `read` then says what is wrong with each."""
    count = len(cells)
    if isinstance(cells, pa.FixedShapeTensorArray):
        if cells.null_count or len(cells.type.shape) > 2:
            return Packed.irregular(count)
        rows, size = cells.to_numpy_ndarray(), math.prod(cells.type.shape)
        lines = rows.shape[1] if rows.ndim == 3 else FLAT
        return Packed(rows.ravel(), np.arange(count) * size, np.full(count, size), np.full(count, lines))
    values = getattr(cells, "storage", cells)
    edges = np.arange(count + 1)  # where each row's items begin at the current depth
    is_odd = np.zeros(count, bool)
    shape = []
    while hasattr(values.type, "value_type"):
        sizes = pc.list_value_length(values).fill_null(-1).to_numpy()  # a null list has no items
        filled = np.flatnonzero(np.diff(edges))
        side = np.zeros(count, np.int64)
        if len(filled):
            side[filled] = np.minimum.reduceat(sizes, edges[filled])
            is_odd[filled] |= side[filled] != np.maximum.reduceat(sizes, edges[filled])
        is_odd |= side < 0
        shape.append(side)
        edges = np.r_[0, np.cumsum(sizes.clip(0), dtype=np.int64)][edges]
        values = values.flatten()
    if values.null_count:
        nulls = np.flatnonzero(values.is_null().to_numpy(zero_copy_only=False))
        is_odd[np.searchsorted(edges, nulls, "right") - 1] = True
        values = values.fill_null(0)
    for side in shape[:-2]:  # only a batch of one may come before the two axes
        is_odd |= side != 1
    lines = np.where(is_odd, IRREGULAR, shape[-2] if len(shape) > 1 else FLAT)
    return Packed(values.to_numpy(zero_copy_only=False), edges[:-1], np.diff(edges), lines)
