"""The sound of a row or a listed clip: read from its source, or decoded from its codes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from inspector.datasets.dataset import Dataset
from inspector.datasets.listing import Entry
from inspector.datasets.metadata.field_names import SourceSpan
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.audio import Audio, AudioBuffer
from inspector.media.clip import Clip, open_clip
from inspector.models.base import Decoder
from inspector.models.decoding import DecodedAudio
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec
from inspector.tracks import Tokens

SLACK_SECONDS = 0.1  # a stated duration that is this close to the file's means all of it
MARGIN_SECONDS = 0.2  # by which a row may lie before or after its record's offset
FADE_SECONDS = 0.004


def search_span(source: SourceSpan, row_seconds: float) -> SourceSpan:
    """Where to look for a row in its source: around the record's offset if it has one, and otherwise anywhere."""
    if not source.has_offset:
        return replace(source, offset=0.0, duration=math.inf)
    start = max(0, source.offset - MARGIN_SECONDS)
    return replace(source, offset=start, duration=source.offset - start + row_seconds + MARGIN_SECONDS)


def open_excerpt(source: SourceSpan, start: float, end: float, job: Job) -> Audio:
    """`start` and `end` are seconds from the beginning of the span. Nothing past its end is read."""
    clip = replace(source, offset=source.offset + start, duration=min(end, source.duration) - start).open(job)
    return cast(Audio, clip.audio)


def source_clip(source: SourceSpan, name: str, may_be_whole: bool, job: Job) -> Clip:
    """With `may_be_whole`, a span that covers its file keeps the file's pictures."""
    if may_be_whole and not source.offset:
        clip = open_clip(source.location, job, channels=source.channels)
        if clip.duration <= source.duration + SLACK_SECONDS:
            return clip
    return replace(source.open(job), name=name)


def decoded_row(dataset: Dataset, decoder: Callable[[], Decoder], row: int, zero_bad_ids: bool = False) -> DecodedAudio:
    """An id outside the vocabulary is an error, unless `zero_bad_ids` is set so that the rest can be heard."""
    codes = dataset[row].codes
    if zero_bad_ids and isinstance(codes, Tokens):
        codes = replace(codes, values=np.where(codes.out_of_range(), 0, codes.values))
    return DecodedAudio(decoder, codes, f"Row {row}")


@dataclass(frozen=True, eq=False)
class Excerpt:
    audio: Audio
    codec: ModelSpec | None  # that decoded it; None for the source

    def faded(self) -> Self:
        """A copy that fades in and out, so that it does not click. It is read whole, so it should be short."""
        samples = self.audio.read()
        buffer = AudioBuffer(self.audio.sample_rate, self.audio.channels)
        steps = np.arange(1, samples.shape[1] + 1) / self.audio.sample_at(FADE_SECONDS)
        buffer.write(0, samples * np.minimum(steps, steps[::-1]).clip(max=1))
        return replace(self, audio=buffer)


@dataclass(frozen=True, eq=False)
class RowAudio:
    """Opens the entries of one listing. `dataset` and `codec` are needed only to decode."""

    runner: Runner
    dataset: Dataset | None = None
    codec: ModelSpec | None = None

    @property
    def has_codes(self) -> bool:
        return self.dataset is not None and self.dataset.has_codes

    def clip(self, entry: Entry, job: Job) -> Clip:
        """All of the entry, with its pictures if it is a whole file. It is decoded only if it names no source."""
        source = entry.source
        if source is None:
            return Clip(entry.name, "", self._decoded(entry, job), None)
        return source_clip(source, entry.name, not self.has_codes, job)

    def excerpt(self, entry: Entry, start: float, end: float, job: Job, decoded: bool = False) -> Excerpt:
        """The codec stands in for a source that is missing or cannot be read."""
        source = entry.source
        if source and not decoded:
            try:
                if start >= source.duration:
                    raise InspectorError(f"{entry.name}: is longer than its source. Check its record's duration.")
                return Excerpt(open_excerpt(source, start, end, job), None)
            except InspectorError:
                if self.codec is None or not self.has_codes:
                    raise
        audio = self._decoded(entry, job)
        samples_a_second = audio.track.rate * audio.output.hop
        return Excerpt(audio.cut(round(start * samples_a_second), round(end * samples_a_second)), self.codec)

    def _decoded(self, entry: Entry, job: Job) -> DecodedAudio:
        if self.dataset is None or not self.has_codes:
            raise InspectorError(f"{entry.fault}. Correct the record.")
        if self.codec is None:
            fault = entry.fault or f"{entry.name}: is to be decoded"
            raise InspectorError(f"{fault}, and no codec is chosen. Pick one in the Dataset tab, or give --codec.")
        return decoded_row(self.dataset, self.runner.decoder(self.codec, job), entry.row)
