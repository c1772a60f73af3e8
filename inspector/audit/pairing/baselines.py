"""A store's baseline, shared by the audit and the viewer so that they agree on whether a row is its source."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from inspector.audit.findings import spread
from inspector.audit.pairing.audio_match import MatchBaseline, SourceMatch, SourceMatcher
from inspector.datasets.audits import version_of
from inspector.datasets.dataset import Dataset
from inspector.jobs import Job
from inspector.media.audio import Audio
from inspector.models.specs import ModelSpec
from inspector.storage import cache
from inspector.storage.atomic import atomic_path

VERSION = 1  # of the cached file
SAMPLED_ROWS = 8  # that set the baseline of a store that has not been audited


def keep_baseline(dataset: Dataset, codec: ModelSpec, baseline: MatchBaseline) -> None:
    with atomic_path(_file(dataset, codec)) as partial:
        partial.write_text(json.dumps(asdict(baseline)), encoding="utf-8")


def judge_row(dataset: Dataset, codec: ModelSpec, row: int, audio_of: Callable[[int], Audio], job: Job) -> SourceMatch:
    """One row against its own record, by the baseline of the latest audit, or else of a few rows that are heard now."""
    matcher = SourceMatcher(dataset, audio_of, job)
    match = matcher.compare(row, row)
    if not match.depends_on_baseline:
        return match
    try:
        baseline = MatchBaseline(**json.loads(_file(dataset, codec).read_bytes()))
    except (OSError, ValueError, TypeError):  # none is kept, or it is damaged
        sampled = spread(len(dataset), SAMPLED_ROWS).tolist()
        baseline = MatchBaseline.of_store([matcher.compare(each, each) for each in sampled])
        keep_baseline(dataset, codec, baseline)
    return matcher.judge(row, match, baseline)


def _file(dataset: Dataset, codec: ModelSpec) -> Path:
    key = cache.digest(VERSION, version_of(dataset), dataset.layout, codec.label, codec.options)
    return cache.entry("baseline", key, lambda folder: None) / "baseline.json"
