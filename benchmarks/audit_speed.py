"""The audit's scan against a NumPy script that makes the same checks row by row, and against reading alone."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.audit_faults import PAD, RATE, write
from benchmarks.report import ratio
from inspector.audit.rows import kernel
from inspector.audit.rows.scan import LOCAL_READ_BYTES, STUCK_SECONDS, Scan, scan
from inspector.datasets.dataset import Dataset
from inspector.datasets.stores.locate import locate
from inspector.jobs import UNWATCHED
from inspector.settings import Settings

ROWS, FRAMES, COLUMNS, ROUNDS = 2000, 6016, 13, 3
TARGET, MOST_GROWTH, MOST_BYTES = 8, 12, 1e9
STUCK_FRAMES = STUCK_SECONDS * RATE
MEASURED = """
import sys, time
from inspector.cli import main
main(["audit", sys.argv[1], "--rows", "0"])  # imports, and indexes the metadata
wall, cpu = time.perf_counter(), time.process_time()
main(["audit", sys.argv[1]])
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print([time.perf_counter() - wall, time.process_time() - cpu, int(peak) * 1024])
"""


def full_store(folder: Path, count: int) -> str:
    """Rows full of codes, with one fault of each kind for both sides to find."""
    rng = np.random.default_rng(0)
    rows = rng.integers(0, PAD, (100, FRAMES, COLUMNS), np.uint16)
    faulty = rows.copy()
    faulty[1], faulty[2], faulty[3, 9, 4], faulty[4, 9, 4], faulty[5, -9:, 4] = PAD, 0, 3000, PAD, PAD
    faulty[6, 100:160], faulty[7] = faulty[6, 100], faulty[8]
    write(folder, faulty, [{"id": row, "duration": FRAMES / RATE} for row in range(count)])
    with (folder / "data.bin").open("ab") as file:
        for _ in range(count // len(rows) - 1):
            rows[:, 0] = rng.integers(0, PAD, (len(rows), COLUMNS))
            rows.tofile(file)
    return str(folder)


def script(
    path: str, longest_cycle: int = min(kernel.LONGEST_CYCLE, STUCK_FRAMES // 4)
) -> tuple[list[int], list[bytes], np.ndarray]:
    """Each row's faults and hash, and the counts of each column's ids."""
    store = np.memmap(path, np.uint16, "r").reshape(-1, FRAMES, COLUMNS)
    counts, faults, hashes = np.zeros((COLUMNS, 2**16), np.int64), [], []
    for row in map(np.asarray, store):
        real = row[:, 1:] != PAD
        ends = np.where(real.any(axis=0), FRAMES - real[::-1].argmax(axis=0), 0)
        row, codes = row[: ends.max()], row[: ends.max(), 1:]
        hashes.append(hashlib.sha1(row).digest())
        if not codes.any():
            faults.append(kernel.ZEROS if len(row) else kernel.EMPTY)
            continue
        found = kernel.OUT_OF_RANGE * (codes > PAD).any() | kernel.RAGGED * (ends != len(row)).any()
        found |= kernel.INTERIOR_PAD * (real.sum() < ends.sum())
        for period in range(1, longest_cycle + 1):
            changes = np.flatnonzero(np.r_[True, (codes[period:] != codes[:-period]).any(axis=1), True])
            found |= kernel.STUCK * (np.diff(changes).max() - 1 + period >= STUCK_FRAMES)
        for column in range(COLUMNS):
            tally = np.bincount(row[:, column])
            counts[column, : len(tally)] += tally
        faults.append(int(found))
    return faults, hashes, counts


def read(path: str) -> None:
    with Path(path).open("rb", buffering=0) as file:
        while file.read(LOCAL_READ_BYTES):
            pass


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of all cores together."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def against_script(folder: str) -> bool:
    dataset = Dataset(locate(folder, Settings()))

    def ours() -> Scan:
        return scan(dataset, np.arange(len(dataset)), UNWATCHED)

    (faults, hashes, counts), scanned = script(dataset.path), ours()
    assert faults == [each & ~kernel.STILL for each in scanned.summaries["faults"].tolist()]
    assert len(set(hashes)) == len(set(scanned.summaries["hash"]))
    assert (counts[-1, :PAD] == scanned.counts[0, -PAD:]).all()
    works = (lambda: script(dataset.path), lambda: script(dataset.path, 1), ours, lambda: read(dataset.path))
    baseline, simpler, mine, reading = np.median([[timed(work) for work in works] for _ in range(ROUNDS)], axis=0)
    met = ratio("Audit scan, against a NumPy script", baseline[0], mine[0], TARGET)
    ratio("The same in CPU time", baseline[1], mine[1])
    ratio("The same if the script looks for no cycles, only for one frame that repeats", simpler[1], mine[1])
    ratio("Audit scan, against reading the cached file on one core", reading[0], mine[0])
    ratio("The same in CPU time", reading[1], mine[1])
    return met


def growth(small: str, large: str) -> bool:
    """Of the whole command, each in a process of its own."""
    runs = (
        subprocess.run([sys.executable, "-c", MEASURED, it], capture_output=True, check=True) for it in (small, large)
    )
    before, after = (json.loads(run.stdout.splitlines()[-1]) for run in runs)
    wall, cpu, _ = np.divide(after, before)
    print(
        f"Audit of ten times the rows: {wall:.1f}× the time ({after[0]:.1f} s), {cpu:.1f}× the CPU time; peak memory "
        f"{before[2] / 1e6:.0f} MB, then {after[2] / 1e6:.0f} MB (target: under 1 GB)"
    )
    return cpu <= MOST_GROWTH and after[2] < MOST_BYTES


def main() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["INSPECTOR_DATA"] = scratch
        small = full_store(Path(scratch, "small"), ROWS)
        return all([against_script(small), growth(small, full_store(Path(scratch, "large"), 10 * ROWS))])


if __name__ == "__main__":
    sys.exit(not main())
