"""Decode a file's sound into a buffer, and notice what is odd about it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.limits import Limit
from inspector.media.audio import AudioBuffer
from inspector.media.containers import Frames
from inspector.text import channel_layout, counted, kilohertz

BLOCK_SAMPLES = 1 << 16
SHORTEST_SECONDS = 0.025  # one analysis window of most speech models
DROPOUT_SECONDS = (0.1, 60.0)  # a smaller jump in timestamps is jitter, a larger one a reset of the clock
# The usual sample formats, with their type and full scale. Frames in these are gathered and converted a block at a
# time, as converting each one takes longer than decoding it.
PLAIN_FORMATS = {"s16": (np.int16, 2**15), "s32": (np.int32, 2**31), "flt": (np.float32, 1)}


@dataclass(frozen=True)
class Soundtrack:
    audio: AudioBuffer
    warnings: tuple[str, ...]
    damaged: bool
    peak: float
    silent_channels: tuple[int, ...]
    channels_cancel: bool  # their mean is silent though they are not


def default_stream(container: InputContainer) -> av.AudioStream | None:
    streams = [stream for stream in container.streams.audio if stream.codec_context]
    return min(streams, key=lambda stream: not stream.disposition & Disposition.default, default=None)


def check_size(seconds: float, samples_a_second: int, name: str) -> None:
    Limit.DURATION.check(seconds / 3600, name)
    Limit.DECODED.check(seconds * samples_a_second * 4 / 1e9, name)


def read_soundtrack(
    links: Iterable[InputContainer],
    promised: float | None,
    origin: float | None,
    name: str,
    job: Job,
    channels: tuple[int, ...] = (),
) -> Soundtrack | None:
    """`origin` is the timestamp of a video's first picture. Without one, time starts at the first sample."""
    recorder = None
    damaged = False
    for container in links:
        if (stream := default_stream(container)) is None:
            continue
        expected = (container.duration or 0) / av.time_base
        if promised:  # refused at once, and not after gigabytes
            check_size(expected, stream.codec_context.sample_rate * stream.codec_context.channels, name)
        frames = Frames(container, stream)
        for frame in frames:
            recorder = recorder or Recorder(frame, name, origin, channels=channels)
            if recorder.add(frame):
                job.step(f"Reading {name}", min(recorder.buffer.duration / expected, 1) if expected > 0 else None)
        damaged |= frames.damaged
    return recorder.finish(damaged) if recorder else None


class Recorder:
    """Brings frames to the first one's rate and channels, and writes them at their place in time."""

    def __init__(
        self,
        first: av.AudioFrame,
        name: str,
        origin: float | None,
        most_seconds: float = math.inf,
        channels: tuple[int, ...] = (),
        skipped_seconds: float = 0,
    ) -> None:
        """Only `channels` are kept, or all if none is named. `most_seconds` follow the `skipped_seconds`."""
        self._file_channels = count = first.layout.nb_channels
        if count > 1 and max(channels, default=0) >= count:
            raise InspectorError(
                f"{name}: has no channel {max(channels)}, only 0 to {count - 1}. Correct the record's channel."
            )
        # A recording that was split into a file for each channel often keeps the channel's old number.
        self._lacks_channel = count == 1 and any(channels)
        self._kept = list(channels) if count > 1 else []
        self.buffer = AudioBuffer(first.sample_rate, len(self._kept) or count)
        self._name, self._origin = name, origin
        self._most_samples = max(1, self.buffer.sample_at(min(most_seconds, 1e9)))
        self._position = 0  # samples; where the pending ones go
        if origin is not None and first.time is not None:
            self._position = self.buffer.sample_at(first.time - origin)
        self._position -= self.buffer.sample_at(min(skipped_seconds, 1e9))
        self._next_time = first.time
        self._form: tuple[int, str, str] | None = None
        self._converter: av.AudioResampler | None = None
        self._plain: tuple[type, int] | None = None
        self._gathered = av.AudioFifo()
        self._pending: list[np.ndarray] = []
        self._pending_samples = 0
        self._changes: list[float] = []  # seconds
        self._not_finite = 0
        self._peaks = np.zeros(self.buffer.channels)
        self._peak_of_mean = 0.0

    @property
    def overrun(self) -> float:
        """How far the frames so far reach beyond `most_seconds`, in seconds. Negative if they fall short."""
        return (self._position + self._pending_samples - self._most_samples) / self.buffer.sample_rate

    @property
    def reached(self) -> float:
        """The end of the frames so far, in seconds. Negative while they are still being skipped."""
        return (self._position + self._pending_samples) / self.buffer.sample_rate

    def add(self, frame: av.AudioFrame) -> bool:
        """Returns whether a block was written to the buffer."""
        form = (frame.sample_rate, frame.layout.name, frame.format.name)
        if form != self._form:
            self._start_converter(frame)
            self._form = form
        if self._origin is not None and frame.time is not None:
            self._keep_in_sync(frame.time, frame.samples / frame.sample_rate)
        frame.pts = None
        if self._plain:
            self._gathered.write(frame)
            self._pending_samples += frame.samples
        else:
            self._convert(frame)
        full = self._pending_samples >= BLOCK_SAMPLES
        if full:
            self._write()
        return full

    def finish(self, damaged: bool) -> Soundtrack | None:
        self._convert(None)
        self._write()
        if self.buffer.num_samples < self._most_samples < self._position:  # it ends before a video's sound resumes
            self.buffer.write(self._most_samples - 1, np.zeros((self.buffer.channels, 1)))
        if not self.buffer.num_samples:
            return None
        cancel = bool(self._peak_of_mean < 1e-3 * self._peaks.max())
        silent = tuple(np.flatnonzero(self._peaks == 0).tolist())
        return Soundtrack(self.buffer, tuple(self._warnings(cancel)), damaged, float(self._peaks.max()), silent, cancel)

    def _start_converter(self, frame: av.AudioFrame) -> None:
        self._convert(None)
        is_changed = (frame.sample_rate, frame.layout.nb_channels) != (self.buffer.sample_rate, self._file_channels)
        if is_changed:
            self._changes.append((self._position + self._pending_samples) / self.buffer.sample_rate)
        # FFmpeg keeps more than seven planes in another way, so those are left to it.
        self._plain = None if is_changed or self._file_channels >= 8 else PLAIN_FORMATS.get(frame.format.packed.name)
        self._gathered = av.AudioFifo()
        # Float keeps samples that are over full scale. The layout stays, as FFmpeg's downmix would change the level.
        self._converter = None if self._plain else av.AudioResampler("flt", frame.layout, self.buffer.sample_rate)

    def _keep_in_sync(self, time: float, seconds: float) -> None:
        gap = time - self._next_time if self._next_time is not None else 0
        if DROPOUT_SECONDS[0] < gap < DROPOUT_SECONDS[1]:
            self._write()
            self._position += self.buffer.sample_at(gap)
        self._next_time = time + seconds

    def _convert(self, frame: av.AudioFrame | None) -> None:
        if frame is None:
            self._take_gathered()
        for converted in self._converter.resample(frame) if self._converter else ():
            samples = converted.to_ndarray().reshape(converted.samples, -1)  # [N, C]
            if samples.shape[1] != self._file_channels:
                samples = samples.mean(axis=1, keepdims=True).repeat(self._file_channels, axis=1)
            self._keep(samples)
            self._pending_samples += len(samples)

    def _take_gathered(self) -> None:
        if not self._plain or (frame := self._gathered.read()) is None:
            return
        (dtype, full_scale), count, channels = self._plain, frame.samples, self._file_channels
        planes: Any = frame.planes  # their stubs do not say that they are buffers
        if frame.format.is_planar and channels > 1:
            values = np.array([np.frombuffer(plane, dtype, count) for plane in planes]).T
        else:
            values = np.frombuffer(planes[0], dtype, count * channels).reshape(count, channels)
        samples = values.astype(np.float32)
        samples *= 1 / full_scale
        self._keep(samples)

    def _keep(self, samples: np.ndarray) -> None:
        self._pending.append(samples[:, self._kept] if self._kept else samples)

    def _write(self) -> None:
        self._take_gathered()
        if not self._pending:
            return
        samples = self._pending[0] if len(self._pending) == 1 else np.concatenate(self._pending)
        samples = np.ascontiguousarray(samples.T)  # [C, N]
        start = self._position
        self._position += self._pending_samples
        self._pending, self._pending_samples = [], 0
        samples = samples[:, max(0, -start) : max(0, self._most_samples - start)]  # none from before the origin
        if not samples.size:
            return
        end = max(0, start) + samples.shape[1]
        check_size(end / self.buffer.sample_rate, self.buffer.sample_rate * self.buffer.channels, self._name)
        peaks = np.maximum(samples.max(axis=1), -samples.min(axis=1))
        if not np.isfinite(peaks).all():
            not_finite = ~np.isfinite(samples)
            samples = np.where(not_finite, np.float32(0), samples)
            self._not_finite += int(not_finite.sum())
            peaks = np.abs(samples).max(axis=1)
        self._peaks = np.maximum(self._peaks, np.abs(peaks))  # never a negative zero
        peak_of_mean = peaks[0] if len(samples) == 1 else np.abs(samples.mean(axis=0)).max()
        self._peak_of_mean = max(self._peak_of_mean, float(peak_of_mean))
        self.buffer.write(max(0, start), samples)

    def _warnings(self, cancel: bool) -> Iterator[str]:
        peak = self._peaks.max()
        if self._changes:
            yield (
                f"The sample rate or channels change at {self._changes[0]:.2f} s. All of it was converted to "
                f"{kilohertz(self.buffer.sample_rate)} {channel_layout(self.buffer.channels)}."
            )
        if self._lacks_channel:
            yield "The record names another channel than 0, but the file is mono. Its one channel is used."
        if self._not_finite:
            yield f"Replaced {counted(self._not_finite, 'NaN or infinite sample')} with zero."
        if peak == 0:
            yield "The audio is silent: every sample is zero."
        if peak > 1.41:  # 3 dB: lossy codecs overshoot a loud master by less
            yield f"The peak is {peak:.2f} ({20 * np.log10(peak):+.1f} dBFS), over full scale. It is not clipped."
        if cancel:
            yield "The channels are in anti-phase, so their mean is silent. Mono uses the first channel."
        if self.buffer.duration < SHORTEST_SECONDS:
            yield f"Only {self.buffer.duration * 1000:.3g} ms long. Models that need more pad it with silence."
