"""What a visitor may reach. The rules are listed in docs/serving.md."""

import json
import re
import shutil
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from gradio.utils import get_upload_folder
from starlette.formparsers import MultiPartException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inspector.errors import InspectorError
from inspector.storage.cache import cache_root
from inspector.storage.containers.members import split_member
from inspector.storage.locations import is_url, shown

# Gradio's other routes fetch URLs for the caller, or serve any cached file to anyone.
OPEN_ROUTES = re.compile(
    r"/(|config|login|logout|theme\.css|manifest\.json|favicon\.ico|robots\.txt|(assets|static|svelte|inspector)/.+)/?"
    r"|/gradio_api/(startup-events|info|app_id|cancel|reset|upload|queue/(join|data|status)|(run|heartbeat)/[\w-]+)/?"
)
LARGEST_EVENT_BYTES = 1 << 20
SPARE_BYTES = 1 << 20  # of the disk, for what is still in buffers


class Folders:
    """The operator's folders: a visitor may open what lies under them."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self.roots = [root.resolve() for root in roots]

    def allows(self, path: Path) -> bool:
        try:
            real = Path(split_member(str(path))[0]).expanduser().resolve()  # a member is where its container is
        except (OSError, ValueError, RuntimeError):
            return False
        with_uploads = (cache_root(), Path(get_upload_folder()))
        if any(real.is_relative_to(folder.resolve()) for folder in with_uploads):
            return False
        inside = (real.relative_to(root) for root in self.roots if real.is_relative_to(root))
        return any(not any(part.startswith(".") for part in relative.parts) for relative in inside)

    def check(self, location: str) -> str:
        if is_url(location):
            raise InspectorError(
                f"{shown(location)}: a URL cannot be opened from the page. Name it when you start Inspector."
            )
        if not self.allows(Path(location)):
            raise InspectorError(
                f"{location}: is hidden, or outside the folders that this app may open. Start Inspector with "
                "--media and its folder."
            )
        return location


class Guard:
    """Closes the parts of Gradio that the page does not use, and puts all the other routes behind the login."""

    def __init__(self, app: ASGIApp, is_upload: Callable[[object], bool], is_result: Callable[[str], bool]) -> None:
        """`is_upload` and `is_result` recognise the files that the named endpoints take and give."""
        self._app, self._is_upload, self._is_result = app, is_upload, is_result

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path = scope["path"].removeprefix(scope.get("root_path", "")) or "/"
        if not (OPEN_ROUTES.fullmatch(path) or self._is_result(path.partition("/gradio_api/file=")[2])):
            return await PlainTextResponse("Inspector does not serve this.", 403)(scope, receive, send)
        needs_login = path.startswith(("/inspector/", "/gradio_api/")) and path != "/gradio_api/startup-events"
        if needs_login and not await scope["app"].is_authenticated(Request(scope)):
            return await JSONResponse({"detail": "You are not logged in. Reload the page."}, 401)(scope, receive, send)
        if path == "/gradio_api/upload":
            return await self._app(scope, partial(_receive_upload, receive), send)
        if scope["method"] != "POST" or not path.startswith("/gradio_api/"):
            return await self._app(scope, receive, send)

        body = await _read(receive)
        if body is None or _names_a_file(body, self._is_upload):
            return await PlainTextResponse("Events take small JSON, and no files but uploads.", 403)(
                scope, receive, send
            )
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, replay, send)


async def _receive_upload(receive: Receive) -> Message:
    """Gradio removes what it has written of an upload, and logs nothing, only after this kind of error."""
    message = await receive()
    if message["type"] == "http.disconnect":
        raise MultiPartException("The upload was cut short.")
    if shutil.disk_usage(get_upload_folder()).free < len(message.get("body", b"")) + SPARE_BYTES:
        raise MultiPartException("The server's disk is full. Ask whoever runs it to make room.")
    return message


async def _read(receive: Receive) -> bytes | None:
    body = b""
    while len(body) <= LARGEST_EVENT_BYTES:
        message = await receive()
        body += message.get("body", b"")
        if not message.get("more_body"):
            return body
    return None


def _names_a_file(body: bytes, is_upload: Callable[[object], bool]) -> bool:
    """Gradio downloads or copies whatever looks like a file in any input, even a text box's."""

    def refuse_files(fields: dict[str, Any]) -> dict[str, Any]:
        if "path" in fields and (fields.get("url") or not is_upload(fields["path"])):
            raise ValueError
        return fields

    try:
        json.loads(body, object_hook=refuse_files)
    except (ValueError, RecursionError):
        return True
    return False
