"""A clip's tracks become rows, each with its record."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from inspector.datasets.listing import Entry
from inspector.datasets.metadata.records import fold
from inspector.datasets.metadata.spans import units_a_second
from inspector.extract.columns import StoredTrack, StoredTracks
from inspector.extract.plan import ExtractionPlan
from inspector.media.clip import Clip
from inspector.models.runtime.group import SLACK_FRAMES, Results
from inspector.tracks import Regular

SOURCE_FIELD = "s3_filepath"  # the reference layout's, for local paths too
ROUNDING_SECONDS = 0.01


@dataclass(frozen=True)
class OutputRow:
    id: str
    tracks: StoredTracks
    start: float  # seconds in the entry
    duration: float


def rows_of(plan: ExtractionPlan, entry: Entry, clip: Clip, results: Results) -> list[OutputRow]:
    """One row, or several if the clip is longer than --max-frames. Raises if the clip cannot be stored."""
    tracks = {column: column.of(results, clip.name) for column in plan.columns}
    for store in plan.stores:
        tracks = store.aligned(tracks, clip.name)
    lead = tracks[max(plan.stores[0].columns, key=lambda column: column.rate or 0)]
    max_frames = plan.request.stated.max_frames or len(lead)
    starts = [0.0, *lead.times[max_frames::max_frames, 0].tolist()] if len(lead) > max_frames else [0.0]
    reaches_the_end = starts[-1] < clip.duration < lead.end + SLACK_FRAMES / lead.rate
    spans = pairwise([*starts, clip.duration if reaches_the_end else lead.end])
    return [
        OutputRow(entry.name if len(starts) == 1 else f"{entry.name}#{index}", some, start, end - start)
        for index, (some, (start, end)) in enumerate(zip(_split(tracks, starts), spans, strict=True))
    ]


def record_of(plan: ExtractionPlan, dataset: str, entry: Entry, clip: Clip, row: OutputRow) -> dict[str, Any]:
    """The manifest's own fields, plus those that say where the row comes from."""
    assert entry.source is not None
    record, stated = dict(entry.fields), plan.request.stated
    is_whole = row.id == entry.id  # the clip was not split into several rows

    def key(name: str) -> str:
        """The record's own spelling of a field."""
        return name if name in record else next((own for own in record if fold(own) == fold(name)), name)

    if not is_whole or record.get(key(stated.id_field or "id")) in (None, ""):
        record[key(stated.id_field or "id")] = row.id
    if not is_whole:
        record.setdefault("clip_id", entry.id)
    record.setdefault(key("dataset"), dataset)
    if fold(stated.source_field or SOURCE_FIELD) != fold(SOURCE_FIELD) and (own := record.get(key(SOURCE_FIELD))):
        record.setdefault(f"manifest_{SOURCE_FIELD}", own)  # another field was read, so this one's value would be lost
    record[key(SOURCE_FIELD)] = entry.source.location
    offset, duration = key(stated.offset_field or "offset"), key(stated.duration_field or "duration")
    is_implied = offset not in record  # by a start and an end, which would not fit a part of the clip
    if row.start or is_implied or not entry.source.has_offset:
        record[offset] = _in_unit(offset, entry.source.offset + row.start)
    if abs(entry.source.duration - row.duration) > ROUNDING_SECONDS:
        record[duration] = _in_unit(duration, row.duration)
    elif duration not in record or (is_implied and entry.source.has_offset):
        record[duration] = _in_unit(duration, entry.source.duration)
    if clip.warnings:
        record["extract_warnings"] = list(clip.warnings)
    return record


def _in_unit(field: str, seconds: float) -> float:
    return round(seconds * units_a_second(field), 6)


def _split(tracks: StoredTracks, starts: list[float]) -> Iterator[StoredTracks]:
    if len(starts) == 1 and all(isinstance(it.time, Regular) and it.time.start >= 0 for it in tracks.values()):
        yield tracks  # the usual case, in which no frame is left out
        return
    edges: dict[StoredTrack, list[int]] = {
        column: [*np.searchsorted(track.times[:, 0], np.subtract(starts, 1e-6)).tolist(), len(track)]
        for column, track in tracks.items()
    }
    for index in range(len(starts)):
        yield {column: track.frames(*edges[column][index : index + 2]) for column, track in tracks.items()}
