"""`clean` and `diff` of a memmap in the reference layout, against a plain copy of it.

The argument is the store's size in megabytes. Memory is also measured at a tenth of that.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import inspector
from benchmarks.audit_faults import PAD, RATE, write
from benchmarks.report import figure, ratio

MEGABYTES, ROUNDS = 2000, 3
TARGET, MOST_GROWTH = 0.5, 1.25
FRAMES, COLUMNS = 6016, 13
MEASURED = """
import sys
from inspector.cli import main
assert main(sys.argv[1:]) == 0
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
"""


def make_stores(folder: Path, megabytes: float) -> None:
    """In `a`, one row in 50 was never written. In `b`, an eighth of the frames of every row differ."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(FRAMES // 4, FRAMES, int(megabytes * 1e6) // (FRAMES * COLUMNS * 2))
    records = [{"id": f"clip-{at}", "duration": int(each) / RATE} for at, each in enumerate(lengths)]
    for name in "ab":
        write(folder / name, np.zeros((0, FRAMES, COLUMNS), np.uint16), records, codec=None, codebook_size=PAD)
    with (folder / "a/data.bin").open("wb") as a, (folder / "b/data.bin").open("wb") as b:
        for at, length in enumerate(lengths):
            row = np.full((FRAMES, COLUMNS), PAD, np.uint16)
            row[:length] = rng.integers(0, PAD, (length, COLUMNS), np.uint16)
            a.write((row * (at % 50 != 49)).tobytes())
            row[:length:8] ^= 1
            b.write(row.tobytes())
    inspector.audit(folder / "a")


def seconds(work: Callable[[], object], output: Path) -> float:
    os.sync()
    start = time.perf_counter()
    work()
    taken = time.perf_counter() - start
    shutil.rmtree(output, ignore_errors=True)
    return taken


def against_copy(folder: Path) -> bool:
    a, b, output = folder / "a", folder / "b", folder / "out"

    def copy() -> None:
        shutil.copytree(a, output)

    def synced_copy() -> None:
        copy()
        with (output / "data.bin").open("rb") as file:
            os.fsync(file.fileno())

    assert inspector.diff(a, b)["same"] == 0  # this also compiles the loop
    works = (copy, synced_copy, lambda: inspector.clean(a, output), lambda: inspector.diff(a, b))
    plain, synced, clean, diff = np.median([[seconds(it, output) for it in works] for _ in range(ROUNDS)], axis=0)
    ratio("`clean`, against a copy that waits for the disk too", synced, clean)
    ratio("`diff`, against the same", synced, diff)
    met = [
        ratio(f"`{name}`, against a plain copy", plain, it, TARGET) for name, it in (("clean", clean), ("diff", diff))
    ]
    return all(met)


def growth(command: str, small: Path, large: Path) -> bool:
    peaks = []
    for folder in (small, large):
        rest = ["-o", "out"] if command == "clean" else ["b"]
        arguments = [sys.executable, "-c", MEASURED, command, "a", *rest]
        peaks.append(int(subprocess.check_output(arguments, cwd=folder, stderr=subprocess.DEVNULL).split()[-1]) / 1e3)
    name = f"Peak memory of `{command}`, at ten times the size"
    return figure(name, f"{peaks[0]:.0f} MB, then {peaks[1]:.0f} MB", "flat", peaks[1] < MOST_GROWTH * peaks[0])


def main(megabytes: float) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["INSPECTOR_DATA"] = scratch
        small, large = Path(scratch, "small"), Path(scratch, "large")
        make_stores(small, megabytes / 10)
        make_stores(large, megabytes)
        met = [against_copy(large), growth("clean", small, large), growth("diff", small, large)]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(float(sys.argv[1]) if sys.argv[1:] else MEGABYTES))
