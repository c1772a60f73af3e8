"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import io
import logging
import sys
from collections.abc import Sequence

import typer

import inspector
from inspector.cli import audit, curate, decode, extract, info, map, models, run, score, serve, terminal
from inspector.errors import InspectorError

app = typer.Typer(
    help="See and hear the tokens and embeddings of speech, music and video models. With no command, serve the demo.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    serve.serve,
    models.models,
    info.info,
    run.run,
    decode.decode,
    audit.audit,
    curate.clean,
    curate.diff,
    score.score,
    extract.extract,
    extract.kmeans,
):
    app.command()(command)
app.command("map")(map.map_)


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 if all went well, 1 if the job ran but met errors, and 2 if it could not run."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if arguments == ["--version"]:
        print(inspector.__version__)
        return 0
    for stream in (sys.stdout, sys.stderr):
        # On Windows, redirected output has a legacy encoding that lacks most letters.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    logging.basicConfig(format="warning: %(message)s")
    try:
        app(arguments or ["serve"], prog_name="inspector")
    except InspectorError as error:
        terminal.error(str(error))
        return 2
    except SystemExit as exit_:
        return int(exit_.code or 0)
    return 0
