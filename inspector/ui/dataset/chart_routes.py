"""The routes behind the Dataset tab's charts and its overview."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from inspector.datasets.audits import saved_findings
from inspector.datasets.dataset import Dataset
from inspector.datasets.metadata.field_names import TEXT_FIELDS
from inspector.datasets.review.review import Review
from inspector.datasets.search.axes import MOST_VALUES
from inspector.datasets.search.charts import Bars, Charts, Histogram, Scatter, Tally
from inspector.datasets.search.columns import column_named, filter_name
from inspector.datasets.search.overview import Lengths, TextOverview, lengths_of, stated_seconds, text_overview
from inspector.datasets.search.scores import saved_scores
from inspector.jobs import Job
from inspector.ui.dataset.routes import ThisBrowsing
from inspector.ui.http import json_response
from inspector.ui.tasks import Task

MOST_SUGGESTED_FIELDS = 8

router = APIRouter(prefix="/datasets/{opening}")


class ChartChoices(BaseModel):
    """A name that is no column here is passed over, as a link may be older than the data."""

    names: Annotated[list[str], Field(max_length=300)] | None = None  # None for those that are suggested
    scatter: bool = True
    x: str | None = None
    y: str | None = None
    stack: str | None = None
    against_all: bool = True


class OverviewChoices(BaseModel):
    text: str | None = None  # the field to read; None for the transcript
    read_all: bool = False  # however many rows there are
    measure: bool = False  # the rows' codes, however large the store is


@dataclass(frozen=True)
class ChartColumn:
    name: str  # as a filter names it
    numeric: bool
    stacks: bool  # whether it sorts rows into groups
    suggested: bool
    varies: bool = True


@dataclass(frozen=True)
class DrawnCharts:
    columns: list[ChartColumn]
    charts: list[tuple[str, Histogram | Bars]]
    scatter: tuple[str, str, Scatter] | None  # the names of x and y first
    stack: str | None
    labels: list[str]  # of the series
    totals: Tally


@dataclass(frozen=True)
class Overview:
    rows: int
    of: int
    lengths: Lengths | None
    measured: bool  # if not, the lengths are what the duration field says
    text_fields: list[str]
    text_field: str | None
    text: TextOverview | None


@router.post("/charts")
def charts(browsing: ThisBrowsing, choices: ChartChoices) -> Response:
    dataset, review = browsing.dataset, browsing.review

    def work(job: Job) -> DrawnCharts:
        column = partial(column_named, dataset=dataset, review=review, job=job)
        columns = _columns(dataset, review, job)
        known = {each.name for each in columns}
        stack = choices.stack if any(each.stacks and each.name == choices.stack for each in columns) else None
        counter = Charts(browsing.selection, len(dataset), choices.against_all, column(stack) if stack else None)
        wanted = [each.name for each in columns if each.suggested] if choices.names is None else choices.names
        names = [name for name in dict.fromkeys(wanted) if name in known]
        drawn = []
        for done, name in enumerate(names):
            job.step(f"Counting {name}", done / (len(names) + 1))
            drawn.append((name, counter.of(column(name))))
        scatter = None
        if choices.scatter and (pair := _scatter_columns(columns, choices)):
            x, y = (column(name).numbers() for name in pair)
            assert x is not None and y is not None
            scatter = (*pair, counter.scatter(x, y))
        return DrawnCharts(columns, drawn, scatter, stack, counter.labels, counter.totals)

    return json_response(browsing.session.tasks.start_and_follow("charts", Task("Drawing charts", work)))


@router.post("/overview")
def overview(browsing: ThisBrowsing, choices: OverviewChoices) -> Response:
    dataset = browsing.dataset

    def work(job: Job) -> Overview:
        fields, selected = dataset.fields(job), browsing.selection.mask(len(dataset))
        measured = choices.measure or dataset.is_measured or not dataset.store.is_large
        seconds = dataset.seconds(job) if measured else stated_seconds(dataset, job)
        names: dict[str, str] = {}  # of the fields of text, by the name that a filter takes
        shown = text = None
        if fields:
            scores = saved_scores(dataset).names
            names = {filter_name(name, scores): name for name in fields.names if not fields.is_numeric(name)}
            transcript = fields.find(*TEXT_FIELDS)
            shown = next((name for name in (choices.text, transcript) if name in names), None)
            text = text_overview(fields, names[shown], selected, choices.read_all, job) if shown else None
        lengths = lengths_of(seconds[selected])
        return Overview(len(browsing.selection), len(dataset), lengths, measured, list(names), shown, text)

    return json_response(browsing.session.tasks.start_and_follow("overview", Task("Making an overview", work)))


def _columns(dataset: Dataset, review: Review, job: Job) -> list[ChartColumn]:
    """What can be charted. A field that differs in nearly every row, such as an id, is not suggested."""
    scores = saved_scores(dataset).names
    has_lengths = dataset.is_measured or not dataset.store.is_large
    columns = [ChartColumn("length", numeric=True, stacks=False, suggested=has_lengths)]
    if fields := dataset.fields(job):
        room = MOST_SUGGESTED_FIELDS
        for name in fields.names:
            first = fields.first_values(name)
            repeats = first.distinct < 0.8 * first.count
            stacks = repeats or (first.distinct <= MOST_VALUES and not first.are_numbers)
            suggested = room > 0 and (first.are_numbers or repeats)
            room -= suggested
            columns.append(
                ChartColumn(filter_name(name, scores), first.are_numbers, stacks, suggested, first.distinct > 1)
            )
    columns += [ChartColumn(name, numeric=True, stacks=False, suggested=True) for name in scores]
    entries = [entry for each in review.entries(job).values() for entry in each]
    findings = saved_findings(dataset)
    labels = {
        "verdict": any(entry.verdict for entry in entries),
        "tag": any(entry.tags for entry in entries),
        "reviewer": len({entry.reviewer for entry in entries}) > 1,
    }
    if findings.audits and not (fields and fields.find("finding")):
        labels["finding"] = bool(findings.kinds)
    labels |= {f"finding.{kind}": False for kind in findings.kinds}
    columns += [ChartColumn(name, numeric=False, stacks=True, suggested=is_used) for name, is_used in labels.items()]
    counts = ["frames", "row"] if dataset.has_codes else ["row"]
    return columns + [ChartColumn(name, numeric=True, stacks=False, suggested=False) for name in counts]


def _scatter_columns(columns: list[ChartColumn], choices: ChartChoices) -> tuple[str, str] | None:
    """Those that were chosen, or else the first two that vary. Failing that, a column is drawn against the row."""
    numeric = [each.name for each in columns if each.numeric]
    telling = [each.name for each in columns if each.numeric and each.suggested and each.varies]
    if "length" in telling:  # a duration is nearly always the same
        telling.sort(key=lambda name: name.lower() == "duration")
    if not telling and not (choices.x in numeric and choices.y in numeric):
        return None
    x = choices.x if choices.x in numeric else telling[0] if len(telling) > 1 else "row"
    y = choices.y if choices.y in numeric else next((name for name in telling if name != x), "row")
    return x, y
