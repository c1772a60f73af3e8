"""The routes that judge the Dataset tab's rows, and export them."""

import getpass
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field
from starlette.background import BackgroundTask

from inspector.datasets.review import exports
from inspector.datasets.search.statistics import tally
from inspector.datasets.stores.sidecars import layout_name
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.storage.locations import base_name
from inspector.text import file_name
from inspector.ui.dataset.routes import Browsing, Serial, ThisBrowsing
from inspector.ui.viewer.routes import json_response

Export = Literal["rows.jsonl", "rows.csv", "verdicts.jsonl", "verdicts.csv", "keep.txt", "layout.json"]

router = APIRouter(prefix="/visits/{visit}/datasets/{opening}")


class Judgement(BaseModel):
    """A part that is left out stays as it was saved."""

    verdict: str | None = None  # "" takes back the verdict; null takes back its tags and note too
    tags: str | None = Field(None, max_length=2000)  # with commas between them
    note: str | None = Field(None, max_length=20_000)
    reviewer: str = Field("", max_length=200)


@dataclass(frozen=True)
class Caller:
    login: str | None  # their own. A server's only login is taken to be shared, and names nobody
    user: str  # the reviewer, if they give no name


async def _caller(request: Request) -> Caller:
    if not request.app.auth:
        return Caller(None, _system_user())
    login = await request.app.get_current_user(request)
    return Caller(login if len(request.app.auth) > 1 else None, login)


ThisCaller = Annotated[Caller, Depends(_caller)]


@router.get("/verdicts/{row}")
def verdicts(browsing: ThisBrowsing, row: int, caller: ThisCaller) -> Response:
    review, entries = browsing.review, browsing.review.entries()
    said = [asdict(entry) | {"changed": review.has_changed(row, entry)} for entry in entries.get(row, ())]
    tags = sorted({tag for each in entries.values() for entry in each for tag in entry.tags})
    counts = asdict(tally(review.verdicts(), browsing.selection)) | {"orphans": len(review.orphans)}
    return json_response({"entries": said, "tags": tags[:200], **asdict(caller), **counts})


@router.post("/verdicts/{row}")
def judge(browsing: ThisBrowsing, row: int, said: Judgement, caller: ThisCaller) -> Response:
    browsing.check_row(row)
    reviewer = caller.login or said.reviewer.strip() or caller.user
    if said.verdict is None and "verdict" in said.model_fields_set:
        browsing.review.judge(row, None, reviewer)
    else:
        tags = None if said.tags is None else said.tags.split(",")
        browsing.review.amend(row, reviewer, said.verdict, tags, said.note)
    return json_response({"verdict": browsing.review.verdicts().get(row)})


@router.post("/export")
def export(request: Request, browsing: ThisBrowsing, kind: Annotated[Export, Body()], serial: Serial) -> Response:
    def work(job: Job) -> dict[str, Any]:
        path, store = browsing.visit.new_file(), browsing.dataset.path
        _write(kind, path, browsing, request.app.state.workspace.models.portable_codecs, job)
        name = (
            layout_name(store) if kind == "layout.json" else file_name(f"{base_name(store).partition('.')[0]}-{kind}")
        )
        _exports(browsing)[serial] = path, name
        return {"name": name}

    return json_response(browsing.tasks.poll("export", (browsing.place.opening, serial), work))


@router.get("/export/{serial}")
def exported(browsing: ThisBrowsing, serial: int) -> Response:
    path, name = _exports(browsing).pop(serial, (None, None))
    if path is None:
        raise InspectorError("That export has been downloaded already. Make it again.")
    return FileResponse(path, filename=name, background=BackgroundTask(path.unlink, missing_ok=True))


def _write(kind: Export, path: Path, browsing: Browsing, names: list[str], job: Job) -> None:
    dataset, selection, review, codec = browsing.dataset, browsing.selection, browsing.review, browsing.place.codec
    write = exports.write_csv if kind.endswith(".csv") else exports.write_jsonl
    if kind == "layout.json":
        name = codec.name if codec and codec.label in names else None
        exports.save_layout(path, dataset, name, beside_store=True)
    elif kind == "keep.txt":
        exports.write_lines(path, exports.keep_list(dataset, selection, review, job))
    elif kind.startswith("rows"):
        write(path, exports.row_lines(dataset, selection, review, job))
    else:
        write(path, exports.verdict_lines(dataset, review, job))


def _exports(browsing: Browsing) -> dict[int, tuple[Path, str]]:
    """Those that are yet to be downloaded, each with its name."""
    return browsing.visit.keep("exports", dict)


def _system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "anonymous"
