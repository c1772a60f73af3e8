"""The routes that the widgets call. All are private."""

from typing import Annotated

from anyio.to_thread import current_default_thread_limiter
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.requests import ClientDisconnect

from inspector.limits import Limit
from inspector.storage.atomic import atomic_path
from inspector.ui import folders
from inspector.ui.audit import curate_routes
from inspector.ui.audit import routes as audit_routes
from inspector.ui.concordance import routes as concordance_routes
from inspector.ui.dataset import chart_routes, review_routes, score_routes, table_routes
from inspector.ui.dataset import routes as dataset_routes
from inspector.ui.http import TASK, ThisSession, ThisWorkspace, json_response
from inspector.ui.map import routes as map_routes
from inspector.ui.viewer import download_routes, edit_routes, faults
from inspector.ui.viewer import routes as viewer_routes
from inspector.ui.widget import FILES
from inspector.ui.wording import for_page

SESSION = "/sessions/{session_key}"
REQUESTS_AT_ONCE = 256  # most of them only wait, for a model or for progress, and must not hold up the rest


async def _widen_thread_pool() -> None:
    """A dependency, because the limit can be set only from the server's own event loop."""
    current_default_thread_limiter().total_tokens = REQUESTS_AT_ONCE


def explain(_: Request, error: Exception) -> Response:
    """Turns an error that is meant for the user into a reply, whose `detail` the page shows."""
    return json_response({"detail": for_page(str(error)) or "Cancelled."}, 422)


router = APIRouter(prefix="/inspector", dependencies=[Depends(_widen_thread_pool)])
for module in (
    viewer_routes,
    download_routes,
    edit_routes,
    faults,
    dataset_routes,
    chart_routes,
    table_routes,
    review_routes,
    score_routes,
    audit_routes,
    curate_routes,
    map_routes,
    concordance_routes,
):
    router.include_router(module.router, prefix=SESSION)
router.include_router(folders.router)


@router.get(SESSION + TASK)
def follow_task(session: ThisSession, slot: str, serial: int, seen: Annotated[int, Query(ge=0)] = 0) -> Response:
    return json_response(session.tasks.follow(slot, serial, seen))


@router.post(SESSION + TASK + "/cancel")
async def cancel_task(session: ThisSession, slot: str, serial: int) -> None:
    session.tasks.get(slot, serial).job.cancel()


@router.get(SESSION + "/work")
async def list_work(session: ThisSession) -> Response:
    return json_response(session.tasks.work())


@router.get("/models")
def models(workspace: ThisWorkspace) -> Response:
    return json_response(workspace.models.describe())


@router.get("/widgets/{version}/{name:path}")
async def widget_file(name: str) -> Response:
    if name not in FILES:
        raise HTTPException(404)
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    return FileResponse(FILES[name], media_type=kind, headers={"Cache-Control": "max-age=31536000, immutable"})


@router.post(SESSION + "/uploads")
async def upload(request: Request, session: ThisSession, name: Annotated[str, Query(max_length=1000)]) -> Response:
    Limit.UPLOAD.check(int(request.headers.get("Content-Length", 0)) / 1e6, name)
    path = session.new_file()  # the visitor's name for it never reaches the file system
    try:
        with atomic_path(path) as partial, partial.open("wb") as file:
            async for chunk in request.stream():
                Limit.UPLOAD.check((file.tell() + len(chunk)) / 1e6, name)
                file.write(chunk)
    except ClientDisconnect:
        return Response(status_code=400)
    return json_response({"label": session.visitor.add_upload(path, name)})
