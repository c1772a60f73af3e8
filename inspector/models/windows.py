"""Shared ways to prepare a clip and cut it into pieces."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from inspector.errors import InspectorError
from inspector.media.audio import Audio, Resampler, soxr_resampler
from inspector.media.channels import for_speakers
from inspector.media.clip import Clip
from inspector.text import channel_layout, kilohertz
from inspector.tracks import AnyTrack, Embeddings, Regular, Spans, Track

LENGTHS_AN_OCTAVE = 12  # to which batches are padded
OCTAVES = 6  # under a full window; a shorter piece is padded as one of that length is


@dataclass(frozen=True, eq=False)
class Piece:
    """Part of a clip. Times are seconds in the clip."""

    data: Any  # usually audio [C, N], or a picture [height, width, 3]
    start: Fraction
    keep: tuple[Fraction, Fraction]  # the frames that begin in this span count; the rest are context

    def place(self, track: AnyTrack) -> AnyTrack:
        """A track timed from this piece's start, moved to the clip's time and stripped of its context."""
        if isinstance(track.time, Spans):
            return replace(track, time=Spans(track.time.bounds + float(self.start)))
        time = Regular(track.time.rate, track.time.start + self.start)
        return replace(track, time=time).frames(*(time.frames_before(edge) for edge in self.keep))


@dataclass(frozen=True)
class AudioInput:
    """The format that a model listens to."""

    sample_rate: int
    channels: int = 1
    downmix: Literal["mean", "first", "ffmpeg"] = "mean"
    resampler: Resampler = soxr_resampler

    def prepare(self, clip: Clip) -> Audio:
        if isinstance(clip, PreparedClip) and self in clip.sounds:
            return clip.sounds[self]
        return self._mix(clip)[0].resampled(self.sample_rate, self.resampler)

    def notes(self, clip: Clip) -> Iterator[str]:
        audio, mixing = self._mix(clip)
        if mixing:
            yield mixing
        if audio.sample_rate != self.sample_rate:
            yield f"resampled from {kilohertz(audio.sample_rate)} to {kilohertz(self.sample_rate)}"

    def _mix(self, clip: Clip) -> tuple[Audio, str | None]:
        audio = clip.audio
        if audio is None:
            raise InspectorError(f"{clip.name}: has no sound track. Use a video model, or another file.")
        if audio.channels == self.channels:
            return audio, None
        if (audio.channels, self.channels) == (6, 2):
            return for_speakers(audio), "5.1 mixed to stereo"
        if audio.channels == 1:
            note = "mono"
        elif self.downmix == "first" or clip.channels_cancel:
            audio = audio.channel(0)
            note = "first channel only" + (", which is silent" if 0 in clip.silent_channels else "")
        elif self.downmix == "ffmpeg" and audio.channels == 2:
            audio, note = audio.mixed(np.full((1, 2), math.sqrt(0.5))), "stereo mixed to mono, 3 dB above the mean"
        else:
            audio, note = audio.mean(), f"{channel_layout(audio.channels)} averaged to mono"
        if self.channels == 1:
            return audio, note
        return audio.mixed(np.ones((self.channels, 1))), f"{note}, copied to {self.channels} channels"


@dataclass(frozen=True, eq=False)
class PreparedClip(Clip):
    """A clip of which only the sound is left, already in the formats that some models listen to."""

    sounds: Mapping[AudioInput, Audio] = field(default_factory=dict)
    seconds: float = 0.0

    @classmethod
    def of(cls, clip: Clip, sounds: Mapping[AudioInput, Audio]) -> "PreparedClip":
        facts: dict[str, Any] = vars(clip) | {"audio": None, "video": None}
        return cls(**facts, sounds=sounds, seconds=clip.duration)

    @property
    def duration(self) -> float:
        return self.seconds


def has_sound(clip: Clip) -> bool:
    return bool(clip.sounds if isinstance(clip, PreparedClip) else clip.audio)


@dataclass(frozen=True)
class Windows:
    """Windows of at most `length` samples, of which `context` at each inner edge are run but not kept.

    Both must be whole frames, or the pieces' frames would not line up.
    """

    length: int
    context: int = 0
    exact: bool = False  # the result is that of one pass over everything
    causal: bool = False  # the model never looks ahead, so only the start of a window is context

    @classmethod
    def of_seconds(cls, seconds: float, sample_rate: int, hop: int, context: float = 0) -> "Windows":
        return cls(round(seconds * sample_rate / hop) * hop, round(context * sample_rate / hop) * hop)

    def cut(self, audio: Audio) -> Iterator[Piece]:
        for start, stop, keep in self.spans(audio.num_samples, audio.sample_rate):
            yield Piece(audio.read(start, stop), Fraction(start, audio.sample_rate), keep)

    def spans(self, length: int, rate: int) -> Iterator[tuple[int, int, tuple[Fraction, Fraction]]]:
        """Where each window starts and stops in `length` samples, and the seconds that are kept of it."""
        kept = 0
        while kept < length:
            start = max(0, kept - self.context)
            stop = min(start + self.length, length)
            end = stop if stop == length or self.causal else stop - self.context
            yield start, stop, (Fraction(kept, rate), Fraction(end, rate))
            kept = end

    def notes(self, audio: Audio) -> Iterator[str]:
        if audio.num_samples > self.length and not self.exact:
            yield f"run in windows of {self.length / audio.sample_rate:g} s"


def padded(samples: np.ndarray, length: int = 0, multiple_of: int = 1) -> np.ndarray:
    """Silence added on the right of [..., N], so that N is at least `length` and divides by `multiple_of`."""
    missing = math.ceil(max(length, samples.shape[-1]) / multiple_of) * multiple_of - samples.shape[-1]
    return np.pad(samples, [(0, 0)] * (samples.ndim - 1) + [(0, missing)])


def one_vector_each(vectors: np.ndarray, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
    """The tracks of a model that gives [B, D]: one embedding for the whole of each piece."""
    times = [Spans(np.array([[0, float(piece.keep[1] - piece.start)]])) for piece in pieces]
    return [{"embeddings": Embeddings(vector[None], time)} for vector, time in zip(vectors, times, strict=True)]


def by_piece(tracks: Mapping[str, Sequence[Track]], pieces: Sequence[Piece]) -> list[dict[str, Track]]:
    """A batch of each track, as the tracks of each piece."""
    return [{name: batch[at] for name, batch in tracks.items()} for at in range(len(pieces))]


def usual_length(length: int, full: int) -> int:
    """The next of a few lengths that lead up to a `full` window. A GPU's libraries plan anew for each new shape."""
    if length >= full:
        return length
    steps = min(math.floor(math.log2(full / length) * LENGTHS_AN_OCTAVE), OCTAVES * LENGTHS_AN_OCTAVE)
    return max(length, math.ceil(full / 2 ** (steps / LENGTHS_AN_OCTAVE)))
