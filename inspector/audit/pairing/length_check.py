"""The checks that need only lengths and durations: `shift` and `duration`."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from inspector.audit.findings import NEARLY_ALL, AuditNotes, spread
from inspector.audit.pairing.length_search import SAMPLED, Lengths, calibrated, pair_by_length
from inspector.audit.pairing.shifts import Stretch, records_of
from inspector.audit.rows.scan import Scan, scan
from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.layout import Layout
from inspector.jobs import Job
from inspector.text import counted

TOLERANCE_FRAMES, TOLERANCE_SECONDS = 2.5, 0.1  # whichever is more: codecs round, and MP3 headers overstate
MOST_PADDED_IDS = 4  # of the slowest codebook; SNAC's music models pad a clip to that many
ZOOM_ROWS, MOST_ZOOMS = 64, 6
LOWEST_RATE = 0.5  # frames a second; if the durations imply less, they are in another unit


class LengthCheck:
    def __init__(self, dataset: Dataset, scanned: Scan, seconds: np.ndarray, whole: Stretch, job: Job) -> None:
        """`seconds` are the records' durations, or NaN, and `whole` the rows that were asked for."""
        self._dataset, self._whole, self._job = dataset, whole, job
        self._seconds = seconds
        self._rows, self._frames = scanned.rows[scanned.written], scanned.summaries["frames"][scanned.written]
        self.frame_rate = self._stated_rate = dataset.layout.frame_rate
        self._lengths, self.pairing, self._disagreeing = self._at(self.frame_rate)
        if self._disagreeing > 0.5 and (implied := self._implied_rate()):
            lengths, pairing, disagreeing = self._at(implied)
            if disagreeing < 1 - NEARLY_ALL:  # so it is the stated frame rate that is wrong
                self.frame_rate = implied
                self._lengths, self.pairing, self._disagreeing = lengths, pairing, disagreeing
        self._known = self._lengths  # grows by the rows that `_zoom_in` reads beyond a sample
        if len(scanned.rows) <= whole.last - whole.first:
            self._zoom_in()

    def fits(self, row: int, record: int) -> bool | None:
        """None if the row's length or the record's duration is unknown."""
        return self._exact.fits(row, record)

    def misfits(self, pairing: list[Stretch]) -> np.ndarray:
        """The rows that disagree with their durations."""
        return self._known.rows[self._known.judge(pairing)[1]]

    @cached_property
    def _exact(self) -> Lengths:
        return calibrated(self._known, self.pairing)

    def why_blind(self) -> str | None:
        """Why the lengths could not show a shift, if they could not."""
        if self._disagreeing > 1 - NEARLY_ALL:
            return "Many durations fit no row"
        return None if np.mean(self._chances < 0.9) > 0.05 else "Nearly all rows are of one length"

    def unconfirmed(self, pairing: list[Stretch]) -> np.ndarray:
        """The rows that have no duration, or disagree with it."""
        judged, wrong = self._lengths.judge(pairing)
        return self._lengths.rows[wrong | ~judged]

    @property
    def in_seconds(self) -> bool:
        return self.frame_rate >= min(LOWEST_RATE, self._stated_rate)

    @property
    def _chances(self) -> np.ndarray:
        return self._lengths.chance(spread(len(self._rows), SAMPLED))

    def note(self, notes: AuditNotes, pairing: list[Stretch]) -> None:
        self._note_rate(notes)
        lengths = self._lengths
        judged, wrong = lengths.judge(pairing)
        if judged.any():
            notes.ran("duration")
        if lacking := int((records_of(pairing, lengths.rows[~judged]) >= 0).sum()):
            reason = f"There is no duration for {counted(lacking, 'row')}."
            notes.skip("duration", reason=reason, partly=bool(judged.any()))
        if not wrong.any():
            return
        rows, frames = lengths.rows[wrong], lengths.frames[wrong]
        wanted = lengths.wanted_by(records_of(pairing, rows))
        worst = np.argsort(-np.abs(frames - wanted))
        if len(rows) > max(3, NEARLY_ALL * judged.sum() * max(0.5, 1 - self._chances.mean())):
            cause = "With so many, the metadata is probably from another run or split, or in another order"
        elif (frames < wanted).all():
            cause = "Such rows were probably cut short, or made from a source that was"
        else:
            cause = "Records were probably swapped, or describe other versions of the clips"
        rate = self.frame_rate if self.in_seconds else self._stated_rate
        message = (
            f"{counted(len(rows), 'row')} of another length than the record says: row {rows[worst[0]]:,} lasts "
            f"{frames[worst[0]] / rate:.2f} s, not {wanted[worst[0]] / rate:.2f} s. {cause}."
        )
        notes.add("duration", rows[worst], message)

    def _note_rate(self, notes: AuditNotes) -> None:
        stated = self._stated_rate
        if self.frame_rate != stated:
            assumed = self._dataset.basis.get("frame_rate") == "assumed"
            message = (
                f"Lengths fit the durations at {self.frame_rate:.4g} frames a second, not at the {stated:g} that "
                f"{'was assumed' if assumed else 'the layout gives'}. Set --frame-rate, or check that durations are "
                "in seconds."
            )
            if not self.in_seconds:
                times = float(f"{stated / self.frame_rate:.2g}")
                message = (
                    f"The durations are about {times:,.0f} times the rows' lengths in seconds, so they are probably "
                    "milliseconds or samples. Convert them, or name another field with --duration-field."
                )
            notes.add("duration", self._rows, message, "warning" if assumed else "error").examples = []

    def _at(self, rate: float) -> tuple[Lengths, list[Stretch], float]:
        """For one frame rate: the lengths, their best pairing, and the share of rows that still disagree."""
        tolerance = max(TOLERANCE_FRAMES, TOLERANCE_SECONDS * rate)
        if self._rounded_to_seconds(rate, tolerance):
            tolerance += rate
        full = _full_length(self._dataset.layout, self._frames)
        excess = -tolerance, tolerance + _padded_to(self._dataset.layout, self._frames) - 1
        lengths = Lengths(self._rows, self._frames, self._seconds * np.float32(rate), full, excess)
        pairing = pair_by_length(lengths, self._whole.first, self._whole.last, self._job)
        judged, wrong = lengths.judge(pairing)
        return lengths, pairing, float(wrong.sum() / max(1, judged.sum()))

    def _rounded_to_seconds(self, rate: float, tolerance: float) -> bool:
        """Whether the durations are all whole seconds, though the rows' lengths are not."""
        frames, seconds = (each[spread(len(each), SAMPLED)] for each in (self._frames, self._seconds))
        uneven = np.abs(frames - (frames / rate).round() * rate) > tolerance
        return not np.nansum(seconds % 1) and 2 * uneven.sum() > len(frames)

    def _implied_rate(self) -> float | None:
        """The median of frames divided by duration, which a shift hardly moves."""
        some = self._lengths.uncut()
        frames, seconds = self._frames[some] - 0.5, self._seconds.take(self._rows[some], mode="clip")
        if np.isfinite(seconds).sum() < 5:
            return None
        return float(f"{np.nanmedian(frames / seconds):.4g}")

    def _zoom_in(self) -> None:
        """A sample leaves gaps, so more lengths are read around each change of offset, and where the records end."""
        lengths = self._lengths
        for _ in range(MOST_ZOOMS):
            edges = [row for each in self.pairing if each.offset for row in (each.first, each.last + 1)]
            records, final = len(self._seconds), self.pairing[-1]
            if len(self._dataset) + final.offset != records:
                edges.append(final.within(records)[1] + 1)
            known = np.r_[self._whole.first, lengths.rows, self._whole.last]
            around = known.take(np.searchsorted(known, edges)[:, None] + [-3, 2], mode="clip")
            wanted = np.linspace(around[:, 0], around[:, 1], ZOOM_ROWS).round().astype(np.int64)
            if not len(rows := np.setdiff1d(wanted, lengths.rows)):
                return
            more = scan(self._dataset, rows, self._job)
            rows, order = np.unique(np.r_[lengths.rows, rows[more.written]], return_index=True)
            frames = np.r_[lengths.frames, more.summaries["frames"][more.written]][order]
            self._known = lengths = replace(lengths, rows=rows, frames=frames)
            self.pairing = pair_by_length(lengths, self._whole.first, self._whole.last, self._job)


def durations_of(dataset: Dataset, job: Job) -> np.ndarray | None:
    """[records] seconds, or NaN. None if no record has any."""
    fields = dataset.fields(job)
    if fields is None or (name := fields.find(dataset.stated.duration_field or "duration")) is None:
        return None
    seconds = fields.numbers(name)
    np.minimum(seconds, 1e12, out=seconds)
    seconds[seconds <= 0] = np.nan
    return None if np.isnan(seconds).all() else seconds.astype(np.float32)


def _padded_to(layout: Layout, frames: np.ndarray) -> int:
    """A codec of several rates pads each clip to a multiple of this many frames. It is 1 for other codecs."""
    period = math.lcm(*layout.column_strides)
    if period == 1:
        return 1
    uncut = frames[frames < _full_length(layout, frames)]
    return max(period, int(np.gcd.reduce(uncut, initial=MOST_PADDED_IDS * period)))


def _full_length(layout: Layout, frames: np.ndarray) -> float:
    """The length from which a row may have been cut to fit. Rows of 6016 frames are cut at 6000, which is 240 s."""
    if layout.max_frames:
        return 0.99 * layout.max_frames - (0 if layout.is_aligned else max(layout.delays or [0]) + 2)
    longest = frames.max(initial=0)
    return float(longest) if (frames == longest).sum() >= 3 else math.inf
