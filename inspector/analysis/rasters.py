"""Pictures over time, such as a spectrogram, computed for the frames and at the resolution asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from inspector.analysis.mel import Mel
from inspector.analysis.projections import Heatmap, pooled
from inspector.media.audio import Audio

BLOCK_FRAMES = 1024

Pooling = Literal["mean", "max"]


@dataclass(frozen=True)
class Raster:
    frames: int
    rows: int
    read: Callable[[int, int], np.ndarray]  # frames [first, stop) as float32 [T, rows]
    pooling: Pooling = "mean"

    def shrunk(self, first: int, stop: int, stride: int) -> np.ndarray:
        """Frames [first, stop), with each `stride` of them pooled into one. It reads a block at a time."""
        block = stride * math.ceil(BLOCK_FRAMES / stride)
        parts = [np.zeros((0, self.rows), np.float32)]
        for start in range(first, stop, block):
            values = self.read(start, min(start + block, stop))
            if self.pooling == "max":
                parts.append(np.maximum.reduceat(values, np.arange(0, len(values), stride)))
            else:
                parts.append(pooled(values, stride))
        return np.concatenate(parts)


def array_raster(values: np.ndarray) -> Raster:
    return Raster(len(values), values.shape[1], lambda first, stop: values[first:stop].astype(np.float32))


def heatmap_raster(vectors: np.ndarray, layout: Heatmap) -> Raster:
    return Raster(len(vectors), len(layout.order), lambda first, stop: layout.standardised(vectors[first:stop]))


def mel_raster(mel: Mel) -> Raster:
    return Raster(len(mel), mel.bands, mel.read)


def waveform_raster(audio: Audio, hop: int) -> Raster:
    """Two rows for each channel: how far each frame's samples reach above zero, and how far below."""

    def read(first: int, stop: int) -> np.ndarray:
        samples = audio.read(first * hop, stop * hop).reshape(audio.channels, -1, hop)
        return np.stack([samples.max(axis=2), -samples.min(axis=2)], axis=1).reshape(-1, stop - first).T

    return Raster(math.ceil(audio.num_samples / hop), 2 * audio.channels, read, "max")
