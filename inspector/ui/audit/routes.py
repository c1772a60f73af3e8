"""The routes of the Audit tab, and of the line under a row that says whether it matches its source."""

from dataclasses import asdict, dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from inspector.audit.pairing.audio_match import SourceMatch, SourceMatcher
from inspector.audit.pairing.audio_search import best_neighbour, neighbours
from inspector.audit.pairing.baselines import judge_row
from inspector.audit.pairing.reencode import agreement
from inspector.audit.pairing.shifts import REACH
from inspector.datasets.dataset import Dataset
from inspector.datasets.row import Row
from inspector.datasets.row_audio import decoded_row
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED
from inspector.media.audio import Audio
from inspector.scene import Reconstruction
from inspector.ui.audit.state import AuditView
from inspector.ui.http import TASK, Seconds, ThisSession, ThisWorkspace, download_response, json_response
from inspector.ui.viewer.scene_task import ThisPayload, ThisSceneTask

Which = Annotated[str, Query(max_length=100)]  # of a dataset's saved audits, by its id

router = APIRouter()


@dataclass(frozen=True, kw_only=True)
class MatchInfo(SourceMatch):
    offset: float | None  # seconds into the source, where the record says that the row begins
    encodes: bool  # whether the codec can encode the source again
    reach: int  # how many records on either side a search tries


async def _view(session: ThisSession) -> AuditView:
    return session.state(AuditView)


ThisView = Annotated[AuditView, Depends(_view)]


@router.get("/audit")
def audit_result(workspace: ThisWorkspace, view: ThisView, which: Which) -> Response:
    return json_response(view.describe(which, workspace.datasets))


@router.get("/audit/audit.json")
def download_result(view: ThisView, which: Which) -> Response:
    return Response(view.result(which).as_json(), media_type="application/json")


@router.get("/audit/audit.html")
def download_report(workspace: ThisWorkspace, session: ThisSession, view: ThisView, which: Which) -> Response:
    from inspector.audit.report import write_report  # imports matplotlib, which would slow the start

    result, dataset = view.result(which), view.opened()
    if not result.is_of(dataset):
        raise InspectorError("The dataset or its layout has changed, so this audit may be of other rows. Run it again.")
    path = session.new_file(".html")
    write_report(path, result, dataset, view.codec, workspace.runner, UNWATCHED)
    return download_response(path, "audit.html")


async def _decoded_row(payload: ThisPayload) -> tuple[Row, Reconstruction]:
    scene = payload.scene
    if scene.row is None or not scene.reconstructions:
        raise InspectorError(f"{scene.title}: is not a decoded row. Choose a row and a codec.")
    return scene.row, scene.reconstructions[0]


ThisRow = Annotated[tuple[Row, Reconstruction], Depends(_decoded_row)]


async def _open_dataset(session: ThisSession) -> Dataset:
    if session.position.dataset is None or session.position.dataset.metadata is None:
        raise InspectorError("No dataset with metadata is open. Pick one.")
    return session.position.dataset


OpenDataset = Annotated[Dataset, Depends(_open_dataset)]


@router.get(TASK + "/match")
def match(workspace: ThisWorkspace, dataset: OpenDataset, task: ThisSceneTask, decoded: ThisRow) -> Response:
    row, reconstruction = decoded

    def audio_of(index: int) -> Audio:
        if index == row.index:
            return reconstruction.whole  # which the player has too, so it is not decoded twice
        return decoded_row(dataset, workspace.runner.decoder(reconstruction.spec, task.lifetime), index)

    found = judge_row(dataset, reconstruction.spec, row.index, audio_of, task.lifetime)
    offset = row.source.offset if row.source else None
    encodes = reconstruction.spec.info.extracts
    return json_response(MatchInfo(**asdict(found), offset=offset, encodes=encodes, reach=REACH))


@router.get(TASK + "/match/neighbour")
def match_neighbour(dataset: OpenDataset, task: ThisSceneTask, decoded: ThisRow) -> Response:
    row, reconstruction = decoded
    matcher = SourceMatcher(dataset, lambda _: reconstruction.whole, task.lifetime)
    return json_response({"offset": best_neighbour(matcher, row.index, neighbours(REACH), task.lifetime)})


@router.get(TASK + "/match/agreement")
def match_agreement(workspace: ThisWorkspace, task: ThisSceneTask, decoded: ThisRow, start: Seconds) -> Response:
    return json_response(agreement(decoded[0], start, decoded[1].spec, workspace.runner, task.lifetime))
