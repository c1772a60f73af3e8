"""What the viewer is sent for each kind of track: its own fields, its picture, and the summary for its card."""

import base64
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Required, TypedDict
from weakref import WeakKeyDictionary

import numpy as np

from inspector.analysis.projections import SHOWN_DEVIATIONS, Heatmap, heatmap, pca, pooled, self_similarity
from inspector.analysis.rasters import array_raster, heatmap_raster
from inspector.analysis.token_stats import ColumnStats, bitrate, column_stats
from inspector.tracks import Embeddings, Scores, Spectrogram, Tokens, Track, unknown_kind
from inspector.ui.viewer.pictures import Picture

MOST_POINTS = 3000
SIMILARITY_SIDE = 400

_heatmaps: WeakKeyDictionary[Embeddings, Heatmap] = WeakKeyDictionary()


class KindFields(TypedDict, total=False):
    """Each kind fills in its own fields. `kind` chooses the lane, in widgets/viewer/timeline/lanes.js."""

    kind: Required[Literal["Tokens", "Scores", "Embeddings", "Spectrogram"]]
    vocabulary: tuple[int | None, ...]
    labels: tuple[str, ...] | None
    strides: tuple[int, ...] | None
    phase: int
    prompts: tuple[str, ...]
    threshold: float | None
    limits: tuple[float, float]  # of the scores' scale
    order: list[int]
    mean: list[float]
    spread: list[float]
    frequencies: tuple[float, ...]


class TokenSummary(TypedDict):
    bitrate: float | None
    columns: list[ColumnStats]


class ScoreSummary(TypedDict):
    ranking: list[tuple[str, float]]


class EmbeddingSummary(TypedDict):
    points: list[list[float]]  # the PCA trajectory
    pointStride: int  # frames in a point
    explained: tuple[float, float]
    similarity: str  # a square of bytes in base 64, where 0 is a cosine of -1 and 255 is a cosine of 1
    cellStride: int  # frames in a cell of that square


Summary = TokenSummary | ScoreSummary | EmbeddingSummary | None


@dataclass(frozen=True)
class ShownTrack:
    fields: KindFields
    summary: Callable[[], Summary]
    picture: Picture | None = None  # a track without one is sent as its values


def shown_track(track: Track) -> ShownTrack:
    if isinstance(track, Tokens):
        return ShownTrack(
            {
                "kind": "Tokens",
                "vocabulary": track.vocabulary,
                "labels": track.labels,
                "strides": track.strides,
                "phase": track.phase,
            },
            lambda: TokenSummary(bitrate=bitrate(track), columns=column_stats(track)),
        )
    if isinstance(track, Scores):
        reach = float(track.values.min(initial=0)), float(track.values.max(initial=0))
        scale = reach if track.threshold is None else (0, 1)
        return ShownTrack(
            {"kind": "Scores", "prompts": track.prompts, "threshold": track.threshold, "limits": scale},
            lambda: ScoreSummary(ranking=track.ranking()),
        )
    if isinstance(track, Embeddings):
        layout = _heatmap_of(track)
        order, mean, spread = layout.order.tolist(), layout.mean.tolist(), layout.spread.tolist()
        return ShownTrack(
            {"kind": "Embeddings", "order": order, "mean": mean, "spread": spread},
            lambda: _embedding_summary(track),
            Picture(heatmap_raster(track.values, layout), (-SHOWN_DEVIATIONS, SHOWN_DEVIATIONS), track),
        )
    if isinstance(track, Spectrogram):
        limits = float(track.values.min()), float(track.values.max())
        picture = Picture(array_raster(track.values), limits, track)
        return ShownTrack({"kind": "Spectrogram", "frequencies": track.frequencies}, lambda: None, picture)
    raise unknown_kind(track, "shown in the viewer")


def draw_like(part: Track, whole: Track) -> None:
    """Has an excerpt of embeddings drawn with the order and scale of the whole track's dimensions."""
    if isinstance(part, Embeddings) and isinstance(whole, Embeddings) and len(whole):
        _heatmaps[part] = _heatmap_of(whole)


def _heatmap_of(track: Embeddings) -> Heatmap:
    if track not in _heatmaps:
        _heatmaps[track] = heatmap(track.values)
    return _heatmaps[track]


def _embedding_summary(track: Embeddings) -> EmbeddingSummary:
    projection = pca(track.values)
    point_stride = math.ceil(len(track) / MOST_POINTS)
    cell_stride = math.ceil(len(track) / SIMILARITY_SIDE)
    cosines = self_similarity(pooled(track.values, cell_stride))
    return {
        "points": projection(pooled(track.values, point_stride)).tolist(),
        "pointStride": point_stride,
        "explained": projection.explained,
        "similarity": base64.b64encode(np.round((cosines + 1) * 127.5).clip(0, 255).astype(np.uint8)).decode(),
        "cellStride": cell_stride,
    }
