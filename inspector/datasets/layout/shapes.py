"""Every shape that a headerless store's padding allows. Bytes can refute a shape, but seldom prove one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from inspector.datasets.layout.padding import Padding, common_divisor
from inspector.settings import Axes

MOST_COLUMNS = 64
MOST_FULL_ROWS = 8  # in a run; a full row has no padding to show where it ends
MANY_ROWS = 24  # so many padded rows do not all fall on every second row by chance
SHORTEST_LINE = 16  # values
ROWS_MEASURED = 64


@dataclass(frozen=True)
class Shape:
    max_frames: int
    columns: int
    axes: Axes
    lengths: tuple[int, ...]  # of the first rows, in frames

    @property
    def size(self) -> int:
        return self.max_frames * self.columns

    def __str__(self) -> str:
        if self.axes == "time-major":
            return f"{self.max_frames} × {self.columns}"
        return f"{self.columns} × {self.max_frames} (codebook-major)"


def line_size(ends: np.ndarray) -> int:
    """The values in a *line*, which is what is padded: a row, or one codebook of a codebook-major row."""
    size = common_divisor(ends)
    for parts in range(MOST_FULL_ROWS, 1, -1):
        part = size // parts
        if size % parts == 0 and part >= SHORTEST_LINE:
            # Most ends may fall on every second line by chance. One that falls between them shows that.
            strays = ends[(ends % size != 0) & (ends % part == 0)]
            if len(strays) and math.gcd(size, *strays.tolist()) == part:
                return part
    return size


def fitting_shapes(ids: np.ndarray, padding: Padding, line: int, total: int) -> Iterator[Shape]:
    """`line` is the longest that a line can be, and `total` the number of values in the store."""
    period = padding.holes[0] if padding.holes else period_of(ids, padding.value, _divisors(line))
    for size in _line_sizes(padding, line):
        lengths = _lengths(ids, padding, size)
        # A real id that equals the pad, or a damaged row, may shorten a few.
        shorter = np.unique(lengths[(lengths > 0) & (lengths < size)])
        for columns in _divisors(size)[::-1]:
            is_whole = not len(shorter) or np.mean(shorter % columns == 0) >= (0.9 if len(shorter) > 9 else 0.75)
            if padding.holes:
                fits = columns == period
            else:
                fits = columns % (period or 1) == 0 and (is_whole or columns == period)
            if fits:
                frames = -(-lengths[:ROWS_MEASURED] // columns)
                yield Shape(size // columns, columns, "time-major", tuple(frames.tolist()))
        if period:
            continue
        changes = np.flatnonzero((lengths[:-1] < size) & (abs(np.diff(lengths)) > 1)) + 1
        for columns in range(min(MOST_COLUMNS, len(lengths)), 1, -1):
            if total // size % columns == 0 and not (changes % columns).any():
                frames = lengths[columns - 1 :: columns][:ROWS_MEASURED]
                yield Shape(size, columns, "codebook-major", tuple(frames.tolist()))


def period_of(ids: np.ndarray, pad: int | None, candidates: range | list[int]) -> int | None:
    """The fewest columns at which the columns' ids differ, as those of codebooks do. None if no count does."""
    ids = ids[: 1 << 20]
    places = np.flatnonzero(ids != pad)
    values = ids[places].astype(np.float64)
    if len(values) < 2:
        return None
    return _period_of_means(values, places, candidates) or _period_of_repeats(values, places, candidates)


def _period_of_means(values: np.ndarray, places: np.ndarray, candidates: range | list[int]) -> int | None:
    values = (values - values.mean()) / (values.std() or 1)
    excess = {}  # chi-squared, over what chance gives
    for count in candidates:
        sums = np.bincount(places % count, values)
        excess[count] = (sums**2).sum() * count / len(values) - count
    best = max(excess.values())
    return min(count for count in excess if excess[count] >= 0.9 * best) if best > 150 else None


def _period_of_repeats(values: np.ndarray, places: np.ndarray, candidates: range | list[int]) -> int | None:
    """Each codebook has its own favourite ids, so an id comes again in its column more often than in others."""
    _, kinds = np.unique(values[: 1 << 16], return_inverse=True)
    places = places[: len(kinds)]

    def pairs(count: int) -> int:
        tally = np.bincount(kinds * count + places % count)
        return int((tally * (tally - 1)).sum() // 2)

    anywhere = max(1, pairs(1))
    excess = {count: pairs(count) * count / anywhere - 1 for count in candidates}  # 0 by chance
    best = max(excess, key=excess.__getitem__)
    if excess[best] < max(0.25, 8 * math.sqrt(best / anywhere)):
        return None
    return min(count for count in excess if excess[count] >= 0.75 * excess[best])


def _divisors(size: int) -> list[int]:
    return [count for count in range(1, MOST_COLUMNS + 1) if size % count == 0]


def _line_sizes(padding: Padding, line: int) -> list[int]:
    """If little of each line is padding, it may be several rows, of which all but the last are full."""
    if len(padding.ends) >= MANY_ROWS:
        return [line]
    earliest = int((padding.starts % line).min())
    parts = [count for count in range(2, MOST_FULL_ROWS + 1) if line % count == 0 and line // count >= SHORTEST_LINE]
    return [line, *(line // count for count in parts if earliest >= line - line // count)]


def _lengths(ids: np.ndarray, padding: Padding, size: int) -> np.ndarray:
    """The values in each whole line before its trailing pad."""
    real = ids[: len(ids) // size * size].reshape(-1, size) != padding.value
    if padding.holes and size % padding.holes[0] == 0:  # the semantic columns have a pad of their own
        real[:, np.arange(size) % padding.holes[0] < padding.holes[1]] = False
    return np.where(real.any(axis=1), size - real[:, ::-1].argmax(axis=1), 0)
