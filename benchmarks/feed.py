"""How fast `extract` could feed a GPU, and how well it would fill that GPU's batches. It needs no GPU.

python -m benchmarks.feed [FILES] [ROUNDS]
"""

import resource
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest.mock import patch

import av
import numpy as np
import pyarrow.parquet as pq
import soxr

from benchmarks.checkpoints import GOLDEN
from benchmarks.report import figure, ratio
from inspector.extract.allocator import share_one_heap
from inspector.extract.request import ExtractionRequest
from inspector.extract.run import extract
from inspector.extract.workers import Threads
from inspector.jobs import UNWATCHED
from inspector.media.clip import open_clip
from inspector.models.builtin.s3_tokenizer import S3Tokenizer
from inspector.models.builtin.whisper_mel import EDGE, HOP, log_mel
from inspector.models.runtime import batching
from inspector.models.windows import Piece
from inspector.settings import ASSETS, Settings
from inspector.tracks import Tokens, Track

FILE_RATE, MODEL_RATE = 24_000, 16_000
MODEL = f"s3-tokenizer={GOLDEN / 's3-v2/s3gen.safetensors'}"


def write_utterances(folder: Path, files: int) -> list[float]:
    """FLAC files of speech, 1.5 to 28 s long and 7 s on average. Returns their durations."""
    rng = np.random.default_rng(0)
    speech = open_clip(str(ASSETS / "examples" / "speech.flac")).audio.mean().resampled(FILE_RATE).read()[0]
    speech = np.resize((speech.clip(-1, 1) * 32767).astype(np.int16), 60 * FILE_RATE)
    lengths = (rng.lognormal(np.log(5.7), 0.65, files).clip(1.5, 28) * FILE_RATE).astype(int).tolist()
    folder.mkdir()
    for number, length in enumerate(lengths):
        start = rng.integers(30 * FILE_RATE)
        frame = av.AudioFrame.from_ndarray(speech[None, start : start + length], format="s16", layout="mono")
        frame.sample_rate = FILE_RATE
        with av.open(str(folder / f"{number:05d}.flac"), "w") as container:
            stream = container.add_stream("flac", FILE_RATE, layout="mono")
            container.mux([*stream.encode(frame), *stream.encode(None)])
    return [length / FILE_RATE for length in lengths]


def plain_loop(folder: Path) -> None:
    for file in sorted(folder.iterdir()):
        with av.open(str(file)) as container:
            samples = np.hstack([frame.to_ndarray() for frame in container.decode(audio=0)])
        soxr.resample(samples[0].astype(np.float32) / 32768, FILE_RATE, MODEL_RATE)


@contextmanager
def as_on_a_gpu(takes_mel: bool, batches: list[tuple[int, ...]]) -> Iterator[None]:
    """The shards, batches and threads are a GPU's, and the network costs nothing.

    `batches` gets the rows, the length and the samples of sound of each, and the rows that there was room for.
    """
    run_batch = batching.Batcher._run

    def run(model: S3Tokenizer, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        samples = model.staged(pieces)
        if takes_mel:
            log_mel(samples)
        ids = np.zeros(((samples.shape[1] - 2 * EDGE) // HOP // 4 + 1, 1), np.int32)
        return [{"tokens": Tokens(ids, model._time, (6561,))} for _ in pieces]

    def counted(batcher: batching.Batcher, batch: batching.Batch, clips: Any, staged: Any) -> Any:
        if clips[0].name != "a trial clip":
            batches.append((*staged.inputs.shape, sum(len(it.data) for it in staged), batcher.room(staged[0])))
        return run_batch(batcher, batch, clips, staged)

    with ExitStack() as stack:
        stack.enter_context(patch.object(batching, "is_accelerator", lambda _: True))
        stack.enter_context(patch.object(batching.Batcher, "_run", counted))
        stack.enter_context(patch.object(S3Tokenizer, "run", run))
        yield


def timed(work: Callable[[], object]) -> np.ndarray:
    """Seconds on the clock, and of CPU in this process and its children."""

    def now() -> np.ndarray:
        used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return np.array([perf_counter(), sum(each.ru_utime + each.ru_stime for each in used)])

    start = now()
    work()
    return now() - start


def main(files: int = 3600, rounds: int = 3) -> bool:
    share_one_heap()
    with tempfile.TemporaryDirectory() as scratch:
        media, outputs = Path(scratch, "speech"), (Path(scratch, str(number)) for number in count())
        seconds = write_utterances(media, files)
        batches: list[tuple[int, ...]] = []

        def ours(takes_mel: bool) -> None:
            output = next(outputs)
            batches.clear()
            with as_on_a_gpu(takes_mel, batches):
                request = ExtractionRequest(str(media), str(output), (MODEL,), settings=Settings(device="cpu"))
                extract(request, Threads(), UNWATCHED)
            ids = sum(map(len, pq.read_table(output / "data.parquet")["s3_tokenizer_tokens"]))
            assert abs(ids - 25 * sum(seconds)) < files

        sides = [partial(plain_loop, media), partial(ours, False), partial(ours, True)]
        loop, free, with_mel = np.min([[timed(side) for side in sides] for _ in range(rounds)], axis=0)

    name = f"`extract` on {sum(seconds) / 3600:.1f} h with a network that costs nothing"
    met = [ratio(f"{name}, against a loop that decodes and resamples", loop[0], free[0], 1.3)]
    ratio("The same, in CPU time", loop[1], free[1])
    ratio("The same on the clock, with the CPU taking the mel in the GPU's place", loop[0], with_mel[0])
    rows, length, sound, room = np.array(batches).T
    full, padding = (rows * length).sum() / (room * length).sum(), 1 - sound.sum() / (rows * length).sum()
    met.append(figure(f"A GPU's batches, of {rows.mean():.1f} utterances", f"{full:.1%} full", "80%", full >= 0.8))
    shapes = len(set(zip(rows, length, strict=True)))
    met.append(figure(f"Padding in them, with {shapes} shapes", f"{padding:.1%}", "under 10%", padding < 0.1))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
