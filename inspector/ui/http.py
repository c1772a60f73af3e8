"""What the routes of every tab share: parameters, dependencies and kinds of reply."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import Depends, Query, Request, Response
from fastapi import Path as InPath
from fastapi.responses import FileResponse
from pydantic import BaseModel
from starlette.background import BackgroundTask

from inspector.errors import InspectorError
from inspector.ui.sessions import Session
from inspector.ui.tasks import Task
from inspector.ui.workspace import Workspace

TASK = "/tasks/{slot}/{serial}"  # a task's URL within its session. Its data is served by routes under it

PathIndex = Annotated[int, InPath(ge=0, lt=2**31)]
Rate = Annotated[int, Query(ge=8000, le=192_000)]
Seconds = Annotated[float, Query(ge=0, lt=1e7)]


async def _session(request: Request, session_key: str) -> Session:
    return request.app.state.sessions[session_key]


async def _workspace(request: Request) -> Workspace:
    return request.app.state.workspace


ThisSession = Annotated[Session, Depends(_session)]
ThisWorkspace = Annotated[Workspace, Depends(_workspace)]


def task_in_url(kind: type[Task[Any]]) -> Any:
    """A dependency for the routes under `TASK`. Use it as `Annotated[MapTask, task_in_url(MapTask)]`."""

    async def find(session: ThisSession, slot: str, serial: int) -> Task[Any]:
        task = session.tasks.get(slot, serial)
        if not isinstance(task, kind):
            raise InspectorError(f"{task.title}: has no such data. Reload the page.")
        return task

    return Depends(find)


def json_response(content: object, status: int = 200) -> Response:
    """Takes dataclasses and models too. The text is ASCII: metadata may hold lone surrogates, which UTF-8 cannot."""
    return Response(json.dumps(content, default=_fields), status, media_type="application/json")


def array_response(values: np.ndarray) -> Response:
    return Response(values.tobytes(), media_type="application/octet-stream")


def download_response(path: Path, name: str) -> Response:
    """Sends a file, and then deletes it."""
    return FileResponse(path, filename=name, background=BackgroundTask(path.unlink, missing_ok=True))


def _fields(value: Any) -> dict[str, object]:
    if isinstance(value, BaseModel):
        return value.model_dump()
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
