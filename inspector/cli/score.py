"""inspector score"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inspector.cli import options, terminal
from inspector.settings import LayoutOptions
from inspector.text import counted

if TYPE_CHECKING:
    from inspector.scoring.run import ScoreResult

PROBLEMS_SHOWN = 10


@options.with_layout_flags
def score(
    layout: LayoutOptions,
    dataset: options.DatasetArgument,
    model: Annotated[
        list[str] | None, typer.Option("--model", "-m", help="A codec to try on the sources. Repeat for more.")
    ] = None,
    asr: Annotated[str | None, typer.Option(metavar="MODEL", help="whisper, wav2vec2, or a checkpoint of one.")] = None,
    where: Annotated[str, typer.Option(metavar="FILTER", help="Only these rows, such as sample:500.")] = "",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT.parquet", help="Write the columns here too.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="OUT.html", help="Write a page that compares codecs.")] = None,
    by: Annotated[list[str] | None, typer.Option(metavar="FIELD", help="Split the report by a field.")] = None,
    sets: options.Sets = None,
    device: options.Device = None,
    precision: options.Precision = None,
    config: options.Config = None,
) -> None:
    """Measure each row's source, transcript and codecs, as columns to filter by. Run it again to resume."""
    from inspector.datasets.opening import open_dataset
    from inspector.models.runtime.runner import Runner
    from inspector.models.transcribers import resolve_transcriber
    from inspector.scoring import run
    from inspector.scoring.outputs import Outputs
    from inspector.scoring.plan import ScorePlan

    outputs = Outputs(output, report, by or ())
    settings = options.settings_from(config, device, precision)
    runner = Runner(settings)
    with terminal.progress() as job:
        opened = open_dataset(dataset, layout, settings, runner, job, options.model_options(sets))
        for warning in opened.check(job):
            terminal.warning(warning)
        outputs.check(opened, job)
        texts = list(dict.fromkeys(filter(None, [opened.codec, *(model or ())])))
        specs = dict(zip(texts, options.resolve_models(texts, sets, settings), strict=True))
        own = specs[opened.codec] if opened.codec else None
        codecs = [spec for text, spec in specs.items() if text in (model or ())]
        if opened.has_codes and not own:
            terminal.warning(f"{opened.store.name}: has no codec, so its codes are not scored. Name one with --codec.")
        transcriber = resolve_transcriber(asr, settings) if asr else None
        result = run.score(opened, ScorePlan(where, own, codecs, transcriber, bool(report)), runner, job)
        problems = result.problems
        for problem in problems[:PROBLEMS_SHOWN]:
            terminal.error(problem)
        if asr and "cer" not in result.numbers():
            terminal.warning(f"{opened.store.name}: no row was heard that has a transcript, such as a field text.")
        for line in _summary(result, len(opened)):
            terminal.result(line)
        outputs.write(result, opened, runner, job)
    for path in filter(None, [output, report]):
        terminal.note(f"Wrote {path}")
    raise typer.Exit(int(bool(problems)))


def _summary(result: "ScoreResult", rows: int) -> list[str]:
    import numpy as np

    heading = f"Scored {len(result.rows):,} of {counted(rows, 'row')}"
    if problems := len(result.problems):
        heading += f"; {problems:,} of them only in part, or not at all"
    numbers = result.numbers()
    width = max(map(len, numbers), default=0)
    lines = [heading, " " * width + "".join(f"{name:>11}" for name in ("rows", "lowest", "median", "highest"))]
    for name, values in numbers.items():
        spread = "".join(f"{value:11.5g}" for value in np.nanpercentile(values, [0, 50, 100]).round(4))
        lines.append(f"{name:{width}}{np.isfinite(values).sum():11,}{spread}")
    return lines if numbers else [heading]
