"""An audit as one HTML file that needs nothing else: its plots and sounds are inside it, and it runs no script."""

import base64
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imsave

from inspector.analysis.mel import Mel
from inspector.audit.findings import Example, Finding, spans_text
from inspector.audit.pairing.audio_match import SourceMatcher
from inspector.audit.results import AuditResult
from inspector.datasets.dataset import Dataset
from inspector.datasets.row_audio import decoded_row
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.audio import Audio
from inspector.media.channels import for_speakers
from inspector.media.spans import open_span
from inspector.media.wav import write_flac
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec
from inspector.storage.atomic import atomic_path
from inspector.storage.locations import redacted

TEMPLATE = Path(__file__).with_name("report.html.jinja")
MOST_PAIRS, PAIRS_A_FINDING = 12, 2
SECONDS, RUN_UP_SECONDS, SAMPLE_RATE = 5, 1, 24_000
SHOWN_RANGE_DB = 70
NOTHING_TO_HEAR = ("unreadable", "zeros", "empty")
ACCENT, MUTED = "#6366f1", "#7c889b"  # legible on light and on dark


@dataclass(frozen=True)
class Sound:
    label: str
    audio: str = ""  # data URLs
    picture: str = ""
    problem: str = ""


@dataclass(frozen=True)
class Pair:
    heading: str
    sounds: list[Sound]


def write_report(
    path: Path, result: AuditResult, dataset: Dataset, codec: ModelSpec | None, runner: Runner, job: Job
) -> None:
    if codec:
        dataset = dataset.with_codec(codec, runner, job)
    pairs: list[list[Pair]] = [[] for _ in result.findings]
    wanted = list(_examples(result))[:MOST_PAIRS]
    for done, (index, example) in enumerate(wanted):
        job.step("Writing the report", done / len(wanted))
        pairs[index].append(_pair(dataset, example, _offset_of(result, example.row), codec, runner, job))
    write_page(
        path,
        TEMPLATE,
        result=result,
        findings=zip(result.findings, pairs, strict=True),
        spans_text=spans_text,
        codec=codec if dataset.has_codes else None,
        plots=_plots(result),
    )


def write_page(path: Path, template: Path, **values: object) -> None:
    """Any report. Its template may extend page.html.jinja, and import the players of sounds.html.jinja."""
    loader = jinja2.FileSystemLoader([template.parent, TEMPLATE.parent])
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = environment.get_template(template.name).render(values)
    with atomic_path(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def _examples(result: AuditResult) -> Iterator[tuple[int, Example]]:
    """The worst row of each finding, then the second worst of each, with the finding's index."""
    for rank in range(PAIRS_A_FINDING):
        for index, finding in enumerate(result.findings):
            if rank < len(finding.examples) and finding.kind not in NOTHING_TO_HEAR:
                yield index, finding.examples[rank]


def _offset_of(result: AuditResult, row: int) -> int:
    def covers(finding: Finding) -> bool:
        return any(first <= row <= last for first, last in finding.rows)

    return next((each.offset for each in result.findings if each.offset and covers(each)), 0)


def _pair(dataset: Dataset, example: Example, offset: int, codec: ModelSpec | None, runner: Runner, job: Job) -> Pair:
    row, start = example.row, max(0, example.at - RUN_UP_SECONDS)

    def whole(row: int) -> Audio:
        if codec is None:
            raise InspectorError("No codec is named, so the row cannot be played.")
        return decoded_row(dataset, runner.decoder(codec, job), row, zero_bad_ids=True)

    def decoded() -> Audio:
        return whole(row).between(start, start + SECONDS)

    def source(record: int) -> Audio | None:
        if dataset.record(record) is None:
            raise InspectorError("There is no such record.")
        if (named := dataset.row(row, record).source) is None:
            raise InspectorError("The record names no source.")
        match = SourceMatcher(dataset, whole, job).compare(row, record)  # the row may be from anywhere in it
        begins = match.start if match.verdict == "same" else named.offset
        seconds = min(SECONDS, max(1, named.duration - start))
        return open_span(named.location, begins + start, seconds, job, named.channels).audio

    def own_audio() -> Audio | None:
        audio = dataset[row].open_source(job).audio
        return audio and audio.between(0, SECONDS)

    sounds = [sound_of("Source", own_audio)]
    if dataset.has_codes:
        sounds = [sound_of("Decoded row", decoded), sound_of(f"Source of record {row:,}", lambda: source(row))]
    if offset:
        sounds.append(sound_of(f"Source of record {row + offset:,}", lambda: source(row + offset)))
    record = dataset.record(row)
    heading = f"Row {row:,}"
    if name := record and dataset.field_names.id(record):
        heading += f" · {redacted(name)}"
    if start:
        heading += f", from {start:.1f} s"
    return Pair(heading, sounds)


def sound_of(label: str, open_audio: Callable[[], Audio | None]) -> Sound:
    try:
        if (audio := open_audio()) is None or not audio.num_samples:
            return Sound(label, problem="There is no sound here.")
        audio = for_speakers(audio).resampled(SAMPLE_RATE)
        return Sound(label, _flac(audio), _mel_picture(audio))
    except InspectorError as error:
        return Sound(label, problem=str(error))


def _flac(audio: Audio) -> str:
    """A data URL. The sound is scaled to peak at half of full scale, unless it is nearly silent."""
    file = io.BytesIO()
    write_flac(file, audio, 0.5 / max(float(np.abs(audio.read()).max()), 1e-3))
    return _data_url("audio/flac", file)


def _mel_picture(audio: Audio) -> str:
    mel, file = Mel(audio.mean(), bands=64), io.BytesIO()
    levels = mel.read(0, len(mel))
    top = max(float(levels.max()), -50)
    imsave(file, levels.T, vmin=top - SHOWN_RANGE_DB, vmax=top, cmap="magma", origin="lower", format="png")
    return _data_url("image/png", file)


def _plots(result: AuditResult) -> str:
    statistics = result.statistics
    figure = Figure((9, 2.5), layout="constrained")
    lengths, *use = figure.subplots(1, 2 if statistics.codebooks else 1, squeeze=False)[0]
    edges = np.linspace(0, statistics.longest_s or 1, len(statistics.lengths) + 1)
    lengths.stairs(statistics.lengths, edges, fill=True, color=ACCENT)
    lengths.set(xlabel="Length (s)", ylabel="Rows")
    for axes in use:
        columns = [each.column for each in statistics.codebooks]
        axes.bar(columns, [each.used for each in statistics.codebooks], color=ACCENT, alpha=0.35, label="Ids used")
        axes.bar(columns, [each.perplexity for each in statistics.codebooks], color=ACCENT, label="Perplexity")
        semantic, every = sum(each.semantic for each in statistics.codebooks), len(columns) // 16 + 1
        ticks = ["S" if column < semantic else str(column - semantic) for column in columns]
        axes.set_xticks(columns[::every], ticks[::every])
        axes.set_xlabel("Codebook (S: semantic)" if semantic else "Codebook")
        axes.legend(frameon=False, labelcolor=MUTED, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return figure_url(figure)


def figure_url(figure: Figure) -> str:
    """In colours that suit a light page and a dark one."""
    file = io.BytesIO()
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set_color(MUTED)
        axes.tick_params(colors=MUTED)
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set_color(MUTED)
    figure.savefig(file, format="png", dpi=200, transparent=True)
    return _data_url("image/png", file)


def _data_url(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
