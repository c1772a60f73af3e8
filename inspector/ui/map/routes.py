"""The routes of the Map tab."""

from functools import partial
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Body, Depends, Query, Response

from inspector.datasets.review.exports import write_csv, write_jsonl
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.maps.map_file import lines, write_map
from inspector.maps.points import ProjectionName
from inspector.ui.http import (
    TASK,
    PathIndex,
    Rate,
    ThisSession,
    array_response,
    download_response,
    json_response,
    task_in_url,
)
from inspector.ui.map.state import ARRANGE_SLOT, LIST_SLOT, MapTask, MapView, PointList
from inspector.ui.tasks import Task
from inspector.ui.viewer import excerpts


async def _view(task: Annotated[MapTask, task_in_url(MapTask)]) -> MapView:
    if not task.succeeded:
        raise InspectorError("There is no map yet. Choose a collection.")
    return task.result()


ThisMap = Annotated[MapView, Depends(_view)]


def _current_view(view: ThisMap) -> MapView:
    """For what reads the store again, or leaves the page. It looks at every file, which is too slow for a tooltip."""
    if view.is_stale:
        raise InspectorError("The store has changed since this map was drawn. Try again to draw it anew.")
    return view


CurrentMap = Annotated[MapView, Depends(_current_view)]
ListKind = Literal["outliers", "duplicates", "text", "upload"]

router = APIRouter(prefix=TASK + "/map")


@router.post("/arrange")
def arrange(session: ThisSession, view: ThisMap, projection: Annotated[ProjectionName, Body(embed=True)]) -> Response:
    task = Task("Arranging the map", partial(view.arrange, projection))
    return json_response(session.tasks.start_and_follow(ARRANGE_SLOT, task))


@router.post("/list")
def make_list(
    session: ThisSession,
    view: CurrentMap,
    kind: Annotated[ListKind, Body()],
    about: Annotated[str, Body(max_length=1000)],
) -> Response:
    """`about` is the text to search for, or the label of an upload."""

    def work(job: Job) -> PointList:
        if kind == "outliers":
            return view.list_outliers(job)
        if kind == "duplicates":
            return view.list_duplicates(job)
        if kind == "text":
            return view.list_for_text(about, job)
        if about not in session.uploads:
            raise InspectorError(f"{about}: is no longer on the server. Upload it again.")
        path, name = session.uploads[about]
        return view.list_near_clip(str(path), name, job)

    return json_response(session.tasks.start_and_follow(LIST_SLOT, Task("Searching the map", work)))


@router.get("/places/{projection}")
def places(view: ThisMap, projection: ProjectionName) -> Response:
    """Float32 [N, 2]."""
    return array_response(view.places(projection).astype(np.float32))


@router.get("/rows")
def rows(view: ThisMap) -> Response:
    """Float64 [N]: each point's row."""
    return array_response(view.points.rows.astype(np.float64))


@router.get("/colours")
def colours(view: CurrentMap, by: Annotated[str, Query(max_length=1000)]) -> Response:
    return json_response(view.colours.describe(by))


@router.get("/points")
def points(view: ThisMap, point: Annotated[list[int], Query(max_length=100)]) -> Response:
    return json_response([view.describe_point(index) for index in point])


@router.get("/points/{point}/neighbours")
def neighbours(view: ThisMap, point: PathIndex) -> Response:
    return json_response(view.list_near_point(point))


@router.get("/sounds/{point}")
def sound(view: CurrentMap, point: PathIndex) -> Response:
    return json_response(excerpts.describe(view.excerpt(point)))


@router.get("/sounds/{point}/seconds/{second}")
def samples(view: ThisMap, point: PathIndex, second: PathIndex, rate: Rate) -> Response:
    return excerpts.samples(view.excerpt(point), second, rate)


@router.post("/download/points.{suffix}")
def download(
    session: ThisSession,
    view: CurrentMap,
    suffix: Literal["csv", "jsonl", "parquet"],
    projection: ProjectionName,
    chosen: Annotated[list[int], Body(min_length=1)],
) -> Response:
    path, where = session.new_file(f".{suffix}"), view.places(projection)
    chosen = [view.checked(index) for index in dict.fromkeys(chosen)]
    if suffix == "parquet":
        write_map(path, view.points, where, projection, chosen)
    else:
        write = write_csv if suffix == "csv" else write_jsonl
        write(path, lines(view.points, where, chosen))
    return download_response(path, f"map.{suffix}")
