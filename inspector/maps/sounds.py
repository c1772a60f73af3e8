"""The sound of an item, or of some seconds of it: from its source, or decoded from its codes."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from inspector.datasets.dataset import Dataset
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.maps.collection import MapItem
from inspector.media.audio import Audio, AudioBuffer
from inspector.media.clip import Clip, open_clip
from inspector.media.spans import open_span
from inspector.models.decoding import DecodedAudio
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec

SLACK_SECONDS = 0.1  # a stated duration that is this close to the file's means all of it
FADE_SECONDS = 0.004


@dataclass(frozen=True, eq=False)
class Excerpt:
    audio: Audio
    codec: ModelSpec | None  # that decoded it; None for the source

    def faded(self) -> Self:
        """With no click at either end. It is read whole, so it should be short."""
        samples, tape = self.audio.read(), AudioBuffer(self.audio.sample_rate, self.audio.channels)
        steps = np.arange(1, samples.shape[1] + 1) / self.audio.sample_at(FADE_SECONDS)
        tape.write(0, samples * np.minimum(steps, steps[::-1]).clip(max=1))
        return replace(self, audio=tape)


@dataclass(frozen=True, eq=False)
class Sounds:
    runner: Runner
    dataset: Dataset | None = None
    codec: ModelSpec | None = None

    def clip(self, item: MapItem, job: Job) -> Clip:
        """All of the item, with its pictures if it is a whole file. It is decoded only if it names no source."""
        source = item.source
        if source is None:
            return Clip(item.name, "", self._decoded(item, job), None)
        if self.dataset is None and not source.offset:
            clip = open_clip(source.location, job)
            if clip.duration <= source.duration + SLACK_SECONDS:
                return clip
        return replace(open_span(source.location, source.offset, source.duration, job), name=item.name)

    def excerpt(self, item: MapItem, start: float, end: float, job: Job, decoded: bool = False) -> Excerpt:
        """The codec stands in for a source that is missing or cannot be read."""
        source = item.source
        if source and not decoded:
            try:
                if start >= source.duration:
                    raise InspectorError(f"{item.name}: is longer than its source. Check its record's duration.")
                clip = open_span(source.location, source.offset + start, min(end, source.duration) - start, job)
                return Excerpt(cast(Audio, clip.audio), None)
            except InspectorError:
                if self.codec is None:
                    raise
        audio = self._decoded(item, job)
        samples_a_second = audio.track.rate * audio.output.hop
        return Excerpt(audio.cut(round(start * samples_a_second), round(end * samples_a_second)), self.codec)

    def _decoded(self, item: MapItem, job: Job) -> DecodedAudio:
        if self.dataset is None:
            raise InspectorError(f"{item.fault}. Correct the record.")
        if self.codec is None:
            fault = item.fault or f"{item.name}: is to be decoded"
            raise InspectorError(f"{fault}, and no codec is chosen. Pick one in the Dataset tab, or give --codec.")
        return DecodedAudio(self.runner.decoder(self.codec, job), self.dataset[item.row].codes, item.name)
