"""Row lengths against the records' durations: where they disagree, and where they agree once shifted."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from inspector.audit.findings import spread
from inspector.audit.pairing.shifts import FEWEST_ROWS, REACH, Stretch, records_of
from inspector.audit.rows.kernel import compiled
from inspector.jobs import Job

SAMPLED = 100_000  # rows that are enough to estimate a share or a median
BLOCK, LOOKAHEAD = 2048, 256  # rows
WRONG_DURATIONS = 0.02  # the share of durations that are expected to be wrong even at the right offset
DEAREST_SWITCH = 12.0  # nats: the most that a change of offset costs
NO_RECORD = -1.0  # nats: the evidence for an offset that leaves a row with no record
FAR_ROWS, FAR_SEARCHES = 12, 24  # rows that must all fit a distant offset; and how many searches may fail
UNEXPLAINED = np.iinfo(np.int32).min  # in place of an offset


@dataclass(frozen=True, eq=False)
class Lengths:
    rows: np.ndarray  # [n] ascending
    frames: np.ndarray  # [n]
    wanted: np.ndarray  # [records] their durations in frames; NaN where there is none
    full: float  # a row this long may have been cut
    excess: tuple[float, float]  # the least and the most frames that a row may have beyond its duration

    def has(self, records: np.ndarray) -> np.ndarray:
        return (records >= 0) & (records < len(self.wanted))

    def wanted_by(self, records: np.ndarray) -> np.ndarray:
        return np.where(self.has(records), self.wanted.take(records, mode="clip"), np.nan)

    def allowed(self, part: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shortest and the longest duration that fits each of these rows."""
        frames = self.frames[part].astype(np.float32)
        return frames - self.excess[1], np.where(frames >= self.full, np.inf, frames - self.excess[0])

    def judge(self, pairing: list[Stretch]) -> tuple[np.ndarray, np.ndarray]:
        """[n] whether each row has a duration, and whether it disagrees with it."""
        records = records_of(pairing, self.rows)
        judged, wrong = np.zeros((2, len(self.rows)), bool)
        for part in (slice(start, start + SAMPLED) for start in range(0, len(records), SAMPLED)):  # to save memory
            wanted = self.wanted_by(records[part])
            low, high = self.allowed(part)
            judged[part] = ~np.isnan(wanted)
            wrong[part] = (wanted < low) | (wanted > high)
        return judged, wrong

    def fits(self, row: int, record: int) -> bool | None:
        """None if the row's length or the record's duration is unknown."""
        at = int(self.rows.searchsorted(self.rows.dtype.type(row)))  # any other type would convert the whole array
        if at == len(self.rows) or self.rows[at] != row or np.isnan(self.wanted[record]):
            return None
        (low,), (high,) = self.allowed(slice(at, at + 1))
        return bool(low <= self.wanted[record] <= high)

    def uncut(self) -> np.ndarray:
        """The indices of a spread of the rows that are not full."""
        some = spread(len(self.rows), SAMPLED)
        return some[self.frames[some] < self.full]

    def chance(self, part: slice | np.ndarray) -> np.ndarray:
        """The probability that each of these rows fits a record taken at random."""
        low, high = self.allowed(part)
        ordered = self._ordered
        return (np.searchsorted(ordered, high, "right") - np.searchsorted(ordered, low)) / len(ordered)

    def evidence(self, part: slice, offsets: np.ndarray) -> np.ndarray:
        """[rows, offsets] the log of how much likelier a row is at an offset than with any record at all."""
        records = self.rows[part, None] + offsets
        wanted = self.wanted_by(records)
        low, high = self.allowed(part)
        chance = self.chance(part).clip(0.01, 1 - 2 * WRONG_DURATIONS)[:, None]
        fits = (low[:, None] <= wanted) & (wanted <= high[:, None])
        scores = np.where(fits, np.log((1 - WRONG_DURATIONS) / chance), np.log(WRONG_DURATIONS / (1 - chance)))
        return np.where(np.isnan(wanted), np.where(self.has(records), 0.0, NO_RECORD), scores)

    @cached_property
    def _ordered(self) -> np.ndarray:
        known = self.wanted[~np.isnan(self.wanted)]
        return np.sort(known[spread(len(known), SAMPLED)])


def pair_by_length(lengths: Lengths, first: int, last: int, job: Job) -> list[Stretch]:
    """Pairs rows `first` to `last`. A codec always rounds lengths alike, so a second pass can be stricter."""
    pairing = [Stretch(first, last, 0)]
    if lengths.judge(pairing)[1].any():
        pairing = _stretches(lengths, _offsets(lengths, job), first, last)
    exact = calibrated(lengths, pairing)
    if exact is not lengths and exact.judge([Stretch(first, last, 0)])[1].any():
        return _stretches(exact, _offsets(exact, job), first, last)
    return pairing


def calibrated(lengths: Lengths, pairing: list[Stretch]) -> Lengths:
    """The lengths with the narrowest tolerance that holds nearly all rows: one frame, if the durations are exact."""
    some = lengths.uncut()
    excess = lengths.frames[some] - lengths.wanted_by(records_of(pairing, lengths.rows[some]))
    excess = np.sort(excess[(lengths.excess[0] <= excess) & (excess <= lengths.excess[1])])
    if len(excess) < 20:
        return lengths
    for width in (1.0, 1.3, 2.2):  # frames
        stops = np.searchsorted(excess, excess + width, "right")
        best = int((stops - np.arange(len(excess))).argmax())
        if stops[best] - best >= 0.95 * len(excess):
            middle = float(excess[best] + excess[stops[best] - 1]) / 2
            reach = width / 2 + 0.02 + 2 / len(excess)  # the fewer the rows, the less sure the middle
            return replace(lengths, excess=(middle - reach, middle + reach))
    return lengths


def _offsets(lengths: Lengths, job: Job) -> np.ndarray:
    """[n] the likeliest offset of each row. Only those near the latest one are tried, until none of them fits."""
    count = len(lengths.rows)
    switch = min(DEAREST_SWITCH, math.log(count * 2 * REACH) + 1)
    offsets, current, failures = np.zeros(count, np.int32), 0, 0
    for start in range(0, count, BLOCK):
        job.step("Comparing lengths with durations", start / count)
        part = slice(start, start + BLOCK + LOOKAHEAD)
        if lengths.evidence(part, np.array([current])).min() >= 0:
            offsets[part] = current
            continue
        centres, searched = [current], 0
        while True:
            tried = np.unique([0, *(np.array(centres)[:, None] + np.arange(-REACH, REACH + 1)).ravel()])
            scores = np.pad(lengths.evidence(part, tried), [(0, 0), (0, 1)])
            path = np.append(tried, UNEXPLAINED)[_best_path(scores, int(np.searchsorted(tried, current)), switch)]
            lost = np.flatnonzero(path[searched:] == UNEXPLAINED) + searched
            if len(lost) < FAR_ROWS or (failures >= FAR_SEARCHES and start // BLOCK % 256):
                break
            before = path[: lost[0]][path[: lost[0]] != UNEXPLAINED]
            far = _far_offset(lengths, start + lost, int(before[-1]) if len(before) else current)
            if far is None or far in tried:
                failures, searched = failures + 1, int(lost[len(lost) // 4 + FAR_ROWS // 2])
            else:
                centres.append(far)
        offsets[part] = path
        current = next((int(each) for each in path[:BLOCK][::-1] if each != UNEXPLAINED), current)
    return offsets


def _far_offset(lengths: Lengths, lost: np.ndarray, near: int) -> int | None:
    """The offset nearest to `near` that fits the first few `lost` rows whose lengths are not commonplace."""
    telling = lost[lengths.chance(lost) < 0.5][:FAR_ROWS]
    if len(telling) < FAR_ROWS:
        return None
    rows = lengths.rows[telling]
    low, high = lengths.allowed(telling)
    offsets = np.flatnonzero((low[0] <= lengths.wanted) & (lengths.wanted <= high[0])) - rows[0]
    for row, shortest, longest in zip(rows, low, high, strict=True):
        wanted = lengths.wanted_by(row + offsets)
        offsets = offsets[(shortest <= wanted) & (wanted <= longest)]
    return int(offsets[np.abs(offsets - near).argmin()]) if len(offsets) else None


@compiled
def _best_path(scores: np.ndarray, first_state: int, switch: float) -> np.ndarray:
    """Viterbi's algorithm on [rows, states], where any change of state has the same price."""
    rows, states = scores.shape
    totals = np.full(states, -switch)
    totals[first_state] = 0
    leaders = np.zeros(rows, np.int64)  # the best state before each row
    switched = np.zeros(scores.shape, np.bool_)
    leader = first_state
    for row in range(rows):
        leaders[row] = leader
        bar = totals[leader] - switch
        for state in range(states):
            switched[row, state] = totals[state] < bar
            totals[state] = max(totals[state], bar) + scores[row, state]
        for state in range(states):
            leader = state if totals[state] > totals[leader] else leader
    path = np.zeros(rows, np.int64)
    for row in range(rows - 1, -1, -1):
        path[row] = leader
        leader = leaders[row] if switched[row, leader] else leader
    return path


def _stretches(lengths: Lengths, offsets: np.ndarray, first: int, last: int) -> list[Stretch]:
    runs = _runs(lengths, offsets)
    pairing = [Stretch(first, last, runs[0][1] if runs else 0)]
    for (before, old), (after, new) in pairwise(runs):
        part = slice(max(before.start, before.stop - BLOCK), min(after.stop, after.start + BLOCK))
        end, start, slack = _boundary(lengths, part, old, new)
        end = max(end, pairing[-1].first)
        pairing[-1:] = [replace(pairing[-1], last=end), Stretch(max(start, end + 1), last, new, slack)]
    return pairing


def _runs(lengths: Lengths, offsets: np.ndarray) -> list[tuple[slice, int]]:
    """The runs of rows that share an offset, leaving out those with too few rows to be believed."""
    runs: list[tuple[slice, int]] = []
    for start, stop in pairwise([0, *(np.flatnonzero(offsets[1:] != offsets[:-1]) + 1).tolist(), len(offsets)]):
        offset = int(offsets[start])
        if offset == UNEXPLAINED:
            # A long stretch at either end is no part of a shift, unless that has used up the records.
            if stop - start <= 2 * REACH or (start > 0) == (stop < len(offsets)):
                continue
            edge, beside = (-1, start - 1) if start else (0, stop)  # the outermost row, and the nearest explained
            if not lengths.has(lengths.rows[edge] + np.int64(offsets[beside])):
                continue
            offset = 0
        elif offset and stop - start < BLOCK:
            fitting = int((lengths.evidence(slice(start, stop), np.array([offset])) > 0).sum())
            if fitting < FEWEST_ROWS:
                continue
        if runs and runs[-1][1] == offset:
            start = runs.pop()[0].start
        runs.append((slice(start, stop), offset))
    return runs


def _boundary(lengths: Lengths, part: slice, old: int, new: int) -> tuple[int, int, int]:
    """The last row of one offset, the first of the next, and how far out both may be.

    Where the offset falls by n, n rows between the two have no record.
    """
    rows, orphans = lengths.rows[part], max(0, old - new)
    before, after = np.cumsum(np.pad(lengths.evidence(part, np.array([old, new])), [(1, 0), (0, 0)]), axis=0).T
    if orphans > rows[-1] - rows[0]:  # blocks in another order
        orphans = 0
    totals, with_no_orphans = (before[:-1] - after[np.searchsorted(rows, rows + gap)] for gap in (orphans, 0))
    if with_no_orphans.max() > totals.max() + DEAREST_SWITCH:
        orphans, totals = 0, with_no_orphans
    likeliest = rows[totals >= totals.max() - 0.5]
    change = int(likeliest[0] + likeliest[-1] + 1) // 2
    return change - 1, change + orphans, int(likeliest[-1] - likeliest[0] + 1) // 2
