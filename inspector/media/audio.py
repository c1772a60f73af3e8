"""Audio that is read in spans, so that memory does not grow with its length."""

import math
import os
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
import soxr

from inspector import tracks
from inspector.errors import InspectorError
from inspector.storage.cache import cache_root

Resampler = Callable[[np.ndarray, int, int], np.ndarray]  # samples [C, N], their rate, the new rate


def soxr_resampler(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    return soxr.resample(samples.T, rate, new_rate).T


class Audio(ABC):
    """Float32 samples [C, N]. `cut`, `mixed` and `resampled` are views: they compute only what is read."""

    def __init__(self, sample_rate: int, channels: int, num_samples: int) -> None:
        self.sample_rate = sample_rate
        self.channels = channels
        self.num_samples = num_samples

    @abstractmethod
    def _read(self, start: int, stop: int) -> np.ndarray:
        """Samples [start, stop), a span that is inside the audio and not empty."""

    @property
    def duration(self) -> float:
        return self.num_samples / self.sample_rate

    def sample_at(self, seconds: float) -> int:
        return round(seconds * self.sample_rate)

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Samples [start, stop) as [C, N], with silence before the start and after the end."""
        stop = self.num_samples if stop is None else stop
        first, last = max(start, 0), min(stop, self.num_samples)
        make = np.empty if (first, last) == (start, stop) else np.zeros
        samples = make((self.channels, stop - start), np.float32)
        if first < last:
            samples[:, first - start : last - start] = self._read(first, last)
        return samples

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a WAV file of 32-bit floats."""
        from inspector.media.wav import write_wav

        if Path(path).suffix.lower() != ".wav":
            raise InspectorError(f"{os.fspath(path)}: audio is saved as WAV. End its name in .wav.")
        write_wav(Path(path), self)

    def _repr_html_(self) -> str | None:
        return tracks.embed_in_notebook(self)

    def blocks(self, seconds: float = 10) -> Iterator[np.ndarray]:
        size = self.sample_at(seconds)
        for start in range(0, self.num_samples, size):
            yield self.read(start, min(start + size, self.num_samples))

    def cut(self, start: int, stop: int) -> "Audio":
        length = max(0, min(stop, self.num_samples) - start)
        return _View(self.sample_rate, self.channels, length, lambda a, b: self.read(start + a, start + b))

    def between(self, start: float, end: float) -> "Audio":
        """As `cut`, in seconds."""
        return self.cut(self.sample_at(start), self.sample_at(end))

    def mixed(self, weights: np.ndarray) -> "Audio":
        """New channels as weighted sums of these. `weights` is [new C, C]."""
        matrix = weights.astype(np.float32)
        return _View(self.sample_rate, len(matrix), self.num_samples, lambda a, b: matrix @ self.read(a, b))

    def mean(self) -> "Audio":
        return self if self.channels == 1 else self.mixed(np.full((1, self.channels), 1 / self.channels))

    def channel(self, index: int) -> "Audio":
        return self.mixed(np.eye(self.channels)[[index]])

    def resampled(self, rate: int, resampler: Resampler = soxr_resampler) -> "Audio":
        """Any span equals the same span of the whole signal resampled at once, to rounding."""
        if rate == self.sample_rate:
            return self
        # The two sample grids meet once a period, so a span cut there keeps the filter's phase.
        periods_a_second = math.gcd(rate, self.sample_rate)
        old, new = self.sample_rate // periods_a_second, rate // periods_a_second
        margin = math.ceil(512 / min(old, new))  # periods; longer than the filter

        def read(start: int, stop: int) -> np.ndarray:
            # The margin stops at the signal's ends, because each resampler pads them in its own way.
            first, last = max(0, start // new - margin), math.ceil(stop / new) + margin
            samples = resampler(self.read(first * old, min(last * old, self.num_samples)), self.sample_rate, rate)
            samples = samples[:, start - first * new : stop - first * new]
            missing = stop - start - samples.shape[1]
            return np.hstack([samples, np.zeros((len(samples), missing), samples.dtype)]) if missing else samples

        return _View(rate, self.channels, math.ceil(Fraction(self.num_samples * new, old)), read)


class _View(Audio):
    def __init__(
        self, sample_rate: int, channels: int, num_samples: int, read: Callable[[int, int], np.ndarray]
    ) -> None:
        super().__init__(sample_rate, channels, num_samples)
        self._compute = read

    def _read(self, start: int, stop: int) -> np.ndarray:
        return self._compute(start, stop)


class AudioBuffer(Audio):
    """Stored samples: in memory while short, then in a temporary file that is deleted with the buffer."""

    IN_MEMORY_BYTES = 16 << 20

    def __init__(self, sample_rate: int, channels: int) -> None:
        super().__init__(sample_rate, channels, 0)
        # Not the system's temporary folder, which is often memory too.
        self._file = tempfile.SpooledTemporaryFile(self.IN_MEMORY_BYTES, dir=str(cache_root()))  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close).atexit = False  # background work may outlast the exit handlers

    def write(self, start: int, samples: np.ndarray) -> None:
        """Put samples [C, N] at `start`. What is never written is silence."""
        offset = start * self.channels * 4
        with self._lock:
            if offset > self.IN_MEMORY_BYTES:
                self._file.rollover()
            self._file.seek(offset)
            self._file.write(np.ascontiguousarray(samples.T, np.float32).data)
            self.num_samples = max(self.num_samples, start + samples.shape[1])

    def _read(self, start: int, stop: int) -> np.ndarray:
        with self._lock:
            self._file.seek(start * self.channels * 4)
            data = self._file.read((stop - start) * self.channels * 4)
        return np.frombuffer(data, np.float32).reshape(-1, self.channels).T
