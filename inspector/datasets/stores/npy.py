"""A .npy file: rows of one size, or else one clip."""

import io
import re
from collections.abc import Collection, Sequence

import numpy as np
from numpy.lib import format as npy

from inspector.datasets.layout.inference import Guesses
from inspector.datasets.stores.base import Store
from inspector.datasets.stores.clips import CLIP_SUFFIXES, ClipStore
from inspector.datasets.stores.fixed import FixedStore
from inspector.datasets.stores.hints import Hints
from inspector.errors import InspectorError, cause
from inspector.jobs import Job
from inspector.settings import NamedDataset
from inspector.storage.files import File
from inspector.text import counted

NPY_MAGIC = b"\x93NUMPY"
MOST_CODEBOOKS = 64
LARGEST_CLIP_BYTES = 256 << 20


class NpyStore(FixedStore):
    kind = ".npy file"

    @classmethod
    def recognizes(cls, file: File) -> bool:
        return file.read(0, len(NPY_MAGIC)) == NPY_MAGIC

    @classmethod
    def alone_among(cls, locations: Collection[str]) -> list[str]:
        """A folder's only array, if it has several rows on three axes and so is not one clip."""
        arrays = [location for location in locations if location.endswith(CLIP_SUFFIXES)]
        if len(arrays) == 1 and re.search(rb"'shape': \((?!1,)\d+, \d+, \d+\)", File(arrays[0]).read(0, 256)):
            return arrays
        return []

    @classmethod
    def open(cls, files: Sequence[File], stated: NamedDataset, job: Job) -> Store:
        file = files[0]
        shape, is_fortran, dtype, _ = _npy_header(file)
        are_numbers = dtype.kind in "iuf" and len(shape) > 0 and all(shape)
        may_be_rows = are_numbers and len(shape) in (2, 3) and not is_fortran
        may_be_clip = are_numbers and set(shape[:-2]) <= {1} and ClipStore.recognizes(file)
        if may_be_clip and not may_be_rows:
            return ClipStore.open(files, stated, job)
        if not may_be_rows:
            order = " in Fortran order" if is_fortran else ""
            raise InspectorError(
                f"{file.name}: holds {dtype} {list(shape)}{order}, not rows of codes. Save [rows, frames, codebooks] "
                "in C order, or each clip in a file of its own."
            )
        if may_be_clip and len(shape) == 2 and _looks_like_one_clip(file, stated):
            return _ClipOrRows.open(files, stated, job)
        store = cls.as_rows(file, stated)
        if len(shape) == 2 and shape[0] > 1 and not (stated.columns or stated.max_frames or stated.made_by):
            store.doubt = (
                f"{file.name}: is read as {counted(shape[0], 'row')}. If it is one clip, give the values in a frame "
                f"as --columns {shape[0]} or --columns {shape[1]}."
            )
        return store

    @classmethod
    def as_rows(cls, file: File, stated: NamedDataset) -> "NpyStore":
        shape, _, dtype, start = _npy_header(file)
        store = cls(file, _npy_layout(file.name, shape, dtype, stated), start, dtype)
        store.rows = min(store.rows, shape[0])
        if store.rows < shape[0]:
            store.warnings = (f"{file.name}: ends after {store.rows:,} of its {shape[0]:,} rows. Copy it again.",)
        return store

    def settled_by(self, hints: Hints) -> Store:
        if self.doubt and hints.count() == self.rows:
            return self.without_doubt()
        return self


class _ClipOrRows(ClipStore):
    """An array on two axes is read as one clip, unless its metadata has a record for each of its lines."""

    @classmethod
    def open(cls, files: Sequence[File], stated: NamedDataset, job: Job) -> Store:
        store = super().open(files, stated, job)
        if not stated.columns:
            (lines, size), *_ = _npy_header(files[0])
            frames, columns = store.frames(0).shape
            store.doubt = (
                f"{files[0].name}: is read as one clip of {frames:,} frames × {columns}. If it is one clip the other "
                f"way round, give --columns {lines + size - columns}; if it is {lines:,} rows, --max-frames {size}."
            )
        return store

    def settled_by(self, hints: Hints) -> Store:
        if self.doubt and hints.count() == _npy_header(self.files[0])[0][0]:
            return NpyStore.as_rows(self.files[0], self._stated)
        return self.without_doubt() if self.doubt and hints.confirms([len(self.frames(0))]) else self


def _looks_like_one_clip(file: File, stated: NamedDataset) -> bool:
    """For an array on two axes, whose lines might also be rows of one column."""
    shape, _, dtype, start = _npy_header(file)
    if stated.max_frames or stated.made_by or file.size < start + shape[0] * shape[1] * dtype.itemsize:
        return False
    if stated.columns:
        return stated.columns in shape and shape[0] > 1
    if shape[0] == 1 or file.size > LARGEST_CLIP_BYTES:
        return False
    if dtype.kind == "f":
        return True
    if min(shape) > MOST_CODEBOOKS:
        return False
    if shape[1] <= MOST_CODEBOOKS < shape[0]:
        return True
    # Rows are padded to different lengths. One clip's codebooks end together, or a few frames apart if delayed.
    lines = np.frombuffer(file.read(start, file.size), dtype, shape[0] * shape[1]).reshape(shape)
    tails = (lines[:, ::-1] != lines[:, -1:]).argmax(axis=1)
    padded = tails > 3
    return bool(padded.sum() < 2 or len(set(lines[padded, -1])) > 1 or np.ptp(tails) <= max(16, len(lines)))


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
