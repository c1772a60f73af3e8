"""Verdicts on a dataset's rows. A verdict belongs to a clip, and follows it to whichever row it is in."""

import hashlib
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Literal, cast, get_args

import numpy as np

from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.layout import BadRow
from inspector.datasets.metadata.records import Record
from inspector.datasets.review.database import UNJUDGED, Verdict, VerdictEntry, VerdictFile
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED, Job
from inspector.storage import cache
from inspector.storage.locations import is_url, shown

LabelKind = Literal["verdict", "tag", "reviewer"]

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # from best to worst; where reviewers differ, the worst counts
ROWS_MARKED = 12  # the first rows, whose digests identify a dataset after it is moved


class Review:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._entries: dict[int, dict[str, VerdictEntry]] = {}  # by row, then by reviewer
        self._orphans: dict[tuple[str, str], list[VerdictEntry]] = {}  # by clip and reviewer; several if an id repeats
        self._unplaced: list[VerdictEntry] = []
        self._lock = threading.Lock()

    def judge(self, row: int, verdict: str | None, reviewer: str, tags: Sequence[str] = (), note: str = "") -> None:
        """Replaces this reviewer's earlier verdict on the row. None takes it back."""
        self._add(row, self._content(row), verdict, reviewer, tags, note)

    def amend(
        self,
        row: int,
        reviewer: str,
        verdict: str | None = None,
        tags: Sequence[str] | None = None,
        note: str | None = None,
    ) -> None:
        """Changes the parts that are given, and keeps the rest of what this reviewer said of the row."""
        earlier = next((entry for entry in self.entries().get(row, ()) if entry.reviewer == reviewer), None)
        content = self._content(row)
        if tags is None:
            tags = earlier.tags if earlier else ()
        if note is None:
            note = earlier.note if earlier else ""
        if verdict is None and earlier and earlier.verdict:
            verdict, content = earlier.verdict, earlier.content  # a new note does not judge changed codes
        self._add(row, content, verdict or UNJUDGED, reviewer, tags, note)

    def entries(self, job: Job = UNWATCHED) -> dict[int, list[VerdictEntry]]:
        """Each reviewer's latest entry, by row, including other processes'. Some hold only tags or a note."""
        with self._lock:
            self._unplaced += self._file.new_entries()
            for entry, row in zip(self._unplaced, self._rows_of(self._unplaced, job), strict=True):
                self._place(entry, row)
            self._unplaced = []
            standing = {row: _standing(each.values()) for row, each in self._entries.items()}
        return {row: entries for row, entries in standing.items() if entries}

    @property
    def orphans(self) -> list[VerdictEntry]:
        """The entries whose clips are no longer found, as of the last call to `entries`."""
        with self._lock:
            return _standing(entry for entries in self._orphans.values() for entry in entries)

    @property
    def revision(self) -> int:
        """It rises when `entries` finds that anyone has said something new."""
        return self._file.seen

    def verdicts(self, job: Job = UNWATCHED) -> dict[int, Verdict]:
        return {row: verdict for row, entries in self.entries(job).items() if (verdict := worst_verdict(entries))}

    def labels(self, kind: LabelKind, job: Job) -> dict[int, set[str]]:
        """The verdict, the tags or the reviewers of each row that has any."""
        if kind == "verdict":
            return {row: {verdict} for row, verdict in self.verdicts(job).items()}
        labels = {
            row: {label for entry in entries for label in (entry.tags if kind == "tag" else [entry.reviewer])}
            for row, entries in self.entries(job).items()
        }
        return {row: each for row, each in labels.items() if each}

    def has_changed(self, row: int, entry: VerdictEntry) -> bool:
        return entry.content != self._content(row)

    @cached_property
    def _file(self) -> VerdictFile:
        dataset = self._dataset
        first = (self._frames(row) for row in range(ROWS_MARKED) if dataset.store.has_row(row))
        marks = sorted({_digest(frames) for frames in first if (frames != frames[:1]).any()})  # no blank row
        return VerdictFile(shown(dataset.path) if is_url(dataset.path) else str(Path(dataset.path).resolve()), marks)

    def _add(self, row: int, content: str, verdict: str | None, reviewer: str, tags: Sequence[str], note: str) -> None:
        if verdict and verdict not in VERDICTS:
            raise InspectorError(f"{verdict[:40]}: is no verdict. Choose from {', '.join(VERDICTS)}.")
        clip, id_ = self._clip(row, UNWATCHED)
        tags, note = tuple(dict.fromkeys(filter(None, map(str.strip, tags)))), note.strip()
        if not (verdict or tags or note):
            verdict = None
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self._file.add(VerdictEntry(row, clip, id_, content, cast(Verdict | None, verdict), tags, note, reviewer, now))

    def _content(self, row: int) -> str:
        """A digest of the row's codes. Without codes its name stands in, so that no two rows look alike."""
        return _digest(self._frames(row)) if self._dataset.has_codes else self._clip(row, UNWATCHED)[0]

    def _frames(self, row: int) -> np.ndarray:
        with suppress(BadRow):
            return self._dataset.frames(row)
        return np.zeros((0, 1))

    def _clip(self, row: int, job: Job) -> tuple[str, str | None]:
        """A digest of the row's id or source and its offset, or else of its number; and that id or source."""
        field_names = self._dataset.field_names
        record = self._dataset.record(row, job) or Record(0, {})
        label = field_names.label(record)
        return clip_digest(label, field_names.offset(record)) if label else cache.digest(row), label

    def _place(self, entry: VerdictEntry, row: int | None) -> None:
        if row is None:
            named = self._orphans.get((entry.clip, entry.reviewer), [])
            others = [it for it in named if it.row != entry.row and it.content != entry.content]
            self._orphans[entry.clip, entry.reviewer] = [*others, entry]
            return
        by_reviewer = self._entries.setdefault(row, {})
        earlier = by_reviewer.get(entry.reviewer)
        # A verdict on other codes, in a copy of the dataset, never replaces one on these.
        if earlier is None or earlier.content == entry.content or self.has_changed(row, earlier):
            by_reviewer[entry.reviewer] = entry

    def _rows_of(self, entries: list[VerdictEntry], job: Job) -> list[int | None]:
        """The row that each entry's clip is in now, or None. That is nearly always the row that it was judged in."""
        has_row = self._dataset.store.has_row
        hinted = sorted({entry.row for entry in entries})
        clips = {row: self._clip(row, job)[0] for row in hinted if has_row(row)}
        versions = Counter(clip for clip, _ in {(entry.clip, entry.content) for entry in entries})

        def is_in_place(entry: VerdictEntry) -> bool:
            if clips.get(entry.row) != entry.clip:
                return False
            # If other codes were judged under its name, the id may repeat, and its twin may now be in this row.
            return versions[entry.clip] == 1 or not self.has_changed(entry.row, entry)

        displaced = {entry for entry in entries if not is_in_place(entry)}
        moved = sorted({entry.id for entry in displaced if entry.id})
        found: dict[str, list[int]] = {}
        if moved and (fields := self._dataset.fields(job)):
            field_names = self._dataset.field_names
            if name := fields.find(*field_names.id_fields, *field_names.source_fields):
                for row in np.flatnonzero(fields.among(name, moved)[: len(self._dataset)]).tolist():
                    found.setdefault(self._clip(row, job)[0], []).append(row)

        def row_of(entry: VerdictEntry) -> int | None:
            named = found.get(entry.clip, []) if entry in displaced else [entry.row]
            if len(named) == 1:
                return named[0]
            # If its name fits several rows, or none as after a change of metadata, the codes decide.
            candidates = named or ([entry.row] if has_row(entry.row) else [])
            otherwise = entry.row if clips.get(entry.row) == entry.clip else None
            return next((row for row in candidates if not self.has_changed(row, entry)), otherwise)

        return [row_of(entry) for entry in entries]


def clip_digest(name: str, offset: float | None) -> str:
    return cache.digest(name, offset or 0.0)


def _digest(frames: np.ndarray) -> str:
    return hashlib.sha256(frames.astype("<f4" if frames.dtype.kind == "f" else "<i8").tobytes()).hexdigest()[:32]


def _standing(entries: Iterable[VerdictEntry]) -> list[VerdictEntry]:
    return [entry for entry in entries if entry.verdict is not None]


def worst_verdict(entries: Sequence[VerdictEntry]) -> Verdict | None:
    return max((entry.verdict for entry in entries if entry.verdict), key=VERDICTS.index, default=None)
