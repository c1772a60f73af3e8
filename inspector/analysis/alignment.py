"""How late one signal is against another."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

MAX_DELAY_SECONDS = 0.5
MIN_WAVEFORM_CORRELATION = 0.8  # a held note can reach a lower value by chance, whatever its phase
MIN_ENVELOPE_CORRELATION = 0.6

DelayMethod = Literal["waveform", "envelope"]  # the first is exact to a sample, the second to a few milliseconds


@dataclass(frozen=True)
class Delay:
    seconds: float  # positive when the second signal is late
    method: DelayMethod


def delay(reference: np.ndarray, other: np.ndarray, sample_rate: int) -> Delay | None:
    """The delay between two mono signals [N] of equal length. None if they are silent or unlike each other."""
    lag, correlation = _best_lag(reference, other, round(MAX_DELAY_SECONDS * sample_rate))
    if correlation >= MIN_WAVEFORM_CORRELATION:
        return Delay(lag / sample_rate, "waveform")
    # Codecs that make up their own phase keep only the envelope.
    hop = max(1, sample_rate // 1000)
    envelopes = [_envelope(signal, hop) for signal in (reference, other)]
    lag, correlation = _best_lag(envelopes[0], envelopes[1], round(MAX_DELAY_SECONDS * sample_rate / hop))
    return Delay(lag * hop / sample_rate, "envelope") if correlation >= MIN_ENVELOPE_CORRELATION else None


def _envelope(signal: np.ndarray, hop: int) -> np.ndarray:
    power = (signal[: len(signal) // hop * hop].reshape(-1, hop) ** 2).mean(axis=1)
    return np.convolve(power, np.hanning(31), "same") ** 0.3 if len(power) else power


def _best_lag(a: np.ndarray, b: np.ndarray, limit: int) -> tuple[int, float]:
    from scipy.signal import correlate

    if len(a) < 2:
        return 0, 0.0
    a, b = a - a.mean(), b - b.mean()
    scale = float(np.linalg.norm(a) * np.linalg.norm(b))
    if not scale:
        return 0, 0.0
    limit = min(limit, len(a) - 1)
    scores = correlate(b, a, method="fft")[len(a) - 1 - limit : len(a) + limit] / scale
    return int(scores.argmax()) - limit, float(scores.max())
