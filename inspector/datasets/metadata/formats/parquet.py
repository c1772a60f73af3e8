"""The columns of Parquet files that are not codes or audio."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from inspector.datasets.metadata.formats.base import MetadataFormat
from inspector.datasets.metadata.records import SCHEMA
from inspector.datasets.search.sql import connect
from inspector.errors import InspectorError, cause
from inspector.jobs import Job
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
    if not hasattr(kind, "value_type") or pa.types.is_dictionary(kind):
        return False
    inner = kind.value_type
    return pa.types.is_integer(inner) or pa.types.is_floating(inner) or holds_numbers(inner)


def batches(files: Sequence[File], job: Job) -> Iterator[pa.Table]:
    with connect() as database:
        for done, file in enumerate(files):
            with explaining(file):
                parquet = open_parquet(file)
                rows = 0
                columns = [name for field in parquet.schema_arrow for name in _metadata_columns(field)]
                for batch in parquet.iter_batches(BATCH_ROWS, columns=columns, use_threads=False):
                    job.step(
                        f"Indexing {base_name(file.location)}", (done + rows / parquet.metadata.num_rows) / len(files)
                    )
                    count = batch.num_rows
                    rows += count
                    texts = pa.repeat("{}", count)
                    if columns:
                        database.register("batch", batch)
                        texts = database.sql("SELECT to_json(batch)::VARCHAR FROM batch").to_arrow_table()[0]
                    yield pa.table([np.zeros(count, np.int64), texts, pa.nulls(count)], schema=SCHEMA)


def _metadata_columns(field: pa.Field, prefix: str = "") -> list[str]:
    if pa.types.is_struct(field.type):
        return [name for inner in field.type for name in _metadata_columns(inner, f"{prefix}{field.name}.")]
    bulky = holds_numbers(field.type) or pa.types.is_binary(field.type) or pa.types.is_large_binary(field.type)
    return [] if bulky else [prefix + field.name]
