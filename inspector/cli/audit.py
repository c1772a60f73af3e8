"""inspector audit"""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inspector.cli import options, terminal
from inspector.errors import InspectorError
from inspector.settings import LayoutOptions
from inspector.text import counted

if TYPE_CHECKING:
    from inspector.audit.results import AuditResult, Statistics

LINE_WIDTH = 110


@options.with_layout_flags
def audit(
    layout: LayoutOptions,
    dataset: options.DatasetArgument,
    rows: Annotated[str | None, typer.Option(metavar="A-B", help="Only these rows, such as 0-9999.")] = None,
    sample: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only so many rows, spread at random.")] = None,
    listen: Annotated[str, typer.Option(metavar="N|all", help="Decode rows, and compare them with sources.")] = "0",
    reencode: Annotated[str, typer.Option(metavar="N|all", help="Encode sources again, to check each codebook.")] = "0",
    neighbours: Annotated[int, typer.Option(min=0, max=1000, help="Records to try each way, for a shift.")] = 16,
    against: Annotated[str | None, typer.Option(metavar="DATASET", help="Find rows that it has too.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="OUT.html", help="Write a page to send on.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False,
    sets: options.Sets = None,
    device: options.Device = None,
    precision: options.Precision = None,
    config: options.Config = None,
) -> None:
    """Check every row of a store, and that rows and metadata belong together. Run it again to resume."""
    from inspector.audit import run
    from inspector.datasets.dataset import Dataset
    from inspector.datasets.opening import open_dataset
    from inspector.datasets.stores.locate import locate
    from inspector.models.runtime.runner import Runner

    count, again = _row_count("--listen", listen), _row_count("--reencode", reencode)
    listens = count != 0 or again != 0
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InspectorError(f"--report {report}: is not an HTML file. End its name in .html.")
    settings = options.settings_from(config, device, precision)
    runner = Runner(settings)
    with terminal.progress() as job:
        opened = open_dataset(dataset, layout, settings, runner, job, options.model_options(sets))
        for warning in opened.check(job):
            terminal.warning(warning)
        other = codec = None
        if against:
            found = locate(against, settings)  # the flags fill in what its own layout file does not state
            other = Dataset(found.overridden_by(layout.model_copy(update={"meta": None})).overridden_by(found), job)
        if opened.has_codes and opened.codec and (listens or report):
            (codec,) = options.resolve_models([opened.codec], sets, settings)
        if listens and codec is None and opened.has_codes:
            flag = "--listen" if count != 0 else "--reencode"
            terminal.warning(f"{opened.store.name}: has no codec, so {flag} checks nothing. Name one with --codec.")
        result = run.audit(opened, run.AuditPlan(rows, sample, count, codec, other, neighbours, again), runner, job)
        for line in [result.as_json()] if as_json else _summary(result):
            terminal.result(line)
        if report:
            from inspector.audit.report import write_report

            write_report(report, result, opened, codec, runner, job)
            terminal.note(f"Wrote {report}")
    raise typer.Exit(int(result.errors > 0))


def _row_count(flag: str, text: str) -> int | None:
    """None stands for all rows."""
    if text.lower() != "all" and not (text.isdecimal() and len(text) < 19):
        raise InspectorError(f"{flag} {text}: is not a number of rows. Write it like {flag} 100, or {flag} all.")
    return int(text) if text.isdecimal() else None


def _summary(result: "AuditResult") -> list[str]:
    from inspector.audit.findings import spans_text

    def indented(text: str) -> list[str]:
        return textwrap.wrap(text, LINE_WIDTH, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)

    lines = [f"{result.path}: {result.headline}", "; ".join(result.coverage), ""]
    for finding in result.findings:
        noun = "rows" if finding.count > 1 else "row"
        rows = f", {noun} {spans_text(finding.rows)}" if finding.rows else ""
        lines += [f"{finding.severity.upper()} {finding.kind}{rows}", *indented(finding.message)]
    for heading, reason in result.gaps():
        lines += [heading, *indented(reason)]
    lines += [f"Passed, on {result.scope}: {', '.join(result.checks_passed) or 'none'}", ""]
    lines += [f"{name}: {_amount(statistics)}" for name, statistics in result.by_dataset.items()]
    lines.append(f"In all: {_amount(result.statistics)}")
    if codebooks := result.statistics.codebooks:
        lines += indented(f"Ids used by column: {' '.join(str(use.used) for use in codebooks)}")
        lines += indented(f"Perplexity by column: {' '.join(f'{use.perplexity:.0f}' for use in codebooks)}")
    return lines


def _amount(statistics: "Statistics") -> str:
    padding = "" if statistics.padding is None else f", {statistics.padding:.1%} padding"
    lengths = f"{statistics.shortest_s:.1f} to {statistics.longest_s:.1f} s (median {statistics.median_s:.1f})"
    return f"{counted(statistics.rows, 'row')}, {statistics.hours:,.2f} hours{padding}, {lengths}"
