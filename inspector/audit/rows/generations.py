"""The checks of a language model's rows: slips, strays, missing ends and loops."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from inspector.audit.findings import AuditNotes, Example, Kind, Severity
from inspector.audit.rows import kernel
from inspector.audit.rows.scan import Scan
from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.layout import BadRow
from inspector.datasets.streams.loops import STUCK_SECONDS, find_loop
from inspector.datasets.streams.rows import convention_of, holds_generations, read_row
from inspector.jobs import Job
from inspector.text import counted

MOST_EXAMPLES = 100  # places for each finding

# What follows "3 rows", the likely cause, and the severity.
MEANINGS: dict[Kind, tuple[str, str, Severity]] = {
    "slip": (
        "in which ids were lost or added inside a frame",
        "The rest is noise, until --on-invalid resync finds the frame again",
        "error",
    ),
    "stray": (
        "with text or special ids among the audio",
        "The model left its audio vocabulary; masking the other logits prevents that",
        "error",
    ),
    "unfinished": (
        "with no end id, or with a partial last frame",
        "Generation probably ran into its limit of tokens",
        "warning",
    ),
    "stuck": (
        f"in which a frame or a phrase repeats for {STUCK_SECONDS} s or more",
        "Silence does this, and so does a model that loops; a repetition penalty may help",
        "warning",
    ),
}


class _Place(NamedTuple):
    row: int
    at: float
    message: str


def note_generations(notes: AuditNotes, dataset: Dataset, scan: Scan, job: Job) -> None:
    """Runs before the other checks of rows, and takes from the scan the faults that it explains better."""
    if not holds_generations(dataset.store):
        return
    places: dict[str, list[_Place]] = defaultdict(list)
    faults = scan.summaries["faults"]
    for index in np.flatnonzero(~scan.having(kernel.UNREADABLE)).tolist():
        job.step("Checking the generations", index / len(scan.rows))
        try:
            found = _places_in(dataset, int(scan.rows[index]))
        except BadRow:
            continue
        for kind, each in found.items():
            places[kind] += each if len(places[kind]) < MOST_EXAMPLES else each[:1]
        if "slip" in found or "stray" in found:
            faults[index] &= ~np.uint8(kernel.OUT_OF_RANGE | kernel.INTERIOR_PAD | kernel.RAGGED)
        if "stuck" in found:
            faults[index] &= ~np.uint8(kernel.STUCK)

    for kind, (meaning, cause, severity) in MEANINGS.items():
        if own := places[kind]:
            rows = np.unique([place.row for place in own])
            message = f"{counted(len(rows), 'row')} {meaning}. In row {own[0].row:,}, {own[0].message}. {cause}."
            finding = notes.add(kind, rows, message, severity)
            finding.examples = [Example(row=place.row, at=place.at) for place in own[:MOST_EXAMPLES]]
    _note_checks(notes, dataset)


def _places_in(dataset: Dataset, row: int) -> dict[str, list[_Place]]:
    layout = dataset.layout
    reading = read_row(dataset.store, layout, row, "resync")
    places = defaultdict(list)
    for fault in reading.faults:
        places[fault.kind].append(_Place(row, fault.at, fault.message))
    codes = reading.frames[:, layout.semantic_columns :] if layout.semantic_columns < layout.columns else reading.frames
    if loop := find_loop(codes, round(STUCK_SECONDS * layout.frame_rate)):
        first, stop, period = (frames / layout.frame_rate for frames in loop)
        phrase = f"a phrase of {period:.2f} s comes {(stop - first) / period:.1f} times"
        what = "one frame repeats" if loop.period == 1 else phrase
        places["stuck"].append(_Place(row, first, f"{what}, from {first:.1f} s to {stop:.1f} s"))
    return places


def _note_checks(notes: AuditNotes, dataset: Dataset) -> None:
    """A slip and a stray belong to flat rows, whose offsets set audio apart from text."""
    convention = convention_of(dataset.store, dataset.layout)
    if convention.stored.end_id is not None or convention.stored.offsets:
        notes.ran("unfinished")
    if not convention.stored.offsets:
        return
    notes.ran("stray")
    if convention.shows_slots:
        notes.ran("slip")
    elif convention.stored.columns > 1:
        notes.skip("slip", reason="The slots share one range of ids, so an id does not show which slot it is for.")
