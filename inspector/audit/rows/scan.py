"""One pass over a store, on all cores."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from inspector.audit.findings import spans
from inspector.audit.journal import ScanJournal
from inspector.audit.rows.aligning import Aligner, read_only
from inspector.audit.rows.kernel import BLANK, OUT_OF_RANGE, ROW_SUMMARY, UNREADABLE, Rules, check_rows, weights_for
from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.layout import BadRow, Layout
from inspector.datasets.stores.base import Store
from inspector.datasets.streams.loops import STUCK_SECONDS
from inspector.errors import Cancelled
from inspector.jobs import Job
from inspector.models.devices import cpu_cores

REMOTE_READERS = 8
TASK_BYTES = 256 << 20
TASK_ROWS, TASK_PACKED_ROWS = 512, 1 << 16  # of a store that is read a row at a time, and of any other
UNKNOWN_IDS, MOST_BINS = 1 << 16, 1 << 20  # ids beyond a column's bins are counted modulo their number
JOURNAL_SECONDS = 1

# The values, starts and sizes that the kernel takes; and for a single row, any fault that the kernel cannot see.
Block = tuple[np.ndarray, np.ndarray, np.ndarray, int]


@dataclass(frozen=True, eq=False)
class Groups:
    """The rows, grouped by the value of their `dataset` field."""

    names: list[str]
    of_row: np.ndarray  # [n] an index of `names`

    @classmethod
    def single(cls, rows: int) -> "Groups":
        return cls([""], np.zeros(rows, np.uint8))


@dataclass(frozen=True, eq=False)
class Scan:
    rows: np.ndarray  # [n] ascending
    summaries: np.ndarray  # [n] ROW_SUMMARY
    counts: np.ndarray  # [groups, bins]
    groups: Groups
    rules: Rules

    def having(self, faults: int) -> np.ndarray:
        """[n] whether a row has any of them."""
        return self.summaries["faults"] & faults != 0

    @property
    def written(self) -> np.ndarray:
        return ~self.having(BLANK)


def scan(
    dataset: Dataset, rows: np.ndarray, job: Job, groups: Groups | None = None, journal: ScanJournal | None = None
) -> Scan:
    groups, rules = groups or Groups.single(len(rows)), rules_of(dataset.layout)
    counts = np.zeros((len(groups.names), rules.bins[-1]), np.int64)
    result = Scan(rows, np.zeros(len(rows), ROW_SUMMARY), counts, groups, rules)
    done = journal.restore(result.summaries, counts) if journal else 0
    doing = f"Scanning rows, resumed after {done:,}" if done else "Scanning rows"
    due = time.monotonic()
    job.step(doing, done / max(1, len(rows)))
    for stop, more in _in_order(dataset, result, done, job):
        counts += more
        if journal and time.monotonic() >= due:
            journal.keep(result.summaries[:stop], counts)
            due = time.monotonic() + JOURNAL_SECONDS
        job.step(doing, stop / len(rows))
    if journal:
        journal.keep(result.summaries, counts)
    return result


def rules_of(layout: Layout) -> Rules:
    sizes = np.array([0 if layout.holds_floats else size or 0 for size in layout.vocabulary], np.int64)
    most = 1 if layout.holds_floats else 2 ** int(np.log2(MOST_BINS / layout.columns))
    bins = np.minimum(2 ** np.ceil(np.log2(np.where(sizes, sizes, UNKNOWN_IDS))), most).astype(np.int64)
    has_pad = layout.pad is not None and not layout.holds_floats
    return Rules(
        first_code=layout.semantic_columns if layout.semantic_columns < layout.columns else 0,
        has_pad=has_pad,
        pad=int(layout.pad or 0) if has_pad else 0,
        stuck_frames=round(STUCK_SECONDS * layout.frame_rate),
        offsets=layout.column_offsets,
        sizes=sizes,
        bins=np.r_[0, np.cumsum(bins)],
    )


def as_integers(frames: np.ndarray) -> np.ndarray:
    """Floats become their bit patterns, which is enough to find zeros, repeats and duplicates."""
    bits = frames.astype(np.float32).view(np.int32) if frames.dtype.kind == "f" else frames
    return np.array(bits, np.int64, order="C")


def _in_order(dataset: Dataset, result: Scan, done: int, job: Job) -> Iterator[tuple[int, np.ndarray]]:
    """Fills the summaries after the first `done`. Yields how many are filled, and the counts of the new ones."""
    workers = _workers(dataset)
    pending: deque[tuple[int, Future[np.ndarray]]] = deque()
    tasks = Job()  # cancelled when the caller stops, for whatever reason
    with ThreadPoolExecutor(workers) as pool:
        try:
            for first, stop in _tasks(dataset, result.rows, done, workers):
                pending.append((stop, pool.submit(_check, dataset, result, slice(first, stop), (job, tasks))))
                while len(pending) > (workers + 1 if stop < len(result.rows) else 0):
                    filled, task = pending.popleft()
                    yield filled, task.result()
        finally:
            tasks.cancel()


def _workers(dataset: Dataset) -> int:
    if dataset.store.is_sequential:
        return 1
    cores = cpu_cores()
    return max(cores, REMOTE_READERS) if dataset.store.is_remote else cores


def _tasks(dataset: Dataset, rows: np.ndarray, first: int, workers: int) -> Iterator[tuple[int, int]]:
    """Ranges of places in `rows`. Each ends at a seam, if the store has them, so that no two decode the same bytes."""
    store = dataset.store
    most = TASK_ROWS
    if type(store).packed is not Store.packed:
        most = min(TASK_PACKED_ROWS, TASK_BYTES * store.rows // sum(file.size for file in store.files))
    size = max(1, min(most, -(-len(rows) // (4 * workers))))
    seams = store.seams() if workers > 1 else None
    stops = None if seams is None else np.searchsorted(rows, seams)
    while first < len(rows):
        stop = min(first + size, len(rows))
        if stops is not None:
            stop = int(stops[np.searchsorted(stops, stop)])
        yield first, stop
        first = stop


def _check(dataset: Dataset, result: Scan, part: slice, jobs: tuple[Job, Job]) -> np.ndarray:
    summaries, groups = result.summaries[part], result.groups.of_row[part]
    at, weights = 0, weights_for(dataset.layout.columns)
    counts = np.zeros(result.counts.shape, np.uint32)
    for values, starts, sizes, faults in read_blocks(dataset, result.rows[part]):
        if any(job.cancelled for job in jobs):
            raise Cancelled
        check_rows(values, starts, sizes, result.rules, weights, groups[at:], counts, summaries[at:])
        if faults:
            summaries["faults"][at] = faults
        at += len(starts)
    return counts


def read_blocks(dataset: Dataset, rows: np.ndarray) -> Iterator[Block]:
    aligner = Aligner(dataset.layout)
    for first, last in spans(rows):
        for packed in dataset.store.packed(first, last + 1):
            plain = aligner.plain_rows(packed)
            changes = [] if plain.all() else (np.flatnonzero(np.diff(plain)) + 1).tolist()
            for start, stop in pairwise([0, *changes, len(packed)]):
                if plain[start]:
                    yield *aligner.aligned(packed, slice(start, stop)), 0
                else:
                    yield from (_single_row(dataset, first + row) for row in range(start, stop))
            first += len(packed)


def _single_row(dataset: Dataset, row: int) -> Block:
    try:
        frames = dataset.frames(row)
        faults = 0 if np.isfinite(frames).all() else OUT_OF_RANGE
    except BadRow:
        frames, faults = np.zeros(0, np.int64), UNREADABLE
    return read_only(as_integers(frames).ravel()), np.zeros(1, np.int64), np.full(1, frames.size), faults
