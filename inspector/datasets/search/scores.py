"""What `inspector score` has measured, kept as columns. It is a stored format, described in docs/formats.md."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from inspector.datasets.dataset import Dataset
from inspector.errors import InspectorError, cause
from inspector.storage import cache
from inspector.storage.atomic import atomic_path
from inspector.storage.locations import is_url

VERSION = 1
VERSION_KEY = "inspector_scores"
SOURCE_MEASURES = ("clipping", "silence", "bandwidth_hz", "loudness_lufs", "chars_per_second")
CODEC_MEASURES = ("mel_distance", "stoi", "si_sdr", "bitrate")  # each after a codec's name and a dot
CER = "cer"
HEARD, PROBLEM = "heard", "problem"  # the columns of text; all others are numbers

Value = float | str | None


@dataclass(frozen=True, eq=False)
class Scores:
    """Each column has one value for each row of the dataset, which is null where it was not measured."""

    columns: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    made_by: dict[str, str] = field(default_factory=dict)  # for each column, a digest of the model behind it

    @property
    def names(self) -> list[str]:
        """Of the columns of numbers."""
        return [name for name in self.columns if name not in (HEARD, PROBLEM)]

    def find(self, name: str) -> str | None:
        return next((each for each in self.names if each.lower() == name.lower()), None)

    def numbers(self, name: str) -> np.ndarray:
        """NaN where there is no value."""
        return self.columns[name].to_numpy()

    def of_row(self, row: int) -> dict[str, Value]:
        return {name: column[row].as_py() for name, column in self.columns.items()}


def saved_scores(dataset: Dataset) -> Scores:
    """Empty if the dataset has changed since it was scored, or the file is damaged or from a later release."""
    path = _path_of(dataset)
    with suppress(OSError, ValueError, KeyError, pa.ArrowException):
        return _read(path, cache.fingerprint(path))
    return Scores()


def save_scores(dataset: Dataset, rows: np.ndarray, measured: pa.Table, made_by: Mapping[str, str]) -> None:
    """`measured` has a line for each of `rows`. Other rows keep their values, unless another model gave those."""
    path = _path_of(dataset)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InspectorError(f"{path}: cannot be made ({cause(error)}). Point INSPECTOR_DATA elsewhere.") from None
    with FileLock(f"{path}.lock"), atomic_path(path) as partial:
        earlier = saved_scores(dataset)
        columns, makers = dict(earlier.columns), dict(earlier.made_by)
        lines = np.arange(len(dataset))  # of the earlier values, followed by the new ones
        lines[rows] = len(dataset) + np.arange(len(rows))
        for name, new in zip(measured.column_names, measured.columns, strict=True):
            is_same = name in columns and makers.get(name) == made_by.get(name, "")
            old = columns[name].chunks if is_same else [pa.nulls(len(dataset), new.type)]
            columns[name] = pa.chunked_array([*old, *new.chunks]).take(lines)
            makers[name] = made_by.get(name, "")
        kept = {name: column for name, column in columns.items() if column.null_count < len(column)}
        about = {VERSION_KEY: str(VERSION), "made_by": json.dumps(makers)}
        with partial.open("wb") as file:
            pq.write_table(pa.table(kept).replace_schema_metadata(about), file)


def data_version(dataset: Dataset) -> str:
    """Changes with the files, and with the options that say how to read them. A choice of codec leaves it."""
    stated = dataset.stated.model_dump(exclude_none=True, exclude={"path", "meta", "codec", "tokenizer"})
    return cache.digest(dataset.store.version, None if dataset.metadata is None else dataset.metadata.version, stated)


def rounded(value: float | None) -> float | None:
    """To six figures, which is more than any measure is good for."""
    return float(f"{value:.6g}") if value is not None and math.isfinite(value) else None


def _path_of(dataset: Dataset) -> Path:
    store = dataset.path if is_url(dataset.path) else Path(dataset.path).resolve()
    return cache.data_root() / "scores" / cache.digest(store) / f"{data_version(dataset)}.parquet"


@lru_cache(2)
def _read(path: Path, _fingerprint: str) -> Scores:
    with path.open("rb") as file:
        table = pq.ParquetFile(file).read()
    about = table.schema.metadata or {}
    if int(about[VERSION_KEY.encode()]) > VERSION:
        return Scores()
    return Scores(dict(zip(table.column_names, table.columns, strict=True)), json.loads(about[b"made_by"]))
