"""Which record belongs to which row."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from inspector.audit.findings import EXAMPLES, AuditNotes, Example, Finding, spread
from inspector.datasets.metadata.metadata import Metadata
from inspector.storage.locations import base_name
from inspector.text import counted

REACH = 16  # records to try on each side
FEWEST_ROWS = 3  # in a shift; fewer rows were swapped
MOST_LISTED = 50
NO_RECORD = -1


@dataclass(frozen=True)
class Stretch:
    """Rows whose records are off by a constant. A row between two stretches has no record."""

    first: int
    last: int
    offset: int  # record number minus row
    slack: int = 0  # rows by which `first` may be out

    def within(self, records: int) -> tuple[int, int]:
        """The first and the last of its rows that have a record, if the metadata holds `records` of them."""
        return max(self.first, -self.offset), max(-1, min(self.last, records - 1 - self.offset))


def records_of(pairing: list[Stretch], rows: np.ndarray) -> np.ndarray:
    """The record number of each of these ascending rows; negative for a row that has none."""
    records = np.full_like(rows, NO_RECORD)
    bounds = np.searchsorted(rows, np.array([(each.first, each.last + 1) for each in pairing], rows.dtype))
    for each, (first, stop) in zip(pairing, bounds, strict=True):
        records[first:stop] = rows[first:stop] + each.offset
    return records


def doubtful_rows(pairing: list[Stretch], records: int, fits: Callable[[int, int], bool | None]) -> np.ndarray:
    """The rows that would change their records if an edge between two stretches moved as far as the rows allow."""

    def may_fit(row: int, offset: int) -> bool:
        return 0 <= row + offset < records and fits(row, row + offset) is not False

    rows = []
    for before, after in pairwise(pairing):
        if before.offset == after.offset:
            continue
        for step in range(before.last - before.first + 1):
            if not may_fit(after.first - 1 - step, after.offset):
                break
            rows.append(before.last - step)
        for step in range(after.last - after.first + 1):
            if not may_fit(before.last + 1 + step, before.offset):
                break
            rows.append(after.first + step)
    return np.unique(np.array(rows, np.int64))


def note_shifts(notes: AuditNotes, pairing: list[Stretch], metadata: Metadata, rows: int) -> None:
    shifted = [index for index, each in enumerate(pairing) if each.offset]
    for index in shifted[:MOST_LISTED]:
        notes.findings.append(_shift(pairing, index, metadata, rows))
    if rest := [pairing[index] for index in shifted[MOST_LISTED:]]:
        message = (
            f"The offset changes {counted(len(rest), 'more time')}, and ends at {rest[-1].offset:+}. Clips that "
            "failed were probably left out of only one of the two files. Use --rows to list these shifts."
        )
        spans, offsets = [(each.first, each.last) for each in rest], [each.offset for each in rest]
        notes.findings.append(Finding(kind="shift", severity="error", rows=spans, message=message, offsets=offsets))


def _shift(pairing: list[Stretch], index: int, metadata: Metadata, rows: int) -> Finding:
    stretch, following = pairing[index], pairing[index + 1 : index + 2]
    first, last = stretch.within(len(metadata))
    extent = f"From row {first:,} on" if stretch.last == rows - 1 else f"From row {first:,} to row {last:,}"
    extent = f"In row {first:,}" if first == last else extent
    place = "there" if index or not stretch.first else "there or earlier"
    message = (
        f"{extent}, row i matches record i{stretch.offset:+}: "
        f"{_cause(stretch.offset - (pairing[index - 1].offset if index else 0))} {place}. "
        f"Look before line {metadata[first + stretch.offset].line:,} of {base_name(metadata.location)}."
    )
    if stretch.slack > 2:
        message += f" The rows around the start do not tell, so it may be out by {stretch.slack:,}."
    if following and not following[0].offset:
        message += f" It is cancelled at row {following[0].first:,}, where {_cause(-stretch.offset)}."
    examples = [Example(row=row) for row in (first + spread(last - first + 1, EXAMPLES)).tolist()]
    return Finding(
        kind="shift", severity="error", rows=[(first, last)], message=message, offset=stretch.offset, examples=examples
    )


def _cause(change: int) -> str:
    records = "a record is" if abs(change) == 1 else f"{abs(change):,} records are"
    return f"{records} probably {'missing' if change < 0 else 'in excess'}"
