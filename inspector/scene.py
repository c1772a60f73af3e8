"""A scene is everything on one timeline. Both an uploaded clip and a dataset's row are shown as one."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from inspector.datasets.row import Row, duration_fault
from inspector.datasets.streams.silence import SilencedAudio
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.audio import Audio
from inspector.media.clip import Clip
from inspector.models.base import Decoder
from inspector.models.decoding import DecodedAudio
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec
from inspector.text import counted
from inspector.tracks import Extraction, Scores, Tokens, Track, decodable_track

ROW = "row"  # takes the place of a model's name in the names of a row's own tracks


class Reconstruction:
    """What a codec makes of a track, with all its codebooks or only the first few."""

    def __init__(
        self, spec: ModelSpec, decoder: Callable[[], Decoder], track: Track, name: str, silences: bool = False
    ) -> None:
        """With `silences`, frames with bad ids are silent. Otherwise they are an error."""
        self.spec = spec
        self.track = track
        self._decoder, self._name = decoder, name
        self._audio_type = SilencedAudio if silences else DecodedAudio
        self.whole = self._audio_type(decoder, track, name)
        self.is_windowed = self.whole.windowed
        self.remark: str | None = None
        self._partial: dict[int, DecodedAudio] = {}
        can_choose = isinstance(track, Tokens) and decoder().accepts_fewer_codebooks
        self.codebooks = track.values.shape[1] if can_choose else None  # None if the user cannot choose fewer

    def audio(self, codebooks: int | None = None) -> DecodedAudio:
        if codebooks in (None, self.codebooks):
            return self.whole
        if not isinstance(self.track, Tokens) or not codebooks or codebooks not in range(self.codebooks or 0):
            raise InspectorError(f"{self.spec.name}: cannot decode {codebooks} codebooks. Use all of them.")
        if codebooks not in self._partial:
            fewer = self.track.first_columns(codebooks)
            self._partial.setdefault(codebooks, self._audio_type(self._decoder, fewer, self._name))
        return self._partial[codebooks]

    def of(self, tokens: Tokens, spec: ModelSpec) -> "Reconstruction":
        """What the same codec makes of other tokens. `spec` gives it a name of its own."""
        return Reconstruction(spec, self._decoder, tokens, self._name, silences=True)

    def excerpt(self, start: float, end: float, codebooks: int | None) -> "Reconstruction":
        """The audio between two times. Its number of codebooks is fixed from then on."""
        audio = self.audio(codebooks)
        part = copy.copy(self)
        part.whole = audio.between(start, end)  # type: ignore[assignment]
        part.track = audio.track
        part.codebooks = None
        part.is_windowed = True
        part.remark = f"first {counted(codebooks, 'codebook')}" if codebooks and audio is not self.whole else None
        return part


@dataclass(frozen=True, eq=False)
class Scene:
    title: str
    description: tuple[str, ...] = ()  # short phrases for its heading, such as its length
    clip: Clip | None = None
    row: Row | None = None
    extractions: tuple[Extraction, ...] = ()
    reconstructions: tuple[Reconstruction, ...] = ()
    warnings: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()  # of the parts that failed; the other parts are still shown
    length: float | None = None  # in seconds, given only for an excerpt

    @property
    def source(self) -> Audio | None:
        return self.clip.audio if self.clip else None

    @property
    def tracks(self) -> dict[str, Track]:
        """Every track, under the name "MODEL.TRACK" that it has in a track file."""
        return {f"{each.model}.{name}": track for each in self.extractions for name, track in each.tracks.items()}

    @property
    def duration(self) -> float:
        """A model's last frame may overhang its clip, and does not count. A row may really outlast its source."""
        ends = [track.end for track in self.tracks.values()] if (self.row and self.row.tracks) or not self.clip else []
        return self.length or max([self.clip.duration if self.clip else 0, *ends])

    def excerpt(self, start: float, end: float, codebooks: Mapping[int, int]) -> Self:
        """The scene between two times, moved to start at zero. `codebooks` is keyed by a reconstruction's index."""
        source = self.source.between(start, end) if self.source else None
        clip = replace(self.clip, audio=source, video=None) if self.clip and source and source.num_samples else None
        parts = [each.excerpt(start, end, codebooks.get(at)) for at, each in enumerate(self.reconstructions)]
        extractions = [
            replace(each, tracks={name: track.excerpt(start, end) for name, track in each.tracks.items()})
            for each in self.extractions
        ]
        description = self.description
        if end - start < self.duration - 1e-3:
            description += (f"showing {start:.2f}–{end:.2f} s",)
        return replace(
            self,
            description=description,
            clip=clip,
            extractions=tuple(extractions),
            reconstructions=tuple(each for each in parts if each.whole.num_samples),
            length=end - start,
        )

    def with_threshold(self, threshold: float | None) -> Self:
        """The scene with another threshold for each track of events. None keeps their own."""
        if threshold is None:
            return self
        return replace(self, extractions=tuple(_with_threshold(each, threshold) for each in self.extractions))

    def with_errors(self, *errors: str) -> Self:
        return replace(self, errors=self.errors + errors)

    def with_warnings(self, *warnings: str) -> Self:
        return replace(self, warnings=self.warnings + warnings)


def clip_scenes(
    clip: Clip,
    specs: Sequence[ModelSpec],
    runner: Runner,
    job: Job,
    prompts: Sequence[str] = (),
    earlier: Scene | None = None,
) -> Iterator[Scene]:
    """Yields the clip alone, then a fuller scene as each model finishes. Audio decoded for `earlier` is reused."""
    kept = earlier.reconstructions if earlier else ()
    scene = Scene(clip.name, tuple(clip.description()), clip, warnings=clip.warnings)
    yield scene
    for spec in specs:
        try:
            extraction = runner.extract(spec, clip, job, prompts)
            scene = replace(scene, extractions=(*scene.extractions, extraction))
            if spec.info.prompted and not prompts:
                scene = scene.with_warnings(f"{spec.name} has no prompts to score. Type some, one on each line.")
            if spec.info.decodes:
                track = extraction.tracks[decodable_track(extraction.tracks)]
                decoded = next((each for each in kept if each.track is track), None)
                decoded = decoded or Reconstruction(spec, runner.decoder(spec, job), track, clip.name)
                scene = replace(scene, reconstructions=(*scene.reconstructions, decoded))
        except InspectorError as error:
            scene = scene.with_errors(str(error))
        yield scene


def row_scenes(row: Row, codec: ModelSpec | None, runner: Runner, job: Job) -> Iterator[Scene]:
    """Yields the row's tokens at once, then adds its source, and then its decoded audio."""
    if not row.tracks:
        yield from _audio_row_scenes(row, codec, runner, job)
        return
    stored = Extraction(ROW, dict(row.tracks), {"row": row.index, "id": row.id})
    scene = Scene(
        _title(row),
        (f"{row.duration:.2f} s", counted(row.frames, "frame")),
        row=row,
        extractions=(stored,),
        warnings=row.warnings,
    )
    yield scene
    if row.source:
        try:
            clip = row.open_source(job)
            description = (*scene.description, f"source: {clip.description()[1]}")
            scene = replace(scene, clip=clip, description=description).with_warnings(*clip.warnings)
        except InspectorError as error:
            scene = scene.with_errors(f"The source cannot be opened. {error}")
        yield scene
    if codec and row.frames:
        try:
            row.check_playable()
            decoded = Reconstruction(codec, runner.decoder(codec, job), row.codes, row.name, row.on_invalid != "stop")
            rate = float(decoded.whole.output.frame_rate)
            scene = replace(scene, reconstructions=(decoded,))
            if abs(rate / row.codes.rate - 1) > 1e-3:
                scene = scene.with_warnings(
                    f"{codec.name} runs at {rate:g} frames a second, but the layout says {row.codes.rate:g}, so the "
                    "tokens do not line up with the sound. Correct the frame rate, or the codec."
                )
        except InspectorError as error:
            scene = scene.with_errors(str(error))
        yield scene


def _audio_row_scenes(row: Row, codec: ModelSpec | None, runner: Runner, job: Job) -> Iterator[Scene]:
    """A row with no codes is shown as a clip, which the codec encodes now."""
    blank = Scene(_title(row), row=row, warnings=row.warnings)
    if row.source is None:
        yield blank
        return
    try:
        clip = row.open_source(job)
    except InspectorError as error:
        yield blank.with_errors(f"The source cannot be opened. {error}")
        return
    warnings = (*row.warnings, *filter(None, [duration_fault(row.source, clip)]))
    # A span from the start of a longer file is no surprise here: its record says so.
    clip = replace(clip, warnings=tuple(each for each in clip.warnings if not each.startswith("The source ")))
    for scene in clip_scenes(clip, [codec] if codec else [], runner, job):
        yield replace(scene, title=blank.title, row=row, warnings=warnings + scene.warnings)


def _with_threshold(extraction: Extraction, threshold: float) -> Extraction:
    events = {
        name: replace(track, threshold=threshold)
        for name, track in extraction.tracks.items()
        if isinstance(track, Scores) and track.threshold is not None
    }
    settings, options = extraction.settings, extraction.settings.get("options", {})
    if events and "threshold" in options:  # a file must not give two thresholds
        settings = settings | {"options": options | {"threshold": threshold}}
    return replace(extraction, tracks=extraction.tracks | events, settings=settings)


def _title(row: Row) -> str:
    return row.name if row.id is None else f"{row.name} · {row.id}"
