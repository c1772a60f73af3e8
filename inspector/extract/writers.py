"""The two kinds of store that are written: a memmap of padded rows, and Parquet, where rows keep their length."""

import math
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from inspector.errors import InspectorError
from inspector.extract.columns import StoredTrack, StoredTracks
from inspector.models.runtime.group import SLACK_FRAMES, fitted
from inspector.settings import LayoutOptions
from inspector.text import encodable

REFERENCE_PAD = 2048
COPY_BYTES = 16 << 20
ROW_GROUP_BYTES = 8 << 20  # a reader decodes a whole group to show one row

Add = Callable[[str, StoredTracks], None]  # writes a row, given its id and its tracks
LayoutView = tuple[tuple[StoredTrack, ...], dict[str, Any]]  # some columns, and the layout that opens them


@dataclass(frozen=True)
class MemmapWriter:
    """[rows, max_frames, columns]: the semantic columns, then the codec's."""

    semantic: tuple[StoredTrack, ...]
    acoustic: StoredTrack | None
    max_frames: int
    dtype: str
    pad: int
    semantic_pad: int
    suffix = ".bin"

    @property
    def columns(self) -> tuple[StoredTrack, ...]:
        return (*self.semantic, self.acoustic) if self.acoustic else self.semantic

    def aligned(self, tracks: StoredTracks, clip_name: str) -> StoredTracks:
        """The clip's tracks, all as long as the codec's."""
        last = self.columns[-1]
        frames = len(tracks[last])
        for column in self.columns:
            if abs(len(tracks[column]) - frames) > SLACK_FRAMES:
                raise InspectorError(
                    f"{clip_name}: has {len(tracks[column]):,} frames of {column.name} but {frames:,} of {last.name}, "
                    "so they cannot share rows. Check for an option that cuts clips."
                )
        return tracks | {it: replace(tracks[it], values=fitted(tracks[it].values, frames)) for it in self.semantic}

    @contextmanager
    def writer(self, file: IO[bytes]) -> Iterator[Add]:
        yield lambda id_, row: self._write(file, id_, row)

    def join(self, parts: Iterable[IO[bytes]], file: IO[bytes]) -> None:
        concatenate(parts, file)

    def views(self) -> list[LayoutView]:
        widths, vocabularies = [it.width for it in self.semantic], [it.vocabulary or 0 for it in self.semantic]
        layout = {
            "dtype": self.dtype,
            "max_frames": self.max_frames,
            "columns": sum(column.width for column in self.columns),
            "semantic_columns": sum(widths),
            "pad": self.pad,
            "codebook_size": self.acoustic and self.acoustic.vocabulary,
            "semantic_size": max(vocabularies) if vocabularies and all(vocabularies) else None,
            "semantic_labels": self.semantic[0].labels if len(widths) == 1 else None,
            "strides": _strides(self.columns),
        }
        return [(self.columns, layout)]

    def _write(self, file: IO[bytes], id_: str, row: StoredTracks) -> None:
        blocks = []
        for column in self.columns:
            gives_length = self.acoustic in (None, column)
            ids = narrowed(row[column].values, column, self.dtype, self.pad if gives_length else None, id_)
            filler = self.pad if gives_length else self.semantic_pad
            blocks.append(np.pad(ids, [(0, self.max_frames - len(ids)), (0, 0)], constant_values=filler))
        file.write(np.hstack(blocks).tobytes())


@dataclass(frozen=True)
class ParquetWriter:
    """A list column [T][K] for each track, and one of [T][2] seconds for each track that has no regular rate."""

    columns: tuple[StoredTrack, ...]
    dtype: str  # of ids
    suffix = ".parquet"

    def aligned(self, tracks: StoredTracks, clip_name: str) -> StoredTracks:
        return tracks

    @contextmanager
    def writer(self, file: IO[bytes]) -> Iterator[Add]:
        waiting: list[pa.RecordBatch] = []
        waiting_bytes = 0

        def flush() -> None:
            nonlocal waiting_bytes
            if waiting:
                parquet.write_table(pa.Table.from_batches(waiting))
            waiting.clear()
            waiting_bytes = 0

        def add(id_: str, row: StoredTracks) -> None:
            nonlocal waiting_bytes
            waiting.append(self._batch(id_, row))
            waiting_bytes += waiting[-1].nbytes
            if waiting_bytes >= ROW_GROUP_BYTES:
                flush()

        with self._open(file) as parquet:
            yield add
            flush()

    def join(self, parts: Iterable[IO[bytes]], file: IO[bytes]) -> None:
        with self._open(file) as parquet:
            for part in map(pq.ParquetFile, parts):
                for group in range(part.num_row_groups):
                    parquet.write_table(part.read_row_group(group, use_threads=False).cast(self._schema))

    def views(self) -> list[LayoutView]:
        return [((column,), self._layout(column)) for column in self.columns]

    def _layout(self, column: StoredTrack) -> dict[str, Any]:
        layout = {"codes_field": column.field, "axes": "time-major", "columns": column.width, "strides": column.strides}
        if column.holds_ids and not is_acoustic(column):
            return layout | {
                "semantic_columns": 1,
                "semantic_size": column.vocabulary,
                "semantic_labels": column.labels,
            }
        return layout | {"semantic_columns": 0, "codebook_size": column.vocabulary}

    @cached_property
    def _schema(self) -> pa.Schema:
        fields = [("id", pa.string())]
        for column in self.columns:
            kind = pa.from_numpy_dtype(np.dtype(self.dtype)) if column.holds_ids else pa.float32()
            fields.append((column.field, pa.list_(pa.list_(kind))))
            if column.rate is None:
                fields.append((f"{column.field}_times", pa.list_(pa.list_(pa.float64()))))
        return pa.schema(fields)

    def _open(self, file: IO[bytes]) -> pq.ParquetWriter:
        ids = [f"{column.field}.list.element.list.element" for column in self.columns if column.holds_ids]
        return pq.ParquetWriter(file, self._schema, use_dictionary=ids or False, write_statistics=False)

    def _batch(self, id_: str, row: StoredTracks) -> pa.RecordBatch:
        cells = [pa.array([encodable(id_)])]
        for column in self.columns:
            values = row[column].values
            values = narrowed(values, column, self.dtype, None, id_) if column.holds_ids else values.astype(np.float32)
            cells.append(_nested(values))
            if column.rate is None:
                cells.append(_nested(row[column].times))
        return pa.record_batch(cells, self._schema)


StoreWriter = MemmapWriter | ParquetWriter


def choose_stores(columns: Sequence[StoredTrack], stated: LayoutOptions, semantic_pad: int | None) -> list[StoreWriter]:
    """With `max_frames`, ids go to a memmap. All else goes to Parquet."""
    padded = [column for column in columns if column.holds_ids and stated.max_frames]
    stores: list[StoreWriter] = [_memmap(padded, stated, semantic_pad)] if padded else []
    if not padded and (stated.pad, semantic_pad) != (None, None):
        raise InspectorError("A pad is given, but only tokens with --max-frames are padded. Leave it out.")
    if rest := tuple(column for column in columns if column not in padded):
        stores.append(ParquetWriter(rest, stated.dtype or "int32"))
        _check_vocabularies(rest, stores[-1].dtype)
    return stores


def is_acoustic(column: StoredTrack) -> bool:
    return column.decodable or column.width > 1


def _strides(columns: Sequence[StoredTrack]) -> tuple[int, ...] | None:
    """One for each column of a row, if any is needed."""
    strides = tuple(stride for column in columns for stride in column.strides or (1,) * column.width)
    return strides if max(strides) > 1 else None


def _memmap(columns: list[StoredTrack], stated: LayoutOptions, semantic_pad: int | None) -> MemmapWriter:
    assert stated.max_frames
    if len({column.rate for column in columns}) > 1 or not columns[0].rate:
        rates = ", ".join(
            f"{it.name} at {f'{float(it.rate):.4g} Hz' if it.rate else 'no fixed rate'}" for it in columns
        )
        raise InspectorError(
            f"One memmap has one frame rate for all its columns, but these differ or have none: {rates}. Choose "
            "models at the same rate, or leave out --max-frames to write Parquet."
        )
    period = math.lcm(*_strides(columns) or ())
    if spare_frames := stated.max_frames % period:
        raise InspectorError(
            f"--max-frames {stated.max_frames}: would end rows inside an id, as the slowest codebook's ids last "
            f"{period} frames. Give a multiple of {period}, such as {stated.max_frames - spare_frames + period}."
        )
    *semantic, last = sorted(columns, key=lambda column: (column.decodable, is_acoustic(column)))
    acoustic = last if is_acoustic(last) else None
    if acoustic is None:
        semantic.append(last)
    giving_length = [acoustic] if acoustic else semantic
    pad = max(REFERENCE_PAD, *(it.vocabulary or 0 for it in giving_length)) if stated.pad is None else stated.pad
    fits_16_bits = 0 <= pad < 2**16 and all((column.vocabulary or 0) <= 2**16 for column in columns)
    dtype = stated.dtype or ("uint16" if fits_16_bits else "int32")
    _check_vocabularies(columns, dtype)
    limits = np.iinfo(dtype)
    if semantic_pad is None:  # the first id after the vocabulary, where there is room for it
        spare = max((column.vocabulary or 0 for column in semantic), default=0)
        semantic_pad = spare if acoustic and 0 < spare <= limits.max else pad
    for flag, value in {"--pad": pad, "--semantic-pad": semantic_pad}.items():
        if not limits.min <= value <= limits.max:
            raise InspectorError(f"The pad {value} does not fit in {dtype}. Change {flag} or --dtype.")
    for column in giving_length:
        if 0 <= pad < (column.vocabulary or 0):
            raise InspectorError(
                f"The pad {pad} is a real id of {column.name}, so rows would lose their ends. Give --pad "
                f"{column.vocabulary} or more."
            )
    return MemmapWriter(tuple(semantic), acoustic, stated.max_frames, dtype, pad, semantic_pad)


def _check_vocabularies(columns: Iterable[StoredTrack], dtype: str) -> None:
    for column in columns:
        if (column.vocabulary or 0) - 1 > np.iinfo(dtype).max:
            raise InspectorError(f"{column.name}: has {column.vocabulary:,} ids, too many for {dtype}. Widen --dtype.")


def narrowed(ids: np.ndarray, column: StoredTrack, dtype: str, pad: int | None, row_id: str) -> np.ndarray:
    """Casts ids to `dtype` after checking them: a model may not keep to its vocabulary, and a cast wraps around."""
    limits = np.iinfo(dtype)
    lowest, highest = (0, min(column.vocabulary - 1, limits.max)) if column.vocabulary else (limits.min, limits.max)
    if ids.size and lowest <= ids.min() and ids.max() <= highest and (pad is None or not lowest <= pad <= highest):
        return ids.astype(dtype)
    faults = {f"does not fit in {dtype}. Widen --dtype": (ids < limits.min) | (ids > limits.max)}
    if pad is not None:
        faults["is the pad. Choose another --pad"] = ids == pad
    if size := column.vocabulary:
        faults[f"is outside its vocabulary of {size:,}. Check the model"] = (ids < 0) | (ids >= size)
    for fault, wrong in faults.items():
        if wrong.any():
            raise UnfitIds(f"{row_id}: {column.name} gave the id {ids[wrong][0]}, which {fault}.")
    return ids.astype(dtype)


class UnfitIds(InspectorError):
    """The settings are wrong, so resuming will not help."""


def concatenate(parts: Iterable[IO[bytes]], file: IO[bytes]) -> None:
    for part in parts:
        shutil.copyfileobj(part, file, COPY_BYTES)


def _nested(values: np.ndarray) -> pa.Array:
    """[T, K] as one cell."""
    frames = pa.ListArray.from_arrays(
        pa.array(np.arange(len(values) + 1) * values.shape[1], pa.int32()), values.ravel()
    )
    return pa.ListArray.from_arrays(np.array([0, len(values)], np.int32), frames)
