"""The routes under a scene task: the scene's arrays, and what is measured on them."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse

from inspector.errors import InspectorError
from inspector.media.channels import for_speakers
from inspector.media.previews import sprite, write_preview
from inspector.media.video import Video
from inspector.storage import cache
from inspector.ui.http import (
    TASK,
    PathIndex,
    Rate,
    Seconds,
    array_response,
    json_response,
)
from inspector.ui.viewer.blind_test import BlindTest, Choice, Version
from inspector.ui.viewer.payload import SOURCE, ViewerPayload
from inspector.ui.viewer.scene_task import SceneTask, ThisPayload, ThisSceneTask
from inspector.ui.viewer.summaries import compare, grade, summarise

Depth = Annotated[int, Query(ge=0, le=16)]

router = APIRouter(prefix=TASK)


@router.get("/sounds/{name}/seconds/{second}")
def samples(payload: ThisPayload, name: str, second: PathIndex, rate: Rate) -> Response:
    """Float32 [C, rate]: lossless, and bit for bit where the sound has this rate already."""
    return array_response(for_speakers(payload.sound(name)).resampled(rate).read(second * rate, (second + 1) * rate))


@router.get("/sounds/{name}/{view}/overview")
def sound_overview(payload: ThisPayload, name: str, view: str, depth: Depth) -> Response:
    return array_response(payload.sound_picture(name, view).overview(depth))


@router.get("/sounds/{name}/{view}/tiles/{tile}")
def sound_tile(payload: ThisPayload, name: str, view: str, tile: PathIndex) -> Response:
    return array_response(payload.sound_picture(name, view).tile(tile))


@router.get("/comparison")
def comparison(payload: ThisPayload, sounds: str, playhead: Seconds) -> Response:
    return json_response(compare({name: payload.sound(name) for name in sounds.split(",")}, playhead))


@router.post("/blind")
def start_blind_test(
    task: ThisSceneTask,
    payload: ThisPayload,
    sound: str,
    start: Seconds,
    end: Seconds,
    trials: Annotated[int, Query(ge=1, le=100)],
    rate: Rate,
) -> Response:
    task.blind_test = BlindTest(payload.sound(SOURCE), payload.sound(sound), (start, end), trials, rate)
    return json_response(task.blind_test.excerpt)


@router.get("/blind/{trial}/{name}/seconds/{second}")
def blind_samples(task: ThisSceneTask, trial: PathIndex, name: Version, second: PathIndex) -> Response:
    return array_response(_blind_test(task).second(trial, name, second))


@router.post("/blind/{trial}/{name}")
def blind_answer(task: ThisSceneTask, trial: PathIndex, name: Choice) -> Response:
    return json_response(_blind_test(task).answer(trial, name))


@router.get("/sounds/{name}/quality")
def sound_quality(payload: ThisPayload, name: str) -> Response:
    return json_response(grade(payload.sound(SOURCE), payload.sound(name)))


@router.get("/tracks/{index}/values")
def track_values(payload: ThisPayload, index: PathIndex) -> Response:
    return array_response(payload.track_values(index))


@router.get("/tracks/{index}/overview")
def track_overview(payload: ThisPayload, index: PathIndex, depth: Depth) -> Response:
    return array_response(payload.track_picture(index).overview(depth))


@router.get("/tracks/{index}/tiles/{tile}")
def track_tile(payload: ThisPayload, index: PathIndex, tile: PathIndex) -> Response:
    return array_response(payload.track_picture(index).tile(tile))


@router.get("/tracks/{index}/times")
def track_times(payload: ThisPayload, index: PathIndex) -> Response:
    return array_response(payload.track(index).times.astype(np.float64))


@router.get("/tracks/{index}/summary")
def track_summary(payload: ThisPayload, index: PathIndex) -> Response:
    return json_response(summarise(payload.track(index)))


@router.get("/video/times")
def video_times(payload: ThisPayload) -> Response:
    video = _video(payload)
    return array_response(np.stack([video.times, np.r_[video.times[1:], video.duration]], axis=1))


@router.get("/video/pictures")
def video_pictures(payload: ThisPayload, frame: Annotated[list[int], Query(max_length=100)]) -> Response:
    """The frames side by side, in ascending order."""
    video = _video(payload)
    indices = np.array(sorted(min(max(0, index), len(video) - 1) for index in frame))
    return Response(sprite(video, indices), media_type="image/jpeg")


@router.get("/video/preview")
def video_preview(task: ThisSceneTask, payload: ThisPayload) -> Response:
    video, clip = _video(payload), payload.scene.clip
    assert clip
    folder = cache.entry("preview", clip.digest, lambda to: write_preview(to / "video.webm", video, task.lifetime))
    return FileResponse(folder / "video.webm", media_type="video/webm")


def _blind_test(task: SceneTask) -> BlindTest:
    if task.blind_test is None:
        raise InspectorError("No blind test is running. Start one.")
    return task.blind_test


def _video(payload: ViewerPayload) -> Video:
    clip = payload.scene.clip
    if clip is None or clip.video is None:
        raise InspectorError(f"{payload.scene.title}: has no video. Reload the page.")
    return clip.video
