"""What a token stream carries."""

import math
from typing import TypedDict

import numpy as np

from inspector.tracks import Tokens


class ColumnStats(TypedDict):
    vocabulary: int | None
    ids_used: int
    entropy_bits: float  # of the ids' frequencies in this track
    mean_run: float  # how often an id comes in a row, at its codebook's own rate
    longest_run: int


def column_stats(tokens: Tokens) -> list[ColumnStats]:
    return [_stats(tokens.codebook(column), size) for column, size in enumerate(tokens.vocabulary)]


def bitrate(tokens: Tokens) -> float | None:
    """Bits a second with no entropy coding. None if a vocabulary is unknown."""
    strides = tokens.strides or (1,) * len(tokens.vocabulary)
    bits = [math.log2(size) / stride for size, stride in zip(tokens.vocabulary, strides, strict=True) if size]
    return tokens.rate * sum(bits) if len(bits) == len(tokens.vocabulary) else None


def _stats(ids: np.ndarray, vocabulary: int | None) -> ColumnStats:
    if not len(ids):
        return ColumnStats(vocabulary=vocabulary, ids_used=0, entropy_bits=0.0, mean_run=0.0, longest_run=0)
    shares = np.unique(ids, return_counts=True)[1] / len(ids)
    runs = np.diff([0, *(np.flatnonzero(ids[1:] != ids[:-1]) + 1), len(ids)])
    return ColumnStats(
        vocabulary=vocabulary,
        ids_used=len(shares),
        entropy_bits=float(shares @ np.log2(1 / shares)),
        mean_run=float(runs.mean()),
        longest_run=int(runs.max()),
    )
