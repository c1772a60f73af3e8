"""fairseq's `.km`: a line of ids for each clip, in the order of its `.tsv`."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from inspector.datasets.layout.layout import BadRow
from inspector.datasets.metadata.formats.lines import fault_of, numbered_lines
from inspector.datasets.metadata.metadata import Metadata
from inspector.datasets.metadata.records import Manifest, Record, batched
from inspector.datasets.stores.base import Store
from inspector.jobs import Job
from inspector.settings import NamedDataset
from inspector.storage import cache
from inspector.storage.files import File
from inspector.storage.locations import base_name


class UnitLines(Store):
    kind = "fairseq .km"
    shared_suffixes = (".km", ".km.gz")
    shard_name = re.compile(r".*\.km(\.gz)?", re.IGNORECASE)

    def __init__(self, files: Sequence[File], stated: NamedDataset, job: Job) -> None:
        super().__init__(files, stated, job)
        self.is_remote = False  # rows are read from the local index
        key = cache.digest(self.kind, self.version)
        self._lines = Metadata(Manifest(files[0].location, key, lambda job: batched(self._records(job))), job)
        self.rows = self._lines.count(job)
        self.infer_from_rows(stated)

    @classmethod
    def recognizes(cls, file: File) -> bool:
        """By its name alone: other projects write such lines for the codebooks of one clip."""
        return base_name(file.location).lower().endswith(cls.shared_suffixes)

    def read(self, row: int) -> np.ndarray:
        line = self._lines[row]
        try:
            if line.fault:
                raise ValueError
            return np.array(line.fields["ids"].split(), np.int64)
        except (ValueError, OverflowError):
            fault = line.fault or "is not whole numbers with spaces between them"
            raise BadRow(f"{self.row_name(row)} (line {line.line}): {fault}. Correct it.") from None

    def _records(self, job: Job) -> Iterator[Record]:
        """A blank line is a clip with no ids, so that no later row shifts. Those that end a file are not."""
        for file in self.files:
            last = 0
            for number, line in numbered_lines(file, job):
                if line.strip():
                    yield from (Record(blank, {"ids": ""}) for blank in range(last + 1, number))
                    yield Record(number, {"ids": line}, fault_of(line))
                    last = number
