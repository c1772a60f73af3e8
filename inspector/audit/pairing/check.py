"""The checks that rows and records belong together: by length, then by ear, then row by row where a few misfit."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from inspector.audit.findings import AuditNotes, Kind, spans, spread
from inspector.audit.pairing.audio_check import LISTENING_CHECKS, MatchesByRow, choose_rows, note_matches
from inspector.audit.pairing.audio_match import MatchBaseline, SourceMatcher
from inspector.audit.pairing.audio_search import ShiftSearch
from inspector.audit.pairing.codebook_check import FitsByRow, Reencoder
from inspector.audit.pairing.damage_check import DamageCheck
from inspector.audit.pairing.length_check import LengthCheck, durations_of
from inspector.audit.pairing.orphans import note_orphans, note_row_count, orphans_of
from inspector.audit.pairing.realign import Realignment
from inspector.audit.pairing.shifts import FEWEST_ROWS, Stretch, doubtful_rows, note_shifts, records_of
from inspector.audit.rows import kernel
from inspector.audit.rows.file_checks import is_joined
from inspector.audit.rows.scan import Scan
from inspector.datasets.dataset import Dataset
from inspector.jobs import Job
from inspector.text import counted

UNPLAYABLE = kernel.BLANK | kernel.OUT_OF_RANGE | kernel.INTERIOR_PAD | kernel.RAGGED
MOST_SUSPECTS = 10_000  # rows of the wrong length, around which the pairing is looked at again


class PairingCheck:
    def __init__(
        self,
        dataset: Dataset,
        scanned: Scan,
        whole: Stretch,
        notes: AuditNotes,
        job: Job,
        reencoder: Reencoder | None = None,
    ) -> None:
        """`whole` is the rows that were asked for."""
        assert dataset.metadata is not None
        self._dataset, self._metadata, self._scanned = dataset, dataset.metadata, scanned
        self._whole, self._notes, self._job, self._reencoder = whole, notes, job, reencoder
        self._usable = scanned.rows[~scanned.having(UNPLAYABLE)]
        self._lengths = self._length_check()
        # Why the lengths cannot show a shift; None if they can.
        self._blind = self._lengths.why_blind() if self._lengths else "There are no lengths and durations to compare"
        # Set once most of the rows that were heard have fitted their sources, so that listening can be trusted.
        self._by_ear: tuple[SourceMatcher, MatchBaseline] | None = None
        self._matched: list[int] = []  # rows that were heard to be their sources
        self.baseline = MatchBaseline()  # that the rows were judged by
        self.listened = 0  # rows that were compared with their sources
        self.reencoded = 0  # those among them whose sources were encoded again

    @property
    def frame_rate(self) -> float:
        """The layout's, unless the durations show that to be wrong."""
        lengths = self._lengths
        return lengths.frame_rate if lengths and lengths.in_seconds else self._dataset.layout.frame_rate

    def run(self, matcher: SourceMatcher | None, count: int | None, reach: int) -> None:
        """`count` rows are to be heard, or all if it is None. Records are tried up to `reach` away."""
        prior = self._lengths.pairing if self._lengths else [self._whole]
        pairing = self._listen(matcher, prior, count, reach) if matcher else self._realigned(prior, [])
        note_shifts(self._notes, pairing, self._metadata, len(self._dataset))
        if shifts := [each for each in self._notes.findings if each.kind == "shift"]:
            shifts[0].doubtful = spans(doubtful_rows(pairing, len(self._metadata), self._fits)) or None
        self._note_orphans(pairing, count)
        if self._lengths:
            self._lengths.note(self._notes, pairing)

    def _length_check(self) -> LengthCheck | None:
        if (seconds := durations_of(self._dataset, self._job)) is None:
            self._notes.skip("duration", reason="Records have no duration. Name its field with --duration-field.")
        elif not self._scanned.written.any():
            self._notes.skip("duration", reason="No row has a length.")
        else:
            return LengthCheck(self._dataset, self._scanned, seconds, self._whole, self._job)
        return None

    def _fits(self, row: int, record: int) -> bool | None:
        """Whether a row fits a record: by ear if that decides it, and otherwise by length. None if neither does."""
        if self._by_ear:
            matcher, baseline = self._by_ear
            match = matcher.compare(row, record)
            if baseline.convinces(match):
                return True
            if match.is_doubted and matcher.judge(row, match, baseline).is_doubted:
                return False
        return self._lengths.fits(row, record) if self._lengths and not self._blind else None

    def _realigned(self, pairing: list[Stretch], misheard: list[int]) -> list[Stretch]:
        rows, records = len(self._dataset), len(self._metadata)
        suspects = set(misheard)
        if self._lengths and not self._blind:
            suspects.update(self._lengths.misfits(pairing)[:MOST_SUSPECTS].tolist())
        if rows != records or any(each.offset for each in pairing):
            edges = (row for each in pairing for row in each.within(records))
            suspects.update(row for row in edges if self._whole.first <= row <= self._whole.last)
        if not suspects:
            return pairing
        return Realignment(pairing, self._whole, rows, records, self._fits).around(suspects, self._job)

    def _listen(self, matcher: SourceMatcher, prior: list[Stretch], count: int | None, reach: int) -> list[Stretch]:
        if not len(rows := choose_rows(matcher, self._usable, prior, count)):
            self._notes.skip(*LISTENING_CHECKS, reason="No row that has a record is whole enough to be decoded.")
            return self._realigned(prior, [])
        pairing = ShiftSearch(matcher, prior, reach, self._job).run(rows)
        if all(map(matcher.lacks_source, records_of(pairing, rows).tolist())):
            # The rows were chosen before the shift was known, and their true records name no source.
            rows = np.union1d(rows, choose_rows(matcher, self._usable, pairing, count))
        matches = self._judge(matcher, rows, pairing)
        right = [match for match in matches.values() if match.verdict == "same"]
        wrong = [row for row, match in matches.items() if match.is_doubted]
        if right and len(right) >= len(wrong):
            self._by_ear = matcher, MatchBaseline.of(right)
        pairing = self._realigned(pairing, wrong)
        matches = self._judge(matcher, rows, pairing)
        damage = DamageCheck(matches, self.baseline, self._reencode(matches, pairing))
        # A damaged row may fail as a whole, but it is its source.
        matches |= {row: replace(matches[row], verdict="same", unsure=False) for row in damage.damaged}
        self._note_matches(matcher, matches, count)
        damage.note(self._notes, self._dataset.layout.semantic_columns)
        return pairing

    def _reencode(self, matches: MatchesByRow, pairing: list[Stretch]) -> FitsByRow:
        if self._reencoder is None:
            return {}
        rows = np.array([row for row, match in matches.items() if not match.why], np.int64)
        rows = rows[spread(len(rows), self._reencoder.count or len(rows))]
        pairs = zip(rows.tolist(), records_of(pairing, rows).tolist(), strict=True)
        fits = self._reencoder.run([(row, record, matches[row]) for row, record in pairs], self._job)
        self.reencoded = len(fits)
        if failures := self._reencoder.failures:
            reason = f"{counted(len(failures), 'row')} could not be encoded again. {failures[0]}"
            self._notes.skip("corrupt", reason=reason, partly=True)
        return fits

    def _judge(self, matcher: SourceMatcher, rows: np.ndarray, pairing: list[Stretch]) -> MatchesByRow:
        """Compares each row with the record that the pairing gives it, and applies the baseline that they all set."""
        matches: MatchesByRow = {}
        for row, record in zip(rows.tolist(), records_of(pairing, rows).tolist(), strict=True):
            self._job.step("Listening to the shifted rows", len(matches) / len(rows))
            if record >= 0:
                matches[row] = matcher.compare(row, record)
        self.baseline = MatchBaseline.of_store(matches.values())
        return {row: matcher.judge(row, match, self.baseline) for row, match in matches.items()}

    def _note_matches(self, matcher: SourceMatcher, matches: MatchesByRow, count: int | None) -> None:
        notes, scanned = self._notes, len(self._scanned.rows)
        self.listened = note_matches(notes, matcher, matches, self._whole, lengths_agree=self._blind is None)
        self._matched = [row for row, match in matches.items() if match.verdict == "same"]
        if len(matches) < scanned and (self.listened or not matches):
            reason = f"{counted(scanned - len(matches), 'row')} too faulty to be decoded, or with no record."
            if count is not None and count < len(self._usable):
                reason = f"Only {self.listened:,} of {counted(scanned, 'row')} were compared with their sources."
            notes.skip("mismatch", "source-missing", reason=reason, partly=bool(matches))
        for each in [it for it in notes.skipped if it.check == "mismatch"]:  # a row not heard may be at fault too
            notes.skip("corrupt", reason=each.reason, partly=each.partly and any(it.misfits for it in matches.values()))
        if all(each.check != "channels" for each in notes.skipped):
            for each in [it for it in notes.skipped if it.check == "mismatch"]:
                notes.skip("channels", reason=each.reason, partly=True)

    def _note_orphans(self, pairing: list[Stretch], count: int | None) -> None:
        """A lost record shows by the shift that it leaves, so where a shift may be missed, an orphan may be too."""
        notes, metadata = self._notes, self._metadata
        checks: list[Kind] = [] if any(each.offset for each in pairing) else ["shift"]
        orphans, are_all = orphans_of(pairing, self._whole, len(metadata), self._fits)
        note_orphans(notes, orphans, pairing, metadata, self._fits)
        if not is_joined(self._dataset):  # in a join, the names have already shown which rows have a record
            note_row_count(notes, len(self._dataset), metadata, orphans)
            if are_all:
                checks.append("orphan")
            else:
                advice = " Add --listen." if count == 0 else ""
                reason = f"There are too few records, and nothing shows which rows lost theirs.{advice}"
                notes.skip("orphan", reason=reason, partly=bool(len(orphans)))
        if gap := self._shift_gap(pairing, orphans, count):
            reason, partly = gap
            notes.skip(*checks, reason=reason, partly=partly)
        else:
            notes.ran(*checks)

    def _shift_gap(self, pairing: list[Stretch], orphans: np.ndarray, count: int | None) -> tuple[str, bool] | None:
        """Why a shift may have been missed, if it may; and whether any rows could have shown one."""
        scanned, blind = self._scanned, self._blind
        if blind and not self.listened:
            advice = "Add --listen." if count == 0 else "No row could be compared with its source."
            return f"{blind}, so only listening can find a shift. {advice}", False
        if blind and self._matched and count is not None and count < len(scanned.rows):
            return f"{blind}, so a shift that begins and ends between two rows that were heard is missed.", True
        doubtful = scanned.written  # [n] whether neither its length nor its sound ties a row to its record
        if self._lengths and not blind:
            doubtful = np.isin(scanned.rows, self._lengths.unconfirmed(pairing))
        doubtful = doubtful & ~np.isin(scanned.rows, self._matched) & ~np.isin(scanned.rows, orphans)
        in_a_row = sliding_window_view(doubtful, min(FEWEST_ROWS, len(doubtful))).all(axis=1)
        if not in_a_row.any():
            return None
        reason = (
            f"Neither a duration nor a source ties {counted(int(doubtful.sum()), 'row')} to a record, so a shift "
            f"among them is missed, as from row {scanned.rows[in_a_row.argmax()]:,} on."
        )
        return reason, bool((scanned.written & ~doubtful).any())
