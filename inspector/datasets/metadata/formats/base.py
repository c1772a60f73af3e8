"""What every metadata format provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from inspector.datasets.metadata.formats.lines import check_text
from inspector.datasets.metadata.records import Manifest
from inspector.jobs import Job
from inspector.storage.files import File


class MetadataFormat(ABC):
    suffixes: tuple[str, ...]  # of the files that are looked for beside a store
    is_text = True

    @abstractmethod
    def recognizes(self, file: File) -> bool: ...

    @abstractmethod
    def batches(self, file: File, job: Job) -> Iterator[pa.Table]:
        """The records in order, as `records.batched` packs them. A malformed one is a Record with a `fault`."""

    def companions(self, location: str) -> list[str]:
        """The other files that `batches` may read. It is asked of any location, whatever its format."""
        return []

    def version(self, file: File) -> str:
        """Changes whenever the records may."""
        return file.version

    def open(self, file: File) -> Manifest:
        warnings = check_text(file) if self.is_text else ()
        return Manifest(file.location, self.version(file), partial(self.batches, file), warnings)
