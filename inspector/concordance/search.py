"""Every place in a dataset where a token, a sequence or a word occurs."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from inspector.concordance.patterns import ANY, EDGE, SPACE, IdPattern, Matches, parse_pattern
from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.layout import BadRow
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED, Job

MOST_HITS = 2000  # kept to be played; all are counted
BLOCK_FRAMES = 200_000
BLOCK_SECONDS = 0.1  # so that a slow store shows its first hits soon too
COMMONEST = 6


@dataclass(frozen=True)
class Hit:
    row: int
    first: int  # frames
    stop: int


@dataclass(frozen=True)
class Neighbour:
    name: str
    count: int
    query: str  # finds this neighbour together with what was searched for


@dataclass(frozen=True)
class HitCounts:
    occurrences: int
    rows: int  # that hold any
    rows_searched: int
    rows_unreadable: int
    share: float  # of the frames searched, inside occurrences
    before: list[Neighbour]  # the commonest
    after: list[Neighbour]


class Concordance:
    """One thread calls `search`, while others read `hits` and `counts`.

    `hits` only grows. It begins with the first hit of each row, for variety, and the rest follow when the search ends.
    """

    def __init__(self, dataset: Dataset, column: int, query: str) -> None:
        layout = dataset.layout
        if not 0 <= column < layout.columns or layout.holds_floats:
            raise InspectorError(f"{dataset.path}: has no tokens in column {column}. Choose another.")
        labels = layout.semantic_labels if column < layout.semantic_columns else None
        self.dataset, self.column, self._labels, self._query = dataset, column, labels, query.strip()
        self._stride = layout.column_strides[column]  # a slow codebook is searched at its own rate
        self.pattern = parse_pattern(query, labels, layout.vocabulary[column])
        self.hits: list[Hit] = []
        self._later_hits: list[Hit] = []
        self._before, self._after = Counter[str](), Counter[str]()
        self._occurrences = self._frames = self._frames_searched = 0
        self._rows = self._rows_searched = self._unreadable = 0
        self._lock = threading.Lock()

    def search(self, job: Job = UNWATCHED) -> None:
        try:
            for columns in self._blocks(job):
                starts = np.cumsum([1, *(len(column) + 1 for column in columns)])
                joined = np.full(starts[-1], EDGE)
                for start, column in zip(starts.tolist(), columns, strict=False):
                    joined[start : start + len(column)] = column
                self._add(self.pattern.find(joined), starts)
        finally:
            self.hits += self._later_hits[: MOST_HITS - len(self.hits)]

    def counts(self) -> HitCounts:
        with self._lock:
            share = self._frames / max(1, self._frames_searched)
            before = [self._neighbour(*each, leads=True) for each in self._before.most_common(COMMONEST)]
            after = [self._neighbour(*each, leads=False) for each in self._after.most_common(COMMONEST)]
            return HitCounts(self._occurrences, self._rows, self._rows_searched, self._unreadable, share, before, after)

    def _neighbour(self, text: str, count: int, leads: bool) -> Neighbour:
        query, name = self._query, text.replace(SPACE, "␣")
        if isinstance(self.pattern, IdPattern) and self._labels and 0 <= int(text) < len(self._labels):
            label = self._labels[int(text)].replace(SPACE, "␣")
            name = f"{text} “{label}”" if label else f"{text} (blank)"
        if leads:
            return Neighbour(name, count, f"{ANY}{text}{query[1:]}" if query[0] == ANY else f"{text} {query}")
        return Neighbour(name, count, f"{query[:-1]}{text}{ANY}" if query[-1] == ANY else f"{query} {text}")

    def _blocks(self, job: Job) -> Iterator[list[np.ndarray]]:
        """Blocks of consecutive rows, with the searched column of each."""
        rows, offset = len(self.dataset), self.dataset.layout.column_offsets[self.column]
        block: list[np.ndarray] = []
        frames, began = 0, time.monotonic()
        for row in range(rows):
            job.step("Searching", row / rows)
            try:
                block.append(self.dataset.frames(row)[:: self._stride, self.column].astype(np.int64) - offset)
            except BadRow:
                block.append(np.zeros(0, np.int64))
                self._unreadable += 1
            frames += len(block[-1])
            if frames >= BLOCK_FRAMES or time.monotonic() - began > BLOCK_SECONDS or row == rows - 1:
                yield block
                block, frames, began = [], 0, time.monotonic()

    def _add(self, matches: Matches, starts: np.ndarray) -> None:
        """`starts` are where the block's rows begin in the column that was searched, and then its end."""
        owners = np.searchsorted(starts, matches.frames[:, 0], side="right") - 1
        found = np.column_stack([owners + self._rows_searched, (matches.frames - starts[owners, None]) * self._stride])
        is_first = np.diff(owners, prepend=-1) > 0
        with self._lock:
            for kept, chosen in ((self.hits, is_first), (self._later_hits, ~is_first)):
                kept += [Hit(*each) for each in found[chosen][: MOST_HITS - len(kept)].tolist()]
            self._before.update(filter(None, matches.before))
            self._after.update(filter(None, matches.after))
            self._occurrences += len(found)
            self._rows += int(is_first.sum())
            self._rows_searched += len(starts) - 1
            self._frames += int(np.diff(matches.frames).sum())
            self._frames_searched += int(starts[-1]) - len(starts)
