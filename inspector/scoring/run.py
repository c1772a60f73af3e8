"""Scoring from start to end. Rows go through the pipeline that extraction uses, and resume as an audit does."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from inspector.audit.journal import LineJournal, journal_folder
from inspector.datasets.dataset import Dataset
from inspector.datasets.metadata.records import Record
from inspector.datasets.review.review import Review
from inspector.datasets.row import Row
from inspector.datasets.search.scores import (
    CER,
    CODEC_MEASURES,
    HEARD,
    PROBLEM,
    SOURCE_MEASURES,
    VERSION,
    VERSION_KEY,
    Value,
    data_version,
    rounded,
    save_scores,
)
from inspector.datasets.search.selection import select
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.clip import Clip, is_damage
from inspector.models import transcribers
from inspector.models.runtime.cores import THREADS, Cores
from inspector.models.runtime.feed import Input, Outcome, outcomes
from inspector.models.runtime.group import ModelGroup, Results
from inspector.models.runtime.preparing import or_its_fault
from inspector.models.runtime.read_ahead import on_threads
from inspector.models.runtime.runner import Runner
from inspector.scoring import measures
from inspector.scoring.plan import Codec, ScorePlan, codecs_of, fewer_codebooks
from inspector.storage import cache
from inspector.storage.locations import shown
from inspector.tracks import Tokens, decodable_track

MEASURES_VERSION = 1  # raise it when a measure changes, so that old values are not mixed with new ones
ROWS_IN_A_GROUP = 32  # their sources stay in memory until the models have run
DOING = "Scoring"


@dataclass(frozen=True, eq=False)
class ScoreResult:
    rows: np.ndarray  # ascending
    table: pa.Table  # a line for each of them, with its number and its id
    codecs: list[Codec]
    by_codebooks: dict[str, np.ndarray]  # columns such as mimi@4.stoi, which only the report uses

    @property
    def problems(self) -> list[str]:
        return self.table[PROBLEM].drop_null().to_pylist()

    def numbers(self) -> dict[str, np.ndarray]:
        """The columns that have any value, with NaN where there is none."""
        columns = zip(self.table.column_names, self.table.columns, strict=True)
        return {name: it.to_numpy() for name, it in columns if it.type == pa.float64() and it.null_count < len(it)}


def score(dataset: Dataset, plan: ScorePlan, runner: Runner, job: Job) -> ScoreResult:
    """Resumes an unfinished run of the same plan. The columns are saved as well as returned."""
    if dataset.metadata is None:
        raise InspectorError(f"{shown(dataset.path)}: has no metadata, so no row has a source to score. Give --meta.")
    rows = np.sort(np.asarray(select(dataset, plan.where, Review(dataset), job).rows, np.int64))
    if not len(rows):
        raise InspectorError(f"{shown(dataset.path)}: has no row that fits the filter. Change it, or leave it out.")
    if plan.own:
        dataset = dataset.with_codec(plan.own, runner, job)
    scorer = _Scorer(dataset, plan, runner, job)
    made_by = scorer.made_by()
    extent = (data_version(dataset), made_by, plan.where, plan.for_report)
    with journal_folder(dataset, *extent, doing="scored") as folder:
        journal, columns = LineJournal(folder / "rows"), _Columns(rows)
        for row, values in journal.restore():
            columns.add(row, values)
        scorer.report_progress(columns)
        with closing(scorer.scored(rows[~columns.is_done].tolist())) as scored:
            for row, values in scored:
                journal.keep([row, values])
                columns.add(row, values)
                scorer.report_progress(columns)
        table = columns.table([*SOURCE_MEASURES, CER, *(name for name in made_by if "." in name)])
        # A run with no recogniser leaves what an earlier one heard.
        has_heard = plan.asr or table[HEARD].null_count < len(table)
        kept = table.drop_columns(["row", "id"] if has_heard else ["row", "id", CER, HEARD])
        save_scores(dataset, rows, kept, made_by)
    return ScoreResult(rows, table, scorer.codecs, {name: it for name, it in columns.numbers.items() if "@" in name})


def open_source(row: Row, job: Job) -> Clip:
    """Its errors name the row. A file that is cut short is refused, as its measures would be those of a part."""
    if row.source is None:
        raise InspectorError(f"{row.name}: {' '.join(row.warnings) or 'names no source. Check --source-field.'}")
    try:
        clip = row.open_source(job)
    except InspectorError as error:
        raise InspectorError(f"{row.name}: {error}") from None
    if clip.audio is None or not clip.audio.num_samples:
        raise InspectorError(f"{row.name}: {shown(row.source.location)} has no sound there. Check its record.")
    if damage := next(filter(is_damage, clip.warnings), None):
        raise InspectorError(f"{row.name}: {shown(row.source.location)}: {damage}")
    return clip


class _Columns:
    """Rows' values, gathered in any order."""

    def __init__(self, rows: np.ndarray) -> None:
        self._rows = rows
        self.is_done, self.done = np.zeros(len(rows), bool), 0
        self.numbers = defaultdict[str, np.ndarray](lambda: np.full(len(rows), np.nan))
        self._texts = {name: np.full(len(rows), None, object) for name in ("id", HEARD, PROBLEM)}

    def add(self, row: int, values: dict[str, Value]) -> None:
        at = int(np.searchsorted(self._rows, row))
        if at == len(self._rows) or self._rows[at] != row or self.is_done[at]:  # a filter's rows can change
            return
        self.is_done[at], self.done = True, self.done + 1
        for name, value in values.items():
            if isinstance(value, str):
                self._texts[name][at] = value.encode(errors="replace").decode()
            elif value is not None:
                self.numbers[name][at] = value

    def table(self, names: Iterable[str]) -> pa.Table:
        texts = {name: pa.array(values, pa.large_string()) for name, values in self._texts.items()}
        numbers = {name: pa.array(self.numbers[name], from_pandas=True) for name in names}
        table = pa.table({"row": self._rows, "id": texts.pop("id"), **numbers, **texts})
        return table.replace_schema_metadata({VERSION_KEY: str(VERSION)})


@dataclass
class _Work:
    """One row on its way through the pipeline, which keeps only the models' own formats of a clip."""

    index: int
    row: Row | None = None
    source: Clip | None = None
    values: dict[str, Value] = field(default_factory=dict)


class _Scorer:
    def __init__(self, dataset: Dataset, plan: ScorePlan, runner: Runner, job: Job) -> None:
        """Loads the models, so that a wrong one is refused before any row is read."""
        self._dataset, self._plan, self._runner, self._job = dataset, plan, runner, job
        self._share_done = 0.0
        self._quiet = Job(lambda *_: job.step(DOING, self._share_done))  # cancels, and keeps one bar
        self.codecs = codecs_of(plan, dataset)
        for codec in self.codecs:
            runner.decoder(codec.spec, job)
        encoders = [codec.spec for codec in self.codecs if not codec.is_stored]
        specs = [*encoders, *filter(None, [plan.asr])]
        self._models = ModelGroup(specs, runner, job)
        trials = {spec.name: self._models.trial(spec.name) for spec in specs}
        self._tracks = {spec.name: decodable_track(trials[spec.name]) for spec in encoders}
        if plan.asr:
            if not isinstance(trials[plan.asr.name].get(transcribers.TRACK), Tokens):
                raise InspectorError(f"{plan.asr.label}: has no head that spells words. {transcribers.CHOICES}.")
            self._tracks[plan.asr.name] = transcribers.TRACK
        self._models.keep_only(self._tracks.items())

    def made_by(self) -> dict[str, str]:
        """For each column, all that its values depend on besides the data."""
        asr = self._plan.asr
        made_by = dict.fromkeys(SOURCE_MEASURES, cache.digest(MEASURES_VERSION))
        made_by |= dict.fromkeys((CER, HEARD), cache.digest(MEASURES_VERSION, asr and self._runner.identity(asr)))
        for codec in self.codecs:
            digest = cache.digest(MEASURES_VERSION, self._runner.identity(codec.spec), codec.is_stored)
            made_by |= {f"{codec.name}.{measure}": digest for measure in CODEC_MEASURES}
        return made_by

    def report_progress(self, columns: _Columns) -> None:
        self._share_done = columns.done / len(columns.is_done)
        self._job.step(DOING, self._share_done)

    def scored(self, rows: list[int]) -> Generator[tuple[int, dict[str, Value]], None, None]:
        with Cores() as cores, closing(outcomes(self._inputs(rows), self._models, cores, self._quiet)) as encoded:
            yield from on_threads(lambda pair: self._finished(*pair), encoded, THREADS)

    def _inputs(self, rows: list[int]) -> Iterator[Input[_Work]]:
        group = ROWS_IN_A_GROUP if self._models.fills_batches else 1
        for count, work in enumerate(map(_Work, rows), 1):
            yield Input(work, partial(or_its_fault, self._open, work), can_be_sent=False, ends_group=count % group == 0)

    def _open(self, work: _Work, job: Job) -> Clip:
        """Also measures all that needs no model."""
        record = self._dataset.record(work.index) or Record(0, {})
        work.values["id"] = self._dataset.field_names.label(record)
        work.row = row = self._dataset[work.index]
        transcript = measures.transcript_of(record)
        if (prediction := measures.prediction_of(record)) is not None:
            work.values |= measures.text_measures(transcript, prediction)
        work.source = clip = open_source(row, job)
        assert clip.audio
        work.values |= measures.source_measures(clip.audio, transcript)
        return clip

    def _finished(self, work: _Work, outcome: Outcome) -> tuple[int, dict[str, Value]]:
        problems = [outcome] if isinstance(outcome, InspectorError) else self._add_models(work, outcome[1])
        values = {name: it if isinstance(it, str) else rounded(it) for name, it in work.values.items()}
        return work.index, values | {PROBLEM: " ".join(map(str, problems)) or None}

    def _add_models(self, work: _Work, results: Results) -> list[InspectorError]:
        """Returns why any codec could not be measured."""
        row, source, asr = work.row, work.source, self._plan.asr
        assert row and source
        tracks = {name: results[name][track] for name, track in self._tracks.items()}
        if asr and HEARD not in work.values:
            heard = transcribers.text_of(tracks[asr.name])
            work.values |= measures.text_measures(measures.transcript_of(Record(0, row.fields)), heard)
        problems = []
        for codec in self.codecs:
            try:
                encoded = None if codec.is_stored else tracks[codec.spec.name]
                made = codec.reconstruction(row, encoded, self._runner, self._quiet)
                whole = measures.codec_measures(source, made.whole)
                versions = {codec.name: whole}
                if self._plan.for_report:
                    versions[f"{codec.name}@{made.track.values.shape[1]}"] = whole
                    for count in fewer_codebooks(made.codebooks):
                        self._quiet.step(DOING)
                        versions[f"{codec.name}@{count}"] = measures.codec_measures(source, made.audio(count))
                work.values |= {f"{name}.{key}": it for name, found in versions.items() for key, it in found.items()}
            except InspectorError as error:
                problems.append(InspectorError(str(error)))
        return problems
