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

    settings, failed = load_settings(config), False
    runner = Runner(settings)
    if save_layout:
        _save_layout(save_layout, paths, layout, settings, runner)
    for path in paths:
        try:
            with terminal.progress() as job:
                facts = describe_path(path, layout, settings, runner, job)
        except InspectorError as error:
            facts, failed = {"path": shown(path), "error": str(error)}, True
        if as_json:
            print(json.dumps(facts), flush=True)
        elif "error" in facts:
            terminal.error(facts["error"])
        else:
            _print(facts)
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


def _print(facts: dict[str, Any]) -> None:
    if facts["kind"] == "media":
        parts = [f"{facts['duration_s']:.2f} s"]
        if facts["has_audio"]:
            parts.append(f"{kilohertz(facts['sample_rate'])} {channel_layout(facts['channels'])}")
        if facts["has_video"]:
            parts.append(f"{facts['width']}×{facts['height']}, {counted(facts['video_frames'], 'frame')}")
        terminal.result(f"{facts['path']}: {', '.join(parts)}")
    else:
        terminal.result(f"{facts['path']}: {counted(facts['rows'], 'row')}, {facts['store']}")
        for key, basis in facts["basis"].items():
            terminal.result(f"  {key.replace('_', ' '):18}{'none' if facts[key] is None else facts[key]} ({basis})")
        records = facts["metadata"] and f"{facts['metadata']}, {counted(facts['metadata_rows'], 'record')}"
        terminal.result(f"  {'metadata':18}{records or 'none'}")
        terminal.result(f"  {'codec':18}{facts['codec'] or 'none named'}")
    for warning in facts["warnings"]:
        terminal.warning(warning if facts["kind"] == "dataset" else f"{facts['path']}: {warning}")
