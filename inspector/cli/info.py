"""inspector info"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from inspector.cli import terminal
from inspector.cli.options import Config, Json, with_layout_flags
from inspector.errors import InspectorError
from inspector.settings import LayoutOptions, Settings, load_settings
from inspector.text import channel_layout, counted, kilohertz

if TYPE_CHECKING:
    from inspector.models.runtime.runner import Runner


@with_layout_flags
def info(
    layout: LayoutOptions,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Audio, video or datasets.")],
    as_json: Json = False,
    save_layout: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the dataset's layout, with these flags, as a layout file."),
    ] = None,
    config: Config = None,
) -> None:
    """Say what each file or dataset holds."""
    from inspector.describe import describe_path
    from inspector.models.runtime.runner import Runner
    from inspector.storage.locations import shown

    settings = load_settings(config)
    runner = Runner(settings)
    if save_layout:
        _save_layout(save_layout, paths, layout, settings, runner)
    failed = False
    for path in paths:
        try:
            with terminal.progress() as job:
                report = describe_path(path, layout, settings, runner, job)
        except InspectorError as error:
            report = {"path": shown(path), "error": str(error)}
            failed = True
        if as_json:
            print(json.dumps(report), flush=True)
        elif "error" in report:
            terminal.error(report["error"])
        else:
            _print(report)
    raise typer.Exit(int(failed))


def _save_layout(file: Path, paths: list[str], layout: LayoutOptions, settings: Settings, runner: "Runner") -> None:
    from inspector.datasets.layout.file import is_layout_file
    from inspector.datasets.opening import open_dataset
    from inspector.datasets.review.exports import save_layout

    if len(paths) > 1 or not is_layout_file(file.name):
        raise InspectorError(
            f"--save-layout {file}: give it one dataset, and the name layout.json or NAME.layout.json."
        )
    with terminal.progress() as job:
        dataset = open_dataset(paths[0], layout, settings, runner, job)
    codec = dataset.codec
    if codec and ("=" in codec or ".py:" in codec):
        terminal.warning(
            f"{file}: may not name a plug-in or a checkpoint. Name the codec in inspector.toml to keep it."
        )
        codec = None
    save_layout(file, dataset, codec)


def _print(report: dict[str, Any]) -> None:
    if report["kind"] == "media":
        parts = [f"{report['duration_s']:.2f} s"]
        if report["has_audio"]:
            parts.append(f"{kilohertz(report['sample_rate'])} {channel_layout(report['channels'])}")
        if report["has_video"]:
            parts.append(f"{report['width']}×{report['height']}, {counted(report['video_frames'], 'frame')}")
        terminal.result(f"{report['path']}: {', '.join(parts)}")
    elif not report["has_codes"]:
        terminal.result(f"{report['path']}: {counted(report['rows'], 'row')}, {report['store']}, with no codes")
    else:
        terminal.result(f"{report['path']}: {counted(report['rows'], 'row')}, {report['store']}")
        for key, basis in report["basis"].items():
            terminal.result(f"  {key.replace('_', ' '):18}{'none' if report[key] is None else report[key]} ({basis})")
        named = report["metadata"] and ("the rows' own" if report["metadata"].endswith("*") else report["metadata"])
        records = named and f"{named}, {counted(report['metadata_rows'], 'record')}"
        terminal.result(f"  {'metadata':18}{records or 'none'}")
        terminal.result(f"  {'codec':18}{report['codec'] or 'none named'}")
        if "frames" in report:
            terminal.result(f"  {'length':18}{counted(report['frames'], 'frame')}, {report['duration_s']:.2f} s")
        for key in ("preset", "text"):
            if report.get(key):
                terminal.result(f"  {key:18}{report[key]}")
    for warning in report["warnings"]:
        terminal.warning(warning if report["kind"] == "dataset" else f"{report['path']}: {warning}")
