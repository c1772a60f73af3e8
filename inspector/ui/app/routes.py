"""The routes that the widgets call. All are private."""

import json
from pathlib import Path
from typing import Annotated

from anyio.to_thread import current_default_thread_limiter
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.requests import ClientDisconnect

from inspector.limits import Limit
from inspector.storage.atomic import atomic_path
from inspector.ui.audit import routes as audit_routes
from inspector.ui.dataset import review_routes
from inspector.ui.dataset import routes as dataset_routes
from inspector.ui.map import routes as map_routes
from inspector.ui.viewer import routes as viewer_routes
from inspector.ui.viewer.routes import ThisVisit, json_response
from inspector.ui.widget import FILES

REQUESTS_AT_ONCE = 256  # most of them only wait, for a model or for progress, and must not hold up the rest


async def _widen_thread_pool() -> None:
    """Only code on the server's own event loop can."""
    current_default_thread_limiter().total_tokens = REQUESTS_AT_ONCE


def explain(_: Request, error: Exception) -> Response:
    return Response(json.dumps({"detail": str(error) or "Cancelled."}), 422, media_type="application/json")


router = APIRouter(prefix="/inspector", dependencies=[Depends(_widen_thread_pool)])
router.include_router(viewer_routes.router, prefix="/visits/{visit}/showings/{tab}/{serial}")
for tab_routes in (dataset_routes, review_routes, audit_routes, map_routes):
    router.include_router(tab_routes.router)


@router.get("/widgets/{version}/{name:path}")
async def widget_file(name: str) -> Response:
    if name not in FILES:
        raise HTTPException(404)
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    return FileResponse(FILES[name], media_type=kind, headers={"Cache-Control": "max-age=31536000, immutable"})


@router.post("/visits/{visit}/uploads")
async def upload(request: Request, visit: ThisVisit, name: Annotated[str, Query(max_length=1000)]) -> Response:
    Limit.UPLOAD.check(int(request.headers.get("Content-Length", 0)) / 1e6, name)
    path: Path = visit.new_file()  # the visitor's name for it never reaches the file system
    try:
        with atomic_path(path) as partial, partial.open("wb") as file:
            async for chunk in request.stream():
                Limit.UPLOAD.check((file.tell() + len(chunk)) / 1e6, name)
                file.write(chunk)
    except ClientDisconnect:
        return Response(status_code=400)
    return json_response({"label": visit.add_upload(path, name)})
