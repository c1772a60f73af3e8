"""Turns what the scan saw into findings: faulty rows, and identical ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from inspector.audit.findings import AuditNotes, Example, Kind, Severity
from inspector.audit.rows import kernel
from inspector.audit.rows.scan import Scan, as_integers
from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.layout import Layout, column_names
from inspector.datasets.streams.loops import STUCK_SECONDS
from inspector.errors import InspectorError
from inspector.storage.locations import shown
from inspector.text import counted, listed

NO_CODES = "No row that was read holds any codes."

FaultPlace = tuple[int, str]  # a frame, and what is there


@dataclass(frozen=True)
class _Fault:
    flag: int  # that the kernel sets on such a row
    meaning: str  # follows "3 rows"
    cause: str
    locate: Callable[[np.ndarray, kernel.Rules, Layout], FaultPlace] | None = None
    severity: Severity = "error"


def _stray(frames: np.ndarray, rules: kernel.Rules, layout: Layout) -> FaultPlace:
    if frames.dtype.kind == "f":
        frame, column = np.argwhere(~np.isfinite(frames))[0]
        return frame, f"frame {frame}, {layout.column_name(column)} holds {frames[frame, column]}"
    is_pad = (frames == rules.pad) & rules.has_pad & (np.arange(frames.shape[1]) >= rules.first_code)
    frame, column = np.argwhere(_outside(frames, rules) & ~is_pad)[0]
    first, size = rules.offsets[column], rules.sizes[column]
    held = f"frame {frame}, {layout.column_name(column)} holds {frames[frame, column]}"
    return frame, f"{held}, outside {first}–{first + size - 1}"


def _pad(frames: np.ndarray, rules: kernel.Rules, layout: Layout) -> FaultPlace:
    outside = _outside(frames, rules)
    frame, column = np.argwhere(outside & (frames == rules.pad) if rules.pad in frames[outside] else outside)[0]
    return frame, f"the first is at frame {frame}, {layout.column_name(column)}"


def _early_end(frames: np.ndarray, rules: kernel.Rules, layout: Layout) -> FaultPlace:
    ends = [np.flatnonzero(~column).max(initial=-1) + 1 for column in _outside(frames, rules).T]
    column = int(np.argmin(ends))
    if ends[column] == len(frames):
        return 0, "a semantic column goes on after the codebooks"
    return ends[column], f"{layout.column_name(column)} ends after {ends[column]} of {len(frames)} frames"


def _repetition(frames: np.ndarray, rules: kernel.Rules, layout: Layout) -> FaultPlace:
    first, stop, period = kernel.stuck_span(as_integers(frames), len(frames), rules)
    return first, f"{'one frame' if period == 1 else f'a cycle of {period} frames'} fills frames {first}–{stop - 1}"


def _outside(frames: np.ndarray, rules: kernel.Rules) -> np.ndarray:
    ids = frames.astype(np.int64) - rules.offsets
    return (rules.sizes > 0) & ((ids < 0) | (ids >= rules.sizes))


FAULTS: dict[Kind, _Fault] = {
    "unreadable": _Fault(kernel.UNREADABLE, "that cannot be read", "Write or copy the store again"),
    "zeros": _Fault(
        kernel.ZEROS,
        "of zeros, throughout or at the end",
        "The file was probably allocated, and a worker died before it got there",
    ),
    "empty": _Fault(kernel.EMPTY, "with no frames, only pad", "The clip was probably empty, or failed to load"),
    "out-of-range": _Fault(
        kernel.OUT_OF_RANGE,
        "with values that no codec gives",
        "A few suggest damage or an overflow; many, a wrong codebook size, offset, pad or dtype",
        _stray,
    ),
    "interior-pad": _Fault(
        kernel.INTERIOR_PAD,
        "with the pad before the end",
        "Padded chunks were probably joined, or a short row was written over a longer one",
        _pad,
    ),
    "ragged": _Fault(
        kernel.RAGGED,
        "whose columns end at different frames",
        "The columns probably come from different runs, or are stored with delays (see --delays)",
        _early_end,
    ),
    "stuck": _Fault(
        kernel.STUCK,
        f"in which a frame or a short cycle repeats for {STUCK_SECONDS} s or more, or throughout",
        "Silence does this, and so does an encoder that was fed NaN",
        _repetition,
        "warning",
    ),
}


def note_row_faults(notes: AuditNotes, dataset: Dataset, scan: Scan) -> None:
    # A file of nothing but zeros shows no pad, so 0 is assumed to be it.
    is_blank = dataset.layout.pad == 0 and dataset.basis.get("pad") != "stated" and not scan.written.any()
    flags = {"zeros": kernel.ZEROS | kernel.EMPTY, "empty": 0} if is_blank else {}
    for kind, fault in FAULTS.items():
        if len(rows := scan.rows[scan.having(flags.get(kind, fault.flag))]):
            frame, detail = _first_place(dataset, int(rows[0]), fault, scan.rules)
            message = f"{counted(len(rows), 'row')} {fault.meaning}.{detail} {fault.cause}."
            finding = notes.add(kind, rows, message, fault.severity)
            finding.examples[0] = Example(row=int(rows[0]), at=frame / dataset.layout.frame_rate)
    notes.ran("unreadable")
    if not scan.having(kernel.UNREADABLE).all():
        notes.ran("zeros", "empty")
    if scan.written.any():
        notes.ran("stuck")
        _note_checked_columns(notes, dataset, scan.rules)
    else:
        notes.skip("out-of-range", "interior-pad", "ragged", "stuck", reason=NO_CODES)


def _first_place(dataset: Dataset, row: int, fault: _Fault, rules: kernel.Rules) -> FaultPlace:
    try:
        frames = dataset.frames(row)
    except InspectorError as error:
        return 0, f" {error}"
    if fault.locate is None:
        return 0, ""
    frame, detail = fault.locate(frames, rules, dataset.layout)
    return int(frame), f" In row {row:,}, {detail}."


def _note_checked_columns(notes: AuditNotes, dataset: Dataset, rules: kernel.Rules) -> None:
    """Notes which checks of ids could run. They need a known vocabulary, and some a pad outside it."""
    layout = dataset.layout
    pad_checks: list[Kind] = ["interior-pad", "ragged"]
    if layout.holds_floats:
        notes.ran("out-of-range")
        return notes.skip(*pad_checks, "codebook", reason="The store holds floats, and not ids.")
    if not rules.has_pad:
        notes.skip(*pad_checks, reason="The layout has no pad.")
        pad_checks = []
    elif 0 <= rules.pad - rules.offsets[-1] < rules.sizes[-1]:
        notes.skip(*pad_checks, reason=f"The pad, {rules.pad}, is also a real id.")
        pad_checks = []
    if rules.sizes.any():
        notes.ran("out-of-range", *pad_checks)
    if unknown := np.flatnonzero(rules.sizes == 0).tolist():
        flag = "--codebook-size" if unknown[-1] >= layout.semantic_columns else "--semantic-size"
        reason = (
            f"The vocabulary is unknown for {column_names(unknown, layout.semantic_columns)}. State it with {flag}."
        )
        notes.skip("out-of-range", *pad_checks, reason=reason, partly=len(unknown) < layout.columns)


def note_duplicates(notes: AuditNotes, dataset: Dataset, scan: Scan) -> None:
    if not scan.written.any():
        return notes.skip("duplicate", reason=NO_CODES)
    notes.ran("duplicate")
    ordered = scan.summaries["hash"][scan.written]
    ordered.sort()
    repeated = _among(scan, ordered[1:][ordered[1:] == ordered[:-1]])
    silent = _may_be_silence(scan)
    causes: list[tuple[np.ndarray, Severity, str]] = [
        (repeated & ~silent, "error", "A clip was listed twice, or a shard was written twice"),
        (repeated & silent, "warning", "They are stuck nearly throughout, or very short, so they may be silence"),
    ]
    for chosen, severity, cause in causes:
        if len(rows := scan.rows[chosen]):
            hashes = scan.summaries["hash"][chosen]
            sets = len(np.unique(hashes))
            example = listed(rows[hashes == hashes[0]][:6].tolist())
            if sets > 1:
                example += ", for one"
            message = f"{len(rows):,} rows, in {counted(sets, 'set')}, are identical: rows {example}. {cause}."
            notes.add("duplicate", rows, message, severity)


# Run in this order after the scan. A check that needs the rows, or what the scan saw of them, is added here.
ROW_CHECKS = (note_row_faults, note_duplicates)


def note_leaks(notes: AuditNotes, scan: Scan, other: Dataset, theirs: Scan) -> None:
    """Notes the rows that another dataset has too."""
    leaked = _among(scan, np.sort(theirs.summaries["hash"][theirs.written]))
    if len(rows := scan.rows[leaked]):
        twin = theirs.rows[theirs.summaries["hash"] == scan.summaries["hash"][leaked][0]][0]
        message = (
            f"{counted(len(rows), 'row')} also in {shown(other.path)}: row {rows[0]:,} is its row {twin:,}. "
            "If one trains and the other validates, this is a leak."
        )
        notes.add("duplicate", rows, message, "warning" if _may_be_silence(scan)[leaked].all() else "error")


def _may_be_silence(scan: Scan) -> np.ndarray:
    return scan.having(kernel.STILL) | (scan.summaries["frames"] < kernel.SHORTEST_STUCK)


def _among(scan: Scan, ordered: np.ndarray) -> np.ndarray:
    """[n] whether a row's hash is one of these."""
    if not len(ordered):
        return np.zeros(len(scan.rows), bool)
    hashes = scan.summaries["hash"]
    return scan.written & (ordered.take(np.searchsorted(ordered, hashes), mode="clip") == hashes)
