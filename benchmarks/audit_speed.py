"""The audit's scan of each kind of store, against a NumPy script that checks a row at a time.

The argument is the millions of ids in each store. Names of stores may follow it.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from benchmarks.audit_faults import PAD, RATE
from benchmarks.report import figure, ratio
from benchmarks.store_writers import STORES, Kind
from inspector.audit.rows import kernel
from inspector.audit.rows.scan import Scan, scan
from inspector.datasets.dataset import Dataset
from inspector.datasets.stores.locate import locate
from inspector.datasets.streams.loops import STUCK_SECONDS
from inspector.jobs import UNWATCHED
from inspector.settings import Settings

MILLIONS, ROUNDS = 100, 3
TARGET, MOST_GROWTH = 8, 1.25
STUCK_FRAMES = STUCK_SECONDS * RATE
MEASURED = """
import sys
from inspector.cli import main
main(["audit", sys.argv[1]])
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
"""


def script(rows: Iterable[np.ndarray], columns: int, semantic: int) -> tuple[list[int], list[bytes], np.ndarray]:
    """Each row's faults and hash, and the counts of each column's ids. It looks for no cycles of frames."""
    counts, faults, hashes = np.zeros((columns, 2**16), np.int64), [], []
    for row in rows:
        real = row[:, semantic:] != PAD
        ends = np.where(real.any(axis=0), len(row) - real[::-1].argmax(axis=0), 0)
        row, codes = row[: ends.max()], row[: ends.max(), semantic:]
        hashes.append(hashlib.sha1(np.ascontiguousarray(row)).digest())
        if not codes.any():
            faults.append(kernel.ZEROS if len(row) else kernel.EMPTY)
            continue
        found = kernel.OUT_OF_RANGE * (codes > PAD).any() | kernel.RAGGED * (ends != len(row)).any()
        found |= kernel.INTERIOR_PAD * (real.sum() < ends.sum())
        changes = np.flatnonzero(np.r_[True, (codes[1:] != codes[:-1]).any(axis=1), True])
        found |= kernel.STUCK * (np.diff(changes).max() >= STUCK_FRAMES)
        for column in range(columns):
            tally = np.bincount(row[:, column])
            counts[column, : len(tally)] += tally
        faults.append(int(found))
    return faults, hashes, counts


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of all cores together."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def against_script(name: str, kind: Kind, folder: Path) -> bool:
    dataset = Dataset(locate(str(folder), Settings()))
    layout = dataset.layout

    def ours() -> Scan:
        return scan(dataset, np.arange(len(dataset)), UNWATCHED)

    def theirs() -> tuple[list[int], list[bytes], np.ndarray]:
        return script(kind.read(dataset.path), layout.columns, layout.semantic_columns)

    def only_read() -> None:
        for _ in dataset.store.packed(0, len(dataset)):
            pass

    (faults, hashes, counts), scanned = theirs(), ours()
    assert faults == [each & ~kernel.STILL for each in scanned.summaries["faults"].tolist()]
    assert len(set(hashes)) == len(set(scanned.summaries["hash"]))
    assert (counts[-1, :PAD] == scanned.counts[0, -PAD:]).all()
    baseline, mine, reading = np.median([list(map(timed, (theirs, ours, only_read))) for _ in range(ROUNDS)], axis=0)
    met = ratio(f"Audit scan of {name}, against a NumPy script", baseline[0], mine[0], TARGET)
    ratio(f"The same in CPU time, of which reading is {reading[1] / mine[1]:.0%}", baseline[1], mine[1])
    return met


def growth(name: str, small: Path, large: Path) -> bool:
    """Of the whole command, each in a process of its own."""
    runs = (
        subprocess.run([sys.executable, "-c", MEASURED, it], capture_output=True, check=True) for it in (small, large)
    )
    before, after = (json.loads(run.stdout.splitlines()[-1]) / 1e3 for run in runs)
    peaks = f"{before:.0f} MB, then {after:.0f} MB"
    return figure(
        f"Peak memory of an audit of {name}, at ten times the rows", peaks, "flat", after < MOST_GROWTH * before
    )


def main(millions: float, names: list[str], with_memory: bool) -> bool:
    met = []
    for name in names or STORES:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["INSPECTOR_DATA"] = scratch
            kind, small, large = STORES[name], Path(scratch, "small"), Path(scratch, "large")
            kind.make(small, millions * 1e6)
            met.append(against_script(name, kind, small))
            if with_memory:
                kind.make(large, millions * 1e7)
                met.append(growth(name, small, large))
    return all(met)


if __name__ == "__main__":
    size, *chosen = [each for each in sys.argv[1:] if each != "--no-memory"] or [str(MILLIONS)]
    sys.exit(not main(float(size), chosen, "--no-memory" not in sys.argv))
