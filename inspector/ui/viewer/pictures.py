"""Rasters as the page receives them: a coarse overview that is sent whole, and exact tiles that are sent on demand."""

import math
from dataclasses import dataclass, replace
from typing import TypedDict
from weakref import WeakKeyDictionary

import numpy as np

from inspector.analysis.rasters import Pooling, Raster, array_raster
from inspector.media.audio import Audio
from inspector.tracks import Track

TILE_FRAMES = 256
OVERVIEW_COLUMNS = 32_768  # 4 MB of mel, which holds every frame of a clip up to five minutes long

_overviews: WeakKeyDictionary[Audio | Track, dict[tuple[str, int], np.ndarray]] = WeakKeyDictionary()


class PictureDescription(TypedDict):
    frames: int
    rows: int
    pooling: Pooling
    stride: int
    limits: tuple[float, float]
    tileFrames: int


@dataclass(frozen=True)
class Picture:
    raster: Raster
    limits: tuple[float, float]  # the values that the bytes 0 and 255 stand for in the overview
    owner: Audio | Track  # overviews stay in memory for as long as this object does
    name: str = "picture"  # tells apart the pictures of one owner

    @property
    def stride(self) -> int:
        """Frames in a column of the overview. It is a power of two, so that a tile covers whole columns."""
        needed = max(1, self.raster.frames / OVERVIEW_COLUMNS)
        return min(TILE_FRAMES, 2 ** math.ceil(math.log2(needed)))

    def describe(self) -> PictureDescription:
        return {
            "frames": self.raster.frames,
            "rows": self.raster.rows,
            "pooling": self.raster.pooling,
            "stride": self.stride,
            "limits": self.limits,
            "tileFrames": TILE_FRAMES,
        }

    def overview(self, depth: int) -> np.ndarray:
        """Bytes [columns, rows], each column standing for `stride * 2**depth` frames."""
        kept = _overviews.setdefault(self.owner, {})
        if (self.name, depth) not in kept:
            kept[self.name, depth] = self._halved(depth) if depth else self._finest()
        return kept[self.name, depth]

    def tile(self, index: int) -> np.ndarray:
        first = index * TILE_FRAMES
        return self.raster.shrunk(first, min(first + TILE_FRAMES, self.raster.frames), 1).astype(np.float32)

    def _finest(self) -> np.ndarray:
        low, high = self.limits
        values = self.raster.shrunk(0, self.raster.frames, self.stride)
        return ((values - low) * (255 / (high - low or 1)) + 0.5).clip(0, 255).astype(np.uint8)

    def _halved(self, times: int) -> np.ndarray:
        finest = replace(array_raster(self.overview(0)), pooling=self.raster.pooling)
        return finest.shrunk(0, finest.frames, 2**times).round().astype(np.uint8)
