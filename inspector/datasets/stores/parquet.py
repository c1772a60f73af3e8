"""A list column of a Parquet file, or of a folder of them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from inspector.datasets.metadata.formats import parquet
from inspector.datasets.metadata.records import Manifest
from inspector.datasets.stores.list_column import ListColumnStore
from inspector.jobs import Job
from inspector.settings import NamedDataset
from inspector.storage import cache
from inspector.storage.files import File

BATCH_VALUES = 1 << 19  # decoded at a time
LARGE_GROUP_VALUES = 1 << 28


class ParquetStore(ListColumnStore):
    kind = "Parquet"
    shared_suffixes = (".parquet",)
    shard_name = re.compile(r"[^.]+(\.tar)?|.*\.parquet")  # CosyVoice names its Parquet files .tar

    def __init__(self, files: Sequence[File], stated: NamedDataset, job: Job) -> None:
        super().__init__(files, stated, job)
        with parquet.explaining(files[0]):
            opened = parquet.open_parquet(files[0])
        self.manifest = Manifest(files[0].location, self.version, partial(parquet.batches, files))
        self.version = cache.digest(self.version, self.column_in(opened.schema_arrow, files[0]))
        # Threads that shared one group would each decode it from its start.
        self.is_sequential = opened.num_row_groups > 0 and _values_in(opened, 0) > LARGE_GROUP_VALUES
        self.infer_from_rows(stated)

    @classmethod
    def recognizes(cls, file: File) -> bool:
        return parquet.is_parquet(file)

    def explaining(self, file: File) -> AbstractContextManager[None]:
        return parquet.explaining(file)

    def part_sizes(self, file: File, job: Job) -> list[int]:
        with parquet.explaining(file):
            opened = parquet.open_parquet(file)
        self.column_in(opened.schema_arrow, file)
        return [opened.metadata.row_group(group).num_rows for group in range(opened.num_row_groups)]

    def batches(self, file: File, part: int) -> Iterator[pa.Array]:
        opened = parquet.open_parquet(file)
        size = max(1, BATCH_VALUES * opened.metadata.row_group(part).num_rows // max(_values_in(opened, part), 1))
        column = self.column_in(opened.schema_arrow, file)
        return (batch.column(0) for batch in opened.iter_batches(size, [part], [column], use_threads=False))


def _values_in(opened: pq.ParquetFile, group: int) -> int:
    about = opened.metadata.row_group(group)
    return max(about.column(each).num_values for each in range(about.num_columns))
