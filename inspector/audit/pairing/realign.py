"""Correct a pairing row by row, wherever a few rows still do not fit their records.

The searches by length and by ear need several rows to believe an offset. So they miss a record that was lost near the
end of a store, and merge losses that lie close together. Here the rows around a misfit are aligned with the records
around it, as a diff aligns lines.
"""

import heapq
from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from inspector.audit.pairing.shifts import NO_RECORD, Stretch
from inspector.jobs import Job

Fits = Callable[[int, int], bool | None]  # whether a row fits a record; None if that cannot be decided
Pair = tuple[int, int]  # a row and a record

# An alignment costs 1 for each row or record that it leaves out, a little for each run of those, and this for a pair.
PAIR_COST = {True: 0.0, None: 0.4, False: 1.0}
RUN_COST = 0.05
LEAST_GAIN = 0.5  # so that two rows which changed places are not taken for a lost record and an extra one
ANCHOR_ROWS = 2  # a window ends, on each side, after so many rows that do not misfit
MOST_MISFITS, MOST_ROWS = 8, 512  # on each side of a suspect
MOST_PAIRS = 4096  # rows times records in a window


class Realignment:
    def __init__(self, pairing: list[Stretch], whole: Stretch, rows: int, records: int, fits: Fits) -> None:
        """`whole` is the rows that were asked for. `rows` and `records` count all of the store and its metadata."""
        self._pairing, self._whole, self._fits = pairing, whole, fits
        self._end = (rows, records)
        self._record_of = np.full(rows, NO_RECORD, np.int32)
        for each in pairing:
            first, last = each.within(records)
            self._record_of[first : last + 1] = np.arange(first, last + 1, dtype=np.int32) + each.offset

    def around(self, suspects: Iterable[int], job: Job) -> list[Stretch]:
        """The pairing, corrected near these rows."""
        reached, changed = -1, False
        for row in sorted(suspects):
            if row < reached:
                continue
            job.step(f"Aligning the rows near row {row:,}")
            before = self._anchor(row, -1)
            after = self._anchor(row, 1) if before else None
            if before and after:
                changed |= self._align(before, after)
                reached = after[0]
        return self._stretches() if changed else self._pairing

    def _anchor(self, suspect: int, step: int) -> Pair | None:
        """The nearest pair on one side that can be trusted. Either end of the store is one."""
        fitting = misfits = 0
        for row in range(suspect + step, suspect + step * MOST_ROWS, step):
            if not 0 <= row < self._end[0]:
                return (-1, -1) if step < 0 else self._end
            if misfits > MOST_MISFITS or not self._whole.first <= row <= self._whole.last:
                return None
            record = int(self._record_of[row])
            if record == NO_RECORD:
                fitting = 0
            elif self._fits(row, record) is False:
                fitting, misfits = 0, misfits + 1
            else:
                fitting += 1
                if fitting == ANCHOR_ROWS:
                    return row, record
        return None

    def _align(self, before: Pair, after: Pair) -> bool:
        """Pairs the rows between two anchors anew, if that is clearly better. Returns whether it was."""
        rows, records = range(before[0] + 1, after[0]), range(before[1] + 1, after[1])
        old = [(row, int(self._record_of[row])) for row in rows if self._record_of[row] != NO_RECORD]
        in_order = all(one[1] < other[1] for one, other in pairwise([before, *old, after]))
        if not in_order or len(rows) * len(records) > MOST_PAIRS:
            return False
        cost = len(rows) + len(records) - 2 * len(old) + sum(PAIR_COST[self._fits(*pair)] for pair in old)
        if (new := _cheapest_alignment(rows, records, self._fits, cost - LEAST_GAIN)) is None:
            return False
        spare = set(records).difference(new.values())
        if any(self._fits(row, record) for row in rows if row not in new for record in spare):
            return False  # the records are in another order, and none is lost
        self._record_of[rows.start : rows.stop] = [new.get(row, NO_RECORD) for row in rows]
        return True

    def _stretches(self) -> list[Stretch]:
        rows = np.flatnonzero(self._record_of != NO_RECORD)
        offsets = self._record_of[rows] - rows
        starts = np.flatnonzero((np.diff(rows) > 1) | (np.diff(offsets) != 0)) + 1
        slack = {each.first: each.slack for each in self._pairing}
        return [
            Stretch(int(rows[start]), int(rows[stop - 1]), int(offsets[start]), slack.get(int(rows[start]), 0))
            for start, stop in pairwise([0, *starts.tolist(), len(rows)])
        ]


def _cheapest_alignment(rows: range, records: range, fits: Fits, limit: float) -> dict[int, int] | None:
    """The record of each row that gets one, or None if every alignment costs `limit` or more.

    An A* search, which asks about few pairs: each question may mean listening to a source.
    """
    queue: list[tuple[float, float, int, int, bool, tuple[Pair, ...]]] = []
    seen = set()

    def add(cost: float, row: int, record: int, in_run: bool, pairs: tuple[Pair, ...]) -> None:
        least = cost + abs((rows.stop - row) - (records.stop - record))  # so many more must be left out
        if row <= rows.stop and record <= records.stop and least < limit:
            heapq.heappush(queue, (least, cost, row, record, in_run, pairs))

    add(0, rows.start, records.start, False, ())
    while queue:
        _, cost, row, record, in_run, pairs = heapq.heappop(queue)
        if (row, record) == (rows.stop, records.stop):
            return dict(pairs)
        if (row, record, in_run) in seen:
            continue
        seen.add((row, record, in_run))
        if row in rows and record in records:
            add(cost + PAIR_COST[fits(row, record)], row + 1, record + 1, False, (*pairs, (row, record)))
        left_out = cost + 1 + (0 if in_run else RUN_COST)
        add(left_out, row + 1, record, True, pairs)
        add(left_out, row, record + 1, True, pairs)
    return None
