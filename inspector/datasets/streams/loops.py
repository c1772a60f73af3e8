"""Find a phrase that a language model says again and again."""

from typing import NamedTuple

import numpy as np

STUCK_SECONDS = 2  # the shortest repetition that is a fault
PHRASE_FRAMES = 4  # that must recur, to propose a period
PERIODS_TRIED = 8

_WEIGHTS = np.random.default_rng(0).integers(0, 2**64, 256, np.uint64) | np.uint64(1)


class Loop(NamedTuple):
    first: int  # the frame where the phrase is first said
    stop: int
    period: int  # frames


def find_loop(frames: np.ndarray, shortest: int) -> Loop | None:
    """The longest span of [T, K], of at least `shortest` frames, in which one phrase comes twice or more exactly."""
    if len(frames) < max(shortest, 2 * PHRASE_FRAMES):
        return None
    hashes = frames.astype(np.uint64) @ np.resize(_WEIGHTS, frames.shape[1])
    phrases = np.lib.stride_tricks.sliding_window_view(hashes, PHRASE_FRAMES) @ _WEIGHTS[::-1][:PHRASE_FRAMES]
    order = np.argsort(phrases, kind="stable")
    distances = np.diff(order)[phrases[order[1:]] == phrases[order[:-1]]]  # from a phrase to its next occurrence
    periods, counts = np.unique(distances, return_counts=True)
    loops = []
    for period in periods[np.argsort(-counts, kind="stable")[:PERIODS_TRIED]].tolist():
        repeats = hashes[period:] == hashes[:-period]
        runs = np.flatnonzero(np.diff(repeats, prepend=False, append=False)).reshape(-1, 2)
        first, stop = runs[np.diff(runs).argmax()].tolist()
        if stop - first >= period and stop + period - first >= shortest:
            loops.append(Loop(first, stop + period, period))
    return max(loops, key=lambda loop: (loop.stop - loop.first, -loop.period), default=None)
