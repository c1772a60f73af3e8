"""Runs the models on entries, in order. Each file is decoded once, while the models run on those before it."""

from collections.abc import Generator, Iterable, Iterator
from typing import cast

from inspector.datasets.listing import Entry
from inspector.errors import InspectorError
from inspector.extract.opening import open_entry
from inspector.jobs import Job
from inspector.media.clip import Clip
from inspector.models.runtime.group import ModelGroup, Results
from inspector.models.runtime.read_ahead import ahead, on_threads

DECODING_THREADS = 4
# Clips that may share batches. Two groups are in memory at a time.
GROUP_CLIPS = 512
CPU_GROUP_SECONDS, GPU_GROUP_SECONDS = 120, 1800

Opened = tuple[Entry, Clip | InspectorError]
Outcome = tuple[Clip, Results] | InspectorError


def outcomes(entries: Iterable[Entry], models: ModelGroup, job: Job) -> Generator[tuple[Entry, Outcome], None, None]:
    opened = on_threads(lambda entry: (entry, open_entry(entry, models.needs_pictures, job)), entries, DECODING_THREADS)
    for group in ahead(_groups(opened, CPU_GROUP_SECONDS if models.on_cpu else GPU_GROUP_SECONDS)):
        for (entry, clip), result in zip(group, models.run([clip for _, clip in group], job), strict=True):
            yield entry, result if isinstance(result, InspectorError) else (cast(Clip, clip), result)


def _groups(opened: Iterable[Opened], most_seconds: float) -> Iterator[list[Opened]]:
    group: list[Opened] = []
    seconds = 0.0
    for entry, clip in opened:
        group.append((entry, clip))
        seconds += clip.duration if isinstance(clip, Clip) else 0
        if seconds >= most_seconds or len(group) == GROUP_CLIPS:
            yield group
            group, seconds = [], 0.0
    if group:
        yield group
