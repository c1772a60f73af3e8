"""What can be wrong with a recording: clipping, silence, a narrow band, and its level."""

import math

import numpy as np

from inspector.analysis.comparison import MOST_LEVEL_SECONDS
from inspector.analysis.loudness import loudness
from inspector.media.audio import Audio
from inspector.media.channels import for_speakers

FULL_SCALE = 0.999
NEAR_PEAK = 0.99
QUIETEST_CLIPPED = 0.01  # under this peak, equal neighbours come from rounding to 16 bits
FRAME_SECONDS = 0.02
SILENT_DBFS, SILENT_UNDER_LOUDEST_DB = -60, 40
SPECTRUM_SAMPLES = 1024
BAND_UNDER_PEAK_DB = 70
ROUNDING_NOISE = 2**-30 / 12  # the power that 16-bit samples add
QUIETEST_LUFS = -70.0  # the gate of ITU-R BS.1770


def clipping(audio: Audio) -> float:
    """The share of samples at full scale, or in a flat run at the peak, as when a clipped take was turned down."""
    peak = max(float(np.abs(block).max()) for block in audio.blocks())
    if peak < QUIETEST_CLIPPED:
        return 0.0
    clipped = 0
    for block in audio.blocks():
        repeats = block[:, 1:] == block[:, :-1]
        is_flat = np.pad(repeats, [(0, 0), (1, 0)]) | np.pad(repeats, [(0, 0), (0, 1)])
        size = np.abs(block)
        clipped += int(((size >= FULL_SCALE) | (is_flat & (size >= NEAR_PEAK * peak))).sum())
    return clipped / (audio.num_samples * audio.channels)


def silence(audio: Audio) -> float:
    """The share of frames that are quiet in every channel: outright, or beside the loudest frame."""
    size = audio.sample_at(FRAME_SECONDS)
    powers = []
    for block in audio.blocks():
        frames = block[:, : block.shape[1] // size * size] if block.shape[1] >= size else block
        frames = frames.reshape(audio.channels, -1, min(size, frames.shape[1]))
        powers.append(frames.var(axis=2).max(axis=0))  # the variance leaves out a constant offset
    power = np.concatenate(powers)
    threshold = max(_power(SILENT_DBFS), power.max() * _power(-SILENT_UNDER_LOUDEST_DB))
    return float((power < threshold).mean())


def bandwidth(audio: Audio) -> float | None:
    """The highest frequency with sound in the mean spectrum, in Hz. None if there is no sound."""
    from scipy.signal import welch

    density = np.zeros(SPECTRUM_SAMPLES // 2 + 1)
    for block in audio.blocks():
        if block.shape[1] >= SPECTRUM_SAMPLES:
            # This window leaks under -90 dB, so a loud band does not show above the true edge.
            _, found = welch(block, audio.sample_rate, "blackmanharris", SPECTRUM_SAMPLES)
            density += found.mean(axis=0) * block.shape[1] / audio.num_samples
    noise = 10 * ROUNDING_NOISE / (audio.sample_rate / 2)  # with room for dither
    heard = np.flatnonzero(density > max(density.max() * _power(-BAND_UNDER_PEAK_DB), noise))
    return float(heard[-1] * audio.sample_rate / SPECTRUM_SAMPLES) if len(heard) else None


def loudness_lufs(audio: Audio) -> float:
    """As meters give it: unlike in the player, mono counts once."""
    heard = for_speakers(audio).between(0, MOST_LEVEL_SECONDS)
    lufs = loudness(heard.read(), heard.sample_rate)
    return QUIETEST_LUFS if lufs is None else lufs - 10 * math.log10(2 / heard.channels)


def _power(decibels: float) -> float:
    return 10 ** (decibels / 10)
