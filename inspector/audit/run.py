"""An audit from start to end."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np

from inspector.audit.findings import AuditNotes, spans_text
from inspector.audit.journal import LineJournal, ScanJournal, journal_folder
from inspector.audit.pairing.audio_check import LISTENING_CHECKS
from inspector.audit.pairing.audio_match import SourceMatcher
from inspector.audit.pairing.baselines import keep_baseline
from inspector.audit.pairing.check import PairingCheck
from inspector.audit.pairing.codebook_check import Reencoder
from inspector.audit.pairing.shifts import REACH, Stretch
from inspector.audit.results import AUDIO_ONLY, AuditResult, Statistics, save
from inspector.audit.rows.faults import ROW_CHECKS, note_leaks
from inspector.audit.rows.file_checks import no_metadata, note_metadata, note_truncation
from inspector.audit.rows.generations import note_generations
from inspector.audit.rows.scan import Scan, scan
from inspector.audit.rows.statistics import groups_of, note_codebooks, statistics
from inspector.audit.sources import note_durations_checked, note_shared, note_sources, read_sources, source_statistics
from inspector.datasets.audits import layout_of, version_of
from inspector.datasets.dataset import Dataset
from inspector.datasets.ranges import parse_ranges
from inspector.datasets.row_audio import decoded_row
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec
from inspector.storage import cache
from inspector.storage.locations import shown
from inspector.text import counted


@dataclass(frozen=True)
class AuditPlan:
    rows: str | None = None  # such as "0-999,5000"; None for all
    sample: int | None = None  # how many of those rows to scan; None for all
    listen: int | None = 0  # how many of the scanned rows to decode; None for all
    codec: ModelSpec | None = None
    against: Dataset | None = None
    reach: int = REACH  # records to try on each side of a row that is not its source
    reencode: int | None = 0  # how many rows to encode again from their sources; None for all

    @property
    def heard(self) -> int | None:
        """How many rows to decode. A row is heard before it is encoded again, to find its record and its start."""
        return None if self.listen is None or self.reencode is None else max(self.listen, self.reencode)


def audit(dataset: Dataset, plan: AuditPlan, runner: Runner, job: Job) -> AuditResult:
    """Resumes an unfinished audit of the same rows, if there is one. The result is saved as well as returned."""
    ranges = parse_ranges(plan.rows, len(dataset), "--rows") if plan.rows else [range(len(dataset))]
    if plan.against is not None and plan.against.store.version == dataset.store.version:
        raise InspectorError(f"{shown(dataset.path)}: cannot be compared with itself. Name another dataset.")
    if plan.codec and plan.heard != 0 and dataset.has_codes:
        runner.decoder(plan.codec, job)  # so that a wrong codec is refused now, and not after an hour's scan
    if plan.codec:
        dataset = dataset.with_codec(plan.codec, runner, job)
    with journal_folder(dataset, ranges, plan.sample) as folder:
        result = _Audit(dataset, plan, ranges, folder, job).run(runner)
        save(result, dataset)
    return result


class _Audit:
    def __init__(self, dataset: Dataset, plan: AuditPlan, ranges: list[range], folder: Path, job: Job) -> None:
        self._dataset, self._plan, self._ranges = dataset, plan, ranges
        self._folder, self._job = folder, job
        self._whole = Stretch(min(each.start for each in ranges), max(each.stop for each in ranges) - 1, 0)
        self._notes, self._listened, self._reencoded = AuditNotes(), 0, 0

    def run(self, runner: Runner) -> AuditResult:
        dataset, plan, notes, job = self._dataset, self._plan, self._notes, self._job
        note_metadata(notes, dataset, self._ranges, job)
        rows = _chosen_rows(self._ranges, plan.sample)
        overall, by_dataset = self._check_codes(rows, runner) if dataset.has_codes else self._check_sources(rows)
        return AuditResult(
            path=shown(dataset.path),
            dataset_version=version_of(dataset),
            finished=datetime.now(UTC),
            shape=dataset.layout.shape if dataset.has_codes else AUDIO_ONLY,
            layout=layout_of(dataset),
            scope=self._scope(len(rows)),
            rows=len(dataset),
            rows_checked=len(rows),
            rows_listened=self._listened,
            rows_reencoded=self._reencoded if plan.reencode != 0 else None,
            codec=plan.codec.label if plan.codec and self._listened else None,
            against=None if plan.against is None else shown(plan.against.path),
            findings=notes.ranked(),
            checks_run=notes.checks_run(),
            checks_skipped=notes.checks_skipped(),
            checks_passed=notes.checks_passed(),
            warnings=list(dataset.warnings),
            statistics=overall,
            by_dataset=by_dataset,
        )

    def _check_codes(self, rows: np.ndarray, runner: Runner) -> tuple[Statistics, dict[str, Statistics]]:
        dataset, plan, notes, job = self._dataset, self._plan, self._notes, self._job
        note_truncation(notes, dataset)
        scanned = scan(dataset, rows, job, groups_of(dataset, rows, job), ScanJournal(self._folder / "scan"))
        note_generations(notes, dataset, scanned, job)
        job.step("Grouping the faults")
        for row_check in ROW_CHECKS:
            row_check(notes, dataset, scanned)
        self._note_unread(rows)
        if plan.against is not None:
            self._compare_with(plan.against, scanned)
        frame_rate = self._check_pairing(scanned, runner)
        overall, by_dataset = statistics(scanned, dataset.layout, frame_rate)
        note_codebooks(notes, scanned, overall.codebooks)
        return overall, by_dataset

    def _check_sources(self, rows: np.ndarray) -> tuple[Statistics, dict[str, Statistics]]:
        dataset, other, notes, job = self._dataset, self._plan.against, self._notes, self._job
        heard = read_sources(dataset, rows, LineJournal(self._folder / "sources"), job)
        note_sources(notes, heard)
        note_durations_checked(notes, dataset, heard)
        self._note_unread(rows)
        if other is not None:
            journal = LineJournal(self._folder / f"against-{version_of(other)}")
            note_shared(notes, heard, other, read_sources(other, np.arange(len(other)), journal, job))
        return source_statistics(dataset, heard, job)

    def _note_unread(self, rows: np.ndarray) -> None:
        if unread := len(self._dataset) - len(rows):
            reason = f"{counted(unread, 'row')} not read, and not searched for duplicates."
            self._notes.skip("scan", reason=reason, partly=True)

    def _scope(self, checked: int) -> str:
        total = counted(len(self._dataset), "row")
        if checked == len(self._dataset):
            return f"all {total}"
        scope = total
        if self._plan.rows:
            scope = f"rows {spans_text([(it.start, it.stop - 1) for it in self._ranges])} of {scope}"
        if checked < sum(map(len, self._ranges)) and checked == self._plan.sample:
            scope = f"a sample of {checked:,} from {scope}"
        return scope

    def _compare_with(self, other: Dataset, scanned: Scan) -> None:
        if other.layout.columns != self._dataset.layout.columns:
            reason = f"{shown(other.path)} has other columns ({other.layout.shape}), so no row of it can be equal."
            return self._notes.skip("duplicate", reason=reason, partly=True)
        journal = ScanJournal(self._folder / f"against-{cache.digest(other.store.version, other.layout)}")
        theirs = scan(other, _chosen_rows([range(len(other))], None), self._job, journal=journal)
        note_leaks(self._notes, scanned, other, theirs)

    def _check_pairing(self, scanned: Scan, runner: Runner) -> float:
        """Returns the frame rate, which the durations may correct."""
        dataset, plan = self._dataset, self._plan
        if dataset.metadata is None:
            self._notes.skip("shift", "orphan", "row-count", "duration", *LISTENING_CHECKS, reason=no_metadata(dataset))
            return dataset.layout.frame_rate
        matcher = self._matcher(runner)
        check = PairingCheck(dataset, scanned, self._whole, self._notes, self._job, self._reencoder(runner))
        check.run(matcher, plan.heard, plan.reach)
        self._listened, self._reencoded = check.listened, check.reencoded
        if plan.codec and check.listened:
            keep_baseline(dataset, plan.codec, check.baseline)
        return check.frame_rate

    def _matcher(self, runner: Runner) -> SourceMatcher | None:
        codec = self._plan.codec
        if self._plan.heard == 0:
            self._notes.skip(*LISTENING_CHECKS, reason="No row was decoded. Add --listen N, or --listen all.")
        elif codec is None:
            reason = "A shape does not tell which codec made the rows, so none was decoded. Name one with --codec."
            self._notes.skip(*LISTENING_CHECKS, reason=reason)
        else:
            decoder = runner.decoder(codec, self._job)
            audio_of, whole = partial(decoded_row, self._dataset, decoder), self._plan.heard is None
            journal = self._journal("heard-whole" if whole else "heard-excerpts", codec, runner)
            return SourceMatcher(self._dataset, audio_of, self._job, journal, whole)
        return None

    def _reencoder(self, runner: Runner) -> Reencoder | None:
        codec, count = self._plan.codec, self._plan.reencode
        if codec is None or count == 0:
            return None
        if not codec.info.extracts:
            reason = f"{codec.name} only decodes, so no source was encoded again."
        elif self._dataset.layout.holds_floats:
            reason = "The rows are latents, which have no codebooks, so no source was encoded again."
        else:
            encode = partial(runner.extract_all, codec, job=self._job)
            return Reencoder(self._dataset, encode, self._journal("reencoded", codec, runner), count)
        self._notes.skip("corrupt", reason=reason, partly=True)
        return None

    def _journal(self, name: str, codec: ModelSpec, runner: Runner) -> LineJournal:
        checkpoint = runner.decoder(codec, self._job)().setup.checkpoint
        weights = checkpoint and cache.fingerprint(checkpoint)
        key = cache.digest(self._dataset.version, codec.label, codec.options, codec.info.version, weights)
        return LineJournal(self._folder / f"{name}-{key}")


def _chosen_rows(ranges: list[range], sample: int | None) -> np.ndarray:
    """A sample has one row from each of so many equal parts, and is the same each time."""
    rows = np.concatenate([np.arange(each.start, each.stop, dtype=np.int32) for each in ranges])
    rows = np.unique(rows) if len(ranges) > 1 else rows
    if sample is None or sample >= len(rows):
        return rows
    edges = np.arange(sample + 1) * len(rows) // sample
    return rows[np.random.default_rng(0).integers(edges[:-1], edges[1:])]
