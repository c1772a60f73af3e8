"""A scene in the forms that the viewer asks for: a description in JSON, and arrays."""

import functools
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from inspector.analysis.mel import DIFFERENCE_DB, FLOOR_DB, SHOWN_DB, Mel
from inspector.analysis.projections import SHOWN_DEVIATIONS, Heatmap, heatmap
from inspector.analysis.rasters import Raster, array_raster, heatmap_raster, mel_raster, waveform_raster
from inspector.datasets.metadata.records import as_shown
from inspector.errors import InspectorError
from inspector.media.audio import Audio
from inspector.media.channels import STEREO_VIEWS, channel_view, for_speakers
from inspector.scene import ROW, Reconstruction, Scene
from inspector.tracks import Embeddings, Extraction, Regular, Scores, Tokens, Track

SOURCE = "source"
TILE_FRAMES = 256
OVERVIEW_COLUMNS = 32_768  # 4 MB of mel: all of a clip up to five minutes
MEL_RANGE = (FLOOR_DB, FLOOR_DB + 255 / 2)  # half a decibel a step

T = TypeVar("T")
_kept: WeakKeyDictionary[object, dict[str, Any]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Picture:
    """A raster for the page: a coarse overview that is sent whole, and exact tiles that are sent on demand."""

    raster: Raster
    limits: tuple[float, float]  # what 0 and 255 stand for in the overview
    owner: Audio | Track  # overviews are kept for as long as this is
    name: str = "picture"

    @property
    def stride(self) -> int:
        """A power of two, so that a tile is whole columns of the overview."""
        needed = max(1, self.raster.frames / OVERVIEW_COLUMNS)
        return min(TILE_FRAMES, 2 ** math.ceil(math.log2(needed)))

    def describe(self) -> dict[str, Any]:
        shape = {"frames": self.raster.frames, "rows": self.raster.rows, "pooling": self.raster.pooling}
        return shape | {"stride": self.stride, "limits": self.limits, "tileFrames": TILE_FRAMES}

    def overview(self, depth: int) -> np.ndarray:
        """Bytes [columns, rows], each column standing for `stride * 2**depth` frames."""
        return _keep(self.owner, f"{self.name} at {depth}", lambda: self._halved(depth) if depth else self._finest())

    def _finest(self) -> np.ndarray:
        low, high = self.limits
        values = self.raster.shrunk(0, self.raster.frames, self.stride)
        return ((values - low) * (255 / (high - low or 1)) + 0.5).clip(0, 255).astype(np.uint8)

    def _halved(self, times: int) -> np.ndarray:
        finest = replace(array_raster(self.overview(0)), pooling=self.raster.pooling)
        return finest.shrunk(0, finest.frames, 2**times).round().astype(np.uint8)

    def tile(self, index: int) -> np.ndarray:
        first = index * TILE_FRAMES
        return self.raster.shrunk(first, min(first + TILE_FRAMES, self.raster.frames), 1).astype(np.float32)


class ViewerPayload:
    """Sounds are named "source", "0" for the first reconstruction, and "0-4" for its first four codebooks."""

    def __init__(self, scene: Scene, revision: int) -> None:
        self.scene, self.revision = scene, revision
        self._tracks = list(scene.tracks.items())
        self._sounds = [SOURCE] * (scene.source is not None) + [str(i) for i in range(len(scene.reconstructions))]

    def track(self, index: int) -> Track:
        if index >= len(self._tracks):
            raise InspectorError(f"{self.scene.title}: has no track {index}. Reload the page.")
        return self._tracks[index][1]

    def track_values(self, index: int) -> np.ndarray:
        """Int32 ids, or float32."""
        values = self.track(index).values
        return (
            values.astype(np.float32) if values.dtype.kind == "f" else values.clip(-(2**31), 2**31 - 1).astype(np.int32)
        )

    def sound(self, name: str) -> Audio:
        which, _, codebooks = name.partition("-")
        if which not in self._sounds or not (codebooks or "0").isdecimal():
            raise InspectorError(f"{self.scene.title}: has no sound {name}. Reload the page.")
        if which == SOURCE and self.scene.source:
            return self.scene.source
        return self.scene.reconstructions[int(which)].audio(int(codebooks) if codebooks else None)

    def sound_picture(self, name: str, view: str) -> Picture:
        """All sounds are drawn at the first one's rate, so that their pictures can be subtracted."""
        audio, rate = self.sound(name), self.sound(self._sounds[0]).sample_rate
        if view != "waveform":
            return Picture(mel_raster(Mel(channel_view(audio, view).resampled(rate))), MEL_RANGE, audio, view)
        peak = (self.scene.clip.peak if self.scene.clip else 0) or 1
        heard = for_speakers(audio).resampled(rate)
        return Picture(waveform_raster(heard, Mel(heard).hop), (-peak, peak), audio, view)

    def track_picture(self, index: int) -> Picture:
        track = self.track(index)
        if isinstance(track, Embeddings):
            return Picture(heatmap_raster(track.values, _heatmap(track)), (-SHOWN_DEVIATIONS, SHOWN_DEVIATIONS), track)
        return Picture(array_raster(track.values), (float(track.values.min()), float(track.values.max())), track)

    @functools.cached_property
    def description(self) -> dict[str, Any]:
        scene, clip = self.scene, self.scene.clip
        video = clip.video if clip else None
        return {
            "revision": self.revision,
            "subject": scene.title if scene.row or not clip else clip.digest,
            "title": scene.title,
            "facts": scene.facts,
            "row": scene.row and scene.row.index,
            "fields": [[key, as_shown(value)] for key, value in scene.row.fields.items()] if scene.row else [],
            "duration": scene.duration,
            "warnings": scene.warnings,
            "errors": scene.errors,
            "models": [_describe_model(each) for each in scene.extractions if each.model != ROW],
            "video": video and {"width": video.width, "height": video.height, "duration": video.duration},
            "audio": self._describe_audio() if self._sounds else None,
            "tracks": [self._describe_track(index) for index, (_, track) in enumerate(self._tracks) if len(track)],
        }

    def _describe_audio(self) -> dict[str, Any]:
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

    def _describe_sound(self, name: str) -> dict[str, Any]:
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
            "codec": None if name == SOURCE else _describe_codec(self.scene.reconstructions[int(name)]),
        }

    def _describe_track(self, index: int) -> dict[str, Any]:
        key, track = self._tracks[index]
        model, _, name = key.rpartition(".")
        about: dict[str, Any] = {"index": index, "model": None if model == ROW else model, "name": name}
        about |= {
            "rate": track.rate,
            "kind": type(track).__name__,
            "frames": len(track),
            "columns": track.values.shape[1],
        }
        about["time"] = _describe_time(track.time) if isinstance(track.time, Regular) else None
        if isinstance(track, Tokens):
            return about | {"vocabulary": track.vocabulary, "labels": track.labels}
        if isinstance(track, Scores):
            return about | {"prompts": track.prompts, "threshold": track.threshold}
        about["picture"] = self.track_picture(index).describe()
        if isinstance(track, Embeddings):
            return about | {key: values.tolist() for key, values in asdict(_heatmap(track)).items()}
        return about | {"frequencies": getattr(track, "frequencies", None)}


def _keep(owner: object, name: str, compute: Callable[[], T]) -> T:
    """Computed once for as long as `owner` lives."""
    kept = _kept.setdefault(owner, {})
    if name not in kept:
        kept[name] = compute()
    return kept[name]


def _heatmap(track: Embeddings) -> Heatmap:
    return _keep(track, "heatmap", lambda: heatmap(track.values))


def _describe_time(time: Regular) -> dict[str, float]:
    return {"start": float(time.start), "rate": float(time.rate)}


def _describe_model(extraction: Extraction) -> dict[str, Any]:
    settings = extraction.settings
    notes = [settings["checkpoint"], f"ran on {settings['device'].upper()}", *extraction.notes]
    return {"name": extraction.model, "notes": list(filter(None, notes))}


def _describe_codec(decoded: Reconstruction) -> dict[str, Any]:
    spec = decoded.spec
    whole = None if decoded.is_windowed else "decoded whole before it plays, as it declares no context_frames"
    notes = list(filter(None, [spec.info.caveat, whole, decoded.remark]))
    return {"name": spec.name, "label": spec.label, "notes": notes, "codebooks": decoded.codebooks}
