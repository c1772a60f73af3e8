"""The routes under one showing: its progress, its arrays and its downloads."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi import Path as InPath
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from inspector.errors import InspectorError
from inspector.media.channels import for_speakers
from inspector.media.previews import sprite, write_preview
from inspector.media.video import Video
from inspector.plots import View, figure, save_figure
from inspector.storage import cache
from inspector.storage.track_files import save_tracks
from inspector.text import file_name
from inspector.ui.sessions import Session
from inspector.ui.viewer.blind_test import BlindTest
from inspector.ui.viewer.payload import SOURCE, ViewerPayload
from inspector.ui.viewer.saved_view import save_view
from inspector.ui.viewer.scene_task import SceneTask
from inspector.ui.viewer.summaries import compare, grade, summarise

PathIndex = Annotated[int, InPath(ge=0, lt=2**31)]
Depth = Annotated[int, Query(ge=0, le=16)]
Rate = Annotated[int, Query(ge=8000, le=192_000)]
Seconds = Annotated[float, Query(ge=0, lt=1e7)]


async def _visit(request: Request, visit: str) -> Session:
    return request.app.state.visits[visit]


ThisVisit = Annotated[Session, Depends(_visit)]


async def _showing(owner: ThisVisit, tab: str, serial: int) -> SceneTask:
    return owner.showing(tab, serial)


ThisShowing = Annotated[SceneTask, Depends(_showing)]


async def _exhibit(shown: ThisShowing) -> ViewerPayload:
    if shown.exhibit is None:
        raise InspectorError("There is nothing to show yet. Choose a clip or a row.")
    return shown.exhibit


ThisExhibit = Annotated[ViewerPayload, Depends(_exhibit)]

router = APIRouter()


def json_response(content: Any) -> Response:
    """Escaped to ASCII: metadata may hold halves of surrogate pairs, which UTF-8 cannot."""
    return Response(json.dumps(content), media_type="application/json")


def _array(values: np.ndarray) -> Response:
    return Response(values.tobytes(), media_type="application/octet-stream")


@router.get("/state")
def state(owner: ThisVisit, tab: str, serial: int, seen: int) -> Response:
    """The answers to two quick events can cross, so a viewer on an old showing is sent on to the newest."""
    if newest := owner.newer_url(tab, serial):
        return json_response({"next": newest})
    return json_response(owner.showing(tab, serial).state(seen))


@router.post("/cancel")
async def cancel(shown: ThisShowing) -> None:
    shown.job.cancel()


@router.get("/sounds/{name}/seconds/{second}")
def samples(exhibit: ThisExhibit, name: str, second: PathIndex, rate: Rate) -> Response:
    """Float32 [C, rate]: lossless, and bit for bit where the sound has this rate already."""
    return _array(for_speakers(exhibit.sound(name)).resampled(rate).read(second * rate, (second + 1) * rate))


@router.get("/sounds/{name}/{view}/overview")
def sound_overview(exhibit: ThisExhibit, name: str, view: str, depth: Depth) -> Response:
    return _array(exhibit.sound_picture(name, view).overview(depth))


@router.get("/sounds/{name}/{view}/tiles/{tile}")
def sound_tile(exhibit: ThisExhibit, name: str, view: str, tile: PathIndex) -> Response:
    return _array(exhibit.sound_picture(name, view).tile(tile))


@router.get("/comparison")
def comparison(exhibit: ThisExhibit, sounds: str, playhead: Seconds) -> Response:
    return json_response(compare({name: exhibit.sound(name) for name in sounds.split(",")}, playhead))


@router.post("/blind")
def start_blind_test(
    shown: ThisShowing,
    exhibit: ThisExhibit,
    sound: str,
    start: Seconds,
    end: Seconds,
    trials: Annotated[int, Query(ge=1, le=100)],
    rate: Rate,
) -> Response:
    test = shown.blind_test = BlindTest(exhibit.sound(SOURCE), exhibit.sound(sound), (start, end), trials, rate)
    return json_response({"start": test.start, "duration": test.duration})


@router.get("/blind/{trial}/{name}/seconds/{second}")
def blind_samples(shown: ThisShowing, trial: PathIndex, name: Literal["a", "b", "x"], second: PathIndex) -> Response:
    return _array(_blind_test(shown).second(trial, name, second))


@router.post("/blind/{trial}/{name}")
def blind_answer(shown: ThisShowing, trial: PathIndex, name: Literal["a", "b"]) -> Response:
    return json_response(_blind_test(shown).answer(trial, name))


@router.get("/sounds/{name}/quality")
def sound_quality(exhibit: ThisExhibit, name: str) -> Response:
    decoded = exhibit.sound(name)
    return json_response(grade(exhibit.sound(SOURCE), decoded, getattr(decoded, "track", None)))


@router.get("/tracks/{index}/values")
def track_values(exhibit: ThisExhibit, index: PathIndex) -> Response:
    return _array(exhibit.track_values(index))


@router.get("/tracks/{index}/overview")
def track_overview(exhibit: ThisExhibit, index: PathIndex, depth: Depth) -> Response:
    return _array(exhibit.track_picture(index).overview(depth))


@router.get("/tracks/{index}/tiles/{tile}")
def track_tile(exhibit: ThisExhibit, index: PathIndex, tile: PathIndex) -> Response:
    return _array(exhibit.track_picture(index).tile(tile))


@router.get("/tracks/{index}/times")
def track_times(exhibit: ThisExhibit, index: PathIndex) -> Response:
    return _array(exhibit.track(index).times.astype(np.float64))


@router.get("/tracks/{index}/summary")
def track_summary(exhibit: ThisExhibit, index: PathIndex) -> Response:
    return json_response(summarise(exhibit.track(index)))


@router.get("/video/times")
def video_times(exhibit: ThisExhibit) -> Response:
    video = _video(exhibit)
    return _array(np.stack([video.times, np.r_[video.times[1:], video.duration]], axis=1))


@router.get("/video/pictures")
def video_pictures(exhibit: ThisExhibit, frame: Annotated[list[int], Query(max_length=100)]) -> Response:
    """The frames side by side, in ascending order."""
    video = _video(exhibit)
    indices = np.array(sorted(min(max(0, index), len(video) - 1) for index in frame))
    return Response(sprite(video, indices), media_type="image/jpeg")


@router.get("/video/preview")
def video_preview(shown: ThisShowing, exhibit: ThisExhibit) -> Response:
    video, clip = _video(exhibit), exhibit.scene.clip
    assert clip
    folder = cache.entry("preview", clip.digest, lambda to: write_preview(to / "video.webm", video, shown.lifetime))
    return FileResponse(folder / "video.webm", media_type="video/webm")


@router.get("/download/tracks.{suffix}")
def download_tracks(owner: ThisVisit, exhibit: ThisExhibit, suffix: str) -> Response:
    path = owner.new_file(f".{file_name(suffix)}")
    save_tracks(path, exhibit.scene.extractions)
    return _download(path, exhibit)


@router.get("/download/figure.{suffix}")
def download_figure(owner: ThisVisit, exhibit: ThisExhibit, suffix: str, view: Annotated[View, Depends()]) -> Response:
    path = owner.new_file(f".{file_name(suffix)}")
    save_figure(path, figure(exhibit.scene, view))
    return _download(path, exhibit)


@router.get("/download/view.html")
def download_view(
    owner: ThisVisit, shown: ThisShowing, exhibit: ThisExhibit, view: Annotated[View, Depends()], heard: str, level: str
) -> Response:
    path = owner.new_file(".html")
    save_view(path, exhibit.scene, view, {"heard": heard, "level": level}, shown.lifetime)
    return _download(path, exhibit)


def _download(path: Path, exhibit: ViewerPayload) -> Response:
    title = exhibit.scene.title
    name = file_name(title if exhibit.scene.row else title.rpartition(".")[0] or title) + path.suffix
    return FileResponse(path, filename=name, background=BackgroundTask(path.unlink, missing_ok=True))


def _blind_test(shown: SceneTask) -> BlindTest:
    if shown.blind_test is None:
        raise InspectorError("No blind test is running. Start one.")
    return shown.blind_test


def _video(exhibit: ViewerPayload) -> Video:
    clip = exhibit.scene.clip
    if clip is None or clip.video is None:
        raise InspectorError(f"{exhibit.scene.title}: has no video. Reload the page.")
    return clip.video
