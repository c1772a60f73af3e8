"""Excerpts as the page's playlist asks for them: a description, and then seconds of samples."""

from typing import Any

from fastapi import Response

from inspector.datasets.row_audio import Excerpt
from inspector.media.channels import for_speakers

KEPT = 32  # excerpts that stay open, for each map or search


def describe(excerpt: Excerpt) -> dict[str, Any]:
    return {"duration": excerpt.audio.duration, "codec": excerpt.codec and excerpt.codec.label}


def samples(excerpt: Excerpt, second: int, rate: int) -> Response:
    """Float32 [C, rate]."""
    values = for_speakers(excerpt.audio).resampled(rate).read(second * rate, (second + 1) * rate)
    return Response(values.tobytes(), media_type="application/octet-stream")
