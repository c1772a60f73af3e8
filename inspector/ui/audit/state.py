"""What a visitor's Audit tab is open on, and what the page is told of its audits."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from inspector.audit.findings import Example, Kind, Severity
from inspector.audit.journal import unfinished
from inspector.audit.results import AuditResult, Statistics, saved, version_of
from inspector.datasets.dataset import Dataset
from inspector.errors import InspectorError
from inspector.models.specs import ModelSpec
from inspector.settings import ASSETS

FAULTS_DEMO = "demo-faults"
MOST_SPANS = 200  # ranges of a finding's rows that go into a link


class FindingInfo(TypedDict):
    kind: str
    severity: Severity
    title: str
    message: str
    count: int  # of rows
    rows: list[tuple[int, int]]
    more: bool  # whether `rows` was cut short
    places: list[tuple[float, float]]
    examples: list[Example]


class ResultInfo(TypedDict):
    headline: str
    outdated: bool
    scope: str
    isWhole: bool  # whether it read every row
    rows: int
    coverage: list[str]
    findings: list[FindingInfo]
    gaps: list[tuple[str, str]]
    checks_run: list[Kind] | None
    checks_passed: list[Kind]
    warnings: list[str]
    statistics: Statistics
    by_dataset: dict[str, Statistics]


class AuditInfo(TypedDict):
    name: str
    codec: str | None
    rows: int
    hasCodes: bool
    others: list[str]  # the datasets that it may be compared with
    planted: bool  # whether it is the demo with planted faults
    unfinished: bool  # whether an audit has begun and not ended
    saved: list[tuple[str, str]]  # when each audit finished, and which rows it covered
    result: ResultInfo | None


@dataclass
class AuditView:
    name: str = ""
    dataset: Dataset | None = None
    codec: ModelSpec | None = None

    def opened(self) -> Dataset:
        if self.dataset is None:
            raise InspectorError("No dataset is open. Pick one, or type its path.")
        return self.dataset

    def result(self, which: int) -> AuditResult:
        results = saved(self.opened())
        if which >= len(results):
            raise InspectorError("That audit is no longer there. Run another.")
        return results[which]

    def describe(self, which: int, datasets: Iterable[str]) -> AuditInfo:
        dataset = self.opened()
        results = saved(dataset)
        return {
            "name": self.name,
            "codec": self.codec.label if self.codec else None,
            "rows": len(dataset),
            "hasCodes": dataset.has_codes,
            "others": [name for name in datasets if name != self.name],
            "planted": Path(dataset.path).parent == ASSETS / FAULTS_DEMO,
            "unfinished": bool(unfinished(dataset)),
            "saved": [(result.finished.isoformat(), result.scope) for result in results],
            "result": _describe(results[which], dataset) if which < len(results) else None,
        }


def _describe(result: AuditResult, dataset: Dataset) -> ResultInfo:
    findings = [
        FindingInfo(
            kind=finding.kind,
            severity=finding.severity,
            title=finding.title,
            message=finding.message,
            count=finding.count,
            rows=finding.rows[:MOST_SPANS],
            more=len(finding.rows) > MOST_SPANS,
            places=result.places(finding),
            examples=finding.examples,
        )
        for finding in result.findings
    ]
    return {
        "headline": result.headline,
        "outdated": result.dataset_version != version_of(dataset),
        "scope": result.scope,
        "isWhole": result.rows_checked == result.rows,
        "rows": result.rows,
        "coverage": result.coverage,
        "findings": findings,
        "gaps": result.gaps(),
        "checks_run": result.checks_run,
        "checks_passed": result.passed,
        "warnings": result.warnings,
        "statistics": result.statistics,
        "by_dataset": result.by_dataset,
    }
