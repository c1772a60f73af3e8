"""The one pipeline from many clips to their tracks. Decoding, the models and the caller's own work overlap."""

import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Generic, TypeVar, cast

from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.clip import Clip
from inspector.models.runtime.cores import THREADS, Cores, result_of
from inspector.models.runtime.group import ModelGroup, Results
from inspector.models.runtime.preparing import Opened, Opener, prepared, prepared_to_send, received
from inspector.models.runtime.read_ahead import ahead

# A group is the clips that may share batches. At most three are in memory: decoding, running and being written.
GROUP_CLIPS, GROUP_SAMPLES = 2000, 128e6
GROUP_SECONDS = 7200
UNBATCHED_GROUP_SECONDS = 120
WHOLE_GROUP_CLIPS, WHOLE_GROUP_SECONDS = 512, 1800  # of clips that keep their pictures and their own sample rate

Tag = TypeVar("Tag")
Outcome = tuple[Clip, Results] | InspectorError


@dataclass(frozen=True)
class Input(Generic[Tag]):
    tag: Tag  # comes back with the result
    open: Opener
    can_be_sent: bool = True  # `open` can be pickled, and needs nothing else of this process
    downloads: bool = False
    ends_group: bool = False  # so that no later clip can change the batches, and the rounding, of those up to here


def outcomes(
    inputs: Iterable[Input[Tag]], models: ModelGroup, cores: Cores, job: Job
) -> Generator[tuple[Tag, Outcome], None, None]:
    """In order. `inputs` is read on another thread, and each file is decoded once for all the models."""
    stages = Job(parent=job)  # they also end when the caller wants no more
    results = _results(ahead(_groups(opened(inputs, models, cores, stages), models)), models, stages)
    if models.fills_batches:
        results = ahead(results)  # the device goes on while the caller writes
    try:
        for group in results:
            yield from group
    finally:
        stages.cancel()
        results.close()


def opened(
    inputs: Iterable[Input[Tag]], models: ModelGroup, cores: Cores, job: Job, at_least: int = 0
) -> Generator[tuple[Input[Tag], Opened], None, None]:
    """In order, with enough inputs under way to keep the cores busy, and `at_least` so many."""
    upcoming, formats = iter(inputs), models.formats
    coming: deque[tuple[Sequence[Input[Tag]], Future[list[Opened]], bool]] = deque()

    def here(each: Input[Tag]) -> list[Opened]:
        work = partial(prepared, each.open, formats, job)
        return [cores.measured(work, (prepared, each.open, formats)) if formats and each.can_be_sent else work()]

    def begin_more() -> None:
        while True:
            sends = bool(formats) and cores.has_processes
            enough = len(coming) >= (2 * cores.processes if sends else THREADS)
            if enough and sum(len(task) for task, *_ in coming) >= at_least:
                return
            if not (task := list(islice(upcoming, cores.calls_in_a_task if sends else 1))):
                return
            if sends and all(each.can_be_sent for each in task):
                arguments = [each.open for each in task], formats, cores.scratch, any(it.downloads for it in task)
                coming.append((task, cores.in_a_process(prepared_to_send, *arguments), True))
            else:
                coming.extend(([each], cores.on_a_thread(partial(here, each)), False) for each in task)

    begin_more()
    while coming:
        task, future, was_sent = coming.popleft()
        clips = result_of(future, job)
        begin_more()
        for each, clip in zip(task, clips, strict=True):
            yield each, received(clip) if was_sent else clip


def as_one_lot(inputs: Sequence[Input[Tag]]) -> list[Input[Tag]]:
    """Inputs whose results do not depend on what comes before or after them."""
    return [*inputs[:-1], replace(inputs[-1], ends_group=True)]


def _groups(clips: Iterable[tuple[Input[Tag], Opened]], models: ModelGroup) -> Iterator[list[tuple[Tag, Opened]]]:
    most_clips, most_seconds = WHOLE_GROUP_CLIPS, float(WHOLE_GROUP_SECONDS)
    if samples_a_second := sum(each.sample_rate * each.channels for each in models.formats):
        most_clips, most_seconds = GROUP_CLIPS, min(GROUP_SECONDS, GROUP_SAMPLES / samples_a_second)
    most_seconds = min(most_seconds, math.inf if models.fills_batches else UNBATCHED_GROUP_SECONDS)
    group: list[tuple[Tag, Opened]] = []
    seconds = 0.0
    for each, clip in clips:
        group.append((each.tag, clip))
        seconds += clip.duration if isinstance(clip, Clip) else 0
        if each.ends_group or seconds >= most_seconds or len(group) == most_clips:
            yield group
            group, seconds = [], 0.0
    if group:
        yield group


def _results(
    groups: Generator[list[tuple[Tag, Opened]], None, None], models: ModelGroup, job: Job
) -> Generator[list[tuple[Tag, Outcome]], None, None]:
    with closing(groups):
        for group in groups:
            results = models.run([clip for _, clip in group], job)
            yield [
                (tag, result if isinstance(result, InspectorError) else (cast(Clip, clip), result))
                for (tag, clip), result in zip(group, results, strict=True)
            ]
