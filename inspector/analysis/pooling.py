"""One vector for a stretch of a track."""

import math
from itertools import pairwise

import numpy as np

from inspector.tracks import AnyTrack, Tokens, Track

HISTOGRAM_BINS = 256
HISTOGRAM_COLUMNS = 2  # later codebooks hold only residuals, which say little about the sound


def windows(track: AnyTrack, seconds: float) -> list[AnyTrack]:
    """Equal parts of about `seconds` or less. An overhang of up to 5% of a window does not add a part."""
    count = min(len(track), max(1, math.ceil(track.end / seconds - 0.05)))
    return [track.frames(*edges) for edges in pairwise(index * len(track) // count for index in range(count + 1))]


def summary(track: Track) -> np.ndarray:
    """[D]: the mean over time, or for tokens their histogram."""
    if isinstance(track, Tokens):
        return histogram(track.values[:, :HISTOGRAM_COLUMNS])
    seconds = np.diff(track.times)[:, 0]
    return (seconds / seconds.sum()).astype(np.float32) @ track.values.astype(np.float32, copy=False)


def histogram(ids: np.ndarray) -> np.ndarray:
    """The square roots of the ids' shares in [T, K], folded into a fixed number of bins.

    Each id has a sign, so that those which share a bin cancel on average. Up to 256 ids of a column share none.
    """
    folded = np.zeros(HISTOGRAM_BINS)
    for column, values in enumerate(ids.T):
        used, counts = np.unique(values.astype(np.int64), return_counts=True)
        bins = (used + 97 * (used // HISTOGRAM_BINS) + 131 * column) % HISTOGRAM_BINS
        # An integer hash of the id and its column gives the sign.
        mixed = (used + 7919 * column + 1) * 0x9E3779B1 & 0xFFFFFFFF
        signs = 1 - 2 * ((mixed ^ mixed >> 15) * 0x2C1B3C6D >> 31 & 1)
        folded += np.bincount(bins, signs * np.sqrt(counts / ids.size), HISTOGRAM_BINS)
    return folded.astype(np.float32)
