"""A codec's frame rate and codebook size, which a store of its codes does not record."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CodeFormat:
    frame_rate: float | None  # frames a second; None for a plug-in that declares no rate
    codebook_size: int | None = None  # None for latents, and for a plug-in that declares no size
