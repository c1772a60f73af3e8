"""What a visitor's Audit tab is open on, and what the page is told of its audits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from inspector.audit.findings import Example, Kind, Severity
from inspector.audit.journal import unfinished
from inspector.audit.results import AuditResult, Statistics, saved
from inspector.datasets.dataset import Dataset
from inspector.errors import InspectorError
from inspector.models.specs import ModelSpec
from inspector.settings import ASSETS
from inspector.ui.wording import all_for_page, for_page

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


class SavedInfo(TypedDict):
    id: str
    finished: str
    coverage: list[str]  # no two audits of a store have the same, as the later replaces the earlier
    outdated: bool


class ResultInfo(TypedDict):
    id: str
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
    warnings: tuple[str, ...]
    statistics: Statistics
    by_dataset: dict[str, Statistics]


class AuditInfo(TypedDict):
    name: str
    version: str  # changes with its files and its layout
    codec: str | None
    rows: int
    hasCodes: bool
    others: list[str]  # the datasets that it may be compared with
    planted: bool  # whether it is the demo with planted faults
    unfinished: bool  # whether an audit has begun and not ended
    saved: list[SavedInfo]  # the newest first
    result: ResultInfo | None


@dataclass
class AuditView:
    name: str = ""
    dataset: Dataset | None = None
    codec: ModelSpec | None = None
    link: Mapping[str, str] = field(default_factory=dict)  # opens the dataset with its corrections

    def opened(self) -> Dataset:
        if self.dataset is None:
            raise InspectorError("No dataset is open. Pick one, or type its path.")
        return self.dataset

    def result(self, which: str) -> AuditResult:
        """The audit with this id. With none, it is the newest; one that is outdated counts only if all are."""
        dataset = self.opened()
        results = [result for result in saved(dataset) if which in ("", result_id(result))]
        if not results:
            raise InspectorError("That audit is no longer there. Run another.")
        return next((result for result in results if result.is_of(dataset)), results[0])

    def describe(self, which: str, datasets: Iterable[str]) -> AuditInfo:
        dataset = self.opened()
        results = saved(dataset)
        return {
            "name": self.name,
            "version": dataset.version,
            "codec": self.codec.label if self.codec else None,
            "rows": len(dataset),
            "hasCodes": dataset.has_codes,
            "others": [name for name in datasets if name != self.name],
            "planted": Path(dataset.path).parent == ASSETS / FAULTS_DEMO,
            "unfinished": bool(unfinished(dataset)),
            "saved": [_list(result, dataset) for result in results],
            "result": _describe(self.result(which), dataset) if results else None,
        }


def result_id(result: AuditResult) -> str:
    """Names an audit in a link: when it finished, in UTC, to the millisecond."""
    return result.finished.strftime("%Y%m%d-%H%M%S-%f")[:-3]


def _list(result: AuditResult, dataset: Dataset) -> SavedInfo:
    finished, outdated = result.finished.isoformat(), not result.is_of(dataset)
    return {"id": result_id(result), "finished": finished, "coverage": result.coverage, "outdated": outdated}


def _describe(result: AuditResult, dataset: Dataset) -> ResultInfo:
    findings = [
        FindingInfo(
            kind=finding.kind,
            severity=finding.severity,
            title=finding.title,
            message=for_page(finding.message),
            count=finding.count,
            rows=finding.rows[:MOST_SPANS],
            more=len(finding.rows) > MOST_SPANS,
            places=result.places(finding),
            examples=finding.examples,
        )
        for finding in result.findings
    ]
    return {
        "id": result_id(result),
        "headline": result.headline,
        "outdated": not result.is_of(dataset),
        "scope": result.scope,
        "isWhole": result.rows_checked == result.rows,
        "rows": result.rows,
        "coverage": result.coverage,
        "findings": findings,
        "gaps": [(heading, for_page(reason)) for heading, reason in result.gaps()],
        "checks_run": result.checks_run,
        "checks_passed": result.passed,
        "warnings": all_for_page(result.warnings),
        "statistics": result.statistics,
        "by_dataset": result.by_dataset,
    }
