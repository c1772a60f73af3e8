"""How far a job is, in hours of audio and time left."""

import time

from inspector.extract.resume import FrozenJob, Totals


def length(seconds: float) -> str:
    return (
        f"{seconds:.0f} s"
        if seconds < 90
        else f"{seconds / 60:.0f} min"
        if seconds < 5400
        else f"{seconds / 3600:,.1f} h"
    )


def hours(seconds: float) -> str:
    return f"{seconds / 3600:,.{3 if seconds < 360 else 2}f} h"


class Progress:
    """What an earlier run did counts as done, but not towards the speed."""

    def __init__(self, frozen: FrozenJob, done: Totals) -> None:
        self._frozen, self._done = frozen, done
        self._began, self._share_before = time.monotonic(), self.share

    @property
    def share(self) -> float:
        frozen, done = self._frozen, self._done
        return min(1, done.work / frozen.work if frozen.work else done.files / frozen.files)

    @property
    def text(self) -> str:
        facts = [f"{hours(self._done.seconds)} done", f"{self._done.files:,} of {self._frozen.files:,} files"]
        facts += [f"{self._done.skipped:,} skipped"] * bool(self._done.skipped)
        if gained := self.share - self._share_before:
            facts.append(f"{length((time.monotonic() - self._began) * (1 - self.share) / gained)} left")
        return ", ".join(facts)
