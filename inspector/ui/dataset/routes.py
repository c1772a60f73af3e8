"""The routes of the Dataset tab: find rows, and show one."""

import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, TypedDict

from fastapi import APIRouter, Body, Depends, Response

from inspector.datasets.audits import saved_findings
from inspector.datasets.dataset import Dataset
from inspector.datasets.review.review import Review
from inspector.datasets.search.columns import column_names
from inspector.datasets.search.query import Query as RowQuery
from inspector.datasets.search.scores import saved_scores
from inspector.datasets.search.selection import Selection, select
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec
from inspector.scene import Scene, row_scenes
from inspector.text import counted
from inspector.ui.http import ThisSession, ThisWorkspace, json_response
from inspector.ui.sessions import DatasetPosition, Session
from inspector.ui.tasks import Progress, Task
from inspector.ui.viewer.faults import BadIds, Remedy, playable_row, with_damage
from inspector.ui.viewer.scene_task import MakeScenes, SceneTask
from inspector.ui.wording import all_for_page

TAB = "dataset"
ASK_FOR_CODEC = (
    "No codec is chosen, and a shape does not tell which one made these tokens. To hear the row, pick its codec, "
    "or start Inspector with --codec file.py:Class=CHECKPOINT."
)
INDEXING_POLL_SECONDS = 0.05

router = APIRouter(prefix="/datasets/{opening}")


@dataclass(frozen=True)
class IndexStatus:
    indexing: list[Progress]  # of each index that is being built
    warnings: tuple[str, ...]
    columns: list[str] | None  # None until the fields are indexed
    measured: bool  # whether every row's length is known


class RowCount(TypedDict):
    rows: int
    counting: bool  # then `rows` are only the first ones, and the page asks for the count
    amount: str  # in words, as it stands in the lines above the table


class FoundRows(TypedDict):
    count: int
    drawnFrom: int | None  # how many rows a sample was drawn from
    query: RowQuery


@dataclass(frozen=True)
class ShownRow:
    row: int
    position: int | None  # in the selection, if it is in it
    url: str  # of its scene task
    next: "ShownRow | None" = None


class Browsing:
    """A request about the dataset that is open. One that was meant for an earlier dataset is refused."""

    def __init__(self, session: ThisSession, opening: int) -> None:
        position = session.position
        if position.opening != opening or not (position.dataset and position.review and position.selection is not None):
            raise InspectorError("That dataset is no longer open. Choose it again.")
        self.session = session
        self.position = position
        self.dataset: Dataset = position.dataset
        self.review: Review = position.review
        self.selection: Selection = position.selection

    def check_row(self, row: int) -> int:
        if not self.dataset.store.has_row(row):
            raise InspectorError(f"There is no row {row}. Choose from 0 to {len(self.dataset) - 1:,}.")
        return row


ThisBrowsing = Annotated[Browsing, Depends()]


class IndexTask(Task[None]):
    """Watches the dataset's indexes being built. They are shared by all visitors, so cancelling only ends the watch."""

    def __init__(self, name: str, dataset: Dataset) -> None:
        self._dataset = dataset
        dataset.start_indexing()
        super().__init__(f"Indexing {name}", self._watch)

    def report(self, seen: int) -> tuple[int, IndexStatus]:
        dataset = self._dataset
        indexing = [Progress(*each) for each in dataset.indexing]
        columns = column_names(dataset.fields(), saved_scores(dataset).names) if dataset.has_fields else None
        if columns and "finding" not in columns and saved_findings(dataset).kinds:
            columns.append("finding")
        return 0, IndexStatus(indexing, all_for_page(dataset.warnings_so_far), columns, dataset.is_measured)

    def _watch(self, job: Job) -> None:
        while indexing := self._dataset.indexing:
            job.step(*indexing[0])
            time.sleep(INDEXING_POLL_SECONDS)


class RowScenes:
    """A session's scene tasks for the row on screen and the row after it."""

    def __init__(self) -> None:
        self._tasks: dict[int, SceneTask] = {}
        self._lock = threading.Lock()

    def prepare(self, session: Session, makers: Mapping[int, MakeScenes], again: bool) -> list[str]:
        """Returns each row's URL. A row that is under way or ready is kept, unless it is wanted `again`."""
        with self._lock:
            earlier = {} if again else {row: task for row, task in self._tasks.items() if task.is_reusable}
            self._tasks = {row: earlier.get(row) or SceneTask(f"Row {row}", make) for row, make in makers.items()}
            session.tasks.keep_only(TAB, list(self._tasks.values()))
            return [session.tasks.url(TAB, task) for task in self._tasks.values()]


@router.post("/index")
def index(browsing: ThisBrowsing) -> Response:
    task = IndexTask(browsing.position.name, browsing.dataset)
    return json_response(browsing.session.tasks.start_and_follow("index", task))


@router.post("/count")
def count_rows(browsing: ThisBrowsing) -> Response:
    def work(job: Job) -> RowCount:
        browsing.dataset.store.count(job)
        return row_count(browsing.dataset)

    return json_response(browsing.session.tasks.start_and_follow("count", Task("Counting rows", work)))


@router.post("/find")
def find(browsing: ThisBrowsing, text: Annotated[str, Body(embed=True)]) -> Response:
    def work(job: Job) -> FoundRows:
        selection = select(browsing.dataset, text, browsing.review, job)
        job.step("Searching")  # a search that was replaced ends here
        browsing.session.move(browsing.position.opening, selection=selection)
        return {"count": len(selection), "drawnFrom": selection.drawn_from, "query": selection.query}

    return json_response(browsing.session.tasks.start_and_follow("find", Task("Finding rows", work)))


@router.post("/show")
def show(
    workspace: ThisWorkspace,
    browsing: ThisBrowsing,
    row: Annotated[int | None, Body()] = None,
    position: Annotated[int | None, Body(ge=0)] = None,
    again: Annotated[bool, Body()] = False,
) -> Response:
    """Shows a row, given by its number or its position in the selection, and prepares the one after it."""
    session, selection = browsing.session, browsing.selection
    if position is not None and (found := selection.page(position, 1)):
        row = found[0]
    else:
        row = browsing.check_row(browsing.position.row if row is None else row)
        position = selection.position_of(row)
    following = 0 if position is None else position + 1
    after = selection.page(following, 1)
    current = session.move(browsing.position.opening, row=row)
    if not again and browsing.dataset.is_stale:
        return json_response({"stale": True, "row": row})
    remedy = session.state(BadIds).remedy
    makers = {each: partial(_scenes, current, each, remedy, workspace.runner) for each in [row, *after]}
    url, *ahead = session.state(RowScenes).prepare(session, makers, again)
    upcoming = ShownRow(after[0], following, ahead[0]) if ahead else None
    return json_response(ShownRow(row, position, url, upcoming))


def row_count(dataset: Dataset) -> RowCount:
    """It does not wait for shards that are not counted yet."""
    if (first := dataset.store.first_rows) is not None:
        return {"rows": first, "counting": True, "amount": f"At least {counted(first, 'row')}"}
    return {"rows": len(dataset), "counting": False, "amount": counted(len(dataset), "row")}


def show_failure(session: Session, message: str) -> str:
    """The URL of a scene task that fails at once, so that the viewer shows the message."""

    def scenes(_: Job) -> Iterator[Scene]:
        raise InspectorError(message)

    return session.tasks.start(TAB, SceneTask("Opening a dataset", scenes))


def _scenes(position: DatasetPosition, row: int, remedy: Remedy, runner: Runner, job: Job) -> Iterator[Scene]:
    assert position.dataset
    general = (
        *position.dataset.warnings_so_far,
        *(position.warnings or _codec_advice(position.dataset, position.codec)),
    )
    shown = with_damage(position.dataset, playable_row(position.dataset, row, remedy, job))
    for scene in row_scenes(shown, position.codec, runner, job):
        yield replace(scene, warnings=general + scene.warnings)


def _codec_advice(dataset: Dataset, codec: ModelSpec | None) -> list[str]:
    if codec or not dataset.has_codes:
        return []
    if dataset.basis["frame_rate"] != "assumed":
        return [ASK_FOR_CODEC]
    return [f"{ASK_FOR_CODEC} Until then, times assume {dataset.layout.frame_rate:g} frames a second."]
