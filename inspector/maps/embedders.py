"""How an entry becomes vectors, one for each window: by a model, or from what a dataset stores."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from inspector.analysis.pooling import HISTOGRAM_BINS, summary, windows
from inspector.datasets.listing import Entry
from inspector.datasets.row_audio import RowAudio, source_clip
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.maps.extracted import TRACKS, as_made, holds_embeddings_of, made_by
from inspector.media.audio import AudioBuffer
from inspector.media.clip import Clip
from inspector.models.base import Extractor
from inspector.models.runtime.cores import Cores
from inspector.models.runtime.feed import Input, outcomes
from inspector.models.runtime.group import ModelGroup
from inspector.models.runtime.preparing import or_its_fault
from inspector.models.specs import ModelSpec
from inspector.models.windows import has_sound
from inspector.storage import cache
from inspector.storage.containers.members import open_file
from inspector.storage.locations import is_url
from inspector.tracks import Embeddings, Spans, Track, main_track

SILENT_PEAK = 1e-4  # −80 dB
DECODED_SECONDS = 60  # at once


@dataclass(frozen=True, eq=False)
class Embedded:
    vectors: np.ndarray  # float32 [W, D], for W windows
    spans: np.ndarray  # float64 [W, 2] seconds in the entry
    track: str  # vectors of different tracks cannot be compared
    silent: bool = False


EmbeddedEntries = Generator[Embedded | InspectorError, None, None]


class Embedder(ABC):
    about: str  # what the vectors are, for people
    identity: str  # all that they depend on, apart from the entry
    model: ModelSpec | None  # that brings a clip from outside into the same space

    def __init__(self, audio: RowAudio) -> None:
        self.audio = audio

    @abstractmethod
    def key(self, entry: Entry) -> str:
        """A cache key that changes when the entry does."""

    @abstractmethod
    def embed(self, entries: Sequence[Entry], window: float, cores: Cores, job: Job) -> EmbeddedEntries:
        """In order: each entry's vectors, or why it has none."""

    def embed_clip(self, clip: Clip, track: str, job: Job) -> np.ndarray:
        """One vector [D] for the whole of a clip that is not on the map."""
        tracks = self._run(clip, job)
        if track not in tracks:
            raise InspectorError(f"{clip.name}: gives no {track} track, which this map is of. Choose another file.")
        return summary(tracks[track])

    def score(self, vectors: np.ndarray, track: str, text: str, job: Job) -> np.ndarray:
        """[N] how well the text fits each of [N, D]."""
        if self.model is None or not self.model.info.prompted:
            raise InspectorError("This map has no text side. Draw it with a model that takes prompts, such as clap.")
        tracks: dict[str, Track] = {track: Embeddings(vectors, Spans(np.zeros((len(vectors), 2))))}
        scored = self.audio.runner.score(self.model, tracks, [text], job)
        if not scored:
            raise InspectorError(f"{self.model.name}: does not compare text with its {track}. Map another track.")
        return next(iter(scored.values())).values[:, 0]

    def _run(self, clip: Clip, job: Job) -> dict[str, Track]:
        if self.model is None:
            raise InspectorError(f"{clip.name}: cannot be compared with what the dataset stores. Choose a model.")
        return self.audio.runner.extract_all(self.model, [clip], job)[0].tracks


class ByModel(Embedder):
    model: ModelSpec

    def __init__(self, audio: RowAudio, spec: ModelSpec, job: Job) -> None:
        super().__init__(audio)
        if not spec.info.extracts:
            raise InspectorError(f"{spec.name}: only decodes. Choose a model that gives embeddings or tokens.")
        better = cast(Extractor, audio.runner.model(spec, job)).pooling_options()
        self.model = spec.with_options({key: value for key, value in better.items() if spec.options[key] is None})
        self.identity = audio.runner.identity(self.model, job)
        self.about = _described(self.model)

    def key(self, entry: Entry) -> str:
        source, dataset, codec = entry.source, self.audio.dataset, self.audio.codec
        if source:
            return cache.digest(source, open_file(source.location).version, *source.channels)
        return cache.digest(entry.row, dataset and dataset.version, codec and self.audio.runner.identity(codec))

    def embed(self, entries: Sequence[Entry], window: float, cores: Cores, job: Job) -> EmbeddedEntries:
        models = ModelGroup([self.model], self.audio.runner, job)
        if models.formats:  # a model that only listens gives every clip the same tracks
            models.keep_only([(self.model.name, main_track(models.trial(self.model.name), prefer=TRACKS))])
        # With no batches to fill, each result is passed on at once, so a map that is cancelled loses none.
        inputs = (replace(self._input(entry), ends_group=not models.fills_batches) for entry in entries)
        with closing(outcomes(inputs, models, cores, job)) as results:
            for entry, outcome in results:
                if isinstance(outcome, InspectorError):
                    yield outcome
                else:
                    yield or_its_fault(self._embedded, entry, outcome[0], outcome[1][self.model.name], window)

    def _input(self, entry: Entry) -> Input[Entry]:
        if (source := entry.source) is None:
            return Input(entry, partial(or_its_fault, self._decoded, entry), can_be_sent=False)
        opener = partial(or_its_fault, source_clip, source, entry.name, not self.audio.has_codes)
        return Input(entry, opener, downloads=is_url(source.location))

    def _decoded(self, entry: Entry, job: Job) -> Clip:
        """Decoded here, so that a fault in the codes is this entry's alone."""
        clip = self.audio.clip(entry, job)
        assert clip.audio
        buffer = AudioBuffer(clip.audio.sample_rate, clip.audio.channels)
        for block in clip.audio.blocks(DECODED_SECONDS):
            buffer.write(buffer.num_samples, block)
        return replace(clip, audio=buffer)

    def _embedded(self, entry: Entry, clip: Clip, tracks: Mapping[str, Track], window: float) -> Embedded:
        name = main_track(tracks, prefer=TRACKS)
        vectors, spans = _pooled({name: tracks[name]}, window, entry)
        silent = bool(entry.source) and has_sound(clip) and clip.peak < SILENT_PEAK
        return Embedded(vectors, spans.clip(max=clip.duration), name, silent)


class Stored(Embedder):
    """A float store's own vectors, or a code store's token histograms. `model` made the last columns."""

    def __init__(self, audio: RowAudio, model: ModelSpec | None) -> None:
        super().__init__(audio)
        assert audio.dataset is not None
        self._dataset = audio.dataset
        self.identity = self._dataset.version
        self.model = model if model and model.info.extracts else None
        maker = f" of {_described(model)}" if model else ""
        self.about = f"stored embeddings{maker}" if self._dataset.layout.holds_floats else "token histograms"

    def key(self, entry: Entry) -> str:
        return str(entry.row)

    def embed(self, entries: Sequence[Entry], window: float, cores: Cores, job: Job) -> EmbeddedEntries:
        return (or_its_fault(self._embedded, entry, window) for entry in entries)

    def _embedded(self, entry: Entry, window: float) -> Embedded:
        dataset, layout = self._dataset, self._dataset.layout
        if layout.frame_rate < 1 and entry.source and math.isfinite(entry.source.duration):
            # One vector for each window of a model: the layout has only their average rate.
            layout = replace(layout, frame_rate=max(1, len(dataset.frames(entry.row))) / entry.source.duration)
        track = str(made_by(dataset.stated).get("track", "embeddings")) if layout.holds_floats else "tokens"
        return Embedded(*_pooled(layout.tracks(dataset.frames(entry.row)), window, entry), track)

    def embed_clip(self, clip: Clip, track: str, job: Job) -> np.ndarray:
        """A codec gives no semantic tokens, so that part of the vector is unknown."""
        vector, layout = super().embed_clip(clip, track, job), self._dataset.layout
        has_both = not layout.holds_floats and 0 < layout.semantic_columns < layout.columns
        return np.r_[np.full(HISTOGRAM_BINS, np.nan, np.float32), vector] if has_both else vector


def choose_embedder(audio: RowAudio, spec: ModelSpec | None, offered: Iterable[ModelSpec], job: Job) -> Embedder:
    """With no model, a dataset is mapped by what it stores. The model that wrote that is looked for in `offered`."""
    dataset = audio.dataset
    if spec and not (dataset is not None and holds_embeddings_of(dataset, spec)):
        return ByModel(audio, spec, job)
    if dataset is None or not dataset.has_codes:
        raise InspectorError("A folder or a manifest holds no tokens. Name a model with -m, such as -m mel-codec.")
    layout = dataset.layout
    if not layout.holds_floats and layout.semantic_columns < layout.columns:
        return Stored(audio, audio.codec)
    makers = (as_made(each, dataset.stated) for each in ([spec] if spec else offered))
    return Stored(audio, next(filter(None, makers), audio.codec if layout.holds_floats else None))


def _described(spec: ModelSpec) -> str:
    if "layer" not in spec.options:
        return spec.label
    layer = spec.options["layer"]
    return f"{spec.label}, last layer" if layer is None else f"{spec.label}, layer {layer}"


def _pooled(tracks: Mapping[str, Track], window: float, entry: Entry) -> tuple[np.ndarray, np.ndarray]:
    """The tracks share one time axis, and their summaries go side by side."""
    if not all(map(len, tracks.values())):
        raise InspectorError(f"{entry.name}: is empty, so it has no place on the map.")
    parts = list(zip(*(windows(track, window) for track in tracks.values()), strict=True))
    vectors = np.stack([np.concatenate([summary(track) for track in part]) for part in parts])
    if not np.isfinite(vectors).all():
        raise InspectorError(f"{entry.name}: holds NaN or infinity. Check the job that wrote it.")
    return vectors, np.array([[part[0].times[0, 0], part[0].end] for part in parts], np.float64)
