"""The routes that judge the Dataset tab's rows, and export them."""

import getpass
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Depends, Request, Response
from pydantic import BaseModel, Field

from inspector.curate.drops import rows_with_errors
from inspector.datasets.review import exports
from inspector.datasets.review.database import VerdictEntry
from inspector.datasets.search.statistics import VerdictCounts, count_verdicts
from inspector.datasets.stores.sidecars import layout_name
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.storage.locations import base_name
from inspector.text import file_name
from inspector.ui.dataset.routes import Browsing, ThisBrowsing
from inspector.ui.http import TASK, ThisWorkspace, download_response, json_response, task_in_url
from inspector.ui.tasks import Task

Export = Literal[
    "rows.jsonl", "rows.csv", "verdicts.jsonl", "verdicts.csv", "keep.txt", "keep-clean.txt", "layout.json"
]
DATASET = "/datasets/{opening}"

router = APIRouter()


class Judgement(BaseModel):
    """A part that is left out stays as it was saved."""

    verdict: str | None = None  # "" takes back the verdict; null takes back its tags and note too
    tags: str | None = Field(None, max_length=2000)  # with commas between them
    note: str | None = Field(None, max_length=20_000)
    reviewer: str = Field("", max_length=200)


@dataclass(frozen=True)
class RowVerdicts:
    """What has been said of one row, and how far the review of the selection has come."""

    entries: list[VerdictEntry]
    changed: list[bool]  # for each entry: whether the row's codes have changed since
    tags: list[str]  # all that are in use, as suggestions
    login: str | None
    tally: VerdictCounts
    orphans: int  # verdicts on clips that are no longer in the dataset


@dataclass(frozen=True)
class Caller:
    login: str | None  # None if the server has only one login: that is probably shared, so it names nobody
    user: str  # the reviewer, if they give no name


async def _caller(request: Request) -> Caller:
    if not request.app.auth:
        return Caller(None, _system_user())
    login = await request.app.get_current_user(request)
    return Caller(login if len(request.app.auth) > 1 else None, login)


ThisCaller = Annotated[Caller, Depends(_caller)]


@router.get(DATASET + "/verdicts/{row}")
def verdicts(browsing: ThisBrowsing, row: int, caller: ThisCaller) -> Response:
    review, entries = browsing.review, browsing.review.entries()
    said = list(entries.get(row, ()))
    changed = [review.has_changed(row, entry) for entry in said]
    tags = sorted({tag for each in entries.values() for entry in each for tag in entry.tags})
    counts = count_verdicts(review.verdicts(), browsing.selection)
    return json_response(RowVerdicts(said, changed, tags[:200], caller.login, counts, len(review.orphans)))


@router.post(DATASET + "/verdicts/{row}")
def judge(browsing: ThisBrowsing, row: int, said: Judgement, caller: ThisCaller) -> Response:
    browsing.check_row(row)
    reviewer = caller.login or said.reviewer.strip() or caller.user
    if said.verdict is None and "verdict" in said.model_fields_set:
        browsing.review.judge(row, None, reviewer)
    else:
        tags = None if said.tags is None else said.tags.split(",")
        browsing.review.amend(row, reviewer, said.verdict, tags, said.note)
    return json_response({"verdict": browsing.review.verdicts().get(row)})


class ExportTask(Task[None]):
    def __init__(self, kind: Export, browsing: Browsing, portable_codecs: list[str]) -> None:
        store = browsing.dataset.path
        stem = base_name(store).partition(".")[0]
        self.name = layout_name(store) if kind == "layout.json" else file_name(f"{stem}-{kind}")
        self.path = browsing.session.new_file()
        super().__init__(f"Exporting {self.name}", partial(_write, kind, self.path, browsing, portable_codecs))

    def report(self, seen: int) -> tuple[int, dict[str, str]]:
        return 0, {"name": self.name}


@router.post(DATASET + "/export")
def export(workspace: ThisWorkspace, browsing: ThisBrowsing, kind: Annotated[Export, Body(embed=True)]) -> Response:
    task = ExportTask(kind, browsing, workspace.models.portable_codecs)
    return json_response(browsing.session.tasks.start_and_follow("export", task))


@router.get(TASK + "/file")
def exported_file(task: Annotated[ExportTask, task_in_url(ExportTask)]) -> Response:
    if not (task.succeeded and task.path.exists()):
        raise InspectorError("That export is unfinished, or has been downloaded already. Make it again.")
    return download_response(task.path, task.name)


def _write(kind: Export, path: Path, browsing: Browsing, portable_codecs: list[str], job: Job) -> None:
    dataset, selection, review = browsing.dataset, browsing.selection, browsing.review
    write = exports.write_csv if kind.endswith(".csv") else exports.write_jsonl
    if kind == "layout.json":
        codec = browsing.position.codec
        name = codec.name if codec and codec.label in portable_codecs else None
        exports.save_layout(path, dataset, name, beside_store=True)
    elif kind == "keep.txt":
        exports.write_lines(path, exports.keep_list(dataset, selection, review, job))
    elif kind == "keep-clean.txt":
        exports.write_lines(path, exports.keep_list(dataset, selection, review, job, rows_with_errors(dataset, job)))
    elif kind.startswith("rows"):
        write(path, exports.row_lines(dataset, selection, review, job))
    else:
        write(path, exports.verdict_lines(dataset, review, job))


def _system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "anonymous"
