"""What a store's metadata and codec say of its shape. It decides only between shapes that all fit the bytes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from inspector.datasets.metadata.field_names import FieldNames
from inspector.datasets.metadata.metadata import Metadata
from inspector.jobs import Job

USUAL_FRAME_RATES = (12.5, 25, 50, 75, 44_100 / 512)


@dataclass(frozen=True)
class Hints:
    metadata: Metadata
    field_names: FieldNames
    job: Job
    frame_rate: float | None = None  # if it is stated, or a codec's

    def count(self) -> int:
        return self.metadata.count(self.job)

    def rate_of(self, frames: Sequence[int]) -> float | None:
        """The frames a second at which most of the first rows are as long as their records say, if there is one."""
        pairs = []
        for count, record in zip(frames, self.metadata.first(len(frames)), strict=False):
            with suppress(TypeError, ValueError):
                seconds = float(record.find(self.field_names.options.duration_field or "duration"))
                if count and seconds > 0:
                    pairs.append((count, seconds))
        if not pairs:
            return None
        counts, durations = np.array(pairs).T
        rate = float(np.median(counts / durations))
        return rate if np.mean(abs(counts - rate * durations) <= 1 + 0.05 * counts) > 0.6 else None

    def confirms(self, frames: Sequence[int]) -> bool:
        """Whether rows of these lengths have their records' durations at the known frame rate."""
        return self.frame_rate is not None and self._is_at(frames, [self.frame_rate], 0.1)

    def favours(self, frames: Sequence[int]) -> bool:
        """The same for any usual frame rate."""
        return self._is_at(frames, USUAL_FRAME_RATES, 0.03)

    def _is_at(self, frames: Sequence[int], rates: Sequence[float], tolerance: float) -> bool:
        found = self.rate_of(frames)
        return found is not None and any(abs(found / rate - 1) < tolerance for rate in rates)
