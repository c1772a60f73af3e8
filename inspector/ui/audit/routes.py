"""The routes of the Audit tab, and of the line under a row that says whether it matches its source."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from inspector.audit.pairing.audio_match import SourceMatcher
from inspector.audit.pairing.audio_search import best_neighbour, neighbours
from inspector.audit.pairing.reencode import agreement
from inspector.audit.pairing.shifts import REACH
from inspector.audit.results import version_of
from inspector.datasets.row import Row
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED
from inspector.scene import Reconstruction
from inspector.ui.audit.state import AuditView
from inspector.ui.viewer.routes import Seconds, ThisExhibit, ThisShowing, ThisVisit, json_response

SHOWING = "/showings/{tab}/{serial}"

Which = Annotated[int, Query(ge=0)]  # of a dataset's saved audits, the newest first

router = APIRouter(prefix="/visits/{visit}")


async def _view(owner: ThisVisit) -> AuditView:
    return owner.keep("audit", AuditView)


ThisView = Annotated[AuditView, Depends(_view)]


@router.get("/audit")
def audit_result(view: ThisView, which: Which) -> Response:
    return json_response(view.describe(which))


@router.get("/audit/progress")
def audit_progress(view: ThisView) -> Response:
    return json_response(view.progress())


@router.post("/audit/cancel")
def cancel_audit(view: ThisView) -> None:
    if task := view.task():
        task.job.cancel()


@router.get("/audit/audit.json")
def download_result(view: ThisView, which: Which) -> Response:
    return Response(view.result(which).as_json(), media_type="application/json")


@router.get("/audit/audit.html")
def download_report(request: Request, owner: ThisVisit, view: ThisView, which: Which) -> Response:
    from inspector.audit.report import write_report  # imports matplotlib, which would slow the start

    result, dataset, path = view.result(which), view.opened(), owner.new_file(".html")
    if result.dataset_version != version_of(dataset):
        raise InspectorError("The dataset has changed since this audit, so its rows may be others. Run it again.")
    write_report(path, result, dataset, view.codec, request.app.state.workspace.runner, UNWATCHED)
    return FileResponse(path, filename="audit.html", background=BackgroundTask(path.unlink, missing_ok=True))


async def _decoded_row(exhibit: ThisExhibit) -> tuple[Row, Reconstruction]:
    scene = exhibit.scene
    if scene.row is None or not scene.reconstructions:
        raise InspectorError(f"{scene.title}: is not a decoded row. Choose a row and a codec.")
    return scene.row, scene.reconstructions[0]


ThisRow = Annotated[tuple[Row, Reconstruction], Depends(_decoded_row)]


def _listener(owner: ThisVisit, shown: ThisShowing, decoded: ThisRow) -> SourceMatcher:
    """It hears the audio that the player does, so nothing is decoded twice."""
    if owner.place.dataset is None or owner.place.dataset.metadata is None:
        raise InspectorError("No dataset with metadata is open. Pick one.")
    return SourceMatcher(owner.place.dataset, lambda _: decoded[1].whole, shown.lifetime)


ThisListener = Annotated[SourceMatcher, Depends(_listener)]


@router.get(SHOWING + "/match")
def match(listener: ThisListener, decoded: ThisRow) -> Response:
    row = decoded[0]
    about = {"offset": row.source and row.source.offset, "encodes": decoded[1].spec.info.extracts, "reach": REACH}
    return json_response(asdict(listener.compare(row.index, row.index)) | about)


@router.get(SHOWING + "/match/neighbour")
def match_neighbour(listener: ThisListener, shown: ThisShowing, decoded: ThisRow) -> Response:
    return json_response({"offset": best_neighbour(listener, decoded[0].index, neighbours(REACH), shown.lifetime)})


@router.get(SHOWING + "/match/agreement")
def match_agreement(request: Request, shown: ThisShowing, decoded: ThisRow, start: Seconds) -> Response:
    runner = request.app.state.workspace.runner
    return json_response(asdict(agreement(decoded[0], start, decoded[1].spec, runner, shown.lifetime)))
