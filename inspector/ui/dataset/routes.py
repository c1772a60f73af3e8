"""The routes of the Dataset tab: find rows, list them and show one."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Request, Response

from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.layout import BadRow
from inspector.datasets.metadata.field_names import TEXT_FIELDS
from inspector.datasets.metadata.records import Record, as_shown
from inspector.datasets.review.review import Review
from inspector.datasets.search.columns import column_named, column_names
from inspector.datasets.search.selection import Selection, select
from inspector.datasets.search.statistics import histogram
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec
from inspector.scene import Scene, row_scenes
from inspector.ui.sessions import DatasetPosition, Session
from inspector.ui.tasks import Tasks
from inspector.ui.viewer.routes import ThisVisit, json_response

TAB = "dataset"
ASK_FOR_CODEC = (
    "No codec is chosen, and a shape does not tell which one made these tokens. To hear the row, pick its codec, "
    "or start Inspector with --codec file.py:Class=CHECKPOINT."
)
SUBTITLE_FIELDS = (*TEXT_FIELDS, "label", "dataset")  # shown under a row's id

router = APIRouter(prefix="/visits/{visit}/datasets/{opening}")


class Browsing:
    """A request about the dataset that is open. One about an earlier dataset must never reach the next."""

    def __init__(self, visit: ThisVisit, opening: int) -> None:
        place = visit.place
        if place.opening != opening or not (place.dataset and place.review and place.selection is not None):
            raise InspectorError("That dataset is no longer open. Choose it again.")
        self.visit, self.place, self.tasks = visit, place, visit.keep("dataset tasks", Tasks)
        self.dataset: Dataset = place.dataset
        self.review: Review = place.review
        self.selection: Selection = place.selection

    def check_row(self, row: int) -> int:
        if not 0 <= row < len(self.dataset):
            raise InspectorError(f"There is no row {row}. Choose from 0 to {len(self.dataset) - 1:,}.")
        return row


ThisBrowsing = Annotated[Browsing, Depends()]
Serial = Annotated[int, Body()]  # the page counts its requests, so that it can ask after one


@router.get("/status")
def status(browsing: ThisBrowsing) -> Response:
    dataset = browsing.dataset
    dataset.start_indexing()
    work = [{"doing": doing, "done": done} for doing, done in dataset.indexing]
    names = column_names(dataset.fields()) if dataset.has_fields else None
    measured = dataset.is_measured
    return json_response(
        {"indexing": work, "warnings": dataset.warnings_so_far, "columns": names, "measured": measured}
    )


@router.post("/find")
def find(browsing: ThisBrowsing, text: Annotated[str, Body()], serial: Serial) -> Response:
    def work(job: Job) -> dict[str, Any]:
        selection = select(browsing.dataset, text, browsing.review, job)
        job.step("Searching")  # a search that was replaced ends here
        browsing.visit.move(browsing.place.opening, selection=selection)
        return {"count": len(selection), "drawnFrom": selection.drawn_from, "query": asdict(selection.query)}

    return json_response(browsing.tasks.poll("find", (browsing.place.opening, serial), work))


@router.post("/histogram")
def column_histogram(browsing: ThisBrowsing, name: Annotated[str, Body()], serial: Serial) -> Response:
    def work(job: Job) -> dict[str, Any]:
        return asdict(histogram(column_named(name, browsing.dataset, browsing.review, job), browsing.selection))

    return json_response(browsing.tasks.poll("histogram", (browsing.place.opening, serial), work))


@router.post("/cancel/{kind}")
def cancel(browsing: ThisBrowsing, kind: str) -> None:
    browsing.tasks.cancel(kind)


@router.get("/rows")
def rows(
    browsing: ThisBrowsing, first: Annotated[int, Query(ge=0)], count: Annotated[int, Query(ge=1, le=100)]
) -> Response:
    """A page of the selection."""
    verdicts, indices = {}, map(int, browsing.selection.rows[first : first + count])
    with suppress(InspectorError):  # the review bar says why; the rows are still of use
        verdicts = browsing.review.verdicts()
    with ThreadPoolExecutor(8 if browsing.dataset.store.is_remote else 1) as pool:
        lines = pool.map(partial(_table_line, browsing.dataset), indices)
        return json_response([line | {"verdict": verdicts.get(line["index"])} for line in lines])


@router.post("/show")
def show(
    request: Request,
    browsing: ThisBrowsing,
    row: Annotated[int | None, Body()] = None,
    position: Annotated[int | None, Body(ge=0)] = None,
    again: Annotated[bool, Body()] = False,
) -> Response:
    """Shows a row, given by its number or its place in the selection, and prepares the one after it."""
    visit, selection, runner = browsing.visit, browsing.selection, request.app.state.workspace.runner
    if position is not None and position < len(selection):
        row = int(selection.rows[position])
    else:
        row = browsing.check_row(browsing.place.row if row is None else row)
        position = selection.position_of(row)
    following = 0 if position is None else position + 1
    after = [int(each) for each in selection.rows[following : following + 1]]
    place = visit.move(browsing.place.opening, row=row)
    if not again and browsing.dataset.is_stale:
        return json_response({"stale": True})
    url, *ahead = visit.show_rows(TAB, {each: partial(_scenes, place, each, runner) for each in [row, *after]}, again)
    upcoming = {"row": after[0], "position": following, "url": ahead[0]} if ahead else None
    return json_response({"row": row, "position": position, "url": url, "next": upcoming})


def show_failure(visit: Session, message: str) -> str:
    def scenes(_: Job) -> Iterator[Scene]:
        raise InspectorError(message)

    return visit.show(TAB, scenes)["url"]


def _scenes(place: DatasetPosition, row: int, runner: Runner, job: Job) -> Iterator[Scene]:
    assert place.dataset
    general = (*place.dataset.warnings_so_far, *(place.warnings or _codec_advice(place.dataset, place.codec)))
    for scene in row_scenes(place.dataset.row(row, job=job), place.codec, runner, job):
        yield replace(scene, warnings=general + scene.warnings)


def _codec_advice(dataset: Dataset, codec: ModelSpec | None) -> list[str]:
    if codec:
        return []
    if dataset.basis["frame_rate"] != "assumed":
        return [ASK_FOR_CODEC]
    return [f"{ASK_FOR_CODEC} Until then, times assume {dataset.layout.frame_rate:g} frames a second."]


def _table_line(dataset: Dataset, index: int) -> dict[str, Any]:
    record = dataset.record(index) or Record(0, {})
    line = {
        "index": index,
        "id": dataset.field_names.label(record),
        "text": as_shown(record.find(*SUBTITLE_FIELDS) or "")[:200],
    }
    try:
        row = dataset[index]
    except BadRow as fault:
        return line | {"duration": 0, "warnings": [str(fault)]}
    return line | {"duration": row.duration, "warnings": row.warnings}
