"""Mel spectrograms, on Slaney's scale."""

import functools
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from inspector.media.audio import Audio
from inspector.tracks import Regular

FLOOR_DB = -120.0
SHOWN_DB = (-100.0, -10.0)  # the range of the colour scale
DIFFERENCE_DB = 24.0  # the colour scale of a difference runs from minus this to plus this

_LINEAR_MELS = 15  # the scale is linear up to this many mels, or 1 kHz, and logarithmic above
_LOG_STEP = math.log(6.4) / 27


def band_edges(sample_rate: int, bands: int) -> np.ndarray:
    """[bands + 2] Hz. Band b rises from edge b, peaks at b + 1 and falls to b + 2."""
    top = _LINEAR_MELS + math.log(sample_rate / 2000) / _LOG_STEP
    mels = np.linspace(0, top, bands + 2)
    return 1000 * np.where(mels < _LINEAR_MELS, mels / _LINEAR_MELS, np.exp((mels - _LINEAR_MELS) * _LOG_STEP))


@functools.cache
def filterbank(sample_rate: int, fft_size: int, bands: int) -> np.ndarray:
    """[bands, fft_size / 2 + 1] triangles of height 1."""
    edges = band_edges(sample_rate, bands)
    hertz = np.fft.rfftfreq(fft_size, 1 / sample_rate)
    return np.stack([np.interp(hertz, edges[b : b + 3], [0, 1, 0]) for b in range(bands)]).astype(np.float32)


@functools.cache
def hann(size: int) -> np.ndarray:
    return np.hanning(size + 1)[:-1].astype(np.float32)


def stft(samples: np.ndarray, fft_size: int, hop: int) -> np.ndarray:
    """[N] to [T, fft_size / 2 + 1], with no padding: frame t starts at sample t * hop."""
    return scipy.fft.rfft(sliding_window_view(samples, fft_size)[::hop] * hann(fft_size))


@dataclass(frozen=True)
class Mel:
    """The mel spectrogram of mono audio at 100 frames a second, computed for the frames asked for.

    A level is the power in a band, where a full-scale sine at the band's centre is about 0 dB.
    """

    audio: Audio
    bands: int = 128

    @property
    def hop(self) -> int:
        return round(self.audio.sample_rate / 100)

    @property
    def fft_size(self) -> int:
        return scipy.fft.next_fast_len(4 * self.hop, real=True)

    @property
    def time(self) -> Regular:
        return Regular(Fraction(self.audio.sample_rate, self.hop))

    @property
    def frequencies(self) -> np.ndarray:
        return band_edges(self.audio.sample_rate, self.bands)[1:-1]

    def __len__(self) -> int:
        return math.ceil(self.audio.num_samples / self.hop)

    def read(self, first: int, stop: int) -> np.ndarray:
        """Frames [first, stop) as [T, bands] dB. Each window is centred on the middle of its frame."""
        size, hop = self.fft_size, self.hop
        start = first * hop + (hop - size) // 2
        spectrum = stft(self.audio.read(start, start + (stop - first - 1) * hop + size)[0], size, hop)
        full_scale = 1.5 * (size / 4) ** 2  # a sine's power, summed over the Hann window's main lobe
        power = np.abs(spectrum) ** 2 @ filterbank(self.audio.sample_rate, size, self.bands).T / full_scale
        return 10 * np.log10(np.maximum(power, 10 ** (FLOOR_DB / 10)))
