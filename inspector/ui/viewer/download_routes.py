"""A scene's downloads. The page sends what is on screen with each request, and the file follows that."""

from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED
from inspector.plots import View, figure, save_figure
from inspector.scene import Scene
from inspector.storage.track_files import save_tracks
from inspector.text import file_name
from inspector.ui.http import TASK, ThisSession, download_response
from inspector.ui.viewer.saved_view import save_view
from inspector.ui.viewer.scene_task import ThisPayload

TALLEST_LANE = 40  # times its usual height

router = APIRouter(prefix=TASK + "/download")


class OnScreen(BaseModel):
    view: View = View()
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    choices: dict[str, object] = {}  # what only a saved view needs


@router.post("/tracks.{suffix}")
def download_tracks(session: ThisSession, payload: ThisPayload, suffix: str, screen: OnScreen) -> Response:
    path = session.new_file(f".{file_name(suffix)}")
    save_tracks(path, payload.scene.with_threshold(screen.threshold).extractions)
    return _download(path, payload.scene)


@router.post("/figure.{suffix}")
def download_figure(session: ThisSession, payload: ThisPayload, suffix: str, screen: OnScreen) -> Response:
    if not all(0 <= height <= TALLEST_LANE for height in screen.view.heights.values()):
        raise InspectorError(f"A lane can be drawn at most {TALLEST_LANE} times as tall as usual. Make it lower.")
    path = session.new_file(f".{file_name(suffix)}")
    warning = save_figure(path, figure(payload.scene.with_threshold(screen.threshold), screen.view))
    response = _download(path, payload.scene)
    if warning:
        response.headers["Inspector-Warning"] = quote(warning)
    return response


@router.post("/view.html")
def download_view(session: ThisSession, payload: ThisPayload, screen: OnScreen) -> Response:
    path = session.new_file(".html")
    # The task's own job would not do: it is cancelled as soon as the user ticks a model or opens another row.
    save_view(path, payload.scene.with_threshold(screen.threshold), screen.view, screen.choices, UNWATCHED)
    return _download(path, payload.scene)


def _download(path: Path, scene: Scene) -> Response:
    name = scene.title
    if not scene.row:  # a clip's title is its file's name
        name = name.rpartition(".")[0] or name
    return download_response(path, file_name(name) + path.suffix)
