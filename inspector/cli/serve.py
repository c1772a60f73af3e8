"""inspector serve"""

import os
from typing import Annotated

import typer

from inspector.cli import terminal
from inspector.cli.options import Config, Device, Precision, Sets, model_options, settings_from, with_layout_flags
from inspector.errors import InspectorError
from inspector.settings import LayoutOptions

PASSWORD_VARIABLE = "INSPECTOR_PASSWORD"


@with_layout_flags
def serve(
    layout: LayoutOptions,
    datasets: Annotated[
        list[str] | None, typer.Argument(metavar="[DATASET]...", help="Stores or audio to browse.")
    ] = None,
    media: Annotated[list[str] | None, typer.Option(metavar="DIR", help="A folder to pick clips from.")] = None,
    model: Annotated[
        list[str] | None, typer.Option("--model", "-m", help="A model to offer and tick: NAME=CHECKPOINT.")
    ] = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs --auth or --no-auth.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="The default is the first free one from 7860.")
    ] = None,
    auth: Annotated[
        list[str] | None,
        typer.Option(
            metavar="USER:PASSWORD",
            help=f"Ask for a login. Repeat it to give each reviewer their own. USER alone reads {PASSWORD_VARIABLE}.",
        ),
    ] = None,
    no_auth: Annotated[bool, typer.Option("--no-auth", help="Let in anyone who can reach the app.")] = False,
    share: Annotated[bool, typer.Option("--share", help="Open a public Gradio link.")] = False,
    root_path: Annotated[
        str | None, typer.Option(metavar="/PREFIX", help="The path that a proxy serves the app under.")
    ] = None,
    sets: Sets = None,
    device: Device = None,
    precision: Precision = None,
    config: Config = None,
) -> None:
    """Serve the app."""
    settings = settings_from(config, device, precision)
    logins = _logins(auth or [])

    from inspector.ui.app.server import ServerOptions, launch
    from inspector.ui.workspace import Workspace

    options = ServerOptions(host, port, logins or None, no_auth, share, root_path)
    workspace = Workspace(
        settings,
        datasets=datasets or (),
        layout=layout,
        media=media or (),
        models=model or (),
        options=model_options(sets),
        shared=options.is_shared,
    )
    server = launch(workspace, options)
    terminal.result(f"Inspector is at {server.url}")
    server.wait()


def _logins(auths: list[str]) -> list[tuple[str, str]]:
    passwords: dict[str, str] = {}
    for auth in auths:
        user, _, password = auth.partition(":")
        password = password or os.environ.get(PASSWORD_VARIABLE, "")
        if not user or not password:
            raise InspectorError(
                f"--auth: lacks a user or a password. Give USER:PASSWORD, or USER with {PASSWORD_VARIABLE} set."
            )
        if passwords.setdefault(user, password) != password:
            raise InspectorError(f"--auth: gives {user} two passwords. Give each user once.")
    return list(passwords.items())
