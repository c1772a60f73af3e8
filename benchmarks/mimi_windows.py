"""How many of Mimi's ids equal those of one pass by transformers, for each `window`, on a minute of speech."""

import sys
from pathlib import Path

import numpy as np
import torch

from benchmarks.report import figure
from inspector.media.audio import AudioBuffer
from inspector.media.clip import Clip, open_clip
from inspector.media.containers import is_media
from inspector.models.runtime.runner import Runner
from inspector.models.specs import resolve_model
from inspector.settings import Compute, Settings

RATE, SECONDS, FRAME_RATE = 24000, 60, 12.5


def main(folder: Path) -> bool:
    files = sorted(file for file in folder.rglob("*") if is_media(file.name))
    parts = [open_clip(str(file)).audio.mean().resampled(RATE).read() for file in files]
    samples = np.concatenate(parts, axis=1)[:, : SECONDS * RATE]
    buffer = AudioBuffer(RATE, 1)
    buffer.write(0, samples)
    runner, spec = Runner(Compute(device="cpu", model_memory_gb=0.5)), resolve_model("mimi", Settings())
    with torch.inference_mode():
        wanted = runner.model(spec).network.encode(torch.from_numpy(samples)[None], num_quantizers=8).audio_codes[0]

    met = True
    for window in (40, 10, 0):
        (result,) = runner.extract_all(spec.with_options({"window": window}), [Clip("speech", "", buffer, None)])
        same = result.tracks["tokens"].values == wanted.T.numpy()  # [T, K]
        later = same[round(0.9 * window * FRAME_RATE) :]
        shares = f"{same.mean():.1%}; after the first window {later.mean():.1%}, of codebook 0 {later[:, 0].mean():.1%}"
        name = f"`mimi` with `window={window}`, ids equal to one pass"
        met &= figure(name, shares) if window else figure(name, f"{same.mean():.1%}", "100%", bool(same.all()))
    return met


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1])))
