"""The files that a user asks for. They are checked before the work, and written after it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from inspector.datasets.dataset import Dataset
from inspector.datasets.search.scores import VERSION_KEY
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.models.runtime.runner import Runner
from inspector.scoring.run import ScoreResult
from inspector.storage.atomic import atomic_path
from inspector.text import listed


@dataclass(frozen=True)
class Outputs:
    table: Path | None = None
    report: Path | None = None
    by: Sequence[str] = ()  # the fields that the report is split by

    def check(self, dataset: Dataset, job: Job) -> None:
        if self.table and self.table.suffix.lower() != ".parquet":
            raise InspectorError(f"{self.table}: scores are written as Parquet. End its name in .parquet.")
        if self.table and self.table.exists() and not _holds_scores(self.table):
            raise InspectorError(f"{self.table}: exists, and does not hold scores. Name another file.")
        if self.report and self.report.suffix.lower() not in (".html", ".htm"):
            raise InspectorError(f"{self.report}: a report is an HTML file. End its name in .html.")
        if self.by and not self.report:
            raise InspectorError("--by: splits a report, and none is asked for. Add --report OUT.html.")
        for name in self.by:
            if (fields := dataset.fields(job)) and not fields.find(name):
                raise InspectorError(f"--by {name[:40]}: is no field. Choose from {listed(fields.names, 30)}.")

    def write(self, result: ScoreResult, dataset: Dataset, runner: Runner, job: Job) -> None:
        if self.table:
            with atomic_path(self.table) as partial, partial.open("wb") as file:
                pq.write_table(result.table, file)
        if self.report:
            from inspector.scoring.report import write_report  # imports matplotlib

            write_report(self.report, result, dataset, self.by, runner, job)


def _holds_scores(path: Path) -> bool:
    """A user's own Parquet, such as the dataset, is never replaced."""
    try:
        with path.open("rb") as file:
            return VERSION_KEY.encode() in (pq.read_schema(file).metadata or {})
    except (OSError, pa.ArrowException):
        return False
