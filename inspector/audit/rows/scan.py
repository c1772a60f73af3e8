"""One pass over a store, on all cores."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from inspector.audit.findings import spans
from inspector.audit.journal import ScanJournal
from inspector.audit.rows.kernel import BLANK, OUT_OF_RANGE, ROW_SUMMARY, UNREADABLE, Rules, check_rows
from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.layout import BadRow, Layout
from inspector.errors import Cancelled
from inspector.jobs import Job
from inspector.models.devices import cpu_cores

STUCK_SECONDS = 2
LOCAL_READ_BYTES = 1 << 20  # stays in a core's cache between the read and the checks
REMOTE_READ_BYTES, REMOTE_READERS = 8 << 20, 8
TASK_BYTES, TASK_ROWS = 256 << 20, 512  # of a fixed store, and of any other
UNKNOWN_IDS, MOST_BINS = 1 << 16, 1 << 20  # ids beyond a column's bins are counted modulo their number
JOURNAL_SECONDS = 1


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
    most = TASK_BYTES // dataset.layout.row_bytes if _read_in_blocks(dataset) else TASK_ROWS
    size = max(1, min(most, -(-len(result.rows) // (4 * workers))))
    pending: deque[tuple[int, Future[np.ndarray]]] = deque()
    tasks = Job()  # cancelled when the caller stops, for whatever reason
    with ThreadPoolExecutor(workers) as pool:
        try:
            for first in range(done, len(result.rows), size):
                stop = min(first + size, len(result.rows))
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


def _read_in_blocks(dataset: Dataset) -> bool:
    return dataset.store.has_fixed_rows and dataset.layout.is_aligned and not dataset.layout.holds_floats


def _check(dataset: Dataset, result: Scan, part: slice, jobs: tuple[Job, Job]) -> np.ndarray:
    summaries, groups = result.summaries[part], result.groups.of_row[part]
    at = 0
    counts = np.zeros(result.counts.shape, np.uint32)
    for block, faults in (_blocks if _read_in_blocks(dataset) else _single_rows)(dataset, result.rows[part]):
        if any(job.cancelled for job in jobs):
            raise Cancelled
        block.flags.writeable = False  # numba would compile a second version for writable arrays
        check_rows(block, result.rules, groups[at:], counts, summaries[at:])
        if faults:
            summaries["faults"][at] = faults
        at += len(block)
    return counts


def _blocks(dataset: Dataset, rows: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    size = max(1, (REMOTE_READ_BYTES if dataset.store.is_remote else LOCAL_READ_BYTES) // dataset.layout.row_bytes)
    for first, last in spans(rows):
        for start in range(first, last + 1, size):
            block = dataset.store.read_rows(start, min(start + size, last + 1))
            yield np.ascontiguousarray(block, block.dtype.newbyteorder("=")), 0


def _single_rows(dataset: Dataset, rows: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Each row as [1, T, K], with any fault that the kernel could not see in it."""
    for row in rows.tolist():
        try:
            frames = dataset.frames(row)
        except BadRow:
            yield np.zeros((1, 0, dataset.layout.columns), np.int64), UNREADABLE
        else:
            yield as_integers(frames)[None], 0 if np.isfinite(frames).all() else OUT_OF_RANGE
