"""The compiled loop that compares two blocks of rows, in the form that the audit's reader gives them."""

import numpy as np
from numba import njit

from inspector.audit.rows.kernel import Rules, compiled

PAIR = np.dtype([("frames_a", np.int32), ("frames_b", np.int32), ("differing", np.int64)])  # the last counts ids
UNREADABLE = -1  # in place of a number of frames
FRAMES_AT_ONCE = 64


@compiled
def compare_rows(
    a: tuple[np.ndarray, np.ndarray, np.ndarray],
    b: tuple[np.ndarray, np.ndarray, np.ndarray],
    rules_a: Rules,
    rules_b: Rules,
    columns: np.ndarray,
    differing: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """`a` and `b` are values, starts and sizes. `columns` [K, 2] says which of a's is compared with which of b's.

    Fills `pairs`, and adds to `differing` [K]. Only the frames that both rows have are compared.
    """
    width_a, width_b = len(rules_a.offsets), len(rules_b.offsets)
    are_alike = width_a == width_b == len(columns) and (rules_a.offsets == rules_b.offsets).all()
    is_code_a = np.arange(FRAMES_AT_ONCE * width_a) % width_a >= rules_a.first_code
    is_code_b = np.arange(FRAMES_AT_ONCE * width_b) % width_b >= rules_b.first_code
    for index in range(len(pairs)):
        row_a, row_b = a[0][a[1][index] :][: a[2][index]], b[0][b[1][index] :][: b[2][index]]
        frames_a, frames_b = _frames(row_a, rules_a, is_code_a), _frames(row_b, rules_b, is_code_b)
        frames, total = min(frames_a, frames_b), 0
        if are_alike:
            total = _count_differing(row_a[: frames * width_a], row_b, differing)
        else:
            for at in range(len(columns)):
                column_a, column_b = columns[at, 0], columns[at, 1]
                ids_a, ids_b = row_a[column_a::width_a], row_b[column_b::width_b]
                shift, count = rules_a.offsets[column_a] - rules_b.offsets[column_b], 0
                for frame in range(frames):
                    count += np.int64(ids_a[frame]) - np.int64(ids_b[frame]) != shift
                differing[at] += count
                total += count
        pair = pairs[index]
        pair["frames_a"], pair["frames_b"], pair["differing"] = frames_a, frames_b, total


@njit
def _count_differing(a: np.ndarray, b: np.ndarray, differing: np.ndarray) -> int:
    """It counts in a tile of many frames, as the compiler can then compare many ids at once."""
    width = len(differing)
    tile = np.zeros(min(len(a), FRAMES_AT_ONCE * width), np.int32)
    for start in range(0, len(a), FRAMES_AT_ONCE * width):
        ids_a, ids_b = a[start : start + len(tile)], b[start:]
        for at in range(len(ids_a)):
            tile[at] += np.int32(ids_a[at] != ids_b[at])
    for column in range(width):
        differing[column] += tile[column::width].sum()
    return tile.sum()


@njit
def _frames(row: np.ndarray, rules: Rules, is_code: np.ndarray) -> int:
    """How many come before the trailing pad."""
    width = len(rules.offsets)
    frames, pad = len(row) // width, row.dtype.type(rules.pad)
    if not rules.has_pad or pad != rules.pad:
        return frames
    for step in (FRAMES_AT_ONCE, 1):
        while frames >= step and _is_padding(row[(frames - step) * width : frames * width], pad, is_code):
            frames -= step
    return frames


@njit
def _is_padding(values: np.ndarray, pad: int, is_code: np.ndarray) -> bool:
    has_code = False
    for at in range(len(values)):
        has_code |= (values[at] != pad) & is_code[at]
    return not has_code
