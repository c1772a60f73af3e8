"""Features on the fly, for training loops."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import distributed
from torch.utils.data import IterableDataset, get_worker_info

from inspector.errors import InspectorError, cause
from inspector.jobs import UNWATCHED
from inspector.media.audio import AudioBuffer
from inspector.media.clip import Clip, open_clip
from inspector.models.layers.fused import never_compiling
from inspector.models.runtime.cores import Cores
from inspector.models.runtime.feed import Input, opened
from inspector.models.runtime.group import SLACK_FRAMES, ModelGroup, Results, fitted
from inspector.models.runtime.preparing import or_its_fault
from inspector.models.specs import ModelSpec, resolve_model
from inspector.settings import Section, load_settings, validated
from inspector.storage.locations import is_url
from inspector.tracks import Regular, Tokens, main_track

MOST_CHANNELS = 8
MOST_WORKERS = 256
SKIPS_NAMED = 10  # by each worker in each pass; the rest are only counted
YIELDED, SKIPPED, ENDED, EVER_SKIPPED = range(4)  # a worker's counts; the first three are of this pass

log = logging.getLogger(__name__)


class Feature(Section):
    model: str
    options: dict[str, Any] = {}  # noqa: RUF012
    track: str | None = None


class FeatureDataset(IterableDataset[dict[str, Any]]):
    """Yields each sample of `source` as a dictionary, with each feature added as a tensor [C, T].

    docs/extraction.md describes the arguments.
    """

    def __init__(
        self,
        source: Iterable[Any],
        features: Mapping[str, str | Mapping[str, Any]],
        *,
        sample_rate: int = 48_000,
        audio_key: str = "audio",
        batch_size: int = 8,
        split: bool = True,
        max_skips_in_a_row: int = 100,
        device: str | None = None,
        dtype: str | None = None,
    ) -> None:
        numbers = {"sample_rate": sample_rate, "batch_size": batch_size, "max_skips_in_a_row": max_skips_in_a_row}
        for name, number in numbers.items():
            if not isinstance(number, Integral) or number < 1:
                raise InspectorError(f"FeatureDataset: {name} is {number!r}. Make it a positive whole number.")
        if not isinstance(features, Mapping) or not features:
            raise InspectorError("FeatureDataset: names no features. Give them like {'latents': 'dac-vae'}.")
        self._features = {
            name: validated(Feature, {"model": it} if isinstance(it, str) else it, f"The feature {name}")
            for name, it in features.items()
        }
        self._settings = load_settings()
        self._compute = self._settings.overridden_by(device=device, dtype=dtype)
        self._specs()  # a wrong name fails here, and not in a worker
        self._source, self._sample_rate, self._audio_key = source, sample_rate, audio_key
        self._batch_size, self._split, self._most_in_a_row = batch_size, split, max_skips_in_a_row
        self._counts = torch.zeros(MOST_WORKERS, 4, dtype=torch.int64).share_memory_()
        self._pinned_rank: tuple[int, int] | None = None
        self._loaded: tuple[ModelGroup, dict[str, tuple[str, str]]] | None = None

    @property
    def skipped(self) -> int:
        """Samples skipped so far on this rank, by all its workers."""
        return int(self._counts[:, EVER_SKIPPED].sum())

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker loads its own models, and is not in the process group."""
        return vars(self) | {"_loaded": None, "_pinned_rank": self._rank()}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        counts = self._counts.numpy()[worker]
        in_a_row, fault = 0, None
        counts[:EVER_SKIPPED] = 0
        for outcome in self._outcomes(self._samples(worker, workers)):
            if not isinstance(outcome, InspectorError):
                counts[YIELDED] += 1
                in_a_row = 0
                yield outcome
                continue
            counts[[SKIPPED, EVER_SKIPPED]] += 1
            fault, in_a_row = outcome, in_a_row + 1
            if in_a_row >= self._most_in_a_row:
                raise InspectorError(f"{in_a_row} samples in a row could not be used. The last: {fault}")
            if counts[SKIPPED] <= SKIPS_NAMED:
                log.warning("Skipped: %s", fault)
        counts[ENDED] = 1
        if skipped := counts[SKIPPED]:
            log.warning("Skipped %d of %d samples in worker %d.", skipped, skipped + counts[YIELDED], worker)
        everyone = self._counts[:workers]
        if everyone[:, ENDED].all() and everyone[:, SKIPPED].any() and not everyone[:, YIELDED].any():
            raise InspectorError(f"Every sample was skipped. {f'The last: {fault}' if fault else 'See the warnings.'}")

    def _rank(self) -> tuple[int, int]:
        if distributed.is_available() and distributed.is_initialized():
            return distributed.get_rank(), distributed.get_world_size()
        return self._pinned_rank or (int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))

    def _samples(self, worker: int, workers: int) -> Iterator[tuple[str, Any]]:
        """This worker's share, each with a name for messages. A source with an index is read only there."""
        rank, ranks = self._rank()
        first, step = (rank + worker * ranks, ranks * workers) if self._split else (0, 1)
        source: Any = self._source
        if isinstance(source, IterableDataset) or not (isinstance(source, Sized) and hasattr(source, "__getitem__")):
            samples = enumerate(_whole(source) if self._split else source)
            yield from ((f"Sample {index}", sample) for index, sample in islice(samples, first, None, step))
            return
        for index in range(first, len(source), step):
            try:
                sample = source[index]
            except Exception as error:
                sample = InspectorError(f"Sample {index}: cannot be loaded ({cause(error)}).")
            yield f"Sample {index}", sample

    def _outcomes(self, samples: Iterator[tuple[str, Any]]) -> Iterator[dict[str, Any] | InspectorError]:
        with never_compiling():
            self._loaded = self._loaded or self._load()
        models, tracks = self._loaded
        # Each sample is copied as it arrives, as a source may reuse its buffer.
        inputs = (self._input(name, sample) for name, sample in samples)
        with Cores(processes=0 if get_worker_info() else None) as cores:  # a loader's workers are the processes
            clips = opened(inputs, models, cores, UNWATCHED, at_least=self._batch_size)
            while batch := list(islice(clips, self._batch_size)):
                with never_compiling():
                    results = models.run([clip for _, clip in batch], UNWATCHED)
                for (each, _), result in zip(batch, results, strict=True):
                    yield result if isinstance(result, InspectorError) else _attached(each.tag, tracks, result)

    def _input(self, name: str, sample: Any) -> Input[dict[str, Any]]:
        if isinstance(sample, InspectorError):
            return Input({}, lambda _: sample, can_be_sent=False)
        fields = dict(sample) if isinstance(sample, Mapping) else {self._audio_key: sample}
        audio, rate = fields.get(self._audio_key), fields.get("sample_rate", self._sample_rate)
        if isinstance(audio, str | os.PathLike):
            return Input(fields, partial(or_its_fault, open_clip, os.fspath(audio)), downloads=is_url(os.fspath(audio)))
        clip: Clip | InspectorError
        try:
            if audio is None:
                raise InspectorError(f"{name}: has no {self._audio_key!r}. Check it, and audio_key.")
            clip = _clip(name, audio, rate)
        except InspectorError as error:
            clip = error
        return Input(fields, lambda _: clip, can_be_sent=False)

    def _specs(self) -> dict[str, ModelSpec]:
        """Each feature's model. Features that differ only in their track get one spec, so that it runs once."""
        specs: dict[str, ModelSpec] = {}
        for name, feature in self._features.items():
            spec = resolve_model(feature.model, self._settings).with_options(feature.options)
            twins = (it for it in specs.values() if replace(it, name=spec.name) == spec)
            specs[name] = next(twins, replace(spec, name=name))
        return specs

    def _load(self) -> tuple[ModelGroup, dict[str, tuple[str, str]]]:
        """The models, and for each feature its model and track."""
        specs = self._specs()
        models = ModelGroup(list({spec.name: spec for spec in specs.values()}.values()), self._compute)
        chosen = {}
        for name, spec in specs.items():
            tracks = models.trial(spec.name)
            track = self._features[name].track or main_track(tracks, prefer=[spec.info.streamed_track])
            if track not in tracks:
                raise InspectorError(f"The feature {name}: has no track {track!r}. Choose from {', '.join(tracks)}.")
            chosen[name] = spec.name, track
        models.keep_only(chosen.values())
        return models, chosen


def _whole(source: Iterable[Any]) -> Iterator[Any]:
    """Hides the worker from the source. Many would split themselves, and a second split would lose samples."""
    state, ended = torch.utils.data._utils.worker, object()
    samples = chain(source)  # `iter` is not called yet
    while True:
        info, state._worker_info = state._worker_info, None
        try:
            sample = next(samples, ended)
        finally:
            state._worker_info = info
        if sample is ended:
            return
        yield sample


def _clip(name: str, audio: Any, rate: Any) -> Clip:
    try:
        audio = audio.detach().float().cpu() if torch.is_tensor(audio) and audio.is_floating_point() else audio
        samples, rate = np.atleast_2d(audio), int(rate)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InspectorError(f"{name}: is not audio ({cause(error)}). Give floats [channels, N].") from None
    if samples.dtype.kind != "f" or samples.ndim != 2 or not samples.size or len(samples) > MOST_CHANNELS or rate < 1:
        raise InspectorError(
            f"{name}: is {samples.dtype} {list(samples.shape)} at {rate} Hz. Give floats [channels, N] or [N]."
        )
    if not np.isfinite(samples).all():
        raise InspectorError(f"{name}: holds NaN or infinity. Check where it comes from.")
    buffer = AudioBuffer(rate, len(samples))
    buffer.write(0, samples)
    cancel = bool(np.abs(samples.mean(axis=0)).max() < 1e-3 * np.abs(samples).max())
    return Clip(name, "", buffer, None, channels_cancel=cancel)


def _attached(
    fields: dict[str, Any], chosen: Mapping[str, tuple[str, str]], results: Results
) -> dict[str, Any] | InspectorError:
    """Features at one rate get one length, so that they stack."""
    tracks = {name: results[model].get(track) for name, (model, track) in chosen.items()}
    present = {name: track for name, track in tracks.items() if track}
    if empty := [name for name in tracks if name not in present]:
        return InspectorError(f"A sample gave no frames of {empty[0]}. Check that it is not too short.")
    for name, track in present.items():
        alike = [len(it) for it in present.values() if isinstance(it.time, Regular) and it.time == track.time]
        frames = max(length for length in [len(track), *alike] if length <= len(track) + SLACK_FRAMES)
        values = fitted(track.values, frames).astype(np.int64 if isinstance(track, Tokens) else np.float32)
        fields[name] = torch.from_numpy(np.ascontiguousarray(values.T))
    return fields
