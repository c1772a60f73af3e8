"""Which rows a clean store keeps, with which records, and why each of the others is dropped."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from inspector.audit.findings import CHECKS, Finding, RowRange
from inspector.audit.pairing.shifts import FEWEST_ROWS, NO_RECORD
from inspector.audit.results import AuditResult, saved
from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.layout import BadRow
from inspector.datasets.metadata.metadata import Metadata
from inspector.datasets.metadata.records import SCHEMA, Manifest
from inspector.datasets.review.review import Review
from inspector.datasets.search.selection import select
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.models.runtime.runner import Runner
from inspector.storage import cache
from inspector.text import counted, listed

# A row that has several reasons is given the first of them to be found.
REASONS: dict[str, str] = {
    **{str(kind): title for kind, title in CHECKS.items()},
    "shift": "At a shift, where the true record is in doubt",
    "bad": "Judged bad",
    "where": "Outside the filter",
}
KEPT = -1
FOUND_BY_EAR = ("mismatch", "channels", "corrupt", "source-missing")
CANNOT_BE_HEARD = ("orphan", "unreadable", "zeros", "empty", "out-of-range", "interior-pad", "ragged", "source-missing")
RECORDS_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class Drops:
    audit: AuditResult
    records: np.ndarray  # [rows] the number of each row's true record, or NO_RECORD
    reasons: np.ndarray  # [rows] an index of REASONS, or KEPT
    warnings: list[str]

    @property
    def kept(self) -> np.ndarray:
        return np.flatnonzero(self.reasons == KEPT)

    @property
    def paired_anew(self) -> int:
        """How many kept rows get another record than the one in their place."""
        kept = self.kept
        return int(((self.records[kept] != kept) & (self.records[kept] != NO_RECORD)).sum())

    @property
    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.reasons[self.reasons != KEPT], minlength=len(REASONS))
        return {reason: count for reason, count in zip(REASONS, counts.tolist(), strict=True) if count}


def choose_drops(dataset: Dataset, where: str, keep: Sequence[str], runner: Runner, job: Job) -> Drops:
    if unknown := [kind for kind in keep if kind not in CHECKS]:
        raise InspectorError(f"--keep {unknown[0]}: is no kind of finding. Choose from {listed(CHECKS, 50)}.")
    audit, current = _audits(dataset, runner, job)
    heard = [result for result in _that_listened(current) if result is not audit]
    if "row-count" not in keep:
        _refuse_unplaced_shift(audit)
    records = _true_records(dataset, audit)
    reasons = np.full(len(dataset), KEPT, np.int8)

    def drop(reason: str, rows: np.ndarray) -> None:
        if reason not in keep:
            reasons[rows[reasons[rows] == KEPT]] = list(REASONS).index(reason)

    errors = [each for each in audit.findings if each.severity == "error"]
    errors += [each for result in heard for each in result.findings if each.kind in FOUND_BY_EAR]
    if dataset.metadata:
        drop("orphan", np.flatnonzero(records == NO_RECORD))
    drop("shift", _doubtful(audit, heard, records))
    leaks = _leaks(current)
    repeats = []
    for finding in [*errors, *leaks]:
        if finding.kind == "metadata" or (finding.kind == "duplicate" and finding not in leaks):
            repeats.append(finding)
        elif finding.kind not in ("shift", "row-count") and finding.severity == "error":
            drop(finding.kind, _rows_in(finding.rows, len(dataset)))
    review = Review(dataset)
    drop("bad", np.array([row for row, verdict in review.verdicts(job).items() if verdict == "bad"], np.int64))
    if where.strip():
        outside = np.ones(len(dataset), bool)
        outside[_picked(dataset, records, where, review, job)] = False
        drop("where", np.flatnonzero(outside))
    # Repeats come last, so that the copy which stays is one that nothing else drops.
    for finding in repeats:
        if finding.kind == "duplicate":
            rows = _rows_in(finding.rows, len(dataset))
            drop("duplicate", _all_but_first(rows[reasons[rows] == KEPT], lambda row: _content(dataset, row), job))
        else:  # this finding numbers records, and not rows
            rows = np.flatnonzero(np.isin(records, _rows_in(finding.rows, int(records.max()) + 1)) & (reasons == KEPT))
            drop("metadata", _all_but_first(rows, lambda row: _id(dataset, int(records[row])), job))
    return Drops(audit, records, reasons, list(_warnings(audit, heard)))


def rows_with_errors(dataset: Dataset, job: Job) -> list[int]:
    """For a list of ids, which cannot pair rows anew: every row that `clean` would drop for an error, or move."""
    drops = choose_drops(dataset, "", (), Runner(), job)
    is_moved = (drops.records != np.arange(len(dataset))) & (dataset.metadata is not None)
    return np.flatnonzero((drops.reasons != KEPT) | is_moved).tolist()


def true_records(metadata: Metadata, records: np.ndarray) -> Iterator[pa.Table]:
    """These records in batches, with an empty one for NO_RECORD."""
    empty = pa.table([[0], ["{}"], [None]], schema=SCHEMA)
    for first in range(0, len(records), RECORDS_AT_ONCE):
        some = records[first : first + RECORDS_AT_ONCE]
        exists = some != NO_RECORD
        yield pa.concat_tables([empty, metadata.take(some[exists])]).take(np.cumsum(exists) * exists)


def _audits(dataset: Dataset, runner: Runner, job: Job) -> tuple[AuditResult, list[AuditResult]]:
    """The latest audit of all rows, and every audit of the dataset as it is now, the newest first."""

    def is_current(result: AuditResult) -> bool:
        return result.rows == len(dataset) and result.is_of(dataset) and result.checks_run is not None

    results = saved(dataset)
    current = list(filter(is_current, results))
    if results and not current:
        raise InspectorError(
            f"{dataset.store.name}: its audit is out of date, as the store, its metadata, its layout or Inspector has "
            "changed since. Run `inspector audit` again."
        )
    whole = next((result for result in current if result.rows_checked == result.rows), None)
    if whole is None:
        from inspector.audit.run import AuditPlan, audit  # imports numba, which would slow the app's start

        whole = audit(dataset, AuditPlan(), runner, job)
    return whole, current


def _leaks(current: list[AuditResult]) -> list[Finding]:
    """The rows that are in other datasets too. Only a later comparison with the same one replaces a finding."""
    newest = {(result.against, result.scope): result for result in reversed(current) if result.against}
    return [
        each for result in newest.values() for each in result.findings if f"also in {result.against}:" in each.message
    ]


def _that_listened(current: list[AuditResult]) -> list[AuditResult]:
    """A quicker audit cannot replace these."""
    heard: list[AuditResult] = []
    for result in current:
        if result.rows_listened and not any(_replaces(later, result) for later in heard):
            heard.append(result)
    return heard


def _replaces(later: AuditResult, earlier: AuditResult) -> bool:
    """A later audit with another codec counts as a correction. Any other must have checked as much."""
    if later.codec != earlier.codec:
        return True
    has_rows = later.rows_checked == later.rows or later.scope == earlier.scope
    has_heard = later.rows_listened >= earlier.rows_listened
    return has_rows and has_heard and (later.rows_reencoded or 0) >= (earlier.rows_reencoded or 0)


def _refuse_unplaced_shift(audit: AuditResult) -> None:
    kinds = {finding.kind for finding in audit.findings}
    if "row-count" in kinds and any(each.check == "shift" and not each.partly for each in audit.checks_skipped):
        raise InspectorError(
            f"{audit.path}: its rows and records differ in number, and the audit could not tell where they part. Run "
            "`inspector audit` with --listen 100; or give --keep row-count to pair them by position."
        )


def _shifts(audit: AuditResult) -> Iterator[tuple[RowRange, int | None]]:
    """Each shifted range of rows, with its offset if the audit kept that."""
    for finding in audit.findings:
        if finding.kind == "shift":
            for at, span in enumerate(finding.rows):
                yield span, finding.offsets[at] if finding.offsets else finding.offset


def _true_records(dataset: Dataset, audit: AuditResult) -> np.ndarray:
    records = np.arange(len(dataset))
    for (first, last), offset in _shifts(audit):
        records[first : last + 1] += offset or 0
    for finding in audit.findings:
        if finding.kind == "orphan":
            records[_rows_in(finding.rows, len(dataset))] = NO_RECORD
    records[(records < 0) | (records >= (len(dataset.metadata) if dataset.metadata else 0))] = NO_RECORD
    return records


def _doubtful(audit: AuditResult, heard: list[AuditResult], records: np.ndarray) -> np.ndarray:
    count = len(records)
    ranges = [span for finding in audit.findings for span in finding.doubtful or ()]
    ranges += [
        (first, last) for (first, last), offset in _shifts(audit) if not offset or last - first + 1 < FEWEST_ROWS
    ]
    doubtful = [_rows_in(ranges, count)]
    claimed_twice = np.flatnonzero(np.bincount(records[records != NO_RECORD]) > 1)
    doubtful.append(np.flatnonzero(np.isin(records, claimed_twice)))
    for other in heard:  # where the audits disagree
        for span, offset in _shifts(other):
            rows = _rows_in([span], count)
            doubtful.append(rows[records[rows] != rows + offset] if offset else rows)
        doubtful += [_rows_in(_in_doubt(finding), count) for finding in other.findings]
    return np.concatenate(doubtful)


def _in_doubt(finding: Finding) -> list[RowRange]:
    return finding.rows if finding.kind == "orphan" else finding.doubtful or []


def _rows_in(ranges: Sequence[RowRange], count: int) -> np.ndarray:
    return np.concatenate([np.arange(0), *(np.arange(first, min(last + 1, count)) for first, last in ranges)])


def _all_but_first(rows: np.ndarray, key_of: Callable[[int], object], job: Job) -> np.ndarray:
    """The rows whose key an earlier one has, or is None."""
    seen: set[object] = {None}
    later = np.zeros(len(rows), bool)
    for at, row in enumerate(rows.tolist()):
        job.step("Finding the first of each duplicate", at / len(rows))
        later[at] = (key := key_of(row)) in seen
        seen.add(key)
    return rows[later]


def _content(dataset: Dataset, row: int) -> bytes | None:
    try:
        return hashlib.sha256(dataset.frames(row).astype(np.float64).tobytes()).digest()
    except BadRow:
        return None


def _id(dataset: Dataset, number: int) -> str | None:
    record = dataset.record(number)
    return None if record is None or record.fault else dataset.field_names.id(record)


def _picked(dataset: Dataset, records: np.ndarray, where: str, review: Review, job: Job) -> np.ndarray:
    try:
        return np.asarray(select(_paired(dataset, records), where, review, job).rows, np.int64)
    except InspectorError:
        # A fault of the filter itself is raised again here. Otherwise it names a score, which the new pairing lacks.
        select(dataset, where, review, job)
        raise InspectorError(
            f"{dataset.store.name}: its scores were measured while rows lacked their true records, so the filter "
            "cannot use them. Clean it without that filter, score the clean store, and then clean that one."
        ) from None


def _paired(dataset: Dataset, records: np.ndarray) -> Dataset:
    """The dataset with its true records, so that a filter asks about those."""
    metadata = dataset.metadata
    if metadata is None or (records == np.arange(len(records))).all():
        return dataset
    version = cache.digest(metadata.index_key, hashlib.sha256(records.tobytes()).hexdigest())
    return dataset.with_metadata(
        Metadata(Manifest(metadata.location, version, lambda _: true_records(metadata, records)))
    )


def _warnings(audit: AuditResult, heard: list[AuditResult]) -> Iterator[str]:
    fullest = max([audit, *heard], key=lambda result: result.rows_listened)
    listened = fullest.rows_listened
    silent = [span for each in fullest.findings if each.kind in CANNOT_BE_HEARD for span in each.rows]
    if listened < audit.rows - len(np.unique(_rows_in(silent, audit.rows))) and audit.statistics.codebooks:
        yield (
            f"The audit listened to {listened:,} of {counted(audit.rows, 'row')}, so rows with the wrong audio may "
            "stay. To find them, audit with --listen all."
        )
    for finding in audit.findings:
        if finding.kind == "truncated":
            yield "The partial row at the end of the file is left out."
        elif finding.severity == "error" and not finding.rows and finding.kind != "row-count":
            yield f"Dropping rows does not mend this: {finding.message}"
