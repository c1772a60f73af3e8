"""The figures that stand around the timeline."""

import base64
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, get_args

import numpy as np

from inspector.analysis.comparison import TimeSpan, delay_in, levels_of, overlap
from inspector.analysis.loudness import Normalization, gains
from inspector.analysis.projections import pca, pooled, self_similarity
from inspector.analysis.quality import quality
from inspector.analysis.token_stats import bitrate, column_stats
from inspector.media.audio import Audio
from inspector.models.decoding import DecodedAudio
from inspector.tracks import Scores, Tokens, Track
from inspector.ui.viewer.payload import SOURCE

MOST_POINTS = 3000
SIMILARITY_SIDE = 400


def summarise(track: Track) -> dict[str, Any]:
    if isinstance(track, Tokens):
        return {"bitrate": bitrate(track), "columns": [asdict(each) for each in column_stats(track)]}
    if isinstance(track, Scores):
        return {"ranking": track.ranking()}
    projection = pca(track.values)
    point_stride, cell_stride = (math.ceil(len(track) / most) for most in (MOST_POINTS, SIMILARITY_SIDE))
    cosines = self_similarity(pooled(track.values, cell_stride))
    return {
        "points": projection(pooled(track.values, point_stride)).tolist(),
        "pointStride": point_stride,
        "explained": projection.explained,
        "similarity": base64.b64encode(np.round((cosines + 1) * 127.5).clip(0, 255).astype(np.uint8)).decode(),
        "cellStride": cell_stride,
    }


def compare(sounds: Mapping[str, Audio], playhead: float) -> dict[str, Any]:
    """Gains for the player, and how each sound differs from the source, from what is decoded so far."""
    spans = [_available(audio, playhead) for audio in sounds.values()]
    levels = dict(zip(sounds, levels_of(list(sounds.values()), spans), strict=True))
    modes = {mode: gains(list(levels.values()), mode) for mode in get_args(Normalization)}
    shared, source = overlap(spans), sounds.get(SOURCE)
    measured: dict[str, Any] = {}
    for index, (name, audio) in enumerate(sounds.items()):
        measured[name] = {"gains": {mode: modes[mode][index] for mode in modes}, "lufs": levels[name].lufs}
        if source and audio is not source:
            delay = delay_in(source, audio, shared)
            measured[name] |= {"delay": delay and asdict(delay), "extra": audio.duration - source.duration}
    seconds = sum(stop - start for start, stop in shared)
    whole = seconds >= min(audio.duration for audio in sounds.values()) - 1e-6
    return {"sounds": measured, "seconds": seconds, "whole": whole}


def grade(source: Audio, decoded: Audio, track: Track | None) -> dict[str, Any]:
    """A codec's row in the comparison table."""
    bits = bitrate(track) if isinstance(track, Tokens) else None
    return {"rate": track and track.rate, "bitrate": bits, **asdict(quality(source, decoded))}


def _available(audio: Audio, playhead: float) -> list[TimeSpan]:
    if not isinstance(audio, DecodedAudio):
        return [(0, audio.duration)]
    sample = min(audio.sample_at(playhead), audio.num_samples - 1)
    audio.read(sample, sample + 1)  # so that all have at least one window in common
    return audio.decoded_spans()
