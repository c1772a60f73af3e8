"""`inspector extract` on a folder of recordings: against a plain loop, on Ray, and at ten times the files."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import perf_counter, process_time, thread_time
from typing import Any
from unittest.mock import patch

import av
import numpy as np
import pyarrow.parquet as pq
import soxr
import torch
import transformers

from benchmarks.report import ratio
from inspector.extract.inputs import list_inputs
from inspector.extract.request import ExtractionRequest
from inspector.extract.run import extract
from inspector.extract.workers import Threads
from inspector.jobs import UNWATCHED
from inspector.models.runtime import feed
from inspector.models.runtime.batching import Batcher
from inspector.models.runtime.runner import Runner
from inspector.settings import LayoutOptions, Settings
from tests.loopback import isolated

RATE, HOP = 16_000, 320
MEMORY_GROWTH = 1.15  # at most, at ten times the files
STAGES = {"decoding and resampling": (feed, "prepared"), "model": (Batcher, "_run")}


def load(file: str) -> np.ndarray:
    with av.open(file) as container:
        stream, planar = container.streams.audio[0], av.AudioResampler("fltp")
        blocks = [each.to_ndarray() for frame in container.decode(stream) for each in planar.resample(frame)]
        return soxr.resample(np.hstack(blocks).mean(axis=0), stream.codec_context.sample_rate, RATE)


@torch.inference_mode()
def plain_loop(files: list[str], checkpoint: Path, output: Path) -> None:
    """One file at a time, in Inspector's windows: 20 s, of which 2 s at each inner edge are context."""
    network = transformers.Wav2Vec2ForCTC.from_pretrained(checkpoint).eval()
    features = transformers.Wav2Vec2FeatureExtractor.from_pretrained(checkpoint)
    for number, file in enumerate(files):
        samples, kept, ids = load(file), 0, []
        while kept < len(samples):
            start = max(0, kept - 2 * RATE)
            stop = min(start + 20 * RATE, len(samples))
            end = stop if stop == len(samples) else stop - 2 * RATE
            logits = network(features(samples[start:stop], sampling_rate=RATE, return_tensors="pt").input_values).logits
            ids.append(logits[0, (kept - start) // HOP : (end - start) // HOP].argmax(dim=1))
            kept = end
        np.save(output / f"{number}.npy", torch.cat(ids).numpy())


def timed(work: Callable[[], object]) -> np.ndarray:
    """Seconds on the clock, and of CPU."""
    start = np.array([perf_counter(), process_time()])
    work()
    return np.array([perf_counter(), process_time()]) - start


@contextmanager
def stage_times() -> Iterator[Counter[str]]:
    spent = Counter[str]()

    def counting(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start, result = thread_time(), function(*arguments)
            spent[stage] += thread_time() - start
            return result

        return call

    with ExitStack() as stack:
        for stage, (owner, name) in STAGES.items():
            stack.enter_context(patch.object(owner, name, counting(stage, getattr(owner, name))))
        yield spent


def against_a_loop(media: str, files: list[str], scratch: Path) -> bool:
    settings = Settings(device="cpu")
    request = ExtractionRequest(
        media, str(scratch / "ours"), ("wav2vec2",), settings=settings, tracks=("wav2vec2.tokens",)
    )
    checkpoint = Runner(settings).model(request.specs()[0]).setup.checkpoint  # downloads and imports are not timed
    baseline = timed(lambda: plain_loop(files, checkpoint, scratch))
    with stage_times() as spent:
        ours = timed(lambda: extract(request, Threads(), UNWATCHED))

    rows = pq.read_table(scratch / "ours/data.parquet")["wav2vec2_tokens"].to_pylist()
    pairs = [(np.ravel(row), np.load(scratch / f"{number}.npy")) for number, row in enumerate(rows)]
    same = [mine == theirs for mine, theirs in pairs if len(mine) == len(theirs)]
    # Inspector starts a video's sound at its first picture, and the loop does not.
    whole, frames = sum(map(np.all, same)), np.concatenate(same)
    assert len(rows) == len(files) and len(same) > 0.98 * len(files) and frames.mean() > 0.99
    met = ratio("`extract -m wav2vec2`, against a plain loop", baseline[0], ours[0], 1.5)
    ratio("The same, in CPU time", baseline[1], ours[1])
    shares = {stage: spent[stage] for stage in STAGES}
    shares["loading and writing"] = ours[1] - sum(shares.values())
    print(f"{whole} of {len(files)} files are equal, and {frames.mean():.3%} of ids.")
    print("CPU time:", ", ".join(f"{stage} {seconds / ours[1]:.1%}" for stage, seconds in shares.items()))
    return met


def command(manifest: Path, output: Path, on_ray: bool) -> tuple[float, float]:
    """Seconds, and the peak megabytes of a process that runs alone. `mel-codec` is fast, so overheads show."""
    line = [
        sys.executable,
        "-m",
        "inspector",
        "extract",
        manifest,
        "-m",
        "mel-codec",
        "--max-frames",
        "750",
        "-o",
        output,
    ]
    peak = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1).ru_maxrss)"
    )
    line = isolated(*line, "--ray", "local") if on_ray else line
    start = perf_counter()  # through a small process, as a child's peak starts at the size of its parent
    result = subprocess.run([sys.executable, "-c", peak, *line], stdout=subprocess.PIPE, check=True)
    return perf_counter() - start, int(result.stdout.split()[-1]) / 1e3


def at_scale(files: list[str], scratch: Path) -> bool:
    peaks = []
    for times in (1, 10):
        manifest, local, on_ray = (scratch / f"{times}{name}" for name in (".jsonl", "-local", "-ray"))
        manifest.write_text("".join(json.dumps({"path": file}) + "\n" for file in files * times))
        (seconds, megabytes), (ray_seconds, _) = command(manifest, local, False), command(manifest, on_ray, True)
        assert all((on_ray / file.name).read_bytes() == file.read_bytes() for file in local.iterdir())
        hours = json.loads((local / "layout.json").read_text())["made_by"]["seconds"] / 3600
        print(f"`mel-codec`, {hours:.2f} h: {seconds:.1f} s and {megabytes:.0f} MB; on Ray, {ray_seconds:.1f} s")
        peaks.append(megabytes)
    return peaks[1] < MEMORY_GROWTH * peaks[0]


def main(media: str) -> bool:
    files = [entry.source.location for entry in list_inputs(media, LayoutOptions(), UNWATCHED) if entry.source]
    with tempfile.TemporaryDirectory() as scratch:
        return all([against_a_loop(media, files, Path(scratch)), at_scale(files, Path(scratch))])


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
