"""An hour through tiny models: the frames are all there, and memory grows only with the result."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from inspector.media.audio import Audio
from inspector.media.clip import Clip
from inspector.models.runtime.runner import Runner
from inspector.models.specs import resolve_model
from inspector.settings import Compute, Settings
from tests.models.conftest import CHECKPOINTS, GOLDEN

NAMES = ("whisper-vq", "s3-tokenizer", "mert", "musicfm")
SLACK_MB = 100


class Chirps(Audio):
    def _read(self, start: int, stop: int) -> np.ndarray:
        return 0.3 * np.sin((np.arange(start, stop) % 20_011) ** 2 / 2e4)[None]


def measure(name: str) -> bool:
    runner, spec = Runner(Compute(device="cpu")), resolve_model(f"{name}={GOLDEN / CHECKPOINTS[name]}", Settings())
    peaks = []
    for seconds in (120, 3600):
        (result,) = runner.extract_all(spec, [Clip("chirps", "", Chirps(16000, 1, 16000 * seconds), None)])
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
    size = sum(track.values.nbytes for track in result.tracks.values()) / 1e6
    drift = max(abs(track.end - 3600) * track.rate for track in result.tracks.values())
    growth = peaks[1] - peaks[0]
    print(f"`{name}`: {growth:.0f} MB more than for 2 minutes, for a result of {size:.0f} MB; {drift:.0f} frames short")
    return drift < 1.01 and growth < 2 * size + SLACK_MB  # the parts, and the track that they are joined into


def main() -> bool:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh_processes:
        return all(list(fresh_processes.map(measure, NAMES)))


if __name__ == "__main__":
    sys.exit(not main())
