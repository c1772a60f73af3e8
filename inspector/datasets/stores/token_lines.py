"""JSON lines with the codes in them, such as {"key": ..., "code": [...]}."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from inspector.datasets.layout.layout import BadRow
from inspector.datasets.metadata.formats import open_manifest
from inspector.datasets.metadata.formats.lines import first_text
from inspector.datasets.metadata.metadata import Metadata
from inspector.datasets.metadata.records import Manifest, Record, batched
from inspector.datasets.stores.base import Store, as_row, choose_field
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.settings import NamedDataset
from inspector.storage import cache
from inspector.storage.files import File
from inspector.storage.locations import shown


def is_token_lines(file: File) -> bool:
    """Whether it is JSON lines at all."""
    with suppress(InspectorError):
        return re.match(r'\s*(\[\s*)?\{\s*"', first_text(file)) is not None
    return False


def has_codes(file: File) -> bool:
    return is_token_lines(file) and re.search(r'":\s*[\[\s]+(-?[\d.]+,\s*){3}', first_text(file)) is not None


class TokenLines(Store):
    kind = "token lines"

    def __init__(self, files: Sequence[File], stated: NamedDataset, job: Job) -> None:
        self.files, self.name, self.is_remote = files, shown(stated.path), False  # rows are read from the index
        parts, version = [open_manifest(file) for file in files], cache.digest([file.version for file in files])
        together = Manifest(files[0].location, version, lambda job: (it for part in parts for it in part.batches(job)))
        self._lines = Metadata(together, job)
        lists = {key for line in self._lines.first(20) for key, value in line.fields.items() if _is_codes(value)}
        self._field = choose_field(sorted(lists), stated, self.name)
        self.rows, self.version = self._lines.count(job), cache.digest(version, self._field)
        self.manifest = Manifest(files[0].location, self.version, lambda job: batched(self._records(job)))
        self.infer_from_rows(stated)

    def read(self, row: int) -> np.ndarray:
        line = self._lines[row]
        where = (
            line.where(self.name) if len(self.files) == 1 else f"{self.row_name(row)} (line {line.line} of its shard)"
        )
        if line.fault or (codes := line.find(self._field)) is None:
            fault = line.fault or f"has no {self._field}"
            raise BadRow(f"{where}: {fault}. Correct it; no other row is affected.")
        values = as_row(codes, where)
        are_ids = values.any() and (np.abs(values) < 2**53).all() and not (values % 1).any()  # some write 12 as 12.0
        return values.astype(np.int64) if are_ids else values

    def _records(self, job: Job) -> Iterator[Record]:
        for number, line in enumerate(self._lines):
            job.step("Indexing the rows' fields", number / self.rows)
            yield Record(
                line.line, {key: value for key, value in line.fields.items() if not _is_codes(value)}, line.fault
            )


def _is_codes(value: object) -> bool:
    return isinstance(value, list) and bool(value) and (type(value[0]) in (int, float) or _is_codes(value[0]))
