"""Encode a row's source again, and compare the codes."""

from dataclasses import dataclass

import numpy as np

from inspector.analysis.matching import cosine
from inspector.datasets.row import Row
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.spans import open_span
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec
from inspector.tracks import Extraction, Tokens

MOST_SECONDS = 30
MOST_LAG = 2  # frames


@dataclass(frozen=True)
class Agreement:
    frames: int
    codebooks: list[float]  # the share of equal ids in each; empty for latents
    correlation: float | None  # of latents


@dataclass(frozen=True)
class CodebookFit:
    """One codebook of one row against a fresh encoding. The fields are written to the journal, in this order."""

    share: float  # of equal ids, beyond what chance gives: 0 for unrelated codes, 1 for the same
    trials: int  # frames at which the fresh id changes. A held id, as in silence, is one piece of evidence
    start: float  # seconds: the longest stretch in which hardly an id is equal
    end: float


def agreement(row: Row, start: float, codec: ModelSpec, runner: Runner, job: Job) -> Agreement:
    """Compares the row's first 30 s. `start` is the second at which the row begins in its source."""
    if row.source is None:
        raise InspectorError(f"{row.name}: names no source. Check the metadata and --source-field.")
    seconds = min(row.source.duration, row.duration, MOST_SECONDS)
    clip = open_span(row.source.location, start, seconds, job, row.source.channels)
    stored, fresh = _aligned(row, runner.extract(codec, clip, job))
    if isinstance(row.codes, Tokens):
        return Agreement(len(stored), (stored == fresh).mean(axis=0).tolist(), None)
    return Agreement(len(stored), [], cosine(stored, fresh))


def codebook_fits(row: Row, encoded: Extraction) -> list[CodebookFit]:
    stored, fresh = _aligned(row, encoded)
    return [_fit(ours, theirs, float(row.codes.rate)) for ours, theirs in zip(stored.T, fresh.T, strict=True)]


def _aligned(row: Row, encoded: Extraction) -> tuple[np.ndarray, np.ndarray]:
    """The stored and the fresh values, both [T, K], at the lag at which they agree best."""
    stored, holds_ids = row.codes.values, isinstance(row.codes, Tokens)
    fresh = encoded.tracks.get("tokens" if holds_ids else "embeddings")
    if fresh is None or fresh.values.shape[1] < stored.shape[1] or not len(fresh):
        raise InspectorError(
            f"{encoded.model}: does not encode to {stored.shape[1]} columns like these. Check the codec."
        )

    def at_lag(lag: int) -> tuple[np.ndarray, np.ndarray]:
        a, b = stored[max(0, lag) :], fresh.values[max(0, -lag) :, : stored.shape[1]]
        return a[: len(b)], b[: len(a)]

    reach = min(MOST_LAG, min(len(stored), len(fresh)) // 4)
    lags = sorted(range(-reach, reach + 1), key=abs)
    return max(map(at_lag, lags), key=lambda pair: np.mean(pair[0] == pair[1]) if holds_ids else cosine(*pair))


def _fit(stored: np.ndarray, fresh: np.ndarray, rate: float) -> CodebookFit:
    equal = stored == fresh
    ids, numbers = np.unique(np.stack([stored, fresh]), return_inverse=True)
    ours, theirs = (np.bincount(each, minlength=len(ids)) / len(stored) for each in numbers.reshape(2, -1))
    chance = float(ours @ theirs)
    share = (float(equal.mean()) - chance) / (1 - chance) if chance < 1 else 1.0  # Cohen's kappa
    # The stretch with the highest total, where an unequal id counts 1 and an equal one -3.
    totals = np.r_[0, np.cumsum(np.where(equal, -3, 1))]
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    first = int(totals[: stop + 1].argmin())
    return CodebookFit(round(max(0.0, share), 3), 1 + int(np.count_nonzero(np.diff(fresh))), first / rate, stop / rate)
