"""Audits belong to the server, so that one goes on when its page is closed, and every page can follow it."""

import logging
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inspector.audit.journal import unfinished
from inspector.audit.results import AuditResult, folder_of, saved, version_of
from inspector.datasets.dataset import Dataset
from inspector.errors import Cancelled, InspectorError, cause
from inspector.jobs import Background, Job
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec
from inspector.settings import ASSETS
from inspector.ui.polling import POLL_SECONDS

if TYPE_CHECKING:
    from inspector.audit.run import AuditPlan

FAULTS_DEMO = "demo-faults"
MOST_SPANS = 200  # of a finding, that go into a link

log = logging.getLogger(__name__)


class Audits:
    """The latest audit of each store."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._lock = runner, threading.Lock()
        self._tasks: dict[Path, Background[None]] = {}

    def of(self, dataset: Dataset) -> Background[None] | None:
        return self._tasks.get(folder_of(dataset))

    def start(self, dataset: Dataset, plan: "AuditPlan") -> None:
        from inspector.audit.run import audit  # imports numba, which would slow the start

        def work(job: Job) -> None:
            try:
                audit(dataset, plan, self._runner, job)
            except (Cancelled, InspectorError):
                raise
            except Exception as error:
                log.exception("An audit failed")
                raise InspectorError(f"Inspector has a bug ({cause(error)}). Please report it, with the log.") from None

        with self._lock:
            if (task := self.of(dataset)) and not task.finished:
                raise InspectorError("This dataset is being audited already. Wait for that, or cancel it.")
            self._tasks[folder_of(dataset)] = Background(work)


@dataclass
class AuditView:
    """What one visitor's Audit tab is on."""

    name: str = ""
    dataset: Dataset | None = None
    codec: ModelSpec | None = None
    audits: Audits | None = None

    def opened(self) -> Dataset:
        if self.dataset is None:
            raise InspectorError("No dataset is open. Pick one, or type its path.")
        return self.dataset

    def task(self) -> Background[None] | None:
        return self.audits.of(self.opened()) if self.audits else None

    def progress(self) -> dict[str, Any]:
        task = self.task()
        if task and not task.wait(POLL_SECONDS):
            return {"progress": dict(zip(("doing", "done"), task.progress, strict=True))}
        error = task and task.error
        return {
            "progress": None,
            "error": str(error) if isinstance(error, InspectorError) else None,
            "unfinished": bool(unfinished(self.opened())),
        }

    def result(self, which: int) -> AuditResult:
        if which >= len(results := saved(self.opened())):
            raise InspectorError("That audit is no longer there. Run another.")
        return results[which]

    def describe(self, which: int) -> dict[str, Any]:
        dataset = self.opened()
        results = saved(dataset)
        return {
            "name": self.name,
            "codec": self.codec and self.codec.label,
            "rows": len(dataset),
            "planted": Path(dataset.path).parent == ASSETS / FAULTS_DEMO,
            "saved": [{"finished": it.finished.isoformat(), "scope": it.scope} for it in results],
            "result": _describe(results[which], dataset) if which < len(results) else None,
        }


def _describe(result: AuditResult, dataset: Dataset) -> dict[str, Any]:
    findings = [
        finding.model_dump(exclude={"rows"})
        | {"title": finding.title, "count": finding.count, "places": result.places(finding)}
        | {"rows": finding.rows[:MOST_SPANS], "more": len(finding.rows) > MOST_SPANS}
        for finding in result.findings
    ]
    return result.model_dump(exclude={"findings", "finished"}) | {
        "findings": findings,
        "headline": result.headline,
        "coverage": result.coverage,
        "gaps": result.gaps(),
        "checks_passed": result.passed,
        "outdated": result.dataset_version != version_of(dataset),
    }
