"""How far a job is, in hours of audio and time left."""

import time

from inspector.extract.resume import FrozenJob, Totals


def rough_time(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.1f} h"


def hours(seconds: float) -> str:
    return f"{seconds / 3600:,.{3 if seconds < 360 else 2}f} h"


class ProgressMeter:
    """What an earlier run did counts as done, but not towards the speed."""

    def __init__(self, frozen_job: FrozenJob, done: Totals) -> None:
        self._frozen_job, self._done = frozen_job, done
        self._began, self._share_before = time.monotonic(), self.share

    @property
    def share(self) -> float:
        frozen_job, done = self._frozen_job, self._done
        return min(1, done.work / frozen_job.work if frozen_job.work else done.files / frozen_job.files)

    @property
    def text(self) -> str:
        parts = [f"{hours(self._done.seconds)} done", f"{self._done.files:,} of {self._frozen_job.files:,} files"]
        if self._done.skipped:
            parts.append(f"{self._done.skipped:,} skipped")
        if gained := self.share - self._share_before:
            parts.append(f"{rough_time((time.monotonic() - self._began) * (1 - self.share) / gained)} left")
        return ", ".join(parts)
