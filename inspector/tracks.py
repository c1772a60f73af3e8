"""Everything is a track on a time axis. The page, plots and exports know tracks, never models.

Shapes: T frames, K token columns, D embedding dimensions, F mel bands, P prompts; C channels, N samples.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Self, TypeVar

import numpy as np

from inspector.errors import InspectorError
from inspector.text import counted

MAIN_TRACKS = ("tokens", "embeddings")

# Turns named tracks and a title into a PNG. Plotting is a higher layer, so `inspector/__init__.py` supplies this.
draw_for_notebook: Callable[[dict[str, "Track"], str], bytes | None]
# Likewise, turns a result, a row or audio into HTML that plays.
embed_in_notebook: Callable[[Any], str | None]


@dataclass(frozen=True)
class Regular:
    """Frame t covers [start + t / rate, start + (t + 1) / rate). Fractions keep long clips from drifting."""

    rate: Fraction  # frames a second
    start: Fraction = Fraction(0)  # seconds

    def frames_before(self, seconds: Fraction) -> int:
        """How many frames begin before this time."""
        return max(0, math.ceil((seconds - self.start) * self.rate))


@dataclass(frozen=True, eq=False)
class Spans:
    """Each frame has its own time, as video frames do."""

    bounds: np.ndarray  # [T, 2] start and end in seconds, ordered by start


@dataclass(frozen=True, eq=False)
class Track:
    values: np.ndarray = field(repr=False)  # [T, ...]
    time: Regular | Spans

    def __post_init__(self) -> None:
        if self.values.ndim != 2:
            raise ValueError(f"A track is [frames, columns], not {list(self.values.shape)}")
        if isinstance(self.time, Spans) and self.time.bounds.shape != (len(self), 2):
            raise ValueError(f"{len(self)} frames need [{len(self)}, 2] span bounds")

    def __len__(self) -> int:
        return len(self.values)

    @property
    def times(self) -> np.ndarray:
        """[T, 2] start and end of each frame, in seconds."""
        if isinstance(self.time, Spans):
            return self.time.bounds
        edges = float(self.time.start) + np.arange(len(self) + 1) / float(self.time.rate)
        return np.stack([edges[:-1], edges[1:]], axis=1)

    @property
    def end(self) -> float:
        """When the last frame ends, in seconds."""
        if isinstance(self.time, Spans):
            return float(self.time.bounds.max(initial=0))
        return float(self.time.start + len(self) / self.time.rate)

    @property
    def rate(self) -> float:
        """Frames a second. For spans, it is the average."""
        if isinstance(self.time, Regular):
            return float(self.time.rate)
        seconds = self.end - self.time.bounds[0, 0] if len(self) else 0
        return float(len(self) / seconds) if seconds else 0.0

    def frames(self, first: int, stop: int) -> Self:
        """Frames [first, stop), at their own times."""
        if isinstance(self.time, Spans):
            return replace(self, values=self.values[first:stop], time=Spans(self.time.bounds[first:stop]))
        start = self.time.start + first / self.time.rate
        return replace(self, values=self.values[first:stop], time=Regular(self.time.rate, start))

    def excerpt(self, start: float, end: float) -> Self:
        """The frames that overlap these seconds, timed from `start`."""
        starts, ends = self.times.T
        part = self.frames(int((ends <= start).sum()), int((starts < end).sum()))
        if isinstance(part.time, Spans):
            return replace(part, time=Spans(part.time.bounds - start))
        return replace(part, time=Regular(part.time.rate, part.time.start - Fraction(start)))

    def _repr_png_(self) -> bytes | None:
        return draw_for_notebook({type(self).__name__.lower(): self}, "")  # noqa: F821


@dataclass(frozen=True, eq=False)
class Tokens(Track):
    """Integer ids [T, K].

    Codebooks of several rates share the frames of the finest. A slower one repeats each id for its stride.
    """

    vocabulary: tuple[int | None, ...]  # how many ids each column can hold; None where unknown
    labels: tuple[str, ...] | None = None  # what each id stands for, such as a letter
    strides: tuple[int, ...] | None = None  # frames that an id lasts, in each column; None if one in all
    phase: int = 0  # frames that were cut from the start since all columns last began an id together

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.strides and (len(self.strides) != self.values.shape[1] or min(self.strides) < 1):
            raise ValueError(f"{self.values.shape[1]} columns need a positive stride each, not {self.strides}")

    @property
    def period(self) -> int:
        """Frames after which all columns begin an id together."""
        return math.lcm(*self.strides or ())

    def codebook(self, column: int) -> np.ndarray:
        """The ids of one column at its own rate, without the repeats."""
        return self.values[self.id_starts(column), column]

    def id_starts(self, column: int) -> np.ndarray:
        """The frames at which a column's ids begin. One that began before the track counts from frame 0."""
        stride = self.strides[column] if self.strides else 1
        return np.arange(-(self.phase % stride), len(self), stride).clip(min=0)[: len(self)]

    def frames(self, first: int, stop: int) -> Self:
        return replace(super().frames(first, stop), phase=(self.phase + first) % self.period)

    def first_columns(self, count: int) -> Self:
        strides = self.strides and self.strides[:count]
        return replace(self, values=self.values[:, :count], vocabulary=self.vocabulary[:count], strides=strides)

    def out_of_range(self) -> np.ndarray:
        """[T, K] true where an id is outside a known vocabulary."""
        known = np.array([size is not None for size in self.vocabulary])
        sizes = np.array([size or 0 for size in self.vocabulary])
        return known & ((self.values < 0) | (self.values >= sizes))

    def describe_broken_repeats(self) -> str | None:
        """Says where a slow codebook's id first changes before its stride is over."""
        for column, stride in enumerate(self.strides or ()):
            changes = np.flatnonzero(self.values[1:, column] != self.values[:-1, column]) + 1
            if len(early := changes[(changes + self.phase) % stride > 0]):
                return f"codebook {column} should repeat each id for {stride} frames, but changes at frame {early[0]}"
        return None

    def describe_out_of_range(self) -> str | None:
        outside = np.argwhere(self.out_of_range())
        if not len(outside):
            return None
        frame, column = outside[0]
        count = len(outside)
        if self.strides:
            count = sum(int(bad[self.id_starts(at)].sum()) for at, bad in enumerate(self.out_of_range().T))
        return (
            f"{counted(count, 'id')} out of range (frame {frame}, codebook {column} holds "
            f"{self.values[frame, column]}, outside 0–{(self.vocabulary[column] or 0) - 1})"
        )


@dataclass(frozen=True, eq=False)
class Embeddings(Track):
    """Float vectors [T, D]."""


@dataclass(frozen=True, eq=False)
class Spectrogram(Track):
    """Band levels [T, F], lowest band first."""

    frequencies: tuple[float, ...]  # centre of each band, Hz


@dataclass(frozen=True, eq=False)
class Scores(Track):
    """One curve per prompt [T, P]."""

    prompts: tuple[str, ...]
    threshold: float | None = None  # given if the values are probabilities of events

    def ranking(self) -> list[tuple[str, float]]:
        """Each prompt with its mean over time, the best first."""
        means = np.average(self.values, axis=0, weights=np.diff(self.times)[:, 0])
        return sorted(zip(self.prompts, means.tolist(), strict=True), key=lambda pair: -pair[1])

    def spans(self, threshold: float | None = None, end: float = math.inf) -> dict[str, np.ndarray]:
        """For each prompt, the start and end [n, 2] of each run of frames above the threshold, up to `end` seconds."""
        if threshold is None:
            threshold = self.threshold or 0
        starts, ends = self.times.T
        spans = {}
        for prompt, above in zip(self.prompts, threshold < self.values.T, strict=True):
            firsts, stops = np.flatnonzero(np.diff(above, prepend=False, append=False)).reshape(-1, 2).T
            spans[prompt] = np.minimum(np.stack([starts[firsts], ends[stops - 1]], axis=1), end)
        return spans


@dataclass(frozen=True)
class Extraction:
    """What one model made of one clip."""

    model: str
    tracks: dict[str, Track]  # "tokens", "embeddings", and any further names
    settings: dict[str, Any]  # checkpoint, options and device
    notes: tuple[str, ...] = ()  # what was done to the input, such as a downmix

    def _repr_png_(self) -> bytes | None:
        return draw_for_notebook(self.tracks, self.model)  # noqa: F821

    def _repr_html_(self) -> str | None:
        return embed_in_notebook(self)  # noqa: F821


def unknown_kind(track: Track, treatment: str) -> InspectorError:
    """The error for code that has a branch for each kind of track, and none for this one."""
    kinds = "Tokens, Embeddings, Spectrogram or Scores"
    return InspectorError(f"A track of kind {type(track).__name__} cannot be {treatment}. Make it {kinds}.")


def on_finest_frames(codebooks: Sequence[np.ndarray], strides: Sequence[int]) -> np.ndarray:
    """[T, K] from each codebook's ids at its own rate. It ends where the first of them ends."""
    frames = min(len(ids) * stride for ids, stride in zip(codebooks, strides, strict=True))
    return np.stack([np.repeat(ids, stride)[:frames] for ids, stride in zip(codebooks, strides, strict=True)], axis=1)


def main_track(tracks: Mapping[str, Track], prefer: Sequence[str] = MAIN_TRACKS) -> str:
    """The name of the track that stands for a model: the first of `prefer` that it gives, or else its first track."""
    return next(name for name in (*prefer, *tracks) if name in tracks)


def decodable_track(tracks: Mapping[str, Track]) -> str:
    """The name of the track that a codec turns back into audio."""
    return main_track(tracks, prefer=["tokens"])


AnyTrack = TypeVar("AnyTrack", bound=Track)


def join(parts: Sequence[AnyTrack]) -> AnyTrack:
    """Consecutive parts as one track. A gap or an overlap is refused, as it would shift every later frame."""
    values = np.concatenate([part.values for part in parts])
    time = parts[0].time
    if isinstance(time, Spans):
        return replace(parts[0], values=values, time=Spans(np.concatenate([part.times for part in parts])))
    frames = 0
    for part in parts:
        if len(part) and part.time != Regular(time.rate, time.start + frames / time.rate):
            raise ValueError(f"A part with {part.time} does not follow frame {frames} of {time}")
        frames += len(part)
    return replace(parts[0], values=values)
