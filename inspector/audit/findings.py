"""What an audit found, and what it could not check."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from pydantic import BaseModel

from inspector.datasets.audits import Kind, Severity
from inspector.text import listed

RowRange = tuple[int, int]  # the first row and the last

Skippable = Kind | Literal["scan"]  # "scan" stands for rows that no check read
# The title of each kind, in order of rank: a cause comes before what it may explain.
CHECKS: dict[Kind, str] = {
    "shift": "Metadata is shifted",
    "orphan": "Rows with no record",
    "mismatch": "Wrong audio",
    "corrupt": "Damage inside a row",
    "row-count": "Rows and records differ in number",
    "truncated": "Partial last row",
    "unreadable": "Rows that cannot be read",
    "zeros": "Rows never written",
    "empty": "Empty rows",
    "slip": "Ids lost or added",
    "stray": "Stray ids among the audio",
    "unfinished": "Generations that break off",
    "out-of-range": "Values out of range",
    "interior-pad": "Pad inside a row",
    "ragged": "Columns end apart",
    "codebook": "Codebook barely used",
    "channels": "Stereo swapped or collapsed",
    "duplicate": "Identical rows",
    "duration": "Length disagrees with duration",
    "metadata": "Faulty records",
    "source-missing": "Sources that cannot be read",
    "stuck": "Stuck frames",
}
GENERATION_CHECKS = ("slip", "stray", "unfinished")  # they mean nothing for any other store, so it skips none
EXAMPLES = 3
NEARLY_ALL = 0.75  # of the rows: if so many fail, they have one cause


class Example(BaseModel):
    row: int
    at: float = 0.0  # seconds
    until: float | None = None  # where damage ends
    columns: list[int] | None = None  # that are damaged, if that is known


class Finding(BaseModel):
    kind: Kind
    severity: Severity
    rows: list[RowRange]
    message: str
    examples: list[Example] = []  # rows worth hearing, the worst first
    offset: int | None = None  # of a shift: record number minus row
    offsets: list[int] | None = None  # of several shifts in one finding: one for each range of rows
    doubtful: list[RowRange] | None = None  # rows at a shift's edges that may belong on its other side
    columns: list[int] | None = None  # of a codebook

    @property
    def title(self) -> str:
        return CHECKS[self.kind]

    @property
    def count(self) -> int:
        return sum(last - first + 1 for first, last in self.rows)


class Skipped(BaseModel):
    check: Skippable
    reason: str
    partly: bool = False  # it did run, on other rows or columns


@dataclass
class AuditNotes:
    """Each check notes here what it found, and whether it ran."""

    findings: list[Finding] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    _ran: set[Kind] = field(default_factory=set)

    def ran(self, *checks: Kind) -> None:
        """A check is listed as passed only if it has called this."""
        self._ran.update(checks)

    def add(self, kind: Kind, rows: np.ndarray, message: str, severity: Severity = "error") -> Finding:
        """The first of `rows` become the examples, so give the worst first."""
        examples = [Example(row=row) for row in rows[:EXAMPLES].tolist()]
        self.findings.append(
            Finding(kind=kind, severity=severity, rows=spans(rows), message=message, examples=examples)
        )
        return self.findings[-1]

    def skip(self, *checks: Skippable, reason: str, partly: bool = False) -> None:
        self.skipped += [Skipped(check=check, reason=reason, partly=partly) for check in checks]

    def checks_run(self) -> list[Kind]:
        """The checks that ran, in full or in part."""
        ran = self._ran | {each.kind for each in self.findings} | {each.check for each in self.skipped if each.partly}
        return [check for check in CHECKS if check in ran]

    def checks_skipped(self) -> list[Skipped]:
        """The checks that were skipped, and any that noted nothing at all."""
        known = {*GENERATION_CHECKS, *self.checks_run(), *(each.check for each in self.skipped)}
        return self.skipped + [Skipped(check=check, reason="It did not run.") for check in CHECKS if check not in known]

    def checks_passed(self) -> list[Kind]:
        """The checks that ran in full and found nothing."""
        others = {each.kind for each in self.findings} | {each.check for each in self.skipped}
        return [check for check in self.checks_run() if check not in others]

    def ranked(self) -> list[Finding]:
        return sorted(self.findings, key=lambda it: (it.severity != "error", list(CHECKS).index(it.kind)))


def spans(rows: np.ndarray) -> list[RowRange]:
    """Consecutive rows as ranges."""
    if not len(rows):
        return []
    rows = np.sort(rows)
    breaks = np.flatnonzero(np.diff(rows) > 1)
    return list(zip(rows[np.r_[0, breaks + 1]].tolist(), rows[np.r_[breaks, -1]].tolist(), strict=True))


def spans_text(rows: list[RowRange], limit: int = 6) -> str:
    return listed((str(first) if first == last else f"{first}-{last}" for first, last in rows), limit)


def describe_damage(place: Example, semantic_columns: int) -> str:
    """Codebooks count from zero, after the semantic columns."""
    where = f"damage from {place.at:.1f} s to {place.until:.1f} s"
    if not place.columns:
        return where
    codebooks = spans_text(spans(np.array(place.columns) - semantic_columns))
    return f"{where}, in {'codebooks' if len(place.columns) > 1 else 'codebook'} {codebooks}"


def spread(total: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced indices below `total`, from the first to the last."""
    return np.linspace(0, total - 1, min(most, total)).round().astype(np.int64)
