"""Rows of one size, end to end: a headerless memmap, or a .npy file. Only a row's own bytes are read for it."""

import errno
import functools
import io
import lzma
import math
import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.lib import format as npy

from inspector.datasets.layout.inference import Guesses, StoreSample, contradictions, infer_layout
from inspector.datasets.stores.base import Store
from inspector.datasets.stores.clips import CLIP_SUFFIXES
from inspector.errors import InspectorError, cause
from inspector.jobs import Job
from inspector.settings import NamedDataset
from inspector.storage import cache
from inspector.storage.files import Concatenation, File
from inspector.text import counted

NPY_MAGIC = b"\x93NUMPY"
XZ_MAGIC = b"\xfd7zXZ"
OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b\x08": "a gzip archive",
    b"RIFF": "a WAV file",
    b"fLaC": "a FLAC file",
    b"OggS": "an Ogg file",
    b"MMIDIDX": "a Megatron index",
    b"version https://git-lfs": "a Git LFS pointer",
}
LOCAL_SAMPLE_BYTES = (8 << 20, 128 << 20)
REMOTE_SAMPLE_BYTES = (2 << 20, 16 << 20)
PASS_BYTES = 4 << 20  # read at a time, to measure rows


class FixedStore(Store):
    has_fixed_rows = True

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

    def read_rows(self, first: int, stop: int) -> np.ndarray:
        layout = self.layout
        count = min(stop, self.rows) - first
        begin = self._start + first * layout.row_bytes
        data = self.file.read(begin, begin + count * layout.row_bytes)
        if len(data) != count * layout.row_bytes:
            raise InspectorError(f"{self.name}: row {first} cannot be read. The file has changed: open it again.")
        values = np.frombuffer(data, self._type).astype(layout.dtype, copy=False)
        if layout.axes == "time-major":
            return values.reshape(count, -1, layout.columns)
        return values.reshape(count, layout.columns, -1).mT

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

    @classmethod
    def recognizes_folder(cls, locations: Collection[str], stated: NamedDataset) -> bool:
        """Its `.bin` files are joined only if their shape is stated."""
        has_shape = bool(stated.max_frames and stated.columns)
        return has_shape and not stated.codes_field and any(location.endswith(".bin") for location in locations)

    @classmethod
    def open_folder(cls, files: Mapping[str, object], stated: NamedDataset, job: Job) -> Self:
        parts = [File(location) for location in files if location.endswith(".bin")]
        return cls.open([Concatenation(stated.path, parts)], stated, job)

    @classmethod
    def open(cls, files: Sequence[File], stated: NamedDataset, job: Job) -> Self:
        file = files[0]
        if file.read(0, len(XZ_MAGIC)) == XZ_MAGIC:
            file = _Unpacked(file)
        head = file.read(0, 64)
        if len(head) < 8:
            raise InspectorError(f"{file.name}: the store is empty ({len(head)} bytes). Write or copy it again.")
        kind = next((kind for magic, kind in OTHER_FORMATS.items() if head.startswith(magic)), None)
        is_text = re.fullmatch(rb"(\xef\xbb\xbf)?[\t\r\n -~]{32,}", head) and stated.dtype not in ("uint8", "int8")
        if kind or is_text:
            raise InspectorError(f"{file.name}: is {kind or 'text'}, not a store. Name a file or a folder of codes.")
        return cls(file, Guesses(stated), check_stated=not stated.made_by)


class NpyStore(FixedStore):
    kind = ".npy file"

    @classmethod
    def recognizes(cls, file: File) -> bool:
        return file.read(0, len(NPY_MAGIC)) == NPY_MAGIC

    @staticmethod
    def alone_among(locations: Collection[str]) -> list[str]:
        """A folder's only array, if it has several rows on three axes and so is not one clip."""
        arrays = [location for location in locations if location.endswith(CLIP_SUFFIXES)]
        if len(arrays) == 1 and re.search(rb"'shape': \((?!1,)\d+, \d+, \d+\)", File(arrays[0]).read(0, 256)):
            return arrays
        return []

    @classmethod
    def open(cls, files: Sequence[File], stated: NamedDataset, job: Job) -> Self:
        file = files[0]
        shape, is_fortran, dtype, start = _npy_header(file)
        if dtype.kind not in "iuf" or len(shape) not in (2, 3) or not all(shape) or is_fortran:
            order = " in Fortran order" if is_fortran else ""
            raise InspectorError(
                f"{file.name}: holds {dtype} {list(shape)}{order}, not rows of codes. Save [rows, frames, codebooks] "
                "in C order. If it is one clip, name its folder."
            )
        store = cls(file, _npy_layout(file.name, shape, dtype, stated), start, dtype)
        store.rows = min(store.rows, shape[0])
        if store.rows < shape[0]:
            store.warnings = (f"{file.name}: ends after {store.rows:,} of its {shape[0]:,} rows. Copy it again.",)
        if len(shape) == 2 and min(shape) <= 64:
            rows = counted(shape[0], "row")
            store.warnings += (f"{file.name}: is read as {rows}. If it is one clip, name its folder.",)
        return store


def _npy_layout(name: str, shape: tuple[int, ...], dtype: np.dtype, stated: NamedDataset) -> Guesses:
    """Time is a row's longer axis, unless what is stated says otherwise."""
    known = Guesses(stated.model_copy(update={"dtype": None, "max_frames": None, "columns": None}))
    outer = shape[1]
    inner = shape[2] if len(shape) == 3 else 1
    if stated.columns or stated.max_frames:
        by_codebook = stated.columns in (None, outer) and stated.max_frames in (None, inner) and outer != inner
    else:
        by_codebook = outer < inner
    axes = known.settle("axes", ("codebook-major" if by_codebook else "time-major", "assumed"))
    frames, columns = (outer, inner) if axes == "time-major" else (inner, outer)
    if stated.max_frames not in (None, frames) or stated.columns not in (None, columns):
        raise InspectorError(f"{name}: is {list(shape)}, which the stated frames and columns do not fit. Correct them.")
    for key, value in {"dtype": dtype.name, "max_frames": frames, "columns": columns}.items():
        known.settle(key, (value, "inferred"))
    return known


def _npy_header(file: File) -> tuple[tuple[int, ...], bool, np.dtype, int]:
    stream = io.BytesIO(file.read(0, 1 << 16))
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        return *read_header(stream), stream.tell()
    except Exception as error:  # NumPy lets its tokenizer's errors through
        raise InspectorError(f"{file.name}: has a damaged .npy header ({cause(error)}). Copy it again.") from None


class _Unpacked(File):
    """An unpacked copy of an .xz file in the cache, which is made again if it is evicted while in use."""

    def __init__(self, archive: File) -> None:
        self._archive = archive
        self.location = archive.location
        self.name = archive.name
        self.version = archive.version
        self._copy = self._unpack()
        self.size = self._copy.stat().st_size

    @property
    def path(self) -> Path:  # type: ignore[override]
        return self._copy if self._copy.exists() else self._unpack()

    @property
    def has_changed(self) -> bool:
        return self._archive.has_changed

    def _unpack(self) -> Path:
        def build(folder: Path) -> None:
            with self._archive.open() as stream, lzma.open(stream) as packed, (folder / "store.bin").open("wb") as file:
                try:
                    shutil.copyfileobj(packed, file)
                except (EOFError, lzma.LZMAError) as error:
                    raise InspectorError(f"{self.name}: cannot be unpacked ({cause(error)}). Copy it again.") from None

        return cache.entry("store", self.version, build) / "store.bin"
