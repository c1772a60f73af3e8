"""Whisper's log-mel, which the speech tokenizers share. It is taken on the model's device, for a whole batch."""

import functools

import numpy as np
import torch

from inspector.analysis.mel import band_edges, filterbank
from inspector.models.layers.batches import is_padding

SAMPLE_RATE = 16_000
FFT_SIZE = 400
HOP = 160
BANDS = 128
EDGE = FFT_SIZE // 2  # samples that the first and last windows reach beyond the signal
RANGE = 8  # decades under the loudest value
FLOOR = -10  # log10 power
CPU_BLOCK_FRAMES = 1024  # at once, so that the spectrum stays in the cache

FREQUENCIES = tuple(band_edges(SAMPLE_RATE, BANDS)[1:-1].tolist())


def log_mel(samples: torch.Tensor, bands: int = BANDS) -> torch.Tensor:
    """[B, N + 2 * EDGE] to log10 power [B, bands, N // HOP]. In float32, whatever the model's precision."""
    window, filters = _tables(samples.device, bands)
    frames = samples.unfold(1, FFT_SIZE, HOP)[:, :-1]  # [B, T, FFT_SIZE]

    def of(block: torch.Tensor) -> torch.Tensor:
        spectrum = torch.fft.rfft(block * window)
        return (spectrum.real.square().addcmul_(spectrum.imag, spectrum.imag) @ filters).clamp_(10.0**FLOOR).log10_()

    with torch.autocast(samples.device.type, enabled=False):
        if samples.device.type != "cpu":
            return of(frames).mT
        blocks = [of(block) for clip in frames for block in clip.split(CPU_BLOCK_FRAMES)]
        return torch.cat(blocks).view(len(frames), -1, bands).mT


def normalised(mel: torch.Tensor, frames: torch.Tensor, loudest: torch.Tensor | None = None) -> torch.Tensor:
    """[B, bands, T] as the networks take it, with zeros after each clip's `frames`.

    `loudest` is [B]: the loudest value elsewhere in each clip, if this is only a window of it.
    """
    padding = is_padding(frames, mel.shape[2])
    peak = mel.amax(dim=1, keepdim=True).masked_fill_(padding, FLOOR).amax(dim=(1, 2))
    if loudest is not None:
        peak = torch.maximum(peak, loudest)
    return torch.maximum(mel, peak[:, None, None] - RANGE).add_(4).mul_(~padding / 4)


@functools.cache
def _tables(device: torch.device, bands: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The window, and filters [bins, bands] of unit area."""
    edges = band_edges(SAMPLE_RATE, bands)
    filters = filterbank(SAMPLE_RATE, FFT_SIZE, bands).T * 2 / (edges[2:] - edges[:-2])
    return torch.hann_window(FFT_SIZE).to(device), torch.from_numpy(np.ascontiguousarray(filters, np.float32)).to(
        device
    )
