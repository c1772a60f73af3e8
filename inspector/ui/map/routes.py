"""The routes of the Map tab."""

from functools import partial
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Body, Depends, Query, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from inspector.datasets.review.exports import write_csv, write_jsonl
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.maps.map_file import lines, write_map
from inspector.maps.points import ProjectionName
from inspector.ui.concordance import routes as concordance_routes
from inspector.ui.map.state import Listing, MapState, MapView
from inspector.ui.polling import state_of, succeeded
from inspector.ui.viewer import excerpts
from inspector.ui.viewer.routes import PathIndex, Rate, ThisVisit, json_response


async def _desk(owner: ThisVisit) -> MapState:
    return owner.keep("map", MapState)


ThisDesk = Annotated[MapState, Depends(_desk)]


async def _view(desk: ThisDesk, serial: int) -> MapView:
    return desk.view(serial)


ThisMap = Annotated[MapView, Depends(_view)]
QueryText = Annotated[str, Query(max_length=1000)]

router = APIRouter(prefix="/visits/{visit}")
router.include_router(concordance_routes.router)


@router.get("/map/state")
def state(desk: ThisDesk) -> Response:
    if (work := desk.work) is None:
        raise InspectorError("There is no map yet. Choose a collection.")
    answer = state_of(work)
    return json_response(answer | {"result": work.result().description if succeeded(work) else None})


@router.post("/map/cancel")
async def cancel(desk: ThisDesk) -> None:
    if desk.work:
        desk.work.job.cancel()


@router.get("/maps/{serial}/tasks/places")
def arrange(view: ThisMap, projection: ProjectionName, turn: int) -> Response:
    """A task begins when its `turn` is new, and is then asked after."""
    return json_response(view.tasks.poll("places", turn, partial(view.arrange, projection)))


@router.get("/maps/{serial}/tasks/list")
def make_list(
    owner: ThisVisit,
    view: ThisMap,
    kind: Literal["outliers", "duplicates", "text", "upload"],
    about: QueryText,
    turn: int,
) -> Response:
    def work(job: Job) -> Listing:
        if kind == "text":
            return view.list_for_text(about, job)
        if kind != "upload":
            return view.list_outliers(job) if kind == "outliers" else view.list_duplicates(job)
        if about not in owner.uploads:
            raise InspectorError(f"{about}: is no longer on the server. Upload it again.")
        path, name = owner.uploads[about]
        return view.list_near_clip(str(path), name, job)

    return json_response(view.tasks.poll("list", turn, work))


@router.post("/maps/{serial}/tasks/{kind}/cancel")
async def cancel_task(view: ThisMap, kind: str) -> None:
    view.tasks.cancel(kind)


@router.get("/maps/{serial}/places/{projection}")
def places(view: ThisMap, projection: ProjectionName) -> Response:
    """Float32 [N, 2]."""
    return Response(view.places(projection).astype(np.float32).tobytes(), media_type="application/octet-stream")


@router.get("/maps/{serial}/rows")
def rows(view: ThisMap) -> Response:
    """Float64 [N]: each point's row."""
    return Response(view.points.rows.astype(np.float64).tobytes(), media_type="application/octet-stream")


@router.get("/maps/{serial}/colours")
def colours(view: ThisMap, by: QueryText) -> Response:
    return json_response(view.colours.describe(by))


@router.get("/maps/{serial}/points")
def points(view: ThisMap, point: Annotated[list[int], Query(max_length=100)]) -> Response:
    return json_response([view.describe_point(index) for index in point])


@router.get("/maps/{serial}/points/{point}/neighbours")
def neighbours(view: ThisMap, point: PathIndex) -> Response:
    return json_response(view.list_near_point(point))


@router.get("/maps/{serial}/sounds/{point}")
def sound(view: ThisMap, point: PathIndex) -> Response:
    return json_response(excerpts.describe(view.excerpt(point)))


@router.get("/maps/{serial}/sounds/{point}/seconds/{second}")
def samples(view: ThisMap, point: PathIndex, second: PathIndex, rate: Rate) -> Response:
    return excerpts.samples(view.excerpt(point), second, rate)


@router.post("/maps/{serial}/download/points.{suffix}")
def download(
    owner: ThisVisit,
    view: ThisMap,
    suffix: Literal["csv", "jsonl", "parquet"],
    projection: ProjectionName,
    chosen: Annotated[list[int], Body(min_length=1)],
) -> Response:
    path, where = owner.new_file(f".{suffix}"), view.places(projection)
    chosen = [view.checked(index) for index in dict.fromkeys(chosen)]
    if suffix == "parquet":
        write_map(path, view.points, where, projection, chosen)
    else:
        (write_csv if suffix == "csv" else write_jsonl)(path, lines(view.points, where, chosen))
    return FileResponse(path, filename=f"map.{suffix}", background=BackgroundTask(path.unlink, missing_ok=True))
