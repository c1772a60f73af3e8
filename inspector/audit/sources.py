"""The checks of a dataset with no codes. Each row's source is decoded once."""

import hashlib
import math
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from inspector.audit.findings import CHECKS, AuditNotes, Kind
from inspector.audit.journal import LineJournal
from inspector.audit.results import Statistics
from inspector.audit.rows.statistics import LENGTH_STEPS, groups_of
from inspector.datasets.dataset import Dataset
from inspector.datasets.row import duration_fault
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.audio import Audio
from inspector.media.clip import is_damage
from inspector.storage.locations import shown
from inspector.text import counted, listed

SOURCE_CHECKS: tuple[Kind, ...] = ("source-missing", "duration", "duplicate")
READERS = 4
ROWS_AT_ONCE = 64


class Heard(NamedTuple):
    """What one row's source turned out to be. A journal holds these as lists."""

    row: int
    seconds: float = 0.0
    digest: str = ""  # of its samples; empty if there are none, or all are zero
    unreadable: str = ""  # why
    wrong_duration: str = ""


def read_sources(dataset: Dataset, rows: np.ndarray, journal: LineJournal, job: Job) -> list[Heard]:
    done = {each[0]: Heard(*each) for each in journal.restore()}
    left = [row for row in rows.tolist() if row not in done]
    quiet = Job(lambda *_: job.step("Reading the sources", len(done) / len(rows)))  # cancels, and keeps one bar
    with ThreadPoolExecutor(READERS) as pool:
        for first in range(0, len(left), ROWS_AT_ONCE):
            for heard in pool.map(lambda row: _read(dataset, row, quiet), left[first : first + ROWS_AT_ONCE]):
                done[heard.row] = heard
                journal.keep(heard)
    return [done[row] for row in rows.tolist()]


def note_sources(notes: AuditNotes, heard: list[Heard]) -> None:
    others = [check for check in CHECKS if check not in (*SOURCE_CHECKS, "metadata")]
    notes.skip(*others, reason="The dataset has no codes.")
    notes.ran("source-missing")
    if missing := [each for each in heard if each.unreadable]:
        message = f"The source of {counted(len(missing), 'row')} cannot be read, or not all of it. "
        message += f"Row {missing[0].row}: {missing[0].unreadable}"
        if len(missing) * 2 > len(heard):
            message += " If the data has moved, see --root and --rewrite."
        notes.add("source-missing", _rows(missing), message)
        reason = f"{counted(len(missing), 'row')} whose source cannot be read."
        notes.skip("duration", "duplicate", reason=reason, partly=len(missing) < len(heard))
    if len(missing) < len(heard):
        notes.ran("duplicate")
    if wrong := [each for each in heard if each.wrong_duration]:
        message = f"{counted(len(wrong), 'row')} with a wrong duration. Row {wrong[0].row}: {wrong[0].wrong_duration}"
        notes.add("duration", _rows(wrong), message)
    by_digest = defaultdict[str, list[Heard]](list)
    for each in heard:
        by_digest[each.digest].append(each)
    if sets := [same for digest, same in by_digest.items() if digest and len(same) > 1]:
        repeated = [each for same in sets for each in same]
        message = (
            f"{counted(len(repeated), 'row')} with the same audio as another, such as rows "
            f"{listed(each.row for each in sets[0])}. A file was listed twice, or copied."
        )
        notes.add("duplicate", _rows(repeated), message, "warning")


def note_durations_checked(notes: AuditNotes, dataset: Dataset, heard: list[Heard]) -> None:
    sources = (dataset[each.row].source for each in heard if not each.unreadable)
    if any(source and math.isfinite(source.duration) for source in sources):
        notes.ran("duration")
    elif not all(each.unreadable for each in heard):
        notes.skip("duration", reason="No record states a duration. Name its field with --duration-field.")


def note_shared(notes: AuditNotes, heard: list[Heard], other: Dataset, theirs: list[Heard]) -> None:
    their_rows = {each.digest: each.row for each in theirs if each.digest}
    if shared := [each for each in heard if each.digest in their_rows]:
        message = (
            f"{counted(len(shared), 'row')} with audio that {shown(other.path)} has too: row {shared[0].row} is its "
            f"row {their_rows[shared[0].digest]}. If one is for testing, it has leaked."
        )
        notes.add("duplicate", _rows(shared), message)


def source_statistics(dataset: Dataset, heard: list[Heard], job: Job) -> tuple[Statistics, dict[str, Statistics]]:
    """For all the rows, and for each value of their `dataset` field."""
    seconds = np.array([each.seconds for each in heard])

    def of(lengths: np.ndarray) -> Statistics:
        shortest, median, longest = np.percentile(lengths, [0, 50, 100]).tolist()
        return Statistics(
            rows=len(lengths),
            hours=float(lengths.sum()) / 3600,
            padding=None,
            shortest_s=shortest,
            median_s=median,
            longest_s=longest,
            lengths=np.histogram(lengths, LENGTH_STEPS, (0, seconds.max() or 1))[0].tolist(),
            codebooks=[],
        )

    groups = groups_of(dataset, _rows(heard), job)
    parts = {name: seconds[groups.of_row == at] for at, name in enumerate(groups.names) if len(groups.names) > 1}
    return of(seconds), {name: of(lengths) for name, lengths in parts.items() if len(lengths)}


def _read(dataset: Dataset, index: int, job: Job) -> Heard:
    job.step("Reading the sources")
    row = dataset[index]
    if (source := row.source) is None:
        return Heard(index, unreadable=" ".join(row.warnings) or "It names no source.")
    try:
        clip = (source if source.has_offset else replace(source, duration=math.inf)).open(job)
    except InspectorError as error:
        return Heard(index, unreadable=str(error))
    if damage := next(filter(is_damage, clip.warnings), None):
        return Heard(index, clip.duration, unreadable=f"{shown(source.location)}: {damage}")
    digest = hashlib.blake2b(digest_size=12)
    for block in cast(Audio, clip.audio).blocks():
        digest.update(block.tobytes())
    return Heard(index, clip.duration, digest.hexdigest() if clip.peak else "", "", duration_fault(source, clip) or "")


def _rows(heard: list[Heard]) -> np.ndarray:
    return np.array([each.row for each in heard])
