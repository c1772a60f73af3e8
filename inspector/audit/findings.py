"""What an audit found, and what it could not check."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from pydantic import BaseModel

from inspector.text import listed

Severity = Literal["error", "warning"]
RowRange = tuple[int, int]  # the first row and the last

# Each kind of finding is also a check. In order of rank: a cause comes before what it may explain.
CHECKS = {
    "shift": "Metadata is shifted",
    "orphan": "Rows with no record",
    "mismatch": "Wrong audio",
    "row-count": "Rows and records differ in number",
    "truncated": "Partial last row",
    "unreadable": "Rows that cannot be read",
    "zeros": "Rows never written",
    "empty": "Empty rows",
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
EXAMPLES = 3
NEARLY_ALL = 0.75  # of the rows: so many do not fail one by one


class Example(BaseModel):
    row: int
    at: float = 0.0  # seconds


class Finding(BaseModel):
    kind: str
    severity: Severity
    rows: list[RowRange]
    message: str
    examples: list[Example] = []  # rows worth hearing, the worst first
    offset: int | None = None  # of a shift: record number minus row
    columns: list[int] | None = None  # of a codebook

    @property
    def title(self) -> str:
        return CHECKS.get(self.kind, self.kind)

    @property
    def count(self) -> int:
        return sum(last - first + 1 for first, last in self.rows)


class Skipped(BaseModel):
    check: str
    reason: str
    partly: bool = False  # it did run, on other rows or columns


@dataclass
class AuditNotes:
    """What the checks write to."""

    findings: list[Finding] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    _ran: set[str] = field(default_factory=set)

    def ran(self, *checks: str) -> None:
        """No check passes without this."""
        self._ran.update(checks)

    def add(self, kind: str, rows: np.ndarray, message: str, severity: Severity = "error") -> Finding:
        """The first rows are the examples."""
        examples = [Example(row=row) for row in rows[:EXAMPLES].tolist()]
        self.findings.append(
            Finding(kind=kind, severity=severity, rows=spans(rows), message=message, examples=examples)
        )
        return self.findings[-1]

    def skip(self, *checks: str, reason: str, partly: bool = False) -> None:
        self.skipped += [Skipped(check=check, reason=reason, partly=partly) for check in checks]

    def checks_run(self) -> list[str]:
        """In full or in part."""
        ran = self._ran | {each.kind for each in self.findings} | {each.check for each in self.skipped if each.partly}
        return [check for check in CHECKS if check in ran]

    def checks_skipped(self) -> list[Skipped]:
        """With any check that left no word of itself."""
        known = {*self.checks_run(), *(each.check for each in self.skipped)}
        return self.skipped + [Skipped(check=check, reason="It did not run.") for check in CHECKS if check not in known]

    def checks_passed(self) -> list[str]:
        """Those that ran in full and found nothing."""
        others = {each.kind for each in self.findings} | {each.check for each in self.skipped}
        return [check for check in self.checks_run() if check not in others]

    def ranked(self) -> list[Finding]:
        return sorted(self.findings, key=lambda it: (it.severity != "error", list(CHECKS).index(it.kind)))


def spans(rows: np.ndarray) -> list[RowRange]:
    if not len(rows := np.sort(rows)):
        return []
    breaks = np.flatnonzero(np.diff(rows) > 1)
    return list(zip(rows[np.r_[0, breaks + 1]].tolist(), rows[np.r_[breaks, -1]].tolist(), strict=True))


def spans_text(rows: list[RowRange], limit: int = 6) -> str:
    return listed((str(first) if first == last else f"{first}-{last}" for first, last in rows), limit)


def spread(total: int, most: int) -> np.ndarray:
    """Evenly spaced indices below `total`, with the first and the last."""
    return np.linspace(0, total - 1, min(most, total)).round().astype(np.int64)
