"""Rows of one size, end to end: a memmap, or what follows a header. Only a row's own bytes are read for it."""

import errno
import functools
import math
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np

from inspector.datasets.layout.inference import Guesses, StoreSample, contradictions, infer_layout
from inspector.datasets.layout.shapes import Shape
from inspector.datasets.stores.base import Store
from inspector.datasets.stores.hints import Hints
from inspector.datasets.stores.packed import BLOCK_BYTES, Packed
from inspector.datasets.stores.unpacked import XZ_MAGIC, Unpacked
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.settings import NamedDataset
from inspector.storage.files import Concatenation, File
from inspector.storage.locations import base_name
from inspector.text import counted, listed

OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b\x08": "a gzip archive",
    b"RIFF": "a WAV file",
    b"fLaC": "a FLAC file",
    b"OggS": "an Ogg file",
    b"TNTIDX": "an index in fairseq's old form",
    b"version https://git-lfs": "a Git LFS pointer",
    b"\x89HDF\r\n": "an HDF5 file",
    b"SQLite format": "an SQLite database",
    b"\x80\x02\x8a\x0al\xfc\x9cF": "a PyTorch file under another name",
}
OTHER_SUFFIXES = {  # a memmap is never named so
    ".arrow": "named as an Arrow table but has no Arrow header",
    ".parquet": "named as a Parquet table but has no Parquet header",
    ".idx": "an index of a kind other than Megatron's",
    ".ark": "a Kaldi archive",
    ".safetensors": "a safetensors file",
    **dict.fromkeys((".pkl", ".pickle"), "a Python pickle, which is never loaded"),
}
LOCAL_SAMPLE_BYTES = (8 << 20, 128 << 20)
REMOTE_SAMPLE_BYTES = (2 << 20, 16 << 20)
PASS_BYTES = 4 << 20  # read at a time, to measure rows


class FixedStore(Store):
    def __init__(
        self,
        file: File,
        known: Guesses,
        start: int = 0,
        stored_type: np.dtype | None = None,
        *,
        check_stated: bool = False,
    ) -> None:
        """`start` is where the first row is, in bytes; `stored_type` has the byte order that a header gave.

        With `check_stated`, it warns where the bytes contradict the stated layout.
        """
        self.file = file
        self.files = [file]
        self.name = file.name
        self.version = file.version
        self.is_remote = file.is_remote
        self._start = start

        @functools.cache
        def read_start(size: int) -> bytes:
            data = file.read_start(start, size)
            if stored_type is None or stored_type.isnative:
                return data
            return np.frombuffer(data, stored_type, len(data) // stored_type.itemsize).byteswap().tobytes()

        steps = REMOTE_SAMPLE_BYTES if self.is_remote else LOCAL_SAMPLE_BYTES
        sample = StoreSample(file.name, file.size - start, read_start, steps)
        self.layout = layout = infer_layout(sample, known)
        self.basis = known.basis
        self._known = known
        self._type = stored_type or np.dtype(layout.dtype)
        self.rows, self.spare_bytes = divmod(sample.size, layout.row_bytes)
        if not self.rows:
            raise InspectorError(
                f"{file.name}: its {file.size:,} bytes are less than one row of {layout.shape} "
                f"({layout.row_bytes:,} bytes). Correct the shape, or copy the file again."
            )
        if self.spare_bytes:
            self.warnings += (
                f"{file.name}: its size does not fit rows of {layout.shape}: {counted(self.spare_bytes, 'byte')} left "
                f"after {counted(self.rows, 'whole row')}. Either the last row was cut short, or the shape is wrong.",
            )
        if check_stated:
            self.warnings += tuple(contradictions(sample, layout, self.basis))

    def read(self, row: int) -> np.ndarray:
        values = self.read_rows(row, row + 1)[0]
        return values if self.layout.axes == "time-major" else values.T

    def packed(self, first: int, stop: int) -> Iterator[Packed]:
        layout = self.layout
        step = max(1, BLOCK_BYTES[self.is_remote] // layout.row_bytes)
        starts, sizes = np.arange(step) * layout.row_size, np.full(step, layout.row_size)
        lines = np.full(step, layout.max_frames if layout.axes == "time-major" else layout.columns)
        for row in range(first, stop, step):
            count = min(step, stop - row)
            yield Packed(self._values(row, count), starts[:count], sizes[:count], lines[:count])

    def read_rows(self, first: int, stop: int) -> np.ndarray:
        """[n, max_frames, columns], padding included."""
        count, columns = min(stop, self.rows) - first, self.layout.columns
        values = self._values(first, count)
        if self.layout.axes == "time-major":
            return values.reshape(count, -1, columns)
        return values.reshape(count, columns, -1).mT

    def _values(self, first: int, count: int) -> np.ndarray:
        layout = self.layout
        begin = self._start + first * layout.row_bytes
        data = self.file.read(begin, begin + count * layout.row_bytes)
        if len(data) != count * layout.row_bytes:
            raise InspectorError(f"{self.name}: row {first} cannot be read. The file has changed: open it again.")
        return np.frombuffer(data, self._type).astype(layout.dtype, copy=False)

    def lengths(self, job: Job) -> np.ndarray:
        layout = self.layout
        unwritten = np.zeros((layout.row_size // layout.columns, layout.columns), layout.dtype)
        blank = layout.frames(unwritten if layout.axes == "time-major" else unwritten.T, self.name)
        lengths = np.full(self.rows, len(blank), np.int32)
        step = max(1, PASS_BYTES // layout.row_bytes)
        for written in self._written_rows():
            for first in written[::step]:
                job.step("Measuring rows", first / self.rows)
                stop = min(first + step, written.stop)
                if layout.is_aligned:
                    lengths[first:stop] = layout.lengths(self.read_rows(first, stop))
                else:
                    lengths[first:stop] = [len(self.frames(row)) for row in range(first, stop)]
        return lengths

    def _written_rows(self) -> Iterator[range]:
        """The ranges of rows that are not in a sparse file's holes, which read as zeros."""
        if self.file.path is None or not hasattr(os, "SEEK_DATA"):
            yield range(self.rows)
            return
        size = self.layout.row_bytes
        row = 0
        with self.file.open() as file:
            while row < self.rows:
                try:
                    data = os.lseek(file.fileno(), self._start + row * size, os.SEEK_DATA)
                    hole = os.lseek(file.fileno(), data, os.SEEK_HOLE)
                except OSError as error:
                    yield range(row, row if error.errno == errno.ENXIO else self.rows)
                    return
                row = min(math.ceil((hole - self._start) / size), self.rows)
                yield range((data - self._start) // size, row)


class RawStore(FixedStore):
    """It has no header to be recognized by: the registry gives it the files that no other kind takes."""

    kind = "memmap"
    suffixes = (".bin", ".memmap", ".mmap", ".dat", ".bin.xz")
    _stated: NamedDataset

    @classmethod
    def recognizes_folder(cls, locations: Collection[str], stated: NamedDataset) -> bool:
        """Its `.bin` files are joined only if their shape is stated."""
        has_shape = bool(stated.max_frames and stated.columns)
        return has_shape and not stated.codes_field and any(location.endswith(".bin") for location in locations)

    @classmethod
    def open_folder(cls, files: Mapping[str, object], stated: NamedDataset, job: Job) -> Store:
        parts = [File(location) for location in files if location.endswith(".bin")]
        return cls.open([Concatenation(stated.path, parts)], stated, job)

    @classmethod
    def open(cls, files: Sequence[File], stated: NamedDataset, job: Job) -> Store:
        file = files[0]
        if file.read(0, len(XZ_MAGIC)) == XZ_MAGIC:
            file = Unpacked(file)
        head = file.read(0, 64)
        if len(head) < 8:
            raise InspectorError(f"{file.name}: the store is empty ({len(head)} bytes). Write or copy it again.")
        kind = next((kind for magic, kind in OTHER_FORMATS.items() if head.startswith(magic)), None)
        if not kind and not stated.max_frames:
            kind = OTHER_SUFFIXES.get(PurePosixPath(base_name(file.location)).suffix.lower())
        is_text = re.fullmatch(rb"(\xef\xbb\xbf)?[\t\r\n -~]{32,}", head) and stated.dtype not in ("uint8", "int8")
        if kind or is_text:
            raise InspectorError(f"{file.name}: is {kind or 'text'}, not a store. Name a file or a folder of codes.")
        store = cls(file, Guesses(stated), check_stated=not stated.made_by)
        store._stated = stated
        store.doubt = store._doubt_among(store._known.shapes)
        if other := store._known.other_dtype:
            dtype = store.layout.dtype
            store.warnings += (f"{file.name}: is assumed to be {dtype}, but may be {other}. State it with --dtype.",)
        return store

    def settled_by(self, hints: Hints) -> Store:
        shapes = self._known.shapes
        if len(shapes) < 2:
            return self
        if len({shape.size for shape in shapes}) > 1:
            values = self.file.size // self._type.itemsize
            shapes = [shape for shape in shapes if values // shape.size == hints.count()] or shapes
        shapes = [shape for shape in shapes if hints.confirms(shape.lengths)] or shapes
        shapes = sorted(shapes, key=lambda shape: not hints.favours(shape.lengths))
        if shapes == self._known.shapes:
            return self
        known = Guesses(self._stated)
        for key in ("axes", "max_frames", "columns"):
            is_settled = len({getattr(shape, key) for shape in shapes}) == 1
            known.settle(key, (getattr(shapes[0], key), "inferred" if is_settled else "assumed"))
        for key in ("dtype", "pad"):
            known.settle(key, (getattr(self.layout, key), self.basis[key]))
        store = type(self)(self.file, known)
        store.warnings = self.warnings if store.rows == self.rows else store.warnings
        store.doubt = store._doubt_among(shapes)
        return store

    def _doubt_among(self, shapes: list[Shape]) -> str | None:
        if len(shapes) < 2:
            return None
        return (
            f"{self.name}: is assumed to have rows of {self.layout.shape}, but its bytes also fit "
            f"{listed(shapes[1:], len(shapes))}. State the shape with --max-frames and --columns; or give "
            "metadata with durations, and the codec."
        )
