"""Decode a row, compare it with the source that a record names, and judge whether it is that source."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from cachetools import LRUCache, cached
from pydantic import TypeAdapter

from inspector.analysis.matching import (
    BRIEF_SECONDS,
    FRAME_RATE,
    ChannelFault,
    MatchOutcome,
    Resemblance,
    Signature,
    resemblance,
    signature,
)
from inspector.analysis.misfit import Misfits, misfits
from inspector.audit.journal import LineJournal
from inspector.audit.pairing.shifts import FEWEST_ROWS, Stretch
from inspector.datasets.dataset import Dataset
from inspector.datasets.metadata.field_names import SourceSpan
from inspector.datasets.row_audio import open_excerpt, search_span
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED, Job
from inspector.media.audio import Audio
from inspector.models.decoding import DecodedAudio, decode_together
from inspector.models.runtime.cores import Cores, result_of

EXCERPTS, EXCERPT_SECONDS = 3, 4  # a row that is longer than these together is recognised by excerpts
FILLS_SECONDS = 0.08  # a row and its source are equally long if they differ by no more
ROWS_KEPT, SOURCE_BYTES_KEPT = 64, 256 << 20
FEWEST_TO_GENERALISE = 4  # rows from which to conclude something about the whole store
DEFAULT_SHORTFALL, LEAST_SHORTFALL = 0.07, 0.04
FEWEST_CODEC_FRAMES = 8  # a codec can garble a shorter clip beyond recognition

Verdict = MatchOutcome | Literal["no-source", "source-missing", "undecodable"]
WORST_FIRST: tuple[Verdict, ...] = ("different", "similar", "same", "featureless")

Excerpts = list[tuple[float, Signature]]  # each with its start in the row


@dataclass(frozen=True)
class SourceMatch:
    """One row against one record's source. The field names are written to the journal."""

    verdict: Verdict
    score: float = 0.0
    at: float = 0.0  # seconds into the row, of the excerpt that fits worst
    start: float = 0.0  # seconds into the source, where the row begins
    brief: bool = False  # so short that another take of the same word can pass for it
    fills: bool = False  # it is as long as its source
    stereo: bool = False  # the channels could be judged
    channel_fault: ChannelFault | None = None
    why: str = ""  # why the two could not be compared
    misfits: Misfits | None = None  # second by second; None for a row of under a second
    in_excerpts: bool = False  # `misfits` leaves parts of the row out
    unsure: bool = False  # it fails, but is too short for that to prove a fault

    @property
    def fits(self) -> bool:
        return self.verdict in ("same", "similar")

    @property
    def is_doubted(self) -> bool:
        return self.verdict in ("different", "similar")

    @property
    def depends_on_baseline(self) -> bool:
        """Whether `SourceMatcher.judge` could give it another verdict."""
        if self.verdict == "same":
            return self.brief and not self.fills
        return self.verdict == "similar" or (self.verdict == "different" and self.brief and self.fills)


@dataclass(frozen=True, eq=False)
class _Heard:
    seconds: float
    excerpts: Excerpts  # by which the row is recognised
    pieces: Excerpts  # in which damage is looked for


@dataclass(frozen=True)
class MatchBaseline:
    """How well a store's rows fit their own sources. A poor codec scores lower, and so gets a lower bar."""

    shortfall: float = DEFAULT_SHORTFALL  # 1 minus a good score
    fills: bool = False  # nearly all rows are as long as their sources

    @classmethod
    def of(cls, fitting: Collection[SourceMatch]) -> "MatchBaseline":
        if len(fitting) < FEWEST_TO_GENERALISE:
            return cls()
        shortfall = 1 - float(np.percentile([each.score for each in fitting], 60))
        return cls(max(shortfall, LEAST_SHORTFALL), bool(np.mean([each.fills for each in fitting]) >= 0.8))

    @classmethod
    def of_store(cls, matches: Collection[SourceMatch]) -> "MatchBaseline":
        """If most rows fail, the few that fit may be look-alikes, so they do not set the bar."""
        fitting = [match for match in matches if match.fits]
        failing = sum(match.verdict in ("different", "undecodable") for match in matches)
        return cls.of(fitting) if len(fitting) >= failing else cls()

    def convinces(self, match: SourceMatch) -> bool:
        """Whether it fits too well to be a look-alike."""
        if match.verdict == "same" and not match.brief:
            return True
        times = 1.5 if self.fills and not match.fills else 2.5
        return match.fits and 1 - match.score <= times * self.shortfall

    def accepts(self, match: SourceMatch) -> bool:
        """Whether it fits well enough not to be called a fault."""
        if match.brief and self.fills and not match.fills:
            return match.fits and 1 - match.score <= 2.5 * self.shortfall
        return match.verdict == "same" or (match.fits and 1 - match.score <= 4 * self.shortfall)


class SourceMatcher:
    """Compares rows with sources, and remembers each result in `matches`. Threads may share it."""

    def __init__(
        self,
        dataset: Dataset,
        audio_of: Callable[[int], Audio],
        job: Job,
        journal: LineJournal | None = None,
        whole: bool = False,
    ) -> None:
        """With `whole`, every second of a long row is decoded, and not only its excerpts."""
        assert dataset.metadata is not None
        self._dataset, self._metadata, self._audio_of = dataset, dataset.metadata, audio_of
        self._field_names, self._job, self._journal = dataset.field_names, job, journal
        entries = journal.restore() if journal else ()
        restored = TypeAdapter(SourceMatch).validate_python
        self.matches = {(row, record): restored(match) for row, record, match in entries}
        self._whole = whole
        rows: LRUCache = LRUCache(SOURCE_BYTES_KEPT, getsizeof=lambda heard: _bytes_counted(heard.pieces[0][1]))
        self._heard = cached(rows, lock=threading.Lock())(self._decode)
        signatures: LRUCache = LRUCache(SOURCE_BYTES_KEPT, getsizeof=_bytes_counted)
        self._source = cached(signatures, lock=threading.Lock())(self._read_source)
        self._cores: Cores | None = None
        self._decoded: dict[int, Audio] = {}  # by row, until it is compared

    @contextmanager
    def on_every_core(self) -> Iterator[Cores]:
        """For many rows. In this context, sources may be read by other processes."""
        try:
            with Cores() as self._cores:
                yield self._cores
        finally:
            self._cores = None
            self._decoded.clear()

    def expect(self, pairs: Iterable[tuple[int, int]]) -> None:
        """These rows and records are about to be compared. On a GPU, the short rows are decoded in batches."""
        audios = {}
        for row, record in pairs:
            if (row, record) not in self.matches and not self.lacks_source(record):
                with suppress(InspectorError):  # `compare` meets the fault again, and reports it
                    audios[row] = self._audio_of(row)
        short = (it for it in audios.values() if it.duration <= EXCERPTS * EXCERPT_SECONDS)
        decode_together([audio for audio in short if isinstance(audio, DecodedAudio)])
        self._decoded |= audios

    @property
    def tail(self) -> Stretch:
        """The last few rows, at the offset that pairs the last row with the last record."""
        rows = len(self._dataset)
        return Stretch(rows - FEWEST_ROWS, rows - 1, len(self._metadata) - rows)

    def lacks_source(self, record: int) -> str | None:
        """Why the record has no source, if it has none."""
        if not 0 <= record < len(self._metadata):
            return "does not exist"
        try:
            self._field_names.source(self._metadata[record])
        except ValueError as fault:
            return str(fault)
        return None

    def compare(self, row: int, record: int) -> SourceMatch:
        """The raw result, before the store's baseline is applied."""
        if (row, record) not in self.matches:
            match = self.matches[row, record] = self._compare(row, record)
            if self._journal and not match.why:
                self._journal.keep([row, record, asdict(match)])
        return self.matches[row, record]

    def judge(self, row: int, match: SourceMatch, baseline: MatchBaseline) -> SourceMatch:
        """The one rule for whether a row is its source: it is if the verdict that comes out is "same"."""
        if baseline.accepts(match):
            return replace(match, verdict="same")
        if not (match.fits or match.is_doubted):
            return match
        verdict: Verdict = "similar" if match.fits else "different"
        if baseline.fills and match.fills and match.brief and self._dataset[row].frames < FEWEST_CODEC_FRAMES:
            # Its length is right, and it has too little sound to prove anything else.
            return replace(match, verdict="featureless", unsure=True, stereo=False, channel_fault=None)
        return replace(match, verdict=verdict, stereo=False, channel_fault=None)

    def _compare(self, row: int, record: int) -> SourceMatch:
        if why := self.lacks_source(record):
            return SourceMatch("no-source", why=why)
        try:
            heard = self._heard(row)
        except InspectorError as error:
            return SourceMatch("undecodable", why=str(error))
        seconds, named = heard.seconds, self._field_names.source(self._metadata[record])
        span = search_span(named, seconds)
        if isinstance(source := self._source(span), str):
            return SourceMatch("source-missing", why=source)
        found = [(at, resemblance(excerpt, source)) for at, excerpt in heard.excerpts]
        at, worst = min(found, key=lambda pair: (WORST_FIRST.index(pair[1].verdict), pair[1].score))
        start = max(0, span.offset + found[0][1].start)
        fills = abs(source.views.shape[1] / FRAME_RATE - seconds) <= FILLS_SECONDS
        match = SourceMatch(worst.verdict, worst.score, at, start, brief=seconds < BRIEF_SECONDS, fills=fills)
        # Damage can mislead the search, so the place that the record names is tried too.
        lags = {each.place - round(at * FRAME_RATE) for at, each in found}
        lags.add(round((named.offset - span.offset) * FRAME_RATE))
        match = replace(match, misfits=misfits(heard.pieces, source, sorted(lags)), in_excerpts=len(heard.pieces) > 1)
        return _with_channels(match, [each for _, each in found if each.stereo])

    def _decode(self, row: int) -> _Heard:
        audio = self._decoded.pop(row, None) or self._audio_of(row)
        is_short = audio.duration <= EXCERPTS * EXCERPT_SECONDS
        whole: Excerpts = [(0, signature(audio))] if is_short or self._whole else []
        if is_short:
            return _Heard(audio.duration, whole, whole)
        starts = np.linspace(0, audio.duration - EXCERPT_SECONDS, EXCERPTS).tolist()
        cuts = (audio.between(at, at + EXCERPT_SECONDS) for at in starts)
        excerpts = list(zip(starts, map(signature, cuts), strict=True))
        return _Heard(audio.duration, excerpts, whole or excerpts)

    def _read_source(self, span: SourceSpan) -> Signature | str:
        if (cores := self._cores) is None:
            return _signature_of(span, self._job)
        if cores.has_processes:
            return result_of(cores.in_a_process(_signature_of, span), self._job)
        return cores.measured(partial(_signature_of, span, self._job), _signature_of)


def _signature_of(span: SourceSpan, job: Job = UNWATCHED) -> Signature | str:
    """Or why it cannot be read."""
    try:
        return signature(open_excerpt(span, 0, span.duration, job))
    except InspectorError as error:
        return str(error)


def _bytes_counted(source: Signature | str) -> int:
    """Bounded so that no more than ROWS_KEPT are kept, and so that even the longest is."""
    size = source.views.nbytes if isinstance(source, Signature) else 0
    return min(max(size, SOURCE_BYTES_KEPT // ROWS_KEPT), SOURCE_BYTES_KEPT)


def _with_channels(match: SourceMatch, judged: list[Resemblance]) -> SourceMatch:
    """Adds a fault of the channels, if most of the excerpts that could show one do."""
    if not (judged and match.fits):
        return match
    faults = [each.channel_fault for each in judged if each.channel_fault]
    return replace(match, stereo=True, channel_fault=faults[0] if 2 * len(faults) > len(judged) else None)
