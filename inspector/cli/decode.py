"""inspector decode"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inspector.cli import options, terminal
from inspector.errors import InspectorError
from inspector.settings import LayoutOptions
from inspector.text import file_name

if TYPE_CHECKING:
    from inspector.scene import Scene

DEFAULT_ROWS = 12
ROWS_AT_ONCE = 32  # of which the short ones share batches on a GPU


class Normalize(StrEnum):
    loudness = "loudness"
    peak = "peak"
    none = "none"


class OnInvalid(StrEnum):
    stop = "stop"
    silence = "silence"
    resync = "resync"


@options.with_layout_flags
def decode(
    layout: LayoutOptions,
    dataset: options.DatasetArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where the WAV files go.")],
    rows: Annotated[str | None, typer.Option(help="Such as 0-11,40. The default is the first twelve.")] = None,
    normalize: Annotated[Normalize, typer.Option(help="How each pair's levels are set.")] = Normalize.loudness,
    on_invalid: Annotated[
        OnInvalid, typer.Option(help="For a row with bad ids: skip it, mute those frames, or find the frame again.")
    ] = OnInvalid.stop,
    sets: options.Sets = None,
    device: options.Device = None,
    precision: options.Precision = None,
    config: options.Config = None,
) -> None:
    """Write rows as WAV files, decoded and beside their sources."""
    from inspector.datasets.dataset import Dataset
    from inspector.datasets.ranges import parse_ranges
    from inspector.datasets.row import NO_CODES
    from inspector.datasets.stores.locate import locate
    from inspector.models.decoding import decode_together
    from inspector.models.runtime.runner import Runner
    from inspector.scene import row_scenes

    settings = options.settings_from(config, device, precision)
    runner = Runner(settings)
    failed = False
    with terminal.progress() as job:
        opened = Dataset(locate(dataset, settings, layout.reader).overridden_by(layout), job)
        for warning in opened.check(job):
            terminal.warning(warning)
        if not opened.has_codes:
            raise InspectorError(f"{opened.store.name}: {NO_CODES}")
        if opened.metadata_choices:
            raise InspectorError(f"{opened.path}: nothing was decoded. Say which metadata is its own with --meta.")
        if opened.codec is None:
            raise InspectorError(f"{opened.path}: a shape does not tell which codec made it. Name one with --codec.")
        ranges = [range(min(DEFAULT_ROWS, len(opened)))] if rows is None else parse_ranges(rows, len(opened), "--rows")
        chosen = list(dict.fromkeys(index for each in ranges for index in each))
        (codec,) = options.resolve_models([opened.codec], sets, settings)
        runner.decoder(codec, job)
        opened = opened.with_codec(codec, runner, job)
        terminal.note(f"Decoding with {codec.label}" + (f", {codec.info.caveat}" if codec.info.caveat else ""))
        for first in range(0, len(chosen), ROWS_AT_ONCE):
            scenes = []
            for index in chosen[first : first + ROWS_AT_ONCE]:
                try:
                    row = opened.row(index, on_invalid=on_invalid.value)
                except InspectorError as error:
                    terminal.error(str(error))
                    failed = True
                    continue
                if row.text:
                    terminal.note(f"{row.name}: {row.text}")
                *_, scene = row_scenes(row, codec, runner, job)
                scenes.append((row, scene))
            decode_together([each.whole for _, scene in scenes for each in scene.reconstructions])
            for done, (row, scene) in enumerate(scenes, first):
                job.step(f"Decoding row {row.index}", done / len(chosen))
                stem = output / f"{row.index}-{file_name(row.id) if row.id else 'no-id'}"
                failed |= not _write_pair(scene, row.name, stem, normalize)
    raise typer.Exit(int(failed))


def _write_pair(scene: "Scene", name: str, stem: Path, normalize: Normalize) -> bool:
    """Writes as much of the pair as there is. Returns whether nothing was skipped."""
    from inspector.analysis.comparison import levels_of
    from inspector.analysis.loudness import gains
    from inspector.media.wav import write_wav

    versions = {"source": scene.source} if scene.source else {}
    errors = list(scene.errors)
    for decoded in scene.reconstructions:
        try:
            decoded.whole.decode_all()
            versions["decoded"] = decoded.whole
        except InspectorError as error:
            errors.append(str(error))
    for warning in scene.warnings:
        if not any(warning in message for message in errors):
            terminal.warning(f"{name}: {warning}")
    for message in errors:
        terminal.error(f"{name}: {message.removeprefix(f'{name}: ')}")
    levels = levels_of(list(versions.values()))
    for (kind, audio), level, gain in zip(versions.items(), levels, gains(levels, normalize.value), strict=True):
        if level.lufs is None:
            terminal.warning(f"{name}: the {kind} audio is silent, so its level is left as it is.")
        path = stem.with_name(f"{stem.name}-{kind}.wav")
        write_wav(path, audio, gain)
        terminal.result(str(path))
    return not errors and "decoded" in versions
