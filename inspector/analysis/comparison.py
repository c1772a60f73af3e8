"""How decoded audio differs from its source: in level and in time."""

import math
from collections.abc import Sequence

import numpy as np

from inspector.analysis.alignment import Delay, delay
from inspector.analysis.loudness import Level, loudness
from inspector.media.audio import Audio
from inspector.media.channels import for_speakers

TimeSpan = tuple[float, float]  # seconds

MOST_LEVEL_SECONDS = 300  # the audio must fit in memory while its loudness is measured
MOST_DELAY_SECONDS = 20


def levels_of(versions: Sequence[Audio], spans: Sequence[Sequence[TimeSpan]] | None = None) -> list[Level]:
    """Each version's peak, and its loudness over the time that all of them share.

    `spans` are the parts of each that may be read, so that nothing has to be decoded for this.
    """
    spans = spans or [[(0, audio.duration)] for audio in versions]
    shared = overlap(spans)
    return [Level(_loudness(audio, shared), _peak(audio, own)) for audio, own in zip(versions, spans, strict=True)]


def overlap(spans: Sequence[Sequence[TimeSpan]]) -> list[TimeSpan]:
    shared: list[TimeSpan] = [(0, math.inf)]
    for own in spans:
        shared = [(max(a, c), min(b, d)) for a, b in shared for c, d in own if max(a, c) < min(b, d)]
    return shared


def _loudness(audio: Audio, spans: Sequence[TimeSpan]) -> float | None:
    heard = for_speakers(audio)
    parts = [heard.read(0, 0)]
    room = heard.sample_at(MOST_LEVEL_SECONDS)
    for start, stop in spans:
        parts.append(heard.between(start, stop).cut(0, room).read())
        room -= parts[-1].shape[1]
    return loudness(np.hstack(parts), heard.sample_rate)


def _peak(audio: Audio, spans: Sequence[TimeSpan]) -> float:
    parts = (audio.between(start, stop) for start, stop in spans)
    return max((float(np.abs(block).max()) for part in parts for block in part.blocks()), default=0.0)


def delay_in(source: Audio, decoded: Audio, spans: Sequence[TimeSpan]) -> Delay | None:
    rate = min(source.sample_rate, decoded.sample_rate)
    start, stop = max(spans, key=lambda span: span[1] - span[0], default=(0, 0))
    stop = min(stop, start + MOST_DELAY_SECONDS)
    a, b = (for_speakers(audio.between(start, stop)).resampled(rate).read() for audio in (source, decoded))
    length = min(a.shape[1], b.shape[1])
    if np.abs(a.sum(axis=0)).sum() < 0.01 * np.abs(a).sum():  # the channels cancel each other, so use only the first
        a, b = a[:1], b[:1]
    return delay(a.mean(axis=0)[:length], b.mean(axis=0)[:length], rate)
