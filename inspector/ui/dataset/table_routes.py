"""The routes of the Dataset tab's table: its columns, its lines, and what is learnt of those lines later."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Annotated, Literal, TypedDict

from fastapi import APIRouter, Query, Response

from inspector.audit.findings import CHECKS
from inspector.datasets.audits import Findings, saved_findings
from inspector.datasets.dataset import RECORDS_CHECKED, Dataset
from inspector.datasets.layout.layout import BadRow
from inspector.datasets.listing import entry_of
from inspector.datasets.metadata.field_names import TEXT_FIELDS, SourceSpan
from inspector.datasets.metadata.records import Record, as_shown, fold
from inspector.datasets.review.database import VerdictEntry
from inspector.datasets.review.review import worst_verdict
from inspector.datasets.search.columns import filter_name
from inspector.datasets.search.fields import MOST_FIELDS, as_number
from inspector.datasets.search.scores import Scores, saved_scores
from inspector.errors import InspectorError
from inspector.storage.containers.members import split_member
from inspector.storage.locations import Unreachable, fetch, info_of, is_url
from inspector.ui.dataset.routes import ThisBrowsing
from inspector.ui.http import json_response
from inspector.ui.wording import all_for_page

SUBTITLE_FIELDS = (*TEXT_FIELDS, "label", "dataset")  # shown under a row's id
SAMPLED_RECORDS = 50  # that tell which fields hold numbers, and how wide they are
CELL_CHARACTERS = 300
REMOTE_READS_AT_ONCE = 8

Rows = Annotated[list[int], Query(alias="row", max_length=200, default_factory=list)]

router = APIRouter(prefix="/datasets/{opening}")


@dataclass(frozen=True)
class TableColumn:
    name: str  # as a filter names it
    kind: Literal["field", "score", "finding"]
    key: str  # of its value among a line's fields, scores or findings
    about: str = ""
    numeric: bool = False
    characters: int = 0  # of its usual values


class TableColumns(TypedDict):
    """Beside those that every dataset has."""

    columns: list[TableColumn]
    id: str | None  # the column that names the rows
    versions: list[str]  # of a row's sound: source, decoded, or both
    refused: str  # why the layout or the codec that was asked for is not in use


@dataclass(frozen=True)
class TableLine:
    index: int
    pending: bool = False  # its record is not indexed yet, so nothing else is known
    id: str | None = None
    text: str = ""
    duration: float = 0
    warnings: tuple[str, ...] = ()
    has_source: bool = False
    unchecked: bool = False  # its source is remote, and is looked for only when the page asks
    missing: str | None = None  # why its source cannot be found
    fields: dict[str, str] = field(default_factory=dict)
    scores: dict[str, object] = field(default_factory=dict)
    findings: dict[str, str] = field(default_factory=dict)  # the severity of each kind


class Said(TypedDict):
    """What all reviewers have said of a row."""

    verdict: str | None
    tag: str
    note: str
    reviewer: str


@router.get("/columns")
def columns(browsing: ThisBrowsing) -> Response:
    """It does not wait for the index: until that is built, the fields are those of the first records."""
    dataset = browsing.dataset
    scores = saved_scores(dataset).names
    records = dataset.metadata.first(RECORDS_CHECKED) if dataset.metadata else []
    names = _field_names(dataset, records)
    found = [_field_column(name, scores, records[:SAMPLED_RECORDS]) for name in names]
    found += [TableColumn(name, "score", name, numeric=True) for name in scores]
    kinds = saved_findings(dataset).kinds
    found += [TableColumn(f"finding.{kind}", "finding", kind, title) for kind, title in CHECKS.items() if kind in kinds]
    known = {fold(name): name for name in names}
    labels = map(fold, (*dataset.field_names.id_fields, *dataset.field_names.source_fields))
    label = next((filter_name(known[each], scores) for each in labels if each in known), None)
    offered = {"source": dataset.metadata is not None, "decoded": browsing.position.codec is not None}
    versions = [version for version in offered if offered[version]]
    refused = " ".join(all_for_page(browsing.position.warnings))
    return json_response(TableColumns(columns=found, id=label, versions=versions, refused=refused))


@router.get("/rows")
def rows(
    browsing: ThisBrowsing, first: Annotated[int, Query(ge=0)], count: Annotated[int, Query(ge=1, le=100)]
) -> Response:
    """A page of the selection."""
    dataset = browsing.dataset
    line = partial(_line, dataset, saved_scores(dataset), saved_findings(dataset))
    with ThreadPoolExecutor(REMOTE_READS_AT_ONCE if dataset.store.is_remote else 1) as pool:
        return json_response(list(pool.map(line, browsing.selection.page(first, count))))


@router.get("/said")
def said(browsing: ThisBrowsing, rows: Rows) -> Response:
    """The page asks again and again, to see other reviewers' verdicts. Any new entry raises the revision."""
    entries = browsing.review.entries()
    found = {row: _said(entries[row]) for row in rows if row in entries}
    return json_response({"revision": browsing.review.revision, "rows": found})


@router.get("/missing")
def missing(browsing: ThisBrowsing, rows: Rows) -> Response:
    """For each row, why its source cannot be found, or null."""
    sources = [entry_of(browsing.dataset, browsing.check_row(row)).source for row in rows]
    with ThreadPoolExecutor(REMOTE_READS_AT_ONCE) as pool:
        return json_response(dict(zip(rows, pool.map(_why_missing, sources), strict=True)))


def _field_names(dataset: Dataset, records: list[Record]) -> list[str]:
    if dataset.has_fields and (fields := dataset.fields()):
        return fields.names
    names: dict[str, str] = {}  # each folded name, and its first spelling, as in the index
    for record in records:
        for name in record.fields:
            names.setdefault(fold(name), name.strip())
    return list(names.values())[:MOST_FIELDS]


def _field_column(name: str, scores: list[str], records: list[Record]) -> TableColumn:
    key = fold(name)
    texts = [_cell(record.folded[key]) for record in records if record.folded.get(key) is not None]
    is_numeric = bool(texts) and all(as_number(text) is not None for text in texts)
    widest = max(map(len, texts), default=0)
    return TableColumn(filter_name(name, scores), "field", key, numeric=is_numeric, characters=widest)


def _line(dataset: Dataset, scores: Scores, findings: Findings, index: int) -> TableLine:
    if dataset.metadata and not dataset.metadata.is_at_hand(index):
        return TableLine(index, pending=True)
    record = dataset.record(index) or Record(0, {})
    try:
        row = dataset[index]
        duration, warnings, source = row.duration, row.warnings, row.source
    except BadRow as fault:
        duration, warnings, source = 0, (str(fault),), None
    is_remote = source is not None and is_url(source.location)
    return TableLine(
        index,
        id=dataset.field_names.label(record),
        text=_cell(record.find(*SUBTITLE_FIELDS) or ""),
        duration=duration,
        warnings=all_for_page(warnings),
        has_source=source is not None,
        unchecked=is_remote,
        missing=None if is_remote else _why_missing(source),
        fields={key: _cell(value) for key, value in islice(record.folded.items(), MOST_FIELDS) if value is not None},
        scores={name: scores.columns[name][index].as_py() for name in scores.names},
        findings=findings.of_row(index),
    )


def _cell(value: object) -> str:
    """A long value keeps its end too, where a path has its file's name."""
    text, half = as_shown(value), CELL_CHARACTERS // 2
    return text if len(text) <= CELL_CHARACTERS else f"{text[:half]}…{text[-half:]}"


def _why_missing(source: SourceSpan | None) -> str | None:
    """A server that does not answer says nothing of its files."""
    if source is None:
        return None
    location, _ = split_member(source.location)
    try:
        with suppress(Unreachable):
            (info_of if is_url(location) else fetch)(location)
    except InspectorError as error:
        return str(error)
    return None


def _said(entries: list[VerdictEntry]) -> Said:
    return {
        "verdict": worst_verdict(entries),
        "tag": ", ".join(dict.fromkeys(tag for entry in entries for tag in entry.tags)),
        "note": _cell(" · ".join(entry.note for entry in entries if entry.note)),
        "reviewer": ", ".join(entry.reviewer for entry in entries),
    }
