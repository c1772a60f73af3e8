"""Encode a row's source again, and compare the codes."""

from dataclasses import dataclass

from inspector.analysis.matching import cosine
from inspector.datasets.row import Row
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.spans import open_span
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec
from inspector.tracks import Tokens

MOST_SECONDS = 30
MOST_LAG = 2  # frames


@dataclass(frozen=True)
class Agreement:
    frames: int
    codebooks: list[float]  # the share of equal ids in each; empty for latents
    correlation: float | None  # of latents


def agreement(row: Row, start: float, codec: ModelSpec, runner: Runner, job: Job) -> Agreement:
    """Compares the row's first 30 s. `start` is the second at which the row begins in its source."""
    if row.source is None:
        raise InspectorError(f"{row.name}: names no source. Check the metadata and --source-field.")
    seconds = min(row.source.duration, row.duration, MOST_SECONDS)
    clip = open_span(row.source.location, start, seconds, job, row.source.channels)
    tracks = runner.extract(codec, clip, job).tracks
    stored, holds_ids = row.codes.values, isinstance(row.codes, Tokens)
    fresh = tracks.get("tokens" if holds_ids else "embeddings")
    if fresh is None or fresh.values.shape[1] < stored.shape[1] or not len(fresh):
        raise InspectorError(f"{codec.name}: does not encode to {stored.shape[1]} columns like these. Check the codec.")

    def at_lag(lag: int) -> Agreement:
        a, b = stored[max(0, lag) :], fresh.values[max(0, -lag) :, : stored.shape[1]]
        a, b = a[: len(b)], b[: len(a)]
        if holds_ids:
            return Agreement(len(a), (a == b).mean(axis=0).tolist(), None)
        return Agreement(len(a), [], cosine(a, b))

    reach = min(MOST_LAG, min(len(stored), len(fresh)) // 4)
    lags = sorted(range(-reach, reach + 1), key=abs)
    return max(map(at_lag, lags), key=lambda each: sum(each.codebooks) + (each.correlation or 0))
