"""inspector clean, and inspector diff"""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inspector.cli import options, terminal
from inspector.errors import InspectorError
from inspector.settings import LayoutOptions
from inspector.text import counted, listed

if TYPE_CHECKING:
    from inspector.curate.diffing import Diff

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


@options.with_layout_flags
def clean(
    layout: LayoutOptions,
    dataset: options.DatasetArgument,
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="DIR", help="A new folder.")] = None,
    where: Annotated[str, typer.Option(metavar="FILTER", help="Keep only the rows that this picks.")] = "",
    keep: Annotated[list[str] | None, typer.Option(metavar="KIND", help="Keep rows with this kind of error.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be dropped, and write nothing.")] = False,
    as_json: AsJson = False,
    config: options.Config = None,
) -> None:
    """Write a copy of a store with its shifts mended and its faulty rows dropped. Run it again to resume."""
    from inspector.curate import cleaning
    from inspector.curate.drops import REASONS
    from inspector.datasets.opening import open_dataset
    from inspector.models.runtime.runner import Runner

    if not (output or dry_run):
        raise InspectorError("No folder is named for the clean store. Give -o DIR, or --dry-run.")
    settings = options.settings_from(config, None, None)
    runner = Runner(settings)
    with terminal.progress() as job:
        opened = open_dataset(dataset, layout, settings, runner, job)
        summary = cleaning.clean(opened, None if dry_run else output, where, keep or (), runner, job)
    for warning in summary["warnings"]:
        terminal.warning(warning)
    if as_json:
        return terminal.result(json.dumps(summary))
    kept = f"{summary['kept']:,} of {counted(summary['rows'], 'row')}"
    terminal.result(f"Would keep {kept}" if dry_run else f"Wrote {kept} to {summary['output']}")
    if summary["paired_anew"]:
        terminal.result(f"Paired with their true records: {summary['paired_anew']:,}")
    for reason, count in summary["dropped"].items():
        terminal.result(f"{'Would drop' if dry_run else 'Dropped'} {count:,} for {reason}: {REASONS[reason]}")


@options.with_layout_flags
def diff(
    layout: LayoutOptions,
    a: Annotated[str, typer.Argument(metavar="A", help="The earlier store, its folder, its layout file or its name.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The later one.")],
    report: Annotated[Path | None, typer.Option(metavar="OUT.html", help="Write a page to send on.")] = None,
    as_json: AsJson = False,
    sets: options.Sets = None,
    device: options.Device = None,
    precision: options.Precision = None,
    config: options.Config = None,
) -> None:
    """Say what changed between two tokenizations of the same clips. Run it again to resume."""
    from inspector.curate import diffing
    from inspector.curate.versions import Version, write_diff_report
    from inspector.datasets.opening import open_dataset
    from inspector.models.runtime.runner import Runner

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InspectorError(f"--report {report}: is not an HTML file. End its name in .html.")
    settings = options.settings_from(config, device, precision)
    runner, chosen = Runner(settings), options.model_options(sets)
    with terminal.progress() as job:
        first = open_dataset(a, layout, settings, runner, job, chosen)
        second = open_dataset(b, diffing.layout_for_second(b, layout, settings), settings, runner, job, chosen)
        result = diffing.diff(first, second, job)
        for warning in result.warnings:
            terminal.warning(warning)
        for line in [json.dumps(result.model_dump())] if as_json else _summary(result):
            terminal.result(line)
        if report:
            versions = []
            for letter, dataset, other in (("A", first, second), ("B", second, first)):
                name = dataset.codec or other.codec
                codec = options.resolve_models([name], sets, settings)[0] if name else None
                versions.append(Version(letter, dataset, codec))
            write_diff_report(report, result, versions[0], versions[1], runner, job)
            terminal.note(f"Wrote {report}")
    raise typer.Exit(int(result.unreadable > 0))


def _summary(result: "Diff") -> Iterator[str]:
    from inspector.datasets.metadata.records import as_shown

    yield f"{result.a} against {result.b}, joined by {result.joined_by}: {result.headline}"
    # Rounded down, so that only full agreement shows as 100%.
    shares = ("-" if share is None else f"{math.floor(share * 1000) / 10:g}%" for share in result.agreement)
    yield f"Agreement by column: {' '.join(shares)}"
    for name, count, rows in (
        ("Added", result.added, result.first_added),
        ("Removed", result.removed, result.first_removed),
    ):
        if count:
            yield f"{name}: {listed(each.id or f'row {each.row}' for each in rows)}"
    for key, (before, after) in result.made_by.items():
        yield f"made_by.{key}: {as_shown(before)} -> {as_shown(after)}"
    if result.most_changed:
        yield "Most changed:"
    for row in result.most_changed[:10]:
        frames = row.frames_a if row.frames_a == row.frames_b else f"{row.frames_a} -> {row.frames_b}"
        yield f"    {row.agreement:6.1%} agree  rows {row.row_a} and {row.row_b}, {frames} frames  {row.id or ''}"
