"""Decode a row, and compare it with the source that a record names."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from functools import lru_cache

import numpy as np

from inspector.analysis.matching import (
    BRIEF_SECONDS,
    FRAME_RATE,
    ChannelFault,
    Resemblance,
    Signature,
    resemblance,
    signature,
)
from inspector.audit.journal import LineJournal
from inspector.audit.pairing.shifts import FEWEST_ROWS, Stretch
from inspector.datasets.dataset import Dataset
from inspector.datasets.metadata.field_names import SourceSpan
from inspector.datasets.row_audio import open_excerpt, search_span
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.audio import Audio

EXCERPTS, EXCERPT_SECONDS = 3, 4  # of a row that is longer than these together
FILLS_SECONDS = 0.08
ROWS_KEPT, SOURCE_BYTES_KEPT = 64, 256 << 20
FEWEST_TO_GENERALISE = 4
USUAL_SHORTFALL, LEAST_SHORTFALL = 0.07, 0.04

NO_SOURCE, SOURCE_MISSING, UNDECODABLE = "no-source", "source-missing", "undecodable"
WORST_FIRST = ("different", "similar", "same", "featureless")

Excerpts = list[tuple[float, Signature]]  # each with its start in the row


@dataclass(frozen=True)
class SourceMatch:
    verdict: str  # a resemblance's, or one of the three above
    score: float = 0.0
    at: float = 0.0  # seconds into the row, of the excerpt that fits worst
    start: float = 0.0  # seconds into the source, where the row begins
    brief: bool = False  # so short that another take of the same word can pass for it
    fills: bool = False  # it is as long as its source
    stereo: bool = False  # the channels could be judged
    channel_fault: ChannelFault | None = None
    why: str = ""  # there is no resemblance to give

    @property
    def fits(self) -> bool:
        return self.verdict in ("same", "similar")


@dataclass(frozen=True)
class MatchBaseline:
    """How the rows of a store fit their sources, when they do. A poor codec has lower scores."""

    shortfall: float  # of a good score, from 1
    fills: bool  # rows are whole sources

    @classmethod
    def of(cls, hearings: Collection[SourceMatch]) -> "MatchBaseline":
        if len(hearings) < FEWEST_TO_GENERALISE:
            return cls(USUAL_SHORTFALL, False)
        shortfall = 1 - float(np.percentile([each.score for each in hearings], 60))
        return cls(max(shortfall, LEAST_SHORTFALL), bool(np.mean([each.fills for each in hearings]) >= 0.8))

    def convinces(self, hearing: SourceMatch) -> bool:
        """Whether it fits too well to be a look-alike."""
        if hearing.verdict == "same" and not hearing.brief:
            return True
        times = 1.5 if self.fills and not hearing.fills else 2.5
        return hearing.fits and 1 - hearing.score <= times * self.shortfall

    def accepts(self, hearing: SourceMatch) -> bool:
        """Whether it fits well enough not to be called a fault."""
        if hearing.brief and self.fills and not hearing.fills:
            return hearing.fits and 1 - hearing.score <= 2.5 * self.shortfall
        return hearing.verdict == "same" or (hearing.fits and 1 - hearing.score <= 4 * self.shortfall)


class SourceMatcher:
    """It remembers what it has heard. Threads may share it."""

    def __init__(
        self, dataset: Dataset, audio_of: Callable[[int], Audio], job: Job, journal: LineJournal | None = None
    ) -> None:
        assert dataset.metadata is not None
        self._dataset, self._metadata, self._audio_of = dataset, dataset.metadata, audio_of
        self._field_names, self._job, self._journal = dataset.field_names, job, journal
        entries = journal.restore() if journal else ()
        self.heard = {(row, record): SourceMatch(**hearing) for row, record, hearing in entries}
        self._excerpts = lru_cache(ROWS_KEPT)(self._decode)
        self._sources: OrderedDict[SourceSpan, Signature | str] = OrderedDict()
        self._lock = threading.Lock()

    @property
    def tail(self) -> Stretch:
        """The last rows, if the last record is the last row's."""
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
        if (hearing := self.heard.get((row, record))) is None:
            hearing = self.heard[row, record] = self._hear(row, record)
            if self._journal and not hearing.why:
                self._journal.keep([row, record, asdict(hearing)])
        return hearing

    def _hear(self, row: int, record: int) -> SourceMatch:
        if why := self.lacks_source(record):
            return SourceMatch(NO_SOURCE, why=why)
        try:
            seconds, excerpts = self._excerpts(row)
        except InspectorError as error:
            return SourceMatch(UNDECODABLE, why=str(error))
        span = search_span(self._field_names.source(self._metadata[record]), seconds)
        if isinstance(source := self._source(span), str):
            return SourceMatch(SOURCE_MISSING, why=source)
        found = [(at, resemblance(excerpt, source)) for at, excerpt in excerpts]
        at, worst = min(found, key=lambda pair: (WORST_FIRST.index(pair[1].verdict), pair[1].score))
        hearing = SourceMatch(worst.verdict, worst.score, at, max(0, span.offset + found[0][1].start))
        fills = abs(source.views.shape[1] / FRAME_RATE - seconds) <= FILLS_SECONDS
        hearing = replace(hearing, brief=seconds < BRIEF_SECONDS, fills=fills)
        return _with_channels(hearing, [each for _, each in found if each.stereo])

    def _decode(self, row: int) -> tuple[float, Excerpts]:
        audio = self._audio_of(row)
        if audio.duration <= EXCERPTS * EXCERPT_SECONDS:
            return audio.duration, [(0, signature(audio))]
        starts = np.linspace(0, audio.duration - EXCERPT_SECONDS, EXCERPTS).tolist()
        cuts = (audio.between(at, at + EXCERPT_SECONDS) for at in starts)
        return audio.duration, list(zip(starts, map(signature, cuts), strict=True))

    def _source(self, span: SourceSpan) -> Signature | str:
        """Its signature, or why it cannot be read."""
        if (source := self._sources.get(span)) is None:
            try:
                audio = open_excerpt(span, 0, span.duration, self._job)
                source = signature(audio) if audio else "It has no sound."
            except InspectorError as error:
                source = str(error)
        with self._lock:
            self._sources[span] = source
            self._sources.move_to_end(span)
            sizes = [it.views.nbytes for it in self._sources.values() if isinstance(it, Signature)]
            if len(self._sources) > ROWS_KEPT or sum(sizes[:-1]) > SOURCE_BYTES_KEPT:
                self._sources.popitem(last=False)
        return source


def _with_channels(hearing: SourceMatch, judged: list[Resemblance]) -> SourceMatch:
    """A fault of the channels shows in most of the excerpts that can show one."""
    if not (judged and hearing.fits):
        return hearing
    faults = [each.channel_fault for each in judged if each.channel_fault]
    return replace(hearing, stereo=True, channel_fault=faults[0] if 2 * len(faults) > len(judged) else None)
