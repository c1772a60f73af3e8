"""Audio in the cells of a table. A record holds a cell's location in place of its bytes: {"bytes": LOCATION}."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa

from inspector.datasets.metadata.field_names import AUDIO_COLUMN, SOURCE_FIELDS
from inspector.datasets.metadata.records import fold
from inspector.jobs import Job
from inspector.storage.containers.members import audio_leaf, open_table
from inspector.storage.files import File
from inspector.storage.locations import is_url, shown


def container_location(file: File) -> str:
    """As records name it: from the root, so that it holds beside any metadata, and with no credentials."""
    location = file.location
    return shown(location) if is_url(location) else os.path.abspath(Path(location).expanduser())  # noqa: PTH100


class AudioCells:
    """The columns of one Parquet or Arrow file that may hold audio."""

    def __init__(self, file: File, schema: pa.Schema, job: Job) -> None:
        self._container = container_location(file)
        self._present: dict[str, np.ndarray] = {}  # by column: whether each row has its audio
        has_paths = any(fold(name) in SOURCE_FIELDS for name in schema.names)
        for field in schema:
            if has_paths and not pa.types.is_struct(field.type) and not AUDIO_COLUMN.fullmatch(fold(field.name)):
                continue  # such as a checksum
            if (leaf := audio_leaf(field)) == f"{field.name}.array":
                self._present[field.name] = np.ones(open_table(file, job).rows, bool)
            elif leaf:
                self._present[field.name] = open_table(file, job).present(leaf)

    def added_to(self, batch: pa.RecordBatch, first: int) -> pa.RecordBatch:
        """`batch` has the other columns of the rows from `first` on."""
        for name, present in self._present.items():
            locations = [f"{self._container}#row={row}&column={name}" for row in range(first, first + len(batch))]
            parts = {"bytes": pa.array(locations, pa.string(), mask=~present[first : first + len(batch)])}
            if name in batch.schema.names:
                rest = batch.column(name)
                parts = dict(zip(rest.type.names, rest.flatten(), strict=True)) | parts
                batch = batch.drop_columns(name)
            kept = dict(zip(batch.schema.names, batch.columns, strict=True))
            batch = pa.record_batch(kept | {name: pa.StructArray.from_arrays(list(parts.values()), list(parts))})
        return batch
