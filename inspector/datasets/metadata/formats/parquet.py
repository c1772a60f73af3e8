"""The columns of Parquet and Arrow files, without their codes, and with locations in place of their audio."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from inspector.datasets.metadata.formats.base import MetadataFormat
from inspector.datasets.metadata.formats.cells import AudioCells
from inspector.datasets.metadata.records import SCHEMA
from inspector.datasets.search.sql import connect
from inspector.errors import InspectorError, cause
from inspector.jobs import Job
from inspector.storage.containers.arrow import ArrowFile, is_arrow
from inspector.storage.files import File
from inspector.storage.locations import base_name

BATCH_ROWS = 16_384


class Parquet(MetadataFormat):
    suffixes = (".parquet",)
    is_text = False

    def recognizes(self, file: File) -> bool:
        return is_parquet(file)

    def batches(self, file: File, job: Job) -> Iterator[pa.Table]:
        return batches([file], job)


def is_parquet(file: File) -> bool:
    return file.read(0, 4) == b"PAR1"


@contextmanager
def explaining(file: File) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InspectorError(f"{file.name}: is not a whole Parquet file ({cause(error)}). Copy it again.") from None


def open_parquet(file: File) -> pq.ParquetFile:
    """Opens it to be read in pieces, as a row group can be gigabytes."""
    return pq.ParquetFile(
        pa.OSFile(str(file.path)) if file.path else file.open(), buffer_size=1 << 20, pre_buffer=False
    )


def holds_numbers(kind: pa.DataType) -> bool:
    """Whether it is a list, or a list of lists, of numbers."""
    kind = getattr(kind, "storage_type", kind)  # such as an Array2D of `datasets`
    if not hasattr(kind, "value_type") or pa.types.is_dictionary(kind):
        return False
    inner = kind.value_type
    return pa.types.is_integer(inner) or pa.types.is_floating(inner) or holds_numbers(inner)


def batches(files: Sequence[File], job: Job) -> Iterator[pa.Table]:
    with connect() as database:
        for done, file in enumerate(files):
            with explaining(file):
                schema, rows, upcoming = _columns(file, job)
                cells, first = AudioCells(file, schema, job), 0
                for plain in upcoming:
                    job.step(f"Indexing {base_name(file.location)}", (done + first / max(rows, 1)) / len(files))
                    batch, count = cells.added_to(plain, first), plain.num_rows
                    first += count
                    texts = pa.repeat("{}", count)
                    if batch.num_columns:
                        database.register("batch", batch)
                        texts = database.sql("SELECT to_json(batch)::VARCHAR FROM batch").to_arrow_table()[0]
                    yield pa.table([np.zeros(count, np.int64), texts, pa.nulls(count)], schema=SCHEMA)


def _columns(file: File, job: Job) -> tuple[pa.Schema, int, Iterator[pa.RecordBatch]]:
    """A file's whole schema, its number of rows, and the batches of its small columns."""
    if is_arrow(file):
        arrow = ArrowFile(file, job)
        names = [name for field in arrow.schema for name in _metadata_columns(field)]
        return arrow.schema, arrow.rows, (arrow.batch(number, names) for number in range(len(arrow.starts) - 1))
    opened = open_parquet(file)
    names = [name for field in opened.schema_arrow for name in _metadata_columns(field)]
    upcoming = opened.iter_batches(BATCH_ROWS, columns=names, use_threads=False)
    return opened.schema_arrow, opened.metadata.num_rows, upcoming


def _metadata_columns(field: pa.Field, prefix: str = "") -> list[str]:
    if pa.types.is_struct(field.type):
        return [name for inner in field.type for name in _metadata_columns(inner, f"{prefix}{field.name}.")]
    kind = getattr(field.type, "storage_type", field.type)
    return [] if holds_numbers(kind) or _holds_bytes(kind) else [prefix + field.name]


def _holds_bytes(kind: pa.DataType) -> bool:
    """At any depth, as in a list of clips."""
    inner = (kind.field(at).type for at in range(kind.num_fields))
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or any(map(_holds_bytes, inner))
