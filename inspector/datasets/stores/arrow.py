"""A list column of an Arrow file, or of the folder that `save_to_disk` writes."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa

from inspector.datasets.metadata.formats import parquet
from inspector.datasets.metadata.records import Manifest
from inspector.datasets.stores.list_column import ListColumnStore
from inspector.jobs import UNWATCHED, Job
from inspector.settings import NamedDataset
from inspector.storage import cache
from inspector.storage.containers.arrow import ArrowFile, is_arrow
from inspector.storage.containers.members import open_table
from inspector.storage.files import File


class ArrowStore(ListColumnStore):
    kind = "Arrow"
    shared_suffixes = (".arrow", ".feather")
    shard_name = re.compile(r"(?!cache-|indices|tmp).*\.(arrow|feather)")  # `datasets` leaves those beside its shards

    def __init__(self, files: Sequence[File], stated: NamedDataset, job: Job) -> None:
        super().__init__(files, stated, job)
        self.manifest = Manifest(files[0].location, self.version, partial(parquet.batches, files))
        self.version = cache.digest(self.version, self.column_in(_opened(files[0], job).schema, files[0]))
        self.infer_from_rows(stated)

    @classmethod
    def recognizes(cls, file: File) -> bool:
        return is_arrow(file)

    def part_sizes(self, file: File, job: Job) -> list[int]:
        opened = _opened(file, job)
        self.column_in(opened.schema, file)
        return [stop - start for start, stop in zip(opened.starts, opened.starts[1:], strict=False)]

    def batches(self, file: File, part: int) -> Iterator[pa.Array]:
        opened = _opened(file, UNWATCHED)
        yield opened.batch(part, [self.column_in(opened.schema, file)]).column(0)


def _opened(file: File, job: Job) -> ArrowFile:
    opened = open_table(file, job) if is_arrow(file) else ArrowFile(file, job)  # which says what is wrong with it
    assert isinstance(opened, ArrowFile)
    return opened
