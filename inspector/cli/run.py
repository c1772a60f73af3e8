"""inspector run"""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from inspector.cli import terminal
from inspector.cli.options import Config, Device, Models, PrecisionOrDtype, Sets, resolve_models, settings_from
from inspector.errors import InspectorError
from inspector.tracks import Extraction, Scores


def run(
    file: Annotated[str, typer.Argument(help="Audio or video: a path or URL.")],
    model: Models,
    text: Annotated[
        list[str] | None, typer.Option(metavar="PROMPT", help="A prompt to score. Repeat for more.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A .safetensors, .npz or .json file.")] = None,
    plot: Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf file.")] = None,
    sets: Sets = None,
    device: Device = None,
    precision: PrecisionOrDtype = None,
    config: Config = None,
) -> None:
    """Run models on one file, and save or plot their tracks."""
    from inspector.media.clip import open_clip
    from inspector.models.runtime.runner import Runner
    from inspector.plots import View, figure, figure_format, save_figure
    from inspector.scene import Scene
    from inspector.storage.track_files import container_for, save_tracks

    settings = settings_from(config, device, precision)
    specs = resolve_models(model, sets, settings)
    name, times = Counter(spec.name for spec in specs).most_common(1)[0]
    if times > 1:
        raise InspectorError(f"{name}: is given twice. To compare checkpoints, name each in inspector.toml.")
    if text and not any(spec.info.prompted for spec in specs):
        raise InspectorError("--text: none of these models takes prompts. `inspector models` lists those that do.")
    # A wrong suffix is refused before any model runs.
    if output:
        container_for(output)
    if plot:
        figure_format(plot)

    runner = Runner(settings)
    extractions = []
    with terminal.progress() as job:
        clip = open_clip(file, job)
        for warning in clip.warnings:
            terminal.warning(f"{clip.name}: {warning}")
        for spec in specs:
            try:
                extractions.append(runner.extract(spec, clip, job, text or ()))
                _print(extractions[-1], clip.duration)
            except InspectorError as error:
                terminal.error(str(error))
    if not extractions:
        raise typer.Exit(2)
    if output:
        save_tracks(output, extractions)
    if plot:
        scene = Scene(clip.name, clip=clip, extractions=tuple(extractions))
        if unprintable := save_figure(plot, figure(scene, View(channel=clip.best_channel))):
            terminal.warning(f"{plot}: {unprintable}")
    raise typer.Exit(int(len(extractions) < len(specs)))


def _print(extraction: Extraction, duration: float) -> None:
    notes = [f"on {extraction.settings['device']}", *extraction.notes]
    terminal.note(f"{extraction.model}: {'; '.join(notes)}")
    for name, track in extraction.tracks.items():
        terminal.result(f"{extraction.model}.{name} {list(track.values.shape)} at {track.rate:.4g} Hz")
        if isinstance(track, Scores) and track.threshold is None:
            for prompt, mean in track.ranking():
                terminal.result(f"  {mean:7.3f}  {prompt}")
        elif isinstance(track, Scores):
            for prompt, spans in track.spans(end=duration).items():
                terminal.result(f"  {prompt}: {', '.join(f'{a:.2f}-{b:.2f} s' for a, b in spans) or 'not heard'}")
