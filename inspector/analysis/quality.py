"""How close decoded audio is to its source."""

import warnings
from dataclasses import dataclass

import numpy as np

from inspector.analysis.alignment import delay
from inspector.analysis.mel import SHOWN_DB, Mel
from inspector.media.audio import Audio

MOST_SECONDS = 20  # kept short, because the audio has to be decoded before it is measured
BEST_DB = 100.0  # for equal signals, in place of infinity


@dataclass(frozen=True)
class Quality:
    seconds: float
    mel_distance_db: float | None
    si_sdr_db: float | None  # None where there is too little sound to say
    stoi: float | None


def quality(source: Audio, decoded: Audio) -> Quality:
    """Compares the start of both, in mono at the source's rate, after taking out the measured delay."""
    rate = source.sample_rate
    a, b = (each.cut(0, each.sample_at(MOST_SECONDS)).mean().resampled(rate) for each in (source, decoded))
    length = min(a.num_samples, b.num_samples)
    late = delay(a.read(0, length)[0], b.read(0, length)[0], rate)
    lag = round(late.seconds * rate) if late else 0
    a = a.cut(max(0, -lag), length - max(0, lag))
    b = b.cut(max(0, lag), length - max(0, -lag))
    if not a.num_samples:
        return Quality(0, None, None, None)
    mels = [np.maximum(mel.read(0, len(mel)), SHOWN_DB[0]) for mel in (Mel(a), Mel(b))]
    reference, estimate = a.read()[0], b.read()[0]
    distance = float(np.abs(mels[0] - mels[1]).mean())
    return Quality(a.duration, distance, si_sdr(reference, estimate), _stoi(reference, estimate, rate))


def si_sdr(reference: np.ndarray, estimate: np.ndarray) -> float | None:
    reference, estimate = (signal.astype(np.float64) - signal.mean() for signal in (reference, estimate))
    if not (reference.any() and estimate.any()):
        return None
    target = reference * (estimate @ reference) / (reference @ reference)
    with np.errstate(divide="ignore"):
        ratio_db = 10 * np.log10((target @ target) / np.square(estimate - target).sum())
    return float(np.clip(ratio_db, -BEST_DB, BEST_DB))


def _stoi(reference: np.ndarray, estimate: np.ndarray, rate: int) -> float | None:
    from pystoi import stoi

    if len(reference) < rate / 2 or not reference.any():
        return None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Not enough STFT frames")
        score = float(stoi(reference, estimate, rate))
    return None if score == 1e-5 else score  # what pystoi gives for under 0.4 s of sound
