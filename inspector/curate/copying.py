"""Copy chosen rows as they are stored, in shards, so that a killed run goes on from its last whole shard."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from inspector.audit.findings import spans
from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.layout import BadRow
from inspector.datasets.stores.base import Store
from inspector.datasets.stores.fixed import RawStore
from inspector.datasets.streams.store import StreamStore
from inspector.errors import InspectorError, cause
from inspector.extract.output_folder import Folder
from inspector.extract.resume import PARTS, WORK, Receipt, Totals, finished_shards, stem, write_receipt
from inspector.extract.writers import ParquetWriter, concatenate
from inspector.jobs import Job
from inspector.storage.locations import is_url

MEMMAP, PARQUET, CODES_FIELD = "data.bin", "data.parquet", "codes"
SHARD_BYTES = 256 << 20
SHARD_ROWS = 10_000  # of Parquet


def stored_in(dataset: Dataset) -> Store:
    """The store that holds the numbers, beneath any convention that they are read through."""
    return dataset.store.inner if isinstance(dataset.store, StreamStore) else dataset.store


def output_name(dataset: Dataset) -> str:
    return MEMMAP if isinstance(stored_in(dataset), RawStore) else PARQUET


def copy_rows(dataset: Dataset, rows: np.ndarray, folder: Folder, job: Job) -> None:
    store, name = stored_in(dataset), output_name(dataset)
    if name in folder.sizes():  # it appears whole, so an earlier run has got this far
        return
    size = max(1, SHARD_BYTES // store.layout.row_bytes) if name == MEMMAP else SHARD_ROWS
    shards = [rows[first : first + size] for first in range(0, len(rows), size)]
    if name == MEMMAP and not is_url(folder.location):
        return _append_shards(store, shards, folder, job)
    writer = None if name == MEMMAP else _StoredRows.like(store, rows)
    parts = [stem(shard) + Path(name).suffix for shard in range(len(shards))]
    finished = finished_shards(folder)
    for shard in sorted(set(range(len(shards))) - finished.keys()):
        with folder.writing(f"{PARTS}/{parts[shard]}") as file:
            if writer:
                with writer.writer(file) as add:
                    for row in shards[shard].tolist():
                        job.step("Copying rows", shard / len(shards))
                        add(str(row), _read(store, row))
            else:
                _write_rows(store, shards[shard], file, job, shard / len(shards))
            sizes = {parts[shard]: file.tell()}
        write_receipt(folder, shard, Receipt(Totals(rows=len(shards[shard])), sizes, []))

    def opened() -> Iterator[IO[bytes]]:
        for done, part in enumerate(parts):
            job.step("Joining the parts", done / len(parts))
            with folder.reading(f"{PARTS}/{part}") as file:
                yield file

    with folder.writing(name, sum(folder.sizes(PARTS).values())) as file:
        (writer.join if writer else concatenate)(opened(), file)


def _append_shards(store: Store, shards: list[np.ndarray], folder: Folder, job: Job) -> None:
    """A local memmap grows in one file, as joining parts would write every byte twice."""
    path, shard_bytes = Path(folder.location, WORK, MEMMAP), len(shards[0]) * store.layout.row_bytes
    try:
        with path.open("ab") as file:
            done = min(len(finished_shards(folder)), file.tell() // shard_bytes)
            file.truncate(done * shard_bytes)
            for shard in range(done, len(shards)):
                _write_rows(store, shards[shard], file, job, shard / len(shards))
                file.flush()
                os.fsync(file.fileno())
                write_receipt(folder, shard, Receipt(Totals(rows=len(shards[shard])), {}, []))
        path.replace(Path(folder.location, MEMMAP))
    except OSError as error:
        raise InspectorError(f"{path}: cannot be written ({cause(error)}). Free some space, and run again.") from None


def _write_rows(store: Store, rows: np.ndarray, file: IO[bytes], job: Job, done: float) -> None:
    for first, last in spans(rows):
        for block in store.packed(first, last + 1):
            job.step("Copying rows", done)
            file.write(block.values.view(np.uint8).data)


def _read(store: Store, row: int) -> Any:
    try:
        return store.read(row)
    except BadRow as fault:
        raise InspectorError(f"{fault} It cannot be copied, so leave out --keep unreadable.") from None


@dataclass(frozen=True)
class _StoredRows(ParquetWriter):
    """Rows keep their axes, padding, offsets and delays. Each is written with its number in the original."""

    axes: int = 2
    time_major: bool = True
    width: int = 1

    @classmethod
    def like(cls, store: Store, rows: np.ndarray) -> "_StoredRows":
        first, layout = _read(store, int(rows[0])), store.layout
        return cls(
            (), np.result_type(first, layout.dtype).name, first.ndim, layout.axes == "time-major", layout.columns
        )

    @property
    def _schema(self) -> pa.Schema:
        kind = pa.list_(pa.from_numpy_dtype(np.dtype(self.dtype)))
        return pa.schema([("original_row", pa.int64()), (CODES_FIELD, pa.list_(kind) if self.axes == 2 else kind)])

    def _open(self, file: IO[bytes]) -> pq.ParquetWriter:
        holds_ids = np.dtype(self.dtype).kind != "f"
        return pq.ParquetWriter(file, self._schema, use_dictionary=holds_ids, write_statistics=False)

    def _batch(self, id_: str, row: Any) -> pa.RecordBatch:
        values = row.astype(self.dtype)
        if not np.array_equal(values, row, equal_nan=True) or (row.ndim != self.axes and self.width > 1 and row.size):
            raise InspectorError(
                f"Row {id_}: is {row.dtype} {list(row.shape)}, unlike the rows before it, so one column cannot hold "
                f"both. Leave it out with --where 'row!={id_}'."
            )
        cell = pa.array(values.ravel())
        if self.axes == 2:
            if values.ndim == 1:
                values = values[:, None] if self.time_major else values[None]
            cell = pa.ListArray.from_arrays(pa.array(np.arange(len(values) + 1) * values.shape[1], pa.int32()), cell)
        return pa.record_batch([pa.array([int(id_)]), pa.ListArray.from_arrays([0, len(cell)], cell)], self._schema)
