"""Which codec, at which bitrate? One HTML file, in the form of the audit's report."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from scipy import stats

from inspector.audit.report import MUTED, SECONDS, Pair, figure_url, sound_of, write_page
from inspector.datasets.dataset import Dataset
from inspector.datasets.search.columns import fitted
from inspector.jobs import Job
from inspector.media.audio import Audio
from inspector.media.clip import Clip
from inspector.models.runtime.runner import Runner
from inspector.scene import Reconstruction
from inspector.scoring.measures import reference_of
from inspector.scoring.plan import Codec
from inspector.scoring.run import ScoreResult, open_source
from inspector.storage.locations import redacted, shown
from inspector.tracks import decodable_track

TEMPLATE = Path(__file__).with_name("report.html.jinja")
QUALITIES = {"mel_distance": "Mel distance, dB ↓", "stoi": "STOI ↑", "si_sdr": "SI-SDR, dB ↑"}
COLOURS = ("#6366f1", "#ea7317", "#0d9488", "#db2777", "#65a30d", "#0ea5e9", "#a16207", "#9333ea")
WORST_CLIPS = 3  # of each codec
MOST_VALUES = 12  # of a field that the results are split by
MOST_FIELDS, FIELDS_TRIED = 4, 30  # when none is named

Groups = dict[str, np.ndarray]  # for each value of a field, which of the scored rows have it


@dataclass(frozen=True)
class Mean:
    value: float
    margin: float | None  # half of its 95% interval; None for one clip


@dataclass(frozen=True)
class Point:
    """One codec with one number of codebooks, over some clips."""

    codec: str
    codebooks: int
    clips: int
    bitrate: float | None  # None for latents
    qualities: dict[str, Mean | None]


def write_report(
    path: Path, result: ScoreResult, dataset: Dataset, by: Sequence[str], runner: Runner, job: Job
) -> None:
    job.step("Writing the report")
    overall = points(result, np.ones(len(result.rows), bool))
    splits = []
    for name, groups in _splits(dataset, result.rows, by, job).items():
        parts = {redacted(value): points(result, chosen) for value, chosen in groups.items()}
        splits.append((name, [(value, found, _plot(found, result)) for value, found in parts.items() if found]))
    numbers = result.numbers()
    write_page(
        path,
        TEMPLATE,
        dataset=shown(dataset.path),
        finished=datetime.now(UTC),
        scored=len(result.rows),
        rows=len(dataset),
        problems=result.problems,
        codecs=result.codecs,
        qualities=QUALITIES,
        overall=overall,
        plot=_plot(overall, result),
        splits=[(name, parts) for name, parts in splits if parts],
        worst=[(codec, _worst(codec, result, dataset, runner, job)) for codec in result.codecs],
        spreads={name: np.nanpercentile(it, [0, 5, 50, 95, 100]) for name, it in numbers.items() if "." not in name},
    )


def points(result: ScoreResult, chosen: np.ndarray) -> list[Point]:
    found = []
    for codec in result.codecs:
        versions = {name.rpartition(".")[0] for name in result.by_codebooks if name.startswith(f"{codec.name}@")}
        for count in sorted(int(version.rpartition("@")[2]) for version in versions):
            values = {}
            for measure in (*QUALITIES, "bitrate"):
                column = result.by_codebooks.get(f"{codec.name}@{count}.{measure}", np.full(len(chosen), np.nan))
                values[measure] = column[chosen & np.isfinite(column)]
            if clips := len(values["mel_distance"]):
                bitrate = float(values["bitrate"].mean()) if len(values["bitrate"]) else None
                found.append(Point(codec.name, count, clips, bitrate, {it: mean_of(values[it]) for it in QUALITIES}))
    return found


def mean_of(values: np.ndarray) -> Mean | None:
    """With Student's interval, which takes the clips for a random sample."""
    if len(values) < 2:
        return Mean(float(values[0]), None) if len(values) else None
    return Mean(float(values.mean()), float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)))


def _splits(dataset: Dataset, rows: np.ndarray, by: Sequence[str], job: Job) -> dict[str, Groups]:
    """By the named fields, or else by the first that sort the rows into a few groups."""
    if (fields := dataset.fields(job)) is None:
        return {}
    splits: dict[str, Groups] = {}
    for name in filter(None, map(fields.find, by)) if by else fields.names[:FIELDS_TRIED]:
        labels, codes = fields.categories(name, MOST_VALUES + 1)
        codes = fitted(codes, len(dataset), -1)[rows]
        groups = {label: codes == at for at, label in enumerate(labels[:MOST_VALUES]) if (codes == at).any()}
        divides = len(labels) <= MOST_VALUES and 1 < len(groups) <= len(rows) / 2
        if by or (divides and len(splits) < MOST_FIELDS):
            splits[name] = dict(sorted(groups.items())) | {"(other or none)": (codes < 0) | (codes == MOST_VALUES)}
    return splits


def _plot(found: list[Point], result: ScoreResult) -> str | None:
    if not any(point.bitrate for point in found):
        return None
    figure = Figure((9, 2.9), layout="constrained")
    lines = {}
    for axes, (measure, title) in zip(figure.subplots(1, len(QUALITIES)), QUALITIES.items(), strict=True):
        axes.set(xlabel="kbit/s", ylabel=title, xscale="log", xlim=_bitrate_limits(found))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        for at, codec in enumerate(result.codecs):
            own = [(it.bitrate, it.qualities[measure]) for it in found if it.codec == codec.name]
            drawn = [(bitrate / 1000, mean.value, mean.margin or 0) for bitrate, mean in own if bitrate and mean]
            if drawn:
                x, y, margin = zip(*drawn, strict=True)
                colour = COLOURS[at % len(COLOURS)]
                lines[codec.name] = axes.errorbar(x, y, margin, color=colour, marker="o", markersize=4, capsize=2)
    figure.legend(lines.values(), lines, frameon=False, labelcolor=MUTED, ncols=4, loc="outside upper left")
    return figure_url(figure)


def _bitrate_limits(found: list[Point]) -> tuple[float, float]:
    """In kbit/s, and wide enough to hold a labelled tick."""
    rates = [point.bitrate / 1000 for point in found if point.bitrate]
    return min(rates) / 1.6, max(rates) * 1.6


def _worst(codec: Codec, result: ScoreResult, dataset: Dataset, runner: Runner, job: Job) -> list[Pair]:
    """The clips with the largest mel distance, which is the one measure that suits every kind of sound."""
    distances = result.table[f"{codec.name}.mel_distance"].to_numpy()
    pairs = []
    for at in np.argsort(-distances, kind="stable")[:WORST_CLIPS].tolist():
        if np.isfinite(distances[at]):
            job.step("Writing the report")
            row, name = int(result.rows[at]), redacted(result.table["id"][at].as_py() or "no id")
            heading = f"Row {row:,} · {name} · mel distance {distances[at]:.1f} dB"
            pairs.append(_pair(heading, codec, dataset, row, runner, job))
    return pairs


def _pair(heading: str, codec: Codec, dataset: Dataset, index: int, runner: Runner, job: Job) -> Pair:
    row = dataset[index]

    @cache
    def clip() -> Clip:
        return open_source(row, job)

    def reconstruction() -> Reconstruction:
        if codec.is_stored:
            return codec.reconstruction(row, None, runner, job)
        tracks = runner.extract_all(codec.spec, [clip()], job)[0].tracks
        return codec.reconstruction(row, tracks[decodable_track(tracks)], runner, job)

    def start_of(audio: Audio) -> Audio:
        return audio.between(0, SECONDS)

    source = sound_of("Source", lambda: start_of(reference_of(clip())))
    return Pair(heading, [source, sound_of(codec.name, lambda: start_of(reconstruction().whole))])
