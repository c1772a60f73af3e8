"""Find the frame again after ids were lost or added, from the slot that each id's range shows."""

from typing import NamedTuple

import numpy as np

MISSING = -1  # the code of a slot that no id fills
TRUSTED_RUN = 3  # ids in the right order; a shorter run may be chance
MOST_GAPS = 1000  # that are listed; all are mended


class Gap(NamedTuple):
    """A place where the slots leave their order."""

    start: int  # of the first id that cannot be trusted, or that follows the loss
    expected: int  # the slot that was due
    missing: int  # how many ids were lost; negative if ids were added, and 0 if they were only wrong


def resync(slots: np.ndarray, columns: int) -> tuple[np.ndarray, int, list[Gap]]:
    """Gives each id a place whose remainder by `columns` is its slot, or a negative one if it is dropped.

    Also returns the mended length, and the gaps. Each gap is closed with the smallest change that fits. A loss of
    whole frames leaves no trace.
    """
    count = len(slots)
    if not count:
        return np.zeros(0, np.int64), 0, []
    phases = (slots - np.arange(count)) % columns  # the same throughout a run of ids in order
    starts = np.flatnonzero(np.diff(phases, prepend=-1))
    stops = np.r_[starts[1:], count]
    trusted = (stops - starts >= TRUSTED_RUN) | (stops == count) | ((starts == 0) & (phases[0] == 0))
    starts, stops = starts[trusted], stops[trusted]

    gap_starts = np.r_[0, stops[:-1]]
    doubtful = starts - gap_starts  # how many ids lie between two trusted runs
    missing = np.diff(phases[starts], prepend=0) % columns
    extra = columns - missing
    is_doubled = (starts > 0) & (extra == 1) & (columns > 2)  # likelier than the loss of all a frame's other ids
    were_added = (missing > 0) & (((extra <= doubtful) & (extra <= missing + 1)) | is_doubled)
    missing = np.where(were_added, -extra, missing)
    shifts = np.cumsum(missing)

    run = np.searchsorted(starts, np.arange(count), "right") - 1
    is_kept = (run >= 0) & (np.arange(count) < stops[run])
    places = np.where(is_kept, np.arange(count) + shifts[run], -1)
    places[starts[(missing < 0) & (doubtful == 0)]] = -1  # the second of two ids for one slot

    broken = np.flatnonzero((doubtful > 0) | (missing != 0))[:MOST_GAPS]
    expected = (gap_starts + shifts - missing) % columns
    gaps = [Gap(int(gap_starts[at]), int(expected[at]), int(missing[at])) for at in broken]
    return places, count + int(shifts[-1]), gaps
