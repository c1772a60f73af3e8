"""Decode what can be decoded: a frame with a bad id is silent."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from inspector.models.base import Decoder
from inspector.models.decoding import DecodedAudio
from inspector.tracks import Tokens, Track

FADE_SECONDS = 0.004  # outside each silence, so that it does not click


class SilencedAudio(DecodedAudio):
    """The decoder is given the last good id in place of a bad one, so that the frames around it sound right."""

    def __init__(self, load: Callable[[], Decoder], track: Track, name: str) -> None:
        self.silent_frames: np.ndarray = np.zeros(len(track), bool)
        patched = track
        if isinstance(track, Tokens):
            size = load().codebook_size
            bad = (replace(track, vocabulary=(size,) * len(track.vocabulary)) if size else track).out_of_range()
            bad |= track.values < 0
            latest_good = np.maximum.accumulate(np.where(bad, 0, np.arange(len(track))[:, None]), axis=0)
            patched = replace(track, values=np.take_along_axis(np.where(bad, 0, track.values), latest_good, axis=0))
            self.silent_frames = np.asarray(bad.any(axis=1))
        super().__init__(load, patched, name)
        self.track = track
        edges = np.flatnonzero(np.diff(self.silent_frames, prepend=False, append=False))
        self._silences = np.array([self._sample_of(frame) for frame in edges.tolist()], np.int64).reshape(-1, 2)

    def _read(self, start: int, stop: int) -> np.ndarray:
        samples = super()._read(start, stop)
        fade = max(1, self.sample_at(FADE_SECONDS))
        near = self._silences[(self._silences[:, 1] + fade > start) & (self._silences[:, 0] - fade < stop)]
        if not len(near):
            return samples
        gain = np.ones(samples.shape[1], np.float32)
        for first, end in near.tolist():
            at = np.arange(max(start, first - fade), min(start + len(gain), end + fade))
            gain[at - start] *= np.maximum(first - at, at - end + 1).clip(0, fade) / fade
        return samples * gain
