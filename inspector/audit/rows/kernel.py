"""The checks of a single row. They are compiled, and release the GIL, so one pass can use all the cores."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit

EMPTY, ZEROS, OUT_OF_RANGE, INTERIOR_PAD, RAGGED, STUCK, UNREADABLE, STILL = (1 << bit for bit in range(8))
BLANK = EMPTY | ZEROS | UNREADABLE  # nothing else can be said of such a row

ROW_SUMMARY = np.dtype([("frames", "<i4"), ("faults", "u1"), ("hash", "<u8")])

LONGEST_CYCLE = 16  # frames
SHORTEST_STUCK = 4  # frames; a row under two seconds counts if all of it repeats
STILL_SHARE = 0.8  # of a row: with so much of it stuck, it may be nothing but silence
SEMANTIC_SLACK = 2  # frames; two models seldom end a clip on the same one
LANE_FRAMES = 16

_WEIGHTS = np.random.default_rng(0).integers(0, 2**64, 256, np.uint64) | np.uint64(1)
_WEIGHT_SUMS = np.cumsum(_WEIGHTS)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiling takes seconds, so the result is kept on disk, if there is a folder that may be written."""
    try:
        return njit(nogil=True, cache=True)(function)
    except RuntimeError:
        return njit(nogil=True)(function)


# For the functions that allocate nothing. Counting references to their arrays would cost more than a short row does.
_helper = njit(_nrt=False)  # type: ignore[call-overload]


class Rules(NamedTuple):
    """A layout in the form that compiled code takes."""

    first_code: int  # the columns before it are semantic
    has_pad: bool
    pad: int
    stuck_frames: int
    offsets: np.ndarray  # [K]
    sizes: np.ndarray  # [K] 0 where the vocabulary is unknown
    bins: np.ndarray  # [K + 1] where each column's counts begin; their number is a power of two


def weights_for(columns: int) -> np.ndarray:
    """The hash's weight for each value of a flat stretch of frames."""
    return np.repeat(_WEIGHTS, columns)


@compiled
def check_rows(
    values: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    rules: Rules,
    weights: np.ndarray,
    groups: np.ndarray,
    counts: np.ndarray,
    summaries: np.ndarray,
) -> None:
    """Fills `summaries` [n] from time-major rows, and adds each row's ids to `counts[groups[row]]`.

    Row i is `values[starts[i]:][: sizes[i]]`.
    """
    columns = len(rules.sizes)
    sums = np.empty((sizes.max() // len(weights) + 1, columns), np.uint64)
    lanes = np.empty(LANE_FRAMES * columns, np.uint64)
    for index in range(len(starts)):
        flat = values[starts[index] : starts[index] + sizes[index]]
        row, summary = flat.reshape(len(flat) // columns, columns), summaries[index]
        frames = _length(row, rules)
        faults, digest = 0, np.uint64(frames)
        if not frames:
            faults = EMPTY
        elif _was_never_written(row, frames, rules):
            faults = ZEROS
        else:
            _weigh(flat[: frames * columns], weights, lanes, sums)
            for column in range(columns):
                own = counts[groups[index], rules.bins[column] : rules.bins[column + 1]]
                end, found, pad = _column_end(row, column, frames, rules)
                offset, size = rules.offsets[column], rules.sizes[column]
                if end == frames:  # as in nearly every row
                    digest = _hash(sums, column, frames, offset, digest)
                    strays = _count(flat[: frames * columns], column, columns, offset, size, own)
                else:
                    digest, strays = _count_and_hash(row, column, end, offset, size, own, digest)
                faults |= found | (_stray_faults(row, column, end, pad, rules) if strays else 0)
            first, stop, period = stuck_span(row, frames, rules)
            if period:
                faults |= STUCK
                if stop - first >= STILL_SHARE * frames:
                    faults |= STILL
        summary.frames, summary.faults, summary.hash = frames, faults, digest


@compiled
def stuck_span(row: np.ndarray, frames: int, rules: Rules) -> tuple[int, int, int]:
    """The first frame, the end and the period of the first long repetition; zeros if there is none."""
    needed = max(SHORTEST_STUCK, min(rules.stuck_frames, frames))
    last = row.shape[1] - 1
    for probe in range(0, frames, needed // 2):  # a span that long cannot fall between two of them
        for period in range(1, min(LONGEST_CYCLE, needed // 4) + 1):
            if probe + period >= frames or row[probe, last] != row[probe + period, last]:
                continue
            first = stop = probe
            while stop + period < frames and _repeats(row, stop, period, rules.first_code):
                stop += 1
            while stop > probe and first and _repeats(row, first - 1, period, rules.first_code):
                first -= 1
            if stop + period - first >= needed:
                return first, stop + period, period
    return 0, 0, 0


@njit(inline="always")
def _repeats(row: np.ndarray, frame: int, period: int, column: int) -> bool:
    while column < row.shape[1] and row[frame, column] == row[frame + period, column]:
        column += 1
    return column == row.shape[1]


@_helper
def _run_start(row: np.ndarray, stop: int, first_column: int, value: int) -> int:
    """Where the frames before `stop` begin to hold nothing but `value`, from that column on."""
    while stop:
        others = 0
        for column in range(np.uint64(first_column), np.uint64(row.shape[1])):
            others |= row[np.uint64(stop - 1), column] ^ value
        if others:
            break
        stop -= 1
    return stop


@_helper
def _length(row: np.ndarray, rules: Rules) -> int:
    return _run_start(row, len(row), rules.first_code, rules.pad) if rules.has_pad else len(row)


@_helper
def _was_never_written(row: np.ndarray, frames: int, rules: Rules) -> bool:
    """Whether the row is all zeros, or ends in seconds of zeros where the pad should be."""
    written = _run_start(row, frames, rules.first_code, 0)
    return not written or (rules.has_pad and frames == len(row) and frames - written >= rules.stuck_frames)


@_helper
def _column_end(row: np.ndarray, column: int, frames: int, rules: Rules) -> tuple[int, int, int]:
    """How many frames of the column hold ids, whether that is ragged, and the column's pad."""
    semantic = column < rules.first_code
    pad = int(np.int64(row[-1, column])) if semantic else rules.pad  # a semantic column has its own
    size = rules.sizes[column]
    if not rules.has_pad or not size or 0 <= pad - rules.offsets[column] < size:
        return frames, 0, rules.pad
    end = len(row) if semantic else frames
    while end and row[end - 1, column] == pad:
        end -= 1
    slack = SEMANTIC_SLACK if semantic else 0
    return min(end, frames), RAGGED if abs(end - frames) > slack else 0, pad


@_helper
def _weigh(flat: np.ndarray, weights: np.ndarray, lanes: np.ndarray, sums: np.ndarray) -> None:
    """Fills `sums` [stretches, K] with each column's values times their weights, which is what the hash is made of.

    `lanes` holds the sums for some frames' worth of values, so that the loop runs in vectors.
    """
    columns, width = np.uint64(sums.shape[1]), np.uint64(len(lanes))
    for stretch in range(-(-len(flat) // len(weights))):
        ids = flat[stretch * len(weights) :][: len(weights)]
        for lane in range(width):
            lanes[lane] = 0
        for first in range(np.uint64(0), np.uint64(len(ids)), width):
            for lane in range(min(width, np.uint64(len(ids)) - first)):
                lanes[lane] += np.uint64(np.int64(ids[first + lane])) * weights[first + lane]
        for column in range(columns):
            total = np.uint64(0)
            for frame in range(np.uint64(LANE_FRAMES)):
                total += lanes[frame * columns + column]
            sums[stretch, column] = total


@_helper
def _hash(sums: np.ndarray, column: int, frames: int, offset: int, digest: np.uint64) -> np.uint64:
    """The hash that `_count_and_hash` would give, from the sums of `_weigh`."""
    for stretch in range(-(-frames // len(_WEIGHTS))):
        weight = _WEIGHT_SUMS[min(len(_WEIGHTS), frames - stretch * len(_WEIGHTS)) - 1]
        digest = _mixed(digest + sums[stretch, column] - np.uint64(offset) * weight)
    return digest


@_helper
def _count(flat: np.ndarray, column: int, columns: int, offset: int, size: int, counts: np.ndarray) -> int:
    """Returns how many ids are out of range. One column's counts fit in the fastest cache."""
    limit, bins, strays = np.uint64(size - 1), np.uint64(len(counts)), 0
    own_bin = bins if limit >= bins else np.uint64(size)  # ids below this have a bin to themselves
    at, step = np.uint64(column), np.uint64(columns)
    while at < np.uint64(len(flat)):
        code = np.uint64(flat[at] - offset)
        if code < own_bin:
            counts[code] += 1
        elif code <= limit:
            counts[code % bins] += 1
        else:
            strays += 1
        at += step
    return strays


@_helper
def _mixed(digest: np.uint64) -> np.uint64:
    return (digest ^ (digest >> np.uint64(29))) * _MIXER


@_helper
def _count_and_hash(
    row: np.ndarray, column: int, end: int, offset: int, size: int, counts: np.ndarray, digest: np.uint64
) -> tuple[np.uint64, int]:
    """Returns the new hash, and how many ids are out of range.

    Unsigned indices spare the test for negative ones, and make a negative id a very large one.
    """
    limit = np.uint64(size - 1)
    mask, strays = np.uint64(len(counts) - 1), 0
    for start in range(0, end, len(_WEIGHTS)):
        for at in range(np.uint64(min(len(_WEIGHTS), end - start))):
            code = np.uint64(row[np.uint64(start) + at, np.uint64(column)] - offset)
            digest += code * _WEIGHTS[at]
            if code <= limit:
                counts[code & mask] += 1
            else:
                strays += 1
        digest = _mixed(digest)
    return digest, strays


@_helper
def _stray_faults(row: np.ndarray, column: int, end: int, pad: int, rules: Rules) -> int:
    faults = 0
    for value in row[:end, column]:
        if not 0 <= value - rules.offsets[column] < rules.sizes[column]:
            faults |= INTERIOR_PAD if rules.has_pad and value == pad else OUT_OF_RANGE
    return faults
