"""Several models over the same clips, where one bad clip does not take the others with it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED, Job
from inspector.media.audio import AudioBuffer
from inspector.media.clip import Clip, open_clip
from inspector.models.devices import is_out_of_memory
from inspector.models.precision import Agreement
from inspector.models.runtime.batching import Tracks
from inspector.models.runtime.pool import weight_bytes
from inspector.models.runtime.runner import Runner, agreement_of
from inspector.models.specs import ModelSpec
from inspector.models.windows import AudioInput
from inspector.settings import ASSETS, Compute

TRIAL_RATE = 48_000
SLACK_FRAMES = 2  # models at one rate differ in how they round a clip's end

Results = dict[str, Tracks]  # by model


class ModelGroup:
    def __init__(self, specs: Sequence[ModelSpec], compute: Compute | Runner, job: Job = UNWATCHED) -> None:
        """Given a runner, it shares that one's loaded models."""
        runner = compute if isinstance(compute, Runner) else Runner(compute)
        self._batchers = {spec.name: runner.batcher(spec, job) for spec in specs}
        self.agreements: dict[str, Agreement] = {  # of the models that run below float32
            spec.name: found for spec in specs if (found := agreement_of(spec, self._batchers[spec.name].model))
        }
        self.uses_torch = any(spec.info.uses_torch for spec in specs)
        self._watching = {spec.name for spec in specs if spec.info.watches}

    @property
    def needs_pictures(self) -> bool:
        return bool(self._watching)

    @property
    def on_cpu(self) -> bool:
        return not any(batcher.on_accelerator for batcher in self._batchers.values())

    @property
    def devices(self) -> set[str]:
        return {batcher.model.setup.device for batcher in self._batchers.values()}

    @property
    def fills_batches(self) -> bool:
        return any(batcher.fills for batcher in self._batchers.values())

    @property
    def formats(self) -> list[AudioInput]:
        """What the models listen to. It is empty if one of them needs whole clips."""
        formats = [batcher.model.listens_to for batcher in self._batchers.values()]
        return list(dict.fromkeys(filter(None, formats))) if all(formats) else []

    def keep_only(self, tracks: Iterable[tuple[str, str]]) -> None:
        """From now on, only these tracks are made. Each is a model's name and the track's."""
        wanted = list(tracks)
        for name, batcher in self._batchers.items():
            batcher.keep_only([track for model, track in wanted if model == name])

    @property
    def weight_bytes(self) -> int:
        return sum(weight_bytes(batcher.model) for batcher in self._batchers.values())

    def trial(self, name: str) -> Tracks:
        """Runs a model on a clip that is known to be good, so a failure here is the model's."""
        noise = AudioBuffer(TRIAL_RATE, 2)
        noise.write(0, np.random.default_rng(0).uniform(-0.1, 0.1, (2, TRIAL_RATE)))
        clip = Clip("a trial clip", "", noise, None)
        if name in self._watching:
            video = open_clip(str(ASSETS / "examples" / "video.mp4")).video
            clip = replace(clip, video=video and replace(video, times=video.times[:2], duration=clip.duration))
        return self._batchers[name].extract([clip], UNWATCHED)[0]

    def run(self, clips: Sequence[Clip | InspectorError], job: Job) -> list[Results | InspectorError]:
        """Returns each clip's tracks, or its error. A fault in a model is raised instead."""
        results: list[Results | InspectorError] = [it if isinstance(it, InspectorError) else {} for it in clips]
        for name in self._batchers:
            good = {at: it for at, it in enumerate(clips) if isinstance(it, Clip) and isinstance(results[at], dict)}
            for at, tracks in zip(good, self._run(name, list(good.values()), job), strict=True):
                if isinstance(tracks, InspectorError):
                    results[at] = tracks
                elif isinstance(result := results[at], dict):
                    result[name] = tracks
        return results

    def _run(self, name: str, clips: list[Clip], job: Job) -> list[Tracks | InspectorError]:
        try:
            return list(self._batchers[name].extract(clips, job))
        except InspectorError as error:
            if is_out_of_memory(error):
                raise
            fault = InspectorError(str(error))  # without the failed attempt's tensors
        if len(clips) > 1:
            return [result for clip in clips for result in self._run(name, [clip], job)]
        self.trial(name)  # raises if the fault is the model's, and not the clip's
        return [fault]


def fitted(values: np.ndarray, frames: int) -> np.ndarray:
    """[T, K] to [frames, K]: cut, or with the last frame repeated."""
    return values[np.minimum(np.arange(frames), len(values) - 1)]


@contextmanager
def threads_for_each(count: int, uses_torch: bool) -> Iterator[None]:
    """Rounding can depend on the number of threads, so every worker, here or on Ray, gets the same."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(count, "blas"):
        if not uses_torch:
            yield
            return
        import torch

        before = torch.get_num_threads()
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)
