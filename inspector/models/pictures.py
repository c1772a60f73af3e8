"""Cuts a video into pictures, for the models that look at it."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from inspector.errors import InspectorError
from inspector.media.clip import Clip
from inspector.models.windows import Piece


def sampled_pictures(clip: Clip, fps: float, model_name: str) -> Iterator[Piece]:
    """A piece is one frame, and lasts until the next one taken."""
    video = clip.video
    if video is None:
        raise InspectorError(f"{clip.name}: has no pictures, and {model_name} needs a video.")
    indices = np.unique(video.index_at(np.arange(0, video.duration, 1 / fps)))
    edges = [Fraction(seconds) for seconds in [*video.times[indices], video.duration]]
    for picture, start, end in zip(video.frames(indices), edges, edges[1:], strict=False):
        yield Piece(picture, start, (start, end))
