"""JSON lines with the codes in them, such as {"key": ..., "code": [...]}."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from inspector.datasets.layout.layout import BadRow
from inspector.datasets.metadata.formats import open_manifest
from inspector.datasets.metadata.formats.lines import UNPACKERS, first_text
from inspector.datasets.metadata.metadata import Metadata
from inspector.datasets.metadata.records import Manifest, Record, batched
from inspector.datasets.stores.arrays import is_number_list
from inspector.datasets.stores.base import Store, as_row
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.settings import NamedDataset
from inspector.storage import cache
from inspector.storage.files import File


def has_codes(file: File) -> bool:
    """Whether it is JSON with a list of numbers near its start, and so not plain metadata."""
    return _is_json(file) and re.search(r'":\s*[\[\s]+(-?[\d.]+,\s*){3}', first_text(file)) is not None


class TokenLines(Store):
    kind = "token lines"
    shared_suffixes = (".json", ".jsonl", ".jsonl.gz")
    shard_name = re.compile(r"[^.]+(\.(jsonl?(\.gz)?|tar))?")

    def __init__(self, files: Sequence[File], stated: NamedDataset, job: Job) -> None:
        super().__init__(files, stated, job)
        self.is_remote = False  # rows are read from the local index
        self._lines = Metadata(Manifest(files[0].location, self.version, self._batches), job)
        lists = {key for line in self._lines.first(20) for key, value in line.fields.items() if is_number_list(value)}
        self._field = self.choose_codes(sorted(lists), stated, self.name)
        self.rows = self._lines.count(job)
        self.version = cache.digest(self.version, self._field)
        self.manifest = Manifest(files[0].location, self.version, lambda job: batched(self._records(job)))
        self.infer_from_rows(stated)

    @classmethod
    def recognizes(cls, file: File) -> bool:
        return _is_json(file)

    @classmethod
    def holds_codes(cls, file: File) -> bool:
        return has_codes(file)

    def read(self, row: int) -> np.ndarray:
        line = self._lines[row]
        where = line.where(self.name)
        if len(self.files) > 1:
            where = f"{self.row_name(row)} (line {line.line} of its shard)"
        codes = line.find(self._field)
        if line.fault or codes is None:
            fault = line.fault or f"has no {self._field}"
            raise BadRow(f"{where}: {fault}. Correct it; no other row is affected.")
        values = as_row(codes, where)
        are_ids = values.any() and (np.abs(values) < 2**53).all() and not (values % 1).any()  # some write 12 as 12.0
        return values.astype(np.int64) if are_ids else values

    def _batches(self, job: Job) -> Iterator[pa.Table]:
        for file in self.files:
            yield from open_manifest(file).batches(job)

    def _records(self, job: Job) -> Iterator[Record]:
        for number, line in enumerate(self._lines):
            job.step("Indexing the rows' fields", number / self.rows)
            fields = {key: value for key, value in line.fields.items() if not is_number_list(value)}
            yield Record(line.line, fields, line.fault)


def _is_json(file: File) -> bool:
    head = file.read(0, 64)
    if b"{" in head or head.startswith(tuple(UNPACKERS)):  # spares reading a memmap as text
        with suppress(InspectorError):
            return re.match(r'\s*(\[\s*)?\{\s*"', first_text(file)) is not None
    return False
