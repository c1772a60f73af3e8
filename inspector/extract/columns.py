"""Which of the models' tracks a dataset keeps."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from inspector.errors import InspectorError
from inspector.models.centroids import SPARE_NAME
from inspector.models.runtime.group import ModelGroup, Results
from inspector.models.specs import ModelSpec
from inspector.tracks import Regular, Tokens, Track, decodable_track, main_track


@dataclass(frozen=True)
class StoredTrack:
    """One track of one model, as a trial clip showed it."""

    model: str
    track: str
    width: int
    rate: Fraction | None  # None if each frame has its own time
    holds_ids: bool
    vocabulary: int | None = None
    labels: tuple[str, ...] | None = None
    decodable: bool = False
    strides: tuple[int, ...] | None = None

    @property
    def name(self) -> str:
        return f"{self.model}.{self.track}"

    @property
    def field(self) -> str:
        """Its name in Parquet, where a dot would mean nesting."""
        return re.sub(r"\W", "_", self.name)

    def of(self, results: Results, clip_name: str) -> Track:
        track = results[self.model].get(self.track)
        if track is None or not len(track) or track.values.shape[1] != self.width:
            found = "nothing" if track is None else list(track.values.shape)
            raise InspectorError(f"{clip_name}: gave {found} for {self.name}, not [T, {self.width}]. Check the file.")
        return track


StoredTracks = dict[StoredTrack, Track]


def choose_columns(
    specs: Sequence[ModelSpec], asked: Sequence[str], models: ModelGroup, padded: bool
) -> list[StoredTrack]:
    wanted = [text.rpartition(".") for text in dict.fromkeys(asked)]
    for model, _, track in wanted:
        if model not in [spec.name for spec in specs]:
            raise InspectorError(f"--track {model}.{track}: names no model in use. Write {specs[0].name}.TRACK.")
    columns = []
    for spec in specs:
        tracks = models.trial(spec.name)
        for name in [track for model, _, track in wanted if model == spec.name] or _default_tracks(
            spec, tracks, padded
        ):
            if name not in tracks:
                raise InspectorError(f"{spec.name}: gives no track {name!r}. Choose from {', '.join(tracks)}.")
            columns.append(_column(spec, name, tracks))
    return columns


def _default_tracks(spec: ModelSpec, tracks: Mapping[str, Track], padded: bool) -> Sequence[str]:
    if spec.info.embeds and spec.options.get("centroids"):
        return [SPARE_NAME if SPARE_NAME in tracks else "tokens"]
    if spec.info.stored_tracks and not (padded and "tokens" in tracks):
        return [name for name in spec.info.stored_tracks if name in tracks]
    return [main_track(tracks)]


def _column(spec: ModelSpec, name: str, tracks: Mapping[str, Track]) -> StoredTrack:
    track = tracks[name]
    rate = track.time.rate if isinstance(track.time, Regular) else None
    decodable = spec.info.decodes and name == decodable_track(tracks)
    if not isinstance(track, Tokens):
        return StoredTrack(spec.name, name, track.values.shape[1], rate, False, decodable=decodable)
    sizes = [size for size in track.vocabulary if size]
    vocabulary = int(max(sizes)) if len(sizes) == len(track.vocabulary) else None
    return StoredTrack(
        spec.name, name, track.values.shape[1], rate, True, vocabulary, track.labels, decodable, track.strides
    )
