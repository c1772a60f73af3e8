"""A finished audit. It is a stored format, described in docs/audit.md."""

import json
import math
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from inspector.audit.findings import Example, Finding, Kind, Skipped, spans
from inspector.datasets.audits import VERSION, Subject, folder_of
from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.layout import column_names
from inspector.storage import cache
from inspector.storage.atomic import atomic_path
from inspector.text import counted

AUDIO_ONLY = "audio"  # the shape of rows that have no codes
PLACES = 500  # steps in which the page shows where in the store a finding's rows lie


class ColumnUse(BaseModel):
    column: int
    semantic: bool
    vocabulary: int | None
    ids: int  # how many were counted
    used: int
    perplexity: float


class Statistics(BaseModel):
    rows: int
    hours: float
    padding: float | None  # its share of the frames, where rows have a fixed size
    shortest_s: float
    median_s: float
    longest_s: float
    lengths: list[int]  # a histogram, in equal steps from 0 to the longest row of the store
    codebooks: list[ColumnUse]

    @property
    def column_names(self) -> list[str]:
        semantic = sum(use.semantic for use in self.codebooks)
        return [column_names([use.column], semantic) for use in self.codebooks]


class AuditResult(BaseModel):
    inspector_audit: int = VERSION
    path: str
    dataset_version: str
    finished: datetime
    shape: str
    layout: dict[str, Any] | None = None  # None in a result of release 0.1.0
    scope: str  # which rows, in words
    rows: int
    rows_checked: int
    rows_listened: int
    rows_reencoded: int | None = None  # None unless that was asked for
    codec: str | None  # that decoded the rows, if any were listened to
    against: str | None
    findings: list[Finding]
    checks_run: list[Kind] | None = None  # None in a result of release 0.1.0, which kept no such record
    checks_skipped: list[Skipped]
    checks_passed: list[Kind]
    warnings: list[str]  # from opening the dataset
    statistics: Statistics
    by_dataset: dict[str, Statistics]

    @property
    def errors(self) -> int:
        return sum(finding.severity == "error" for finding in self.findings)

    @property
    def headline(self) -> str:
        warnings = len(self.findings) - self.errors
        if self.findings:
            return f"{counted(self.errors, 'error')}, {counted(warnings, 'warning')}"
        return "No faults in what was checked" if self.gaps() or self.rows_checked < self.rows else "No faults"

    @property
    def passed(self) -> list[Kind]:
        """The checks to show as passed: only those that recorded that they ran."""
        return [check for check in self.checks_passed if check in (self.checks_run or ())]

    @property
    def coverage(self) -> list[str]:
        parts = [f"Scanned {self.scope}"]
        if self.shape == AUDIO_ONLY:
            parts = [f"Read the audio of {self.scope}"]
        elif self.rows_listened:
            parts.append(f"listened to {counted(self.rows_listened, 'row')} through {self.codec}")
        else:
            parts.append("listened to none")
        if self.rows_reencoded is not None:
            parts.append(f"re-encoded {counted(self.rows_reencoded, 'row')}")
        if self.against:
            parts.append(f"compared with {self.against}")
        return parts

    def is_of(self, dataset: Dataset) -> bool:
        """Whether it was made of the dataset's present files, in their present layout."""
        return Subject.of(dataset).fits(self.dataset_version, self.shape, self.layout)

    def gaps(self) -> list[tuple[str, str]]:
        """What was not checked, once for each reason: a heading, and the reason."""
        checks = defaultdict(list)
        for each in self.checks_skipped:
            checks[each.partly, each.reason].append(each.check)
        gaps = [
            (f"{'Partly' if partly else 'Not'} checked: {', '.join(names)}", reason)
            for (partly, reason), names in sorted(checks.items(), key=lambda item: item[0][0])
        ]
        if "corrupt" not in [*(self.checks_run or ()), *(each.check for each in self.checks_skipped)]:
            gaps.insert(0, ("Not checked: corrupt", "This audit is older than that check. Run it again."))
        if self.checks_run is None:
            gaps.insert(0, ("Not checked: orphan", "This audit is older than that check. Run it again."))
            if self.checks_passed:
                reason = "These found nothing, but this audit did not record which checks ran. Run it again."
                gaps.append((f"Not confirmed: {', '.join(self.checks_passed)}", reason))
        return gaps

    def places(self, finding: Finding) -> list[tuple[float, float]]:
        """Where the finding's rows lie, as ranges from 0 to 1, rounded outwards to PLACES steps."""
        marked = np.zeros(PLACES, bool)
        for first, last in finding.rows:
            marked[min(first * PLACES // self.rows, PLACES - 1) : math.ceil((last + 1) * PLACES / self.rows)] = True
        return [(first / PLACES, (last + 1) / PLACES) for first, last in spans(np.flatnonzero(marked))]

    def as_json(self) -> str:
        values = self.model_dump(
            exclude={key for key in ("layout", "checks_run", "rows_reencoded") if getattr(self, key) is None}
        )
        values["findings"] = [finding.model_dump(exclude_none=True) for finding in self.findings]
        return json.dumps(values | {"finished": self.finished.isoformat()})


def save(result: AuditResult, dataset: Dataset) -> Path:
    """Replaces the last audit of the same extent, so that a quick audit never replaces a full one."""
    extent = cache.digest(result.scope, result.rows_listened, result.codec, result.against)
    if result.rows_reencoded:
        extent = cache.digest(extent, result.rows_reencoded)
    path = folder_of(dataset) / f"{extent}.json"
    with atomic_path(path) as partial:
        partial.write_text(result.as_json(), encoding="utf-8")
    return path


def damage_by_row(dataset: Dataset) -> dict[int, list[Example]]:
    """What the audits of the dataset, as it is now, found `corrupt`. For each row, the newest that names it counts."""
    folder = folder_of(dataset)
    try:
        files = frozenset((path, path.stat().st_mtime_ns) for path in folder.glob("*.json"))
    except OSError:
        return {}
    return _damage_in(files, Subject.of(dataset)) if files else {}


@lru_cache(8)  # it is asked for with every row that is opened
def _damage_in(files: frozenset[tuple[Path, int]], subject: Subject) -> dict[int, list[Example]]:
    places: dict[int, list[Example]] = {}
    for result in _read([path for path, _ in files]):
        found = defaultdict(list)
        for finding in result.findings:
            if finding.kind == "corrupt" and subject.fits(result.dataset_version, result.shape, result.layout):
                for example in finding.examples:
                    found[example.row].append(example)
        places = found | places
    return dict(places)


def saved(dataset: Dataset) -> list[AuditResult]:
    """The newest first. Any that is damaged, or from a later release, is left out."""
    return _read(list(folder_of(dataset).glob("*.json")))


def current(dataset: Dataset) -> list[AuditResult]:
    return [result for result in saved(dataset) if result.is_of(dataset)]


def _read(paths: list[Path]) -> list[AuditResult]:
    results = []
    for path in paths:
        with suppress(OSError, ValueError):
            results.append(AuditResult.model_validate(json.loads(path.read_bytes())))
    return sorted((it for it in results if it.inspector_audit <= VERSION), key=lambda it: it.finished, reverse=True)
