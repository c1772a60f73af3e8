"""One row of a dataset: its codes, its record and its source."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import inspector.tracks
from inspector.datasets.layout.layout import Codes
from inspector.datasets.metadata.field_names import SourceSpan
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED, Job
from inspector.media.clip import Clip, open_clip
from inspector.media.spans import header_seconds
from inspector.tracks import Tokens

NO_CODES = "holds only audio, and no codes to decode. Make some with `inspector extract`, or hear a codec's in the app."
DURATION_SLACK_SECONDS = 0.2  # rounding, and a lossy encoder's padding, come to less

# What becomes of a row with bad ids: it is refused, those frames are silent, or its frames are found again first.
OnInvalid = Literal["stop", "silence", "resync"]


@dataclass(frozen=True)
class Fault:
    """One place where a row's ids go wrong."""

    kind: str  # slip, stray, unfinished, out-of-range or corrupt
    frame: int
    at: float  # seconds
    message: str  # in the ids and positions that the user has
    until: float | None = None  # seconds: where damage ends


@dataclass(frozen=True, eq=False)
class Row:
    index: int
    id: str | None
    fields: dict[str, Any]
    tracks: dict[str, Codes]  # "semantic" and "acoustic", or "latents"; without the trailing pad. Empty for audio
    source: SourceSpan | None
    warnings: tuple[str, ...]
    codec: str | None = None  # that its dataset names
    faults: tuple[Fault, ...] = ()  # in order of time
    text: str | None = None  # the words before its audio, in a language model's row
    on_invalid: OnInvalid = "stop"

    @property
    def name(self) -> str:
        return f"Row {self.index}"

    @property
    def codes(self) -> Codes:
        """The track that a codec decodes: the acoustic tokens, or the latents."""
        if not self.tracks:
            raise InspectorError(f"{self.name}: {NO_CODES}")
        return [*self.tracks.values()][-1]

    @property
    def frames(self) -> int:
        return len(self.codes) if self.tracks else 0

    @property
    def duration(self) -> float:
        return self.codes.end if self.tracks else seconds_of(self.source)

    @property
    def silent_frames(self) -> np.ndarray:
        """[T] true where a frame cannot be decoded, as one of its ids is wrong or missing."""
        if not self.tracks or not isinstance(self.codes, Tokens):
            return np.zeros(self.frames, bool)
        return (self.codes.out_of_range() | (self.codes.values < 0)).any(axis=1)

    def check_playable(self) -> None:
        """Refuses a row with bad ids, unless it was read to be played in spite of them."""
        fault = next((each for each in self.faults if each.kind != "unfinished"), None)
        if fault is None or self.on_invalid != "stop" or not self.silent_frames.any():
            return
        if fault.kind == "out-of-range":
            advice = "Check the layout's pad and columns, and the codec; or hear the rest with --on-invalid silence"
        else:
            advice = "To hear it all the same, give --on-invalid resync"
        raise InspectorError(f"{self.name}: cannot be decoded. {fault.message}. {advice}.")

    def open_source(self, job: Job = UNWATCHED) -> Clip:
        """The sound that this row was made from. Only its own span is read."""
        if self.source is None:
            raise InspectorError(f"{self.name}: names no source. Check the metadata and --source-field.")
        if not self.tracks and not self.source.has_offset:  # a duration alone only describes the file
            return open_clip(self.source.location, job, channels=self.source.channels)
        return self.source.open(job)

    def _repr_html_(self) -> str | None:
        return inspector.tracks.embed_in_notebook(self)


def seconds_of(source: SourceSpan | None) -> float:
    """The duration that its record states, or else its file's header. 0 if neither does."""
    if source and math.isfinite(source.duration):
        return source.duration
    with suppress(InspectorError):
        return max(0.0, header_seconds(source.location) - source.offset) if source else 0.0
    return 0.0


def duration_fault(source: SourceSpan, clip: Clip) -> str | None:
    """What is wrong with a record's duration, given what `Row.open_source` read. A whole number may be rounded."""
    slack = 1.0 if source.duration % 1 == 0 and not source.has_offset else DURATION_SLACK_SECONDS
    if math.isinf(source.duration) or abs(source.duration - clip.duration) < slack:
        return None
    return f"The record says {source.duration:g} s, but the source has {clip.duration:.2f} s."
