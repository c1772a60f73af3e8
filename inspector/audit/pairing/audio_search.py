"""Find shifts by ear: try the neighbours of a record that does not fit, then bisect to where the offset changes."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby, islice, pairwise

import numpy as np

from inspector.audit.findings import spread
from inspector.audit.pairing.audio_match import MatchBaseline, SourceMatch, SourceMatcher
from inspector.audit.pairing.shifts import FEWEST_ROWS, Stretch, records_of
from inspector.jobs import Job

FETCHERS = 4  # rows heard at once, at least, so that fetching sources and decoding overlap
BATCH = 16  # rows that a GPU may decode together
CONVINCING, CONVINCING_IF_BRIEF = 0.85, 0.93  # at such a score, no further neighbour is tried
PATIENCE = 8  # after so many searches in a row have found nothing, only one in so many is made
PROBES = 32  # rows tried in a gap before it is given up
ROUNDS = 4

Label = tuple[int, int]  # a row and its offset
Run = tuple[list[int], int]  # rows with one offset


class ShiftSearch:
    def __init__(self, matcher: SourceMatcher, prior: list[Stretch], reach: int, job: Job) -> None:
        """`prior` is the pairing by length. It stands wherever listening cannot decide."""
        self._matcher, self._prior, self._reach, self._job = matcher, prior, reach, job
        self._first, self._last = prior[0].first, prior[-1].last
        self._labels: dict[int, int] = {}  # the offset of each row for which listening has decided it
        self._settled: set[tuple[Label, Label]] = set()  # pairs of labels between which no row could be labelled
        self._convincing: deque[SourceMatch] = deque(maxlen=100)  # the latest, which set the baseline
        self._fruitless = 0  # searches in a row that found nothing

    def run(self, rows: np.ndarray) -> list[Stretch]:
        self._label_all(rows)
        for before, after in pairwise(self._prior):
            for row, offset in ((before.last, before.offset), (after.first, after.offset)):
                self._labels.setdefault(row, offset)
        self._labels |= {self._first - 1: self._prior[0].offset, self._last + 1: self._prior[-1].offset}
        for _ in range(ROUNDS):
            self._bisect()
            if not self._cross_check():
                break
        self._bisect()
        return self._stretches()

    def _label_all(self, rows: np.ndarray) -> None:
        offsets = (records_of(self._prior, rows) - rows).tolist()
        drift = 0  # by how much the latest label differs from the prior
        pairs = list(zip(rows.tolist(), offsets, strict=True))
        with self._matcher.on_every_core() as cores:
            fetchers = max(FETCHERS, cores.processes)
            pool = ThreadPoolExecutor(fetchers)

            def begun() -> Iterator[Future[SourceMatch]]:
                for start in range(0, len(pairs), BATCH):
                    batch = [(row, row + offset) for row, offset in pairs[start : start + BATCH]]
                    self._matcher.expect(batch)
                    yield from (pool.submit(self._matcher.compare, *pair) for pair in batch)

            try:
                upcoming = begun()
                coming = deque(islice(upcoming, max(BATCH, 2 * fetchers)))
                for done, (row, offset) in enumerate(pairs):
                    self._job.step("Listening", done / len(rows))
                    drift = self._label_near(row, offset, drift, coming.popleft().result().is_doubted)
                    coming.extend(islice(upcoming, 1))
            finally:
                pool.shutdown(cancel_futures=True)

    def _label_near(self, row: int, offset: int, drift: int, doubted: bool) -> int:
        """Labels the row or, as its true record may have no source, one beside it. Returns the new drift."""
        beside = neighbours(2) if doubted and self._fruitless < PATIENCE else []
        for near in (row + step for step in (0, *beside) if self._first <= row + step <= self._last):
            label = self._label(near, (offset, offset + drift), search=True, doubted=doubted)
            if label is not None:
                self._labels[near] = label
                return label - offset
        return drift

    def _label(self, row: int, hints: Sequence[int], search: bool, doubted: bool = False) -> int | None:
        """The offset that clearly fits best: one of `hints` or, with `search`, one near them.

        None if none does, or if several do equally, as parts of one source may.
        """
        matches = {offset: self._matcher.compare(row, row + offset) for offset in hints}
        baseline = MatchBaseline.of(self._convincing)
        doubted |= any(it.verdict == "different" or it.fits for it in matches.values())
        if search and doubted and not any(map(baseline.convinces, matches.values())) and self._is_worth_a_search():
            found = best_neighbour(self._matcher, row, self._around(hints), self._job)
            if found is not None and found not in matches:
                self._fruitless = 0
                matches[found] = self._matcher.compare(row, row + found)
        best, *others = sorted(matches, key=lambda offset: (matches[offset].fits, matches[offset].score), reverse=True)
        if not baseline.convinces(matches[best]) or any(
            matches[other].score == matches[best].score for other in others
        ):
            return None
        self._convincing.append(matches[best])
        return best

    def _is_worth_a_search(self) -> bool:
        self._fruitless += 1
        return self._fruitless <= PATIENCE or not self._fruitless % PATIENCE

    def _around(self, hints: Sequence[int]) -> Iterable[int]:
        return dict.fromkeys(hint + step for step in neighbours(self._reach) for hint in hints)

    def _bisect(self) -> None:
        """Narrows every gap across which the label changes, until no more rows in it can be labelled."""
        while True:
            changes = (pair for pair in pairwise(sorted(self._labels.items())) if pair[0][1] != pair[1][1])
            if not (gaps := [pair for pair in changes if pair not in self._settled]):
                return
            for (left, old), (right, new) in gaps:
                self._narrow(left, right, (old, new))
            self._settled.update(gaps)

    def _cross_check(self) -> bool:
        """Tries each run's rows at the offsets of the runs around it. Returns whether any fits one of those better."""
        runs, changed = self._runs(), False
        for index, (rows, offset) in enumerate(runs if len(runs) > 1 else ()):
            hints = [offset, *(other for _, other in runs[max(0, index - 2) : index + 3])]
            ends = [row for step in range(1, FEWEST_ROWS + 1) for row in (rows[0] + step, rows[-1] - step)]
            for row in [*(rows[at] for at in spread(len(rows), PROBES)), *ends]:
                self._job.step(f"Confirming the shift near row {row:,}")
                if self._first <= row <= self._last and (label := self._label(row, hints, search=False)) is not None:
                    self._labels[row] = label
                    changed |= label != offset
        return changed

    def _narrow(self, left: int, right: int, hints: tuple[int, int]) -> None:
        """Corrects the label of either end, or labels one row between them, if it can."""
        for row in (left, right):
            self._job.step(f"Looking for the start of a shift near row {row:,}")
            if self._first <= row <= self._last and self._labels[row] in hints:
                better = self._label(row, hints, search=False)
                if better not in (None, self._labels[row]):
                    self._labels[row] = better
                    return
        between = (left + 1 + spread(right - left - 1, PROBES)).tolist()
        for row in sorted(between, key=lambda row: abs(2 * row - left - right)):
            self._job.step(f"Looking for the start of a shift near row {row:,}")
            label = self._by_elimination(row, hints)
            if label is None:
                label = self._label(row, hints, search=True)
            if label is not None:
                self._labels[row] = label
                return

    def _by_elimination(self, row: int, hints: tuple[int, int]) -> int | None:
        """The offset whose record has no source to try, if the other offset's record is plainly wrong."""
        old, new = (self._matcher.compare(row, row + offset).verdict for offset in hints)
        for offset, own, other in ((hints[0], old, new), (hints[1], new, old)):
            if own in ("no-source", "source-missing") and other == "different":
                return offset
        return None

    def _runs(self) -> list[Run]:
        runs = _grouped(sorted(self._labels.items()))
        return _grouped([(row, offset) for rows, offset in runs if self._holds(rows, offset) for row in rows])

    def _stretches(self) -> list[Stretch]:
        runs = self._runs()
        pairing = [Stretch(self._first - 1, self._last + 1, runs[0][1])]
        for (before, old), (after, new) in pairwise(runs):
            # Where the offset falls by n, n rows have no record. They may have been labelled by elimination.
            for rows, end, offset in ((after, 0, new), (before, -1, old)):
                while after[0] - before[-1] <= old - new and len(rows) > 1 and not self._fits(rows[end], offset):
                    rows.pop(end)
            gap = after[0] - before[-1] - 1
            # A fall that is much larger than the gap means that blocks have changed places, and no record is lost.
            orphans = min(gap, old - new) if 0 < old - new < gap + FEWEST_ROWS else 0
            unknown = gap - orphans
            if before[-1] < self._first:
                share = 0  # of the unknown rows, that keep the old offset
            elif after[0] > self._last:
                share = unknown
            else:
                share = unknown // 2
            end = before[-1] + share
            following = Stretch(end + orphans + 1, self._last + 1, new, max(share, unknown - share))
            pairing[-1:] = [replace(pairing[-1], last=end), following]
        inside = (replace(it, first=max(it.first, self._first), last=min(it.last, self._last)) for it in pairing)
        return [each for each in inside if each.first <= each.last]

    def _fits(self, row: int, offset: int) -> bool:
        return self._first <= row <= self._last and self._matcher.compare(row, row + offset).fits

    def _holds(self, rows: list[int], offset: int) -> bool:
        """Whether a run is a real shift. A few rows that fit other records were swapped, or fit by chance."""
        if rows[0] < self._first or rows[-1] > self._last:
            return True
        tail = self._matcher.tail
        likely = [*self._prior, tail] if tail.offset else self._prior
        expected = any(it.offset == offset and it.first <= rows[-1] and rows[0] <= it.last for it in likely)
        if rows[-1] - rows[0] + 1 < FEWEST_ROWS:
            match = self._matcher.compare(rows[0], rows[0] + offset)
            return expected and match.verdict == "same" and not match.brief
        if expected:
            return True
        some = np.array(rows)[spread(len(rows), PROBES)]
        own = map(self._matcher.compare, some.tolist(), records_of(self._prior, some).tolist())
        if offset and all(it.verdict == "same" for it in own):
            return False  # they fit their own records too, so the sources are near-copies
        inside = (rows[0] + spread(rows[-1] - rows[0] + 1, 10_000)).tolist()
        known = (self._matcher.matches.get((row, row + offset)) for row in {*inside, *rows})
        verdicts = [match.verdict for match in known if match]
        return verdicts.count("same") >= max(FEWEST_ROWS, verdicts.count("different") + 1)


def neighbours(reach: int) -> list[int]:
    """-1, 1, -2, 2 and so on."""
    return [step * sign for step in range(1, reach + 1) for sign in (-1, 1)]


def best_neighbour(matcher: SourceMatcher, row: int, offsets: Iterable[int], job: Job) -> int | None:
    """The offset of the record whose source the row is, if there is one among these."""
    scores = {}
    for offset in offsets:
        job.step(f"Trying the records around row {row:,}")
        match = matcher.compare(row, row + offset)
        if match.verdict == "same":
            scores[offset] = match.score
            if match.score >= (CONVINCING_IF_BRIEF if match.brief else CONVINCING):
                break
    return max(scores, key=scores.__getitem__, default=None)


def _grouped(labels: list[Label]) -> list[Run]:
    return [([row for row, _ in group], offset) for offset, group in groupby(labels, key=lambda label: label[1])]
