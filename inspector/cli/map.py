"""inspector map"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from inspector.cli import terminal
from inspector.cli.options import Config, Device, Precision, Sets, resolve_models, settings_from, with_layout_flags
from inspector.errors import InspectorError
from inspector.settings import LayoutOptions
from inspector.text import counted


class ProjectionChoice(StrEnum):
    tsne = "tsne"
    pca = "pca"


@with_layout_flags
def map_(
    layout: LayoutOptions,
    collection: Annotated[str, typer.Argument(help="A folder of audio or video, a manifest, or a dataset.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.parquet", help="Where the points go.")],
    model: Annotated[
        str | None,
        typer.Option(
            "--model", "-m", help="NAME or NAME=CHECKPOINT. With none, a dataset is mapped by what it stores."
        ),
    ] = None,
    projection: Annotated[ProjectionChoice, typer.Option(help="What gives x and y.")] = ProjectionChoice.tsne,
    window: Annotated[float, typer.Option(help="A longer clip becomes several points; in seconds.")] = 30.0,
    points: Annotated[int, typer.Option(min=1, help="A collection that gives more points is sampled.")] = 20_000,
    sets: Sets = None,
    device: Device = None,
    precision: Precision = None,
    config: Config = None,
) -> None:
    """Place each clip of a collection on a map, and write the points as Parquet."""
    from inspector.datasets.opening import open_dataset
    from inspector.datasets.row_audio import RowAudio
    from inspector.datasets.stores.locate import DEMOS
    from inspector.maps.collection import Opener
    from inspector.maps.embedders import choose_embedder
    from inspector.maps.extracted import with_embeddings
    from inspector.maps.map_file import check_destination, write_map
    from inspector.maps.points import embed
    from inspector.models.runtime.runner import Runner

    if not window >= 0.1:  # NaN fails this too
        raise InspectorError(f"--window {window:g}: is too short. Give 0.1 seconds or more.")
    check_destination(output)
    settings = settings_from(config, device, precision)
    if sets and not model:
        raise InspectorError("--set: sets a model's option, but no model is named. Add -m.")
    spec = resolve_models([model], sets, settings)[0] if model else None
    runner = Runner(settings)
    with terminal.progress() as job:
        opener = Opener(layout, lambda text: open_dataset(text, layout, settings, runner, job), job)
        is_name = collection in settings.datasets or (collection in DEMOS and not Path(collection).exists())
        opened = with_embeddings((opener.dataset if is_name else opener.open)(collection), spec, opener)
        dataset = opened.dataset
        named = None if dataset is None else dataset.codec
        codec = resolve_models([named], None, settings)[0] if named and spec else None  # for rows with no source
        sounds = RowAudio(runner, dataset, codec)
        embedder = choose_embedder(sounds, spec, [], job)
        found = embed(opened, embedder, job, window, points)
        for note in found.notes:
            terminal.warning(note)
        for reason in found.skipped:
            terminal.error(f"Skipped: {reason}")
        write_map(output, found, found.places(projection.value, job), projection.value, range(len(found)))
    terminal.note(f"{counted(len(found), 'point')} from {embedder.about}")
    terminal.result(str(output))
    raise typer.Exit(int(bool(found.skipped)))
