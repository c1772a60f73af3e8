"""Small stores with faults planted at seeded random places, for the audit's benchmark and its tests."""

import json
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from inspector.audit.results import AuditResult
from inspector.datasets.layout.file import LayoutFile, write_layout_file

PAD, RATE = 2048, 25
SCAN_FAULTS = ("empty", "zeros", "out-of-range", "interior-pad", "ragged", "stuck", "duplicate", "duration", "metadata")
CODEBOOK_FAULTS = ("first four", "last four", "exchanged")

Record = dict | str  # or a line as it is to be written


def padded(clips: Sequence[np.ndarray], frames: int) -> np.ndarray:
    """[rows, frames, 1 + K]: a semantic column of unknown vocabulary, in which the pad is a real id; then the codes."""
    rows = np.full((len(clips), frames, 1 + clips[0].shape[1]), PAD, np.uint16)
    rows[:, :, 0] = 5000
    for row, codes in zip(rows, clips, strict=True):
        codes = codes[:frames]
        row[: len(codes)] = np.c_[codes[:, 0] // 16 + PAD - 64, codes]
    return rows


def write(folder: Path, rows: np.ndarray, records: Sequence[Record], **layout: object) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    rows.tofile(folder / "data.bin")
    lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
    (folder / "metas.jsonl").write_text("".join(f"{line}\n" for line in lines))
    shape = {"max_frames": rows.shape[1], "columns": rows.shape[2], "semantic_columns": 1, "dtype": "uint16"}
    stated = shape | {"pad": PAD, "frame_rate": RATE, "codec": "mel-codec"} | layout
    write_layout_file(folder / "layout.json", LayoutFile(store="data.bin", meta="metas.jsonl", **stated))
    return str(folder)


def plant_scan_faults(
    rows: np.ndarray, records: list[Record], rng: np.random.Generator, rate: float = RATE
) -> dict[str, set[int]]:
    """Changes both in place, and returns the rows of each kind of finding."""
    lengths = (rows[:, :, 1] != PAD).sum(axis=1)
    free = iter(rng.permutation(np.flatnonzero((lengths >= 0.4 * rate) & (lengths < 0.9 * rows.shape[1]))).tolist())
    truth: dict[str, set[int]] = {kind: set() for kind in SCAN_FAULTS}
    for kind in SCAN_FAULTS * 2:
        index = next(free)
        row, length, column = rows[index], lengths[index], rng.integers(1, rows.shape[2])
        truth[kind].add(index)
        if kind in ("empty", "zeros"):
            row[:] = row[-1] if kind == "empty" else 0
        elif kind in ("out-of-range", "interior-pad"):
            row[rng.integers(length - 1), column] = PAD if kind == "interior-pad" else rng.integers(PAD + 1, 2**16)
        elif kind == "ragged":
            row[rng.integers(1, length) :, column] = PAD
        elif kind == "stuck":
            frames = min(length, round(2 * rate) + rng.integers(20))
            start, period = rng.integers(length - frames + 1), rng.integers(1, 1 + min(6, frames // 4))
            row[start : start + frames] = row[start + np.arange(frames) % period]
        elif kind == "duplicate":
            truth[kind].add(other := next(free))
            row[:], records[index] = rows[other], records[other] | {"id": f"copy-{index}"}
        elif kind == "duration":
            records[index] = records[index] | {"duration": records[index]["duration"] + rng.uniform(5, 50) / rate}
        elif len(truth[kind]) == 1:
            records[index] = '{"id": "cut sho'
        else:
            truth[kind].add(other := next(free))
            records[index] = records[index] | {"id": records[other]["id"]}
    return truth


def plant_damaged_second(row: np.ndarray, rng: np.random.Generator, rate: float = RATE) -> float:
    """Overwrites a second of one row [frames, 1 + K] with random ids. Returns the second at which that begins."""
    frames = int(rate)
    start = int(rng.integers((row[:, 1] != PAD).sum() - frames + 1))
    row[start : start + frames, 1:] = rng.integers(PAD, size=(frames, row.shape[1] - 1))
    return start / rate


def plant_codebook_fault(row: np.ndarray, fault: str, rng: np.random.Generator) -> list[int]:
    """Makes the first or the last four codebooks of one row random, or exchanges two. Returns their columns."""
    length, codebooks = (row[:, 1] != PAD).sum(), list(range(1, row.shape[1]))
    if fault == "exchanged":
        columns = sorted(rng.choice(codebooks, 2, replace=False).tolist())
        row[:, columns] = row[:, columns[::-1]]
    else:
        columns = codebooks[:4] if fault == "first four" else codebooks[-4:]
        row[:length, columns] = rng.integers(PAD, size=(length, 4))
    return columns


def shifted(records: Sequence[dict], changes: dict[int, int], stray: dict) -> tuple[list[dict], list[tuple[int, int]]]:
    """At each row of `changes`, so many records are added, or dropped. Also gives each first row and its offset."""
    result, truth, offset = list(records), [], 0
    for row, change in sorted(changes.items()):
        at = row + offset
        result[at : at + max(0, -change)] = [stray | {"id": f"stray-{row}-{each}"} for each in range(change)]
        offset += change
        truth.append((row + max(0, -change), offset))
    return result, truth


def rows_of(result: AuditResult, kind: str) -> set[int]:
    spans = (span for finding in result.findings if finding.kind == kind for span in finding.rows)
    return {row for first, last in spans for row in range(first, last + 1)}


def shift_error(result: AuditResult, truth: list[tuple[int, int]]) -> float:
    """Rows by which the worst start or end of a shift is out. Infinite if the offsets are not the true ones."""
    found = sorted((*each.rows[0], each.offset) for each in result.findings if each.kind == "shift")
    ends = [row - 1 - max(0, old - new) for (_, old), (row, new) in pairwise(truth)]
    wanted = [(row, end, offset) for (row, offset), end in zip(truth, [*ends, result.rows - 1], strict=True) if offset]
    if [each[2] for each in found] != [each[2] for each in wanted]:
        return np.inf
    return float(np.abs(np.subtract(found, wanted)).max())
