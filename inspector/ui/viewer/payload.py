"""A scene in the forms that the viewer asks for: a description in JSON, and arrays."""

import functools
from typing import NotRequired, TypedDict

import numpy as np

from inspector.analysis.mel import DIFFERENCE_DB, FLOOR_DB, SHOWN_DB, Mel
from inspector.analysis.rasters import mel_raster, waveform_raster
from inspector.datasets.metadata.field_names import TEXT_FIELDS
from inspector.datasets.metadata.records import as_shown
from inspector.datasets.row import Row
from inspector.errors import InspectorError
from inspector.media.audio import Audio
from inspector.media.channels import STEREO_VIEWS, channel_view, for_speakers
from inspector.scene import ROW, Reconstruction, Scene
from inspector.tracks import MAIN_TRACKS, Extraction, Regular, Tokens, Track
from inspector.ui.viewer.faults import FaultsDescription, describe_faults
from inspector.ui.viewer.pictures import Picture, PictureDescription
from inspector.ui.viewer.track_kinds import KindFields, shown_track
from inspector.ui.wording import all_for_page

SOURCE = "source"
EDITED = "edited"  # takes the place of a model's name for edited tokens, and ends the name of their sound
MEL_RANGE = (FLOOR_DB, FLOOR_DB + 255 / 2)  # each step of a byte is half a decibel


class TimeDescription(TypedDict):
    start: float
    rate: float


class TrackDescription(KindFields):
    index: int
    key: str  # "MODEL.TRACK", as in a track file
    model: str | None  # None for a row's own tracks
    name: str
    isMain: bool
    rate: float
    frames: int
    columns: int
    time: TimeDescription | None  # None if each frame has its own span
    picture: PictureDescription | None


class ModelDescription(TypedDict):
    name: str
    notes: list[str]


class CodecDescription(ModelDescription):
    label: str
    codebooks: int | None
    columns: int | None  # of its tokens; None if it decodes latents
    track: int | None  # the index of the track that it decodes
    isEdited: bool


class SoundDescription(TypedDict):
    name: str
    duration: float
    channels: int
    downmix: str | None
    waveform: PictureDescription
    mel: PictureDescription
    codec: CodecDescription | None  # None for the source


class AudioDescription(TypedDict):
    rate: int
    channels: list[str]
    channel: str
    time: TimeDescription
    frequencies: list[float]
    shownDb: tuple[float, float]
    differenceDb: float
    sounds: list[SoundDescription]


class VideoDescription(TypedDict):
    width: int
    height: int
    duration: float


class SceneDescription(TypedDict):
    revision: int
    subject: str  # the same for every scene of one clip or row
    title: str
    description: tuple[str, ...]
    row: int | None
    hasCodes: bool  # whether it is a row with codes of its own, which may not belong with its source
    fields: list[tuple[str, str]]
    duration: float
    warnings: tuple[str, ...]
    errors: tuple[str, ...]
    faults: FaultsDescription | None
    models: list[ModelDescription]
    video: VideoDescription | None
    audio: AudioDescription | None
    tracks: list[TrackDescription]
    saved: NotRequired[bool]  # true in a saved view


class ViewerPayload:
    """Sounds are named "source", "0" for the first reconstruction, and "0-4" for its first four codebooks."""

    def __init__(self, scene: Scene, revision: int) -> None:
        self.scene, self.revision = scene, revision
        self._tracks = list(scene.tracks.items())
        self._sounds = [str(index) for index in range(len(scene.reconstructions))]
        if scene.source is not None:
            self._sounds.insert(0, SOURCE)

    def track(self, index: int) -> Track:
        if index >= len(self._tracks):
            raise InspectorError(f"{self.scene.title}: has no track {index}. Reload the page.")
        return self._tracks[index][1]

    def track_values(self, index: int) -> np.ndarray:
        track = self.track(index)
        if isinstance(track, Tokens):
            return track.values.clip(-(2**31), 2**31 - 1).astype(np.int32)
        return track.values.astype(np.float32)

    def track_picture(self, index: int) -> Picture:
        picture = shown_track(self.track(index)).picture
        if picture is None:
            raise InspectorError(f"{self.scene.title}: track {index} has no picture. Reload the page.")
        return picture

    def sound(self, name: str) -> Audio:
        which, _, codebooks = name.partition("-")
        if which not in self._sounds or (codebooks and not codebooks.isdecimal()):
            raise InspectorError(f"{self.scene.title}: has no sound {name}. Reload the page.")
        if which == SOURCE and self.scene.source:
            return self.scene.source
        return self.scene.reconstructions[int(which)].audio(int(codebooks) if codebooks else None)

    def sound_picture(self, name: str, view: str) -> Picture:
        """All sounds are drawn at the first one's rate, so that their pictures can be subtracted."""
        audio, rate = self.sound(name), self.sound(self._sounds[0]).sample_rate
        if view != "waveform":
            return Picture(mel_raster(Mel(channel_view(audio, view).resampled(rate))), MEL_RANGE, audio, view)
        peak = self.scene.clip.peak if self.scene.clip and self.scene.clip.peak else 1
        heard = for_speakers(audio).resampled(rate)
        return Picture(waveform_raster(heard, Mel(heard).hop), (-peak, peak), audio, view)

    @functools.cached_property
    def description(self) -> SceneDescription:
        scene, clip, row = self.scene, self.scene.clip, self.scene.row
        video = clip.video if clip else None
        faults = describe_faults(row)
        listed = {each["message"] for each in faults["first"]} if faults else set()  # these have a panel of their own
        return {
            "revision": self.revision,
            "subject": clip.digest if clip and not row else scene.title,
            "title": scene.title,
            "description": scene.description,
            "row": row.index if row else None,
            "hasCodes": bool(row and row.tracks),
            "fields": _describe_fields(row) if row else [],
            "duration": scene.duration,
            "warnings": all_for_page(each for each in scene.warnings if each not in listed),
            "errors": all_for_page(scene.errors),
            "faults": faults,
            "models": [_describe_model(each) for each in scene.extractions if each.model != ROW],
            "video": {"width": video.width, "height": video.height, "duration": video.duration} if video else None,
            "audio": self._describe_audio() if self._sounds else None,
            "tracks": [self._describe_track(index) for index, (_, track) in enumerate(self._tracks) if len(track)],
        }

    def describe_codec(self, index: int) -> CodecDescription:
        return _describe_codec(self.scene.reconstructions[index], [track for _, track in self._tracks])

    def _describe_audio(self) -> AudioDescription:
        sounds = [self.sound(name) for name in self._sounds]
        mel = Mel(sounds[0])
        return {
            "rate": min(max(8000, *(each.sample_rate for each in sounds)), 192_000),  # what browsers can play
            "channels": list(STEREO_VIEWS) if any(for_speakers(each).channels > 1 for each in sounds) else ["mid"],
            "channel": self.scene.clip.best_channel if self.scene.clip else "mid",
            "time": _describe_time(mel.time),
            "frequencies": mel.frequencies.tolist(),
            "shownDb": SHOWN_DB,
            "differenceDb": DIFFERENCE_DB,
            "sounds": [self._describe_sound(name) for name in self._sounds],
        }

    def _describe_sound(self, name: str) -> SoundDescription:
        audio = self.sound(name)
        heard = for_speakers(audio).channels
        downmix = f"its {audio.channels} channels play as {'stereo' if heard == 2 else 'their mean'}"
        return {
            "name": name,
            "duration": audio.duration,
            "channels": heard,
            "downmix": downmix if heard < audio.channels else None,
            "waveform": self.sound_picture(name, "waveform").describe(),
            "mel": self.sound_picture(name, "mid").describe(),
            "codec": None if name == SOURCE else self.describe_codec(int(name)),
        }

    def _describe_track(self, index: int) -> TrackDescription:
        key, track = self._tracks[index]
        model, _, name = key.rpartition(".")
        shown, row = shown_track(track), self.scene.row
        return {
            **shown.fields,
            "index": index,
            "key": key,
            "model": None if model == ROW else model,
            "name": name,
            "isMain": track is row.codes if row and row.tracks else name in MAIN_TRACKS,
            "rate": track.rate,
            "frames": len(track),
            "columns": track.values.shape[1],
            "time": _describe_time(track.time) if isinstance(track.time, Regular) else None,
            "picture": shown.picture.describe() if shown.picture else None,
        }


def _describe_fields(row: Row) -> list[tuple[str, str]]:
    """Its words come first and its id last, as the page may show only the first line, under a title with the id."""
    fields = [(key, as_shown(value)) for key, value in row.fields.items()]
    return sorted(fields, key=lambda field: (field[0] not in TEXT_FIELDS, field[1] == row.id))


def _describe_time(time: Regular) -> TimeDescription:
    return {"start": float(time.start), "rate": float(time.rate)}


def _describe_model(extraction: Extraction) -> ModelDescription:
    device = extraction.settings.get("device")
    notes = [extraction.settings.get("checkpoint"), device and f"ran on {device.upper()}", *extraction.notes]
    return {"name": extraction.model, "notes": [note for note in notes if note]}


def _describe_codec(decoded: Reconstruction, tracks: list[Track]) -> CodecDescription:
    spec = decoded.spec
    whole = None if decoded.is_windowed else "decoded whole before it plays, as it declares no context_frames"
    notes = [note for note in (spec.info.caveat, whole, decoded.remark) if note]
    return {
        "name": spec.name,
        "label": spec.label,
        "notes": notes,
        "codebooks": decoded.codebooks,
        "columns": decoded.track.values.shape[1] if isinstance(decoded.track, Tokens) else None,
        "track": tracks.index(decoded.track) if decoded.track in tracks else None,
        "isEdited": spec.name.endswith(f" {EDITED}"),
    }
