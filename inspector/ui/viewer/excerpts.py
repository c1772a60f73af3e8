"""Excerpts as the page's playlist asks for them: a description, and then seconds of samples."""

from typing import TypedDict

from fastapi import Response

from inspector.datasets.row_audio import Excerpt
from inspector.media.channels import for_speakers
from inspector.ui.http import array_response

KEPT = 32  # excerpts that stay open, for each map or search


class ExcerptInfo(TypedDict):
    duration: float
    codec: str | None  # that decoded it


def describe(excerpt: Excerpt) -> ExcerptInfo:
    return {"duration": excerpt.audio.duration, "codec": excerpt.codec.label if excerpt.codec else None}


def samples(excerpt: Excerpt, second: int, rate: int) -> Response:
    """Float32 [C, rate]."""
    return array_response(for_speakers(excerpt.audio).resampled(rate).read(second * rate, (second + 1) * rate))
