"""Bring many rows to the kernel's form at once, as `Layout.frames` does for one."""

from typing import NamedTuple

import numpy as np
from numba import njit

from inspector.audit.rows.kernel import compiled
from inspector.datasets.layout.layout import Layout
from inspector.datasets.stores.packed import FLAT, Packed


class Markers(NamedTuple):
    first_code: int  # the columns before it are semantic
    has_start: bool
    start: int
    has_end: bool
    end: int


class Aligner:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._delays = layout.column_delays
        self._markers = Markers(
            layout.semantic_columns if layout.semantic_columns < layout.columns else 0,
            layout.start_id is not None,
            layout.start_id or 0,
            layout.end_id is not None,
            layout.end_id or 0,
        )

    def plain_rows(self, block: Packed) -> np.ndarray:
        """[n] whether `aligned` can take the row. Any other has to be read on its own."""
        layout, columns = self._layout, self._layout.columns
        if layout.holds_floats or block.values.dtype.kind == "f":
            return np.zeros(len(block), bool)
        if layout.axes == "codebook-major":
            return block.lines == columns
        plain = (block.lines > 0) & (block.sizes == block.lines * columns)
        if layout.start_id is None and layout.end_id is None:  # or a flat row may hold text, and several clips
            plain |= (block.lines == FLAT) & (block.sizes % columns == 0)
        return plain

    def aligned(self, block: Packed, rows: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values, starts and sizes of these rows in time-major order, with no delays or markers."""
        values = np.ascontiguousarray(block.values, block.values.dtype.newbyteorder("="))
        values = read_only(values.view(np.int64) if values.dtype == np.uint64 else values)
        starts, sizes = block.starts[rows].astype(np.int64), block.sizes[rows].astype(np.int64)
        by_codebook = self._layout.axes == "codebook-major"
        if by_codebook or not self._layout.is_aligned:
            stored, values = values, np.empty(sizes.sum(), values.dtype)
            _align(stored, starts, sizes, by_codebook, self._delays, self._markers, values)
        return read_only(values), starts, sizes


def read_only(values: np.ndarray) -> np.ndarray:
    """numba would compile a second version for writable arrays."""
    values = values.view()
    values.flags.writeable = False
    return values


@compiled
def _align(
    stored: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    by_codebook: bool,
    delays: np.ndarray,
    markers: Markers,
    out: np.ndarray,
) -> None:
    """Copies the rows to `out`, and changes `starts` and `sizes` to their places there."""
    columns, longest, at = len(delays), delays.max(), 0
    for index in range(len(starts)):
        frames = sizes[index] // columns
        kept = max(0, frames - longest)
        frame_step, column_step = (1, frames) if by_codebook else (columns, 1)
        for column in range(columns):
            source = np.uint64(starts[index] + column * column_step + delays[column] * frame_step)
            target = np.uint64(at + column)
            for _ in range(kept):
                out[target] = stored[source]
                source += np.uint64(frame_step)
                target += np.uint64(columns)
        first, stop = _between_markers(out[at : at + kept * columns], columns, markers)
        starts[index], sizes[index] = at + first * columns, (stop - first) * columns
        at += kept * columns


@njit
def _between_markers(row: np.ndarray, columns: int, markers: Markers) -> tuple[int, int]:
    """The frames after the first run of start ids, and before the next end id."""
    frames, first = len(row) // columns, 0
    if markers.has_start:
        first = _next_frame_with(row, 0, columns, markers.first_code, markers.start)
        if first == frames:
            first = 0
        else:
            while first < frames and _holds(row, first, columns, markers.first_code, markers.start):
                first += 1
    return first, _next_frame_with(row, first, columns, markers.first_code, markers.end) if markers.has_end else frames


@njit
def _next_frame_with(row: np.ndarray, frame: int, columns: int, first_code: int, value: int) -> int:
    for at in range(np.uint64(frame * columns), np.uint64(len(row))):
        if row[at] == value and np.int64(at) % columns >= first_code:
            return int(np.int64(at)) // columns
    return len(row) // columns


@njit
def _holds(row: np.ndarray, frame: int, columns: int, first_code: int, value: int) -> bool:
    found = False
    for column in range(first_code, columns):
        found |= row[frame * columns + column] == value
    return found
