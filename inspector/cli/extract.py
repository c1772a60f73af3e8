"""inspector extract, and inspector kmeans"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import inspector
from inspector.cli import options, terminal
from inspector.errors import InspectorError
from inspector.extract.allocator import share_one_heap
from inspector.jobs import Job
from inspector.settings import LayoutOptions, validated
from inspector.text import counted

if TYPE_CHECKING:
    from inspector.extract.run import Summary

LOG_SECONDS = 30
STORE, MANIFEST, WORKERS = "Store", "Manifest", "Workers"

InputArgument = Annotated[str, typer.Argument(metavar="FOLDER|MANIFEST", help="The media: a path or URL.")]
IdField = Annotated[str | None, typer.Option(help="The field that names a clip.", rich_help_panel=MANIFEST)]
SourceField = Annotated[str | None, typer.Option(help="The field with its path or URL.", rich_help_panel=MANIFEST)]
OffsetField = Annotated[str | None, typer.Option(help="The field with a span's start.", rich_help_panel=MANIFEST)]
DurationField = Annotated[str | None, typer.Option(help="The field with its duration.", rich_help_panel=MANIFEST)]
Root = Annotated[str | None, typer.Option(help=options.LAYOUT_FLAGS["root"][1], rich_help_panel=MANIFEST)]
Rewrite = Annotated[list[str] | None, typer.Option(help=options.LAYOUT_FLAGS["rewrite"][1], rich_help_panel=MANIFEST)]


def _number(text: str, panel: str | None = None, least: int | None = 1) -> typer.models.OptionInfo:
    return typer.Option(help=text, rich_help_panel=panel, min=least, metavar="N")


def extract(
    source: InputArgument,
    model: options.Models,
    output: Annotated[str, typer.Option("--output", "-o", metavar="DIR", help="A new folder, local or on s3://.")],
    sets: options.Sets = None,
    max_frames: Annotated[int | None, _number("Frames in a row. Tokens then go to a memmap.", STORE)] = None,
    track: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME.TRACK", help="Keep this in place of the model's usual.", rich_help_panel=STORE),
    ] = None,
    dtype: Annotated[
        str | None,
        typer.Option(
            help="The ids' type, such as uint16. A float type is taken as --precision.", rich_help_panel=STORE
        ),
    ] = None,
    pad: Annotated[int | None, _number("The id that fills a row: 2048, or the first free one.", STORE, None)] = None,
    semantic_pad: Annotated[int | None, _number("The same, in the semantic columns.", STORE, None)] = None,
    keep_shards: Annotated[
        bool, typer.Option("--keep-shards", help="Leave the parts as they are, unjoined.", rich_help_panel=STORE)
    ] = False,
    id_field: IdField = None,
    source_field: SourceField = None,
    offset_field: OffsetField = None,
    duration_field: DurationField = None,
    root: Root = None,
    rewrite: Rewrite = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, or local.", rich_help_panel=WORKERS)
    ] = None,
    workers: Annotated[int | None, _number("The default is one for each GPU, or else each core.", WORKERS)] = None,
    threads: Annotated[int, _number("CPU cores for each worker.", WORKERS)] = 1,
    batch_size: Annotated[int | None, _number("Pieces in a batch.", WORKERS)] = None,
    shard_size: Annotated[int | None, _number("Files in a shard, the unit of work and of resuming.", WORKERS)] = None,
    device: options.Device = None,
    precision: options.Precision = None,
    config: options.Config = None,
) -> None:
    """Run models over a folder or a manifest, and write a dataset. The same command resumes it."""
    share_one_heap()  # before the imports, which start threads
    from inspector.extract import run
    from inspector.extract.inputs import manifest_warnings
    from inspector.extract.on_ray import RayData
    from inspector.extract.request import ExtractionRequest
    from inspector.extract.workers import Threads

    if dtype and ("float" in dtype or dtype == "tf32"):
        precision = precision or dtype
        dtype = None
    settings = options.settings_from(config, device, precision)
    settings = settings.model_copy(update={"batch_size": batch_size or settings.batch_size})
    stated = _field_names(id_field, source_field, offset_field, duration_field, root, rewrite)
    stated |= {"max_frames": max_frames, "pad": pad, "dtype": dtype}
    request = ExtractionRequest(
        source,
        output,
        tuple(model),
        options.model_options(sets),
        settings,
        validated(LayoutOptions, stated, "The command line"),
        tuple(track or ()),
        semantic_pad,
        shard_size,
        keep_shards,
        inspector.__version__,
    )
    for warning in manifest_warnings(source):
        terminal.warning(warning)
    with _progress() as job:
        summary = run.extract(request, RayData(ray, workers, threads) if ray else Threads(workers, threads), job)
    _print(summary)
    raise typer.Exit(int(summary.total.skipped > 0))


def kmeans(
    source: InputArgument,
    model: Annotated[str, typer.Option("--model", "-m", help="NAME or NAME=CHECKPOINT.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new .npy file.")],
    clusters: Annotated[int, typer.Option("--clusters", "-k", min=2, help="How many tokens there will be.")] = 1024,
    frames: Annotated[int, _number("The size of the sample.")] = 200_000,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of the sample and of the fit.")] = 0,
    sets: options.Sets = None,
    id_field: IdField = None,
    source_field: SourceField = None,
    offset_field: OffsetField = None,
    duration_field: DurationField = None,
    root: Root = None,
    rewrite: Rewrite = None,
    device: options.Device = None,
    precision: options.PrecisionOrDtype = None,
    config: options.Config = None,
) -> None:
    """Fit k-means centroids to a sample of a model's embeddings, to make it a semantic tokenizer."""
    import numpy as np

    from inspector.extract.inputs import list_inputs
    from inspector.extract.kmeans import fit_centroids, sample_frames
    from inspector.storage.atomic import atomic_path

    settings = options.settings_from(config, device, precision)
    (spec,) = options.resolve_models([model], sets, settings)
    if output.suffix != ".npy" or output.exists():  # stored tokens mean nothing without their centroids
        raise InspectorError(f"{output}: is not a new .npy file, and nothing is overwritten. Name one.")
    fields = _field_names(id_field, source_field, offset_field, duration_field, root, rewrite)
    stated = validated(LayoutOptions, fields, "The command line")
    with terminal.progress() as job, atomic_path(output) as partial, partial.open("wb") as file:
        spec = spec.with_options({"centroids": None} if spec.info.embeds else {})
        sample = sample_frames(list_inputs(source, stated, job), spec, settings, frames, seed, job)
        for error in sample.skipped:
            terminal.warning(str(error))
        centroids, explained = fit_centroids(sample, clusters, seed, job)
        np.save(file, centroids)
    terminal.result(
        f"{output}: {list(centroids.shape)} from {counted(sample.frames, 'frame')} of "
        f"{counted(len(sample.blocks), 'file')}; {explained:.0%} of their variance explained"
    )
    terminal.note(f"Use it with the same model and options, and --set {spec.name}.centroids={output}")
    raise typer.Exit(int(bool(sample.skipped)))


def _field_names(*values: object) -> dict[str, object]:
    names = ("id_field", "source_field", "offset_field", "duration_field", "root", "rewrite")
    return dict(zip(names, values, strict=True))


@contextmanager
def _progress() -> Iterator[Job]:
    """A job may run for days with no terminal, so a log gets a line now and then."""
    logged = time.monotonic()

    def report(doing: str, done: float | None) -> None:
        nonlocal logged
        bar.step(doing, done)
        if doing.startswith("Resuming") or (not sys.stderr.isatty() and time.monotonic() - logged > LOG_SECONDS):
            logged = time.monotonic()
            terminal.note(doing)

    with terminal.progress() as bar:
        yield Job(report)


def _print(summary: "Summary") -> None:
    from inspector.extract.finishing import ERRORS, METADATA
    from inspector.extract.progress import hours
    from inspector.models.precision import Agreement

    plan, total = summary.plan, summary.total
    folder = plan.request.output.rstrip("/")
    if total.skipped:
        terminal.warning(f"Skipped {total.skipped:,} of {counted(total.files, 'input')}; see {folder}/{ERRORS}.")
    if total.warned:
        terminal.warning(f"{counted(total.warned, 'file')} had a flaw; see extract_warnings in {folder}/{METADATA}.")
    for model, record in summary.agreement.items():
        terminal.note(f"{model}: {Agreement.from_record(record)}")
    for column in plan.columns:
        if column.decodable and column.model not in plan.codecs:
            terminal.note(f"To hear it, give --codec, or name {column.model}'s checkpoint in inspector.toml.")
    terminal.result(
        f"{folder}: {counted(total.rows, 'row')} of {', '.join(column.name for column in plan.columns)}, "
        f"{hours(total.seconds)} from {counted(total.files - total.skipped, 'file')}"
    )
