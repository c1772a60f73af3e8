"""The checks `orphan` and `row-count`: which rows have no record of their own."""

import numpy as np

from inspector.audit.findings import AuditNotes, Finding, spans
from inspector.audit.pairing.realign import Fits
from inspector.audit.pairing.shifts import FEWEST_ROWS, MOST_LISTED, Stretch, records_of
from inspector.datasets.metadata.metadata import Metadata
from inspector.storage.locations import base_name
from inspector.text import counted


def orphans_of(pairing: list[Stretch], whole: Stretch, records: int, fits: Fits) -> tuple[np.ndarray, bool]:
    """The rows that the pairing leaves without a record, and whether those are all.

    If a record is lost and nothing shows where, it is the last row that is left over. That row has its record all the
    same, one line early. So rows past the last record count only if the rows before them are seen to fit.
    """
    paired = [(first, last) for first, last in (each.within(records) for each in pairing) if first <= last]
    starts = [whole.first, *(last + 1 for _, last in paired)]
    stops = [*(first for first, _ in paired), whole.last + 1]
    gaps = [np.arange(start, stop) for start, stop in zip(starts, stops, strict=True)]
    last_paired = np.arange(max(0, starts[-1] - FEWEST_ROWS), starts[-1])
    pairs = zip(last_paired.tolist(), records_of(pairing, last_paired).tolist(), strict=True)
    if len(gaps[-1]) and records and not any(fits(row, record) for row, record in pairs if record >= 0):
        return np.concatenate([gaps[-1][:0], *gaps[:-1]]), False
    return np.concatenate(gaps), True


def note_orphans(
    notes: AuditNotes, orphans: np.ndarray, pairing: list[Stretch], metadata: Metadata, fits: Fits
) -> None:
    if not len(orphans):
        return
    first, name = int(orphans[0]), base_name(metadata.location)
    (previous,) = records_of(pairing, np.array([first - 1])).tolist()
    place = f"after line {metadata[previous].line:,} of {name}" if previous >= 0 else f"before the others in {name}"
    given = "" if first >= len(metadata) else ", so the row now has another row's record"
    message = (
        f"{counted(len(orphans), 'row')} with no record of {'its' if len(orphans) == 1 else 'their'} own. The record "
        f"of row {first:,} should come {place}{given}. The record was probably deleted, moved or never written."
    )
    runs = spans(orphans)[:MOST_LISTED]
    unsure = next((run[0] for run in runs if _may_slide(run, pairing, len(metadata), fits)), None)
    if unsure is not None:
        message += f" Row {unsure:,} cannot be told from the rows beside it, so it may be one of those."
    notes.add("orphan", orphans, message)


def _may_slide(run: tuple[int, int], pairing: list[Stretch], records: int, fits: Fits) -> bool:
    """Whether a run of orphans may as well begin a row earlier or later."""
    first, last = run
    before, after = records_of(pairing, np.array([first - 1, last + 1])).tolist()
    return any(
        0 <= record < records and fits(row, record) is not False for row, record in ((last, before), (first, after))
    )


def note_row_count(notes: AuditNotes, rows: int, metadata: Metadata, orphans: np.ndarray) -> None:
    """The finding names only the orphans past the last record: other rows there have records, shifted up."""
    notes.ran("row-count")
    if rows != len(metadata):
        message = (
            f"The store has {counted(rows, 'row')} and {base_name(metadata.location)} has "
            f"{counted(len(metadata), 'record')}. They come from different runs, one was cut short, or a clip that "
            "failed was left out of only one."
        )
        beyond = spans(orphans[orphans >= len(metadata)])
        notes.findings.append(Finding(kind="row-count", severity="error", rows=beyond, message=message))
