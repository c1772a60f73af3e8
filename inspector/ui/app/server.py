"""Start and stop the app."""

import ipaddress
import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import gradio as gr
from starlette.middleware import Middleware

from inspector.errors import Cancelled, InspectorError
from inspector.jobs import Background
from inspector.limits import Limit
from inspector.models.devices import resolve_device
from inspector.settings import load_settings
from inspector.ui.app import routes
from inspector.ui.app.access import Guard
from inspector.ui.app.cookies import PartitionedCookies
from inspector.ui.app.endpoints import Endpoints
from inspector.ui.app.page import CSS, THEME, build_page
from inspector.ui.sessions import Sessions
from inspector.ui.workspace import Workspace

Login = tuple[str, str]  # user and password


@dataclass(frozen=True)
class ServerOptions:
    """Where the app listens, and whom it lets in."""

    host: str = "127.0.0.1"
    port: int | None = None
    login: Login | list[Login] | None = field(default=None, repr=False)
    open_to_all: bool = False
    share: bool = False
    root_path: str | None = None  # the prefix that a proxy serves it under

    def __post_init__(self) -> None:
        if self.is_shared and not (self.login or self.open_to_all):
            raise InspectorError(
                f"{'--share' if self.share else f'--host {self.host}'}: lets other people reach the app. Add "
                "--auth USER:PASSWORD, or --no-auth to let in anyone."
            )

    @property
    def is_shared(self) -> bool:
        with suppress(ValueError):
            return self.share or not ipaddress.ip_address(self.host.strip("[]")).is_loopback
        return self.share or self.host != "localhost"


@dataclass(frozen=True)
class Server:
    url: str
    _page: gr.Blocks = field(repr=False)
    _sessions: Sessions = field(repr=False)
    _endpoints: Endpoints = field(repr=False)

    def close(self) -> None:
        self._page.close(verbose=False)
        self._sessions.close()
        self._endpoints.close()

    def wait(self) -> None:
        """Until Ctrl-C or SIGTERM. Then the visitors' uploads are removed."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(3600)  # on Windows, Ctrl-C interrupts a sleep, but not a wait for a lock or an event
        self.close()


def serve(
    datasets: Sequence[str | os.PathLike[str]] = (),
    *,
    media: Sequence[str | os.PathLike[str]] = (),
    port: int | None = None,
) -> Server:
    """Start the app on loopback, and return at once. The result has `url`, `wait()` and `close()`."""
    workspace = Workspace(load_settings(), datasets=_texts(datasets), media=_texts(media))
    return launch(workspace, ServerOptions(port=port))


def launch(workspace: Workspace, options: ServerOptions) -> Server:
    sessions, endpoints = Sessions(), Endpoints(workspace)
    page = build_page(workspace, sessions, endpoints)
    try:
        app, local_url, shared_url = page.launch(
            server_name=options.host,
            server_port=options.port,
            auth=options.login,
            share=options.share,
            root_path=options.root_path and "/" + options.root_path.strip("/"),
            theme=THEME,
            css=CSS.read_text(encoding="utf-8"),
            app_kwargs={
                "routes": list(routes.router.routes),
                "middleware": [
                    Middleware(PartitionedCookies),
                    Middleware(Guard, endpoints.is_upload, endpoints.is_result),
                ],
                "exception_handlers": {InspectorError: routes.explain, Cancelled: routes.explain},
            },
            max_file_size=round(Limit.UPLOAD.most * 1e6),
            ssr_mode=False,
            run_history=False,
            enable_monitoring=False,
            mcp_server=False,
            footer_links=[],
            inline=False,
            quiet=True,
            prevent_thread_lock=True,
        )
    except OSError:
        raise InspectorError(
            f"Cannot listen on {options.host}, port {options.port or '7860 and up'}. Choose another --port or --host."
        ) from None
    app.state.workspace, app.state.sessions = workspace, sessions
    server = Server(shared_url or local_url, page, sessions, endpoints)

    # Finding the device imports torch, which takes seconds, so the page is up first.
    finding = Background(lambda _: resolve_device(workspace.settings.device))
    if workspace.settings.device != "auto":  # a mistake in --device stops the start
        try:
            finding.result()
        except InspectorError:
            server.close()
            raise
    return server


def _texts(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
