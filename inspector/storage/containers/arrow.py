"""An Arrow file's batches, read by range. `save_to_disk` writes streams, which have no index, so we make one."""

import json
import struct
from bisect import bisect_right
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.errors import InspectorError, cause
from inspector.jobs import UNWATCHED, Job
from inspector.storage import cache
from inspector.storage.files import File
from inspector.storage.locations import base_name

INDEX_VERSION = 1
FILE_MAGIC = b"ARROW1\0\0"  # Arrow's file format is this, a stream, and a footer
MARKER = b"\xff" * 4  # begins each message of a stream
RECORD_BATCH = 3  # a kind of message; the others are the schema and dictionaries


class _Message(NamedTuple):
    start: int  # bytes into the file
    body: int
    stop: int
    rows: int | None  # None unless it is a batch
    is_compressed: bool


def is_arrow(file: File) -> bool:
    head = file.read(0, 12)
    if head.startswith(FILE_MAGIC):
        return True
    # A memmap may begin with the marker too, if it pads with -1, but not with a short length after that.
    return head.startswith(MARKER) and len(head) == 12 and head[7] == 0 and 0 < head[8] < 64 and not any(head[9:])


class ArrowFile:
    """Threads may share it. Only the messages' headers are read on opening, and their index is cached."""

    def __init__(self, file: File, job: Job = UNWATCHED) -> None:
        self.file = file
        with self._explaining():
            folder = cache.entry(
                "arrow",
                cache.digest(INDEX_VERSION, file.version),
                lambda to: (to / "messages.json").write_text(json.dumps(list(_messages(file, job))), encoding="utf-8"),
            )
            messages = [_Message(*each) for each in json.loads((folder / "messages.json").read_bytes())]
            self._batches = [each for each in messages if each.rows is not None]
            self._preamble = [(it.start, file.read(it.start, it.stop)) for it in messages if it.rows is None]
            self.schema: pa.Schema = pa.ipc.open_stream(self._preamble[0][1]).schema
        self.starts = [0, *accumulate(each.rows or 0 for each in self._batches)]  # each batch's first row, then `rows`
        self.rows = self.starts[-1]

    def batch_of(self, row: int) -> int:
        return bisect_right(self.starts, row) - 1

    def batch(self, number: int, columns: Collection[str]) -> pa.RecordBatch:
        """Only these columns are read, unless the file is compressed. `a.b` names one field of a struct."""
        with self._explaining():
            sparse = self._sparse(number)
            kept = sparse.fields(sparse.batch.to_struct_array(), columns)
            kept.validate(full=True)
            return pa.RecordBatch.from_struct_array(kept)

    def present(self, column: str) -> np.ndarray:
        """Whether each row has a value. The values themselves are not read."""
        with self._explaining():
            found = [self._leaf(number, column)[1].is_valid() for number in range(len(self._batches))]
            return pa.chunked_array(found, pa.bool_()).to_numpy()

    def value(self, row: int, column: str) -> pa.Scalar:
        number = self.batch_of(row)
        values = self.batch(number, [column]).column(0)
        return (values if column in self.schema.names else values.flatten()[0])[row - self.starts[number]]

    def cell(self, row: int, column: str, job: Job = UNWATCHED) -> tuple[int, int] | bytes | None:
        """Where a binary cell starts and stops in the file; or its bytes, if they are compressed; None for null."""
        number = self.batch_of(row)
        row -= self.starts[number]
        with self._explaining():
            sparse, values = self._leaf(number, column)
            if sparse.is_whole or pa.types.is_binary_view(values.type):
                sparse.load(values.buffers())
                values.validate(full=True)
                return values[row].as_py()
            _, offsets, data = values.buffers()
            sparse.load([offsets])
            if not values.is_valid()[row].as_py():
                return None
            ends = np.frombuffer(offsets, np.int64 if pa.types.is_large_binary(values.type) else np.int32)
            return sparse.place(data) + int(ends[row]), sparse.place(data) + int(ends[row + 1])

    def _leaf(self, number: int, column: str) -> tuple["_SparseBatch", pa.Array]:
        """A column of a batch, of which only the nulls are loaded. A field of a null struct is null too."""
        sparse = self._sparse(number)
        outer, inner = (column, None) if column in self.schema.names else column.rsplit(".", 1)
        values = sparse.batch.column(outer)
        sparse.load(values.buffers()[:1])
        if inner:
            sparse.load(values.field(inner).buffers()[:1])
            values = pc.struct_field(values, [inner])
        return sparse, values

    def _sparse(self, number: int) -> "_SparseBatch":
        message = self._batches[number]
        return _SparseBatch(self.file, b"".join(data for at, data in self._preamble if at < message.start), message)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, IndexError, struct.error) as error:
            fault = f"is not a whole Arrow file ({cause(error)})"
            raise InspectorError(f"{self.file.name}: {fault}. Copy it again.") from None


class _SparseBatch:
    """A batch over blank memory, which costs nothing until it is written. Buffers are filled in as they are needed."""

    def __init__(self, file: File, preamble: bytes, message: _Message) -> None:
        self._file = file
        self.is_whole = message.is_compressed
        head = preamble + file.read(message.start, message.stop if self.is_whole else message.body)
        self._origin = message.start - len(preamble)  # the place in the file that the memory's first byte stands for
        self._memory = np.zeros(message.stop - self._origin, np.uint8)
        self._memory[: len(head)] = np.frombuffer(head, np.uint8)
        self.batch = pa.ipc.open_stream(pa.py_buffer(self._memory)).read_next_batch()

    def place(self, buffer: pa.Buffer) -> int:
        """Where a buffer starts in the file."""
        return self._origin + buffer.address - self._memory.ctypes.data

    def load(self, buffers: list[pa.Buffer | None]) -> None:
        for buffer in buffers:
            if buffer and not self.is_whole:
                start = self.place(buffer)
                data = np.frombuffer(self._file.read(start, start + buffer.size), np.uint8)
                self._memory[start - self._origin :][: buffer.size] = data

    def fields(self, values: pa.StructArray, names: Collection[str]) -> pa.StructArray:
        """The struct with only these fields, loaded."""
        self.load(values.buffers()[:1])
        kept = {}
        for number, field in enumerate(values.type):
            inner = [name.removeprefix(f"{field.name}.") for name in names if name.startswith(f"{field.name}.")]
            if field.name in names:
                kept[field.name] = values.field(number)
                self.load(kept[field.name].buffers())
            elif inner and pa.types.is_struct(field.type):
                kept[field.name] = self.fields(values.field(number), inner)
        if not kept:
            return pa.array([{}] * len(values), pa.struct([]))
        return pa.StructArray.from_arrays(list(kept.values()), list(kept), mask=values.is_null())


def _messages(file: File, job: Job) -> Iterator[_Message]:
    with file.open() as stream:
        start = len(FILE_MAGIC) if stream.read(len(FILE_MAGIC)) == FILE_MAGIC else 0
        while start < file.size and (message := _message(stream, start)):
            job.step(f"Indexing {base_name(file.location)}", start / file.size)
            if not start < message.stop <= file.size:
                raise ValueError("it ends inside a batch")
            yield message
            start = message.stop


def _message(stream: BinaryIO, start: int) -> _Message | None:
    """None at the end of the stream. pyarrow cannot read a header without its body, so the header is parsed here."""
    stream.seek(start)
    marker, size = struct.unpack("<4sI", stream.read(8))
    if marker != MARKER:
        raise ValueError(f"no message begins at byte {start:,}")
    if not size:
        return None
    header = stream.read(min(size, 1 << 28))

    def number(form: str, at: int) -> int:
        return struct.unpack_from(form, header, at)[0] if at else 0

    def places(table: int) -> list[int]:
        """Where the first four fields of a FlatBuffers table are; 0 for a field that is left out."""
        index = table - number("<i", table)
        offsets = [number("<H", index + at) if at < number("<H", index) else 0 for at in (4, 6, 8, 10)]
        return [offset and table + offset for offset in offsets]

    _, kind, content, body_size = places(int.from_bytes(header[:4], "little"))
    body = start + 8 + size
    if number("<B", kind) != RECORD_BATCH:
        return _Message(start, body, body + number("<q", body_size), None, False)
    rows, _, _, compression = places(content + number("<I", content))
    return _Message(start, body, body + number("<q", body_size), number("<q", rows), bool(compression))
