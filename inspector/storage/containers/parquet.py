"""One binary cell of a Parquet file, read without the rest of its row group.

pyarrow reads a group only from its start, and one page can hold a gigabyte. So on the first visit to a group, each
cell's bytes are looked for in its pages, and their places are cached.
"""

import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from cachetools import LRUCache, cached

from inspector.errors import InspectorError, cause
from inspector.jobs import Job
from inspector.storage import cache
from inspector.storage.files import File
from inspector.storage.locations import base_name

INDEX_VERSION = 1
CODECS = {"SNAPPY": "snappy", "ZSTD": "zstd", "GZIP": "gzip", "BROTLI": "brotli", "LZ4_RAW": "lz4_raw"}
SMALL_PAGE_BYTES = 4 << 20  # such a page is decompressed whole
KEPT_BYTES = 256 << 20  # of decompressed pages
BATCH_ROWS = 16


class _Place(NamedTuple):
    """The cell is `length` bytes, `skip` into what the file's bytes [start, stop) give. They give `size` in all."""

    start: int = 0
    stop: int = 0  # 0 if the cell was not found, so that pyarrow has to read it
    size: int = 0  # 0 if they are not compressed
    is_blocks: int = 0  # whether they are some blocks of a Snappy stream, and not a whole page
    skip: int = 0
    length: int = 0
    checksum: int = 0


class ParquetCells:
    """Threads may share it."""

    def __init__(self, file: File) -> None:
        self.file = file
        with self._explaining(), file.open() as stream:
            opened = pq.ParquetFile(stream)
            self._about, self.schema = opened.metadata, opened.schema_arrow
        self._paths = [self._about.schema.column(at).path for at in range(self._about.num_columns)]
        sizes = [self._about.row_group(group).num_rows for group in range(self._about.num_row_groups)]
        self._starts = np.cumsum([0, *sizes])
        self.rows = int(self._starts[-1])

    def present(self, column: str) -> np.ndarray:
        """Whether each row has a value. The column is read only where its statistics do not tell."""
        found = np.ones(self.rows, bool)
        with self._explaining():
            for group, first in enumerate(self._starts[:-1]):
                chunk = self._chunk(group, column)
                nulls = chunk.statistics.null_count if chunk.is_stats_set else None
                if nulls == chunk.num_values:
                    found[first : first + nulls] = False
                elif nulls != 0:
                    valid = [value.is_valid for value in self._values(group, column)]
                    found[first : first + len(valid)] = valid
        return found

    def cell(self, row: int, column: str, job: Job) -> tuple[int, int] | bytes | None:
        """Where a binary cell starts and stops in the file; or its bytes, if they are compressed; None for null."""
        group, inside = self._group_of(row)
        with self._explaining():
            folder = cache.entry(
                "cells",
                cache.digest(INDEX_VERSION, self.file.version, group, column),
                lambda to: np.save(to / "places.npy", np.array(list(self._places(group, column, job)), np.int64)),
            )
            place = _Place(*np.load(folder / "places.npy")[inside].tolist())
            if not place.stop:
                return self.value(row, column).as_py()
            if not place.size:
                return place.start + place.skip, place.start + place.skip + place.length
            whole = _decompressed(self.file, self._chunk(group, column).compression, *place[:4])
            data = whole[place.skip : place.skip + place.length]
            if zlib.crc32(data) != place.checksum:
                raise ValueError(f"row {row} has changed")
            return data

    def value(self, row: int, column: str) -> pa.Scalar:
        """Any cell, read from the start of its group."""
        group, inside = self._group_of(row)
        with self._explaining():
            return next(value for at, value in enumerate(self._values(group, column)) if at == inside)

    def _group_of(self, row: int) -> tuple[int, int]:
        group = int(np.searchsorted(self._starts, row, "right")) - 1
        return group, row - int(self._starts[group])

    def _chunk(self, group: int, column: str) -> pq.ColumnChunkMetaData:
        return self._about.row_group(group).column(self._paths.index(column))

    def _values(self, group: int, column: str) -> Iterator[pa.Scalar]:
        with self.file.open() as stream:
            opened = pq.ParquetFile(stream, metadata=self._about, buffer_size=1 << 20, pre_buffer=False)
            for batch in opened.iter_batches(BATCH_ROWS, [group], [column], use_threads=False):
                values = batch.column(0)
                yield from values if column in self.schema.names else values.flatten()[0]

    def _places(self, group: int, column: str, job: Job) -> Iterator[_Place]:
        """Values lie in the pages in the order of their first rows. A dictionary holds a repeated value only once."""
        chunk = self._chunk(group, column)
        seen: dict[tuple[int, int], _Place] = {}
        with self.file.open() as stream:
            pages = _pages(stream, chunk)
            page = next(pages, None)
            for done, value in enumerate(self._values(group, column)):
                job.step(f"Indexing {base_name(self.file.location)}", done / chunk.num_values)
                data = value.as_py() or b""
                key = len(data), hash(data)
                while data and page and key not in seen:
                    if place := page.find(data):
                        seen[key] = place
                    else:
                        page = next(pages, None)
                yield seen.get(key, _Place())

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, LookupError) as error:
            fault = f"is not a whole Parquet file ({cause(error)})"
            raise InspectorError(f"{self.file.name}: {fault}. Copy it again.") from None


class _Page:
    def __init__(self, start: int, stored: bytes, size: int, codec: str | None) -> None:
        self._place = _Place(start, start + len(stored), size if codec else 0)
        self._data = pa.decompress(stored, size, codec, asbytes=True) if codec else stored
        self._searched = 0
        self._edges = None
        if codec == "snappy" and size > SMALL_PAGE_BYTES:
            from inspector.storage.containers import snappy  # imports numba, which would slow the start

            self._edges, self._block = snappy.block_edges(stored, size), snappy.BLOCK_BYTES

    def find(self, data: bytes) -> _Place | None:
        """Where these bytes next occur."""
        at = self._searched + 4  # after their length, as they nearly always are
        if not self._data.startswith(data, at) and (at := self._data.find(data, self._searched)) < 0:
            return None
        self._searched = at + len(data)
        place = self._place._replace(skip=at, length=len(data), checksum=zlib.crc32(data))
        if self._edges is None:
            return place
        first, stop = at // self._block, -(-self._searched // self._block)
        return place._replace(
            start=place.start + self._edges[first],
            stop=place.start + self._edges[stop],
            size=min(stop * self._block, place.size) - first * self._block,
            is_blocks=1,
            skip=at % self._block,
        )


def _pages(stream: BinaryIO, chunk: pq.ColumnChunkMetaData) -> Iterator[_Page]:
    if chunk.compression not in (*CODECS, "UNCOMPRESSED"):
        return
    start = min(filter(None, [chunk.dictionary_page_offset, chunk.data_page_offset]))
    stream.seek(start)
    while stream.tell() < start + chunk.total_compressed_size:
        header = _thrift_struct(stream)  # its fields are numbered as in PageHeader, in parquet.thrift
        newer = header.get(8, {})  # a page of version 2 begins with levels, which are never compressed
        levels = newer.get(5, 0) + newer.get(6, 0)
        codec = CODECS.get(chunk.compression) if newer.get(7, True) and header[3] > levels else None
        yield _Page(stream.seek(levels, 1), stream.read(header[3] - levels), header[2] - levels, codec)


def _thrift_struct(stream: BinaryIO) -> dict[int, Any]:
    """Thrift's compact form, with only the types that a page's header has."""
    fields: dict[int, Any] = {}
    number = 0
    while tag := stream.read(1)[0]:
        number = number + (tag >> 4) if tag >> 4 else _varint(stream) >> 1
        kind = tag & 15
        if kind in (1, 2):
            fields[number] = kind == 1
        elif kind in (4, 5, 6):
            fields[number] = _varint(stream) >> 1  # the lowest bit is the sign, and no size is negative
        elif kind == 8:
            stream.seek(_varint(stream), 1)
        elif kind == 12:
            fields[number] = _thrift_struct(stream)
        else:
            raise ValueError("a page's header is damaged")
    return fields


def _varint(stream: BinaryIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + (_varint(stream) << 7)


def _as_varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _as_varint(number >> 7)


# A page that is larger than the cache is kept alone, or each of its rows would decompress it again.
@cached(
    LRUCache(KEPT_BYTES, lambda data: min(len(data), KEPT_BYTES)),
    key=lambda file, *place: (file.version, *place),
    lock=threading.Lock(),
)
def _decompressed(file: File, compression: str, start: int, stop: int, size: int, is_blocks: int) -> bytes:
    stored = file.read(start, stop)
    return pa.decompress(_as_varint(size) + stored if is_blocks else stored, size, CODECS[compression], asbytes=True)
