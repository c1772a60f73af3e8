"""Times extraction and decoding on one GPU. `--tiny` only shows that it still runs, on any device."""

import argparse
import contextlib
import io
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch
import transformers

from benchmarks.decoding import random_tokens
from benchmarks.gpu import loops
from benchmarks.gpu.inputs import checkpoint, recordings
from benchmarks.report import figure, ratio
from inspector import cli
from inspector.extract import run
from inspector.models.builtin.dac_tuning import FUSED_SNAKE
from inspector.models.decoding import DecodedAudio
from inspector.models.devices import describe_device, inference, release_memory, resolve_device, usable_dtype
from inspector.models.precision import error_db
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec, resolve_model
from inspector.settings import Compute, Settings

# For each model: its plain loop, its recordings, the track that is kept, and the ratio to reach.
EXTRACTIONS = {
    "s3-tokenizer": (loops.s3, "speech", "tokens", 5),
    "whisper-vq": (loops.whisper_vq, "speech", "tokens", 1),
    "mimi": (loops.mimi, "speech", "tokens", 1),
    "dac": (loops.dac, "music", "tokens", 1),
    "dac-vae": (loops.dac_vae, "music", "embeddings", 1),
    "mert": (loops.mert, "music", "embeddings", 1),
    "musicfm": (loops.musicfm, "music", "embeddings", 1),
}
LEAST_BUSY = 0.8
LEAST_AGREEMENT = {"float32": 0.98, "tf32": 0.8, "float16": 0.8, "bfloat16": 0.5}  # the two sides round differently
ROW_SECONDS_ON_AN_H200 = 0.25


class Bench:
    def __init__(self, scratch: Path, device: str, precision: Any, tiny: bool) -> None:
        self.scratch, self.tiny = scratch, tiny
        self.device = "cuda:0" if device == "cuda" else device  # "cuda" would let `extract` use every GPU
        self.precision = usable_dtype(device, precision)
        # Skewed, as utterances are. With the copies, 1,200 files and 2.3 h.
        utterances = np.random.default_rng(0).lognormal(np.log(5.8), 0.65, 120).clip(1.5, 28).round(2).tolist()
        speech, music = (([1.5, 0.8], 1), ([1.0], 1)) if tiny else ((utterances, 10), ([150.0] * 2, 8))
        self.seconds = {"speech": sum(speech[0]) * speech[1], "music": sum(music[0]) * music[1]}
        recordings(scratch / "speech", "conversation.ogg", 24_000, 1, *speech)
        recordings(scratch / "music", "music.ogg", 48_000, 2, *music)

    def extraction(self, name: str) -> bool:
        make_loop, kind, track, target = EXTRACTIONS[name]
        weights, files = checkpoint(name, self.scratch, self.tiny), sorted((self.scratch / kind).iterdir())
        options = {"sample_rate": 48000} if name == "dac-vae" else {}
        spec = resolve_model(f"{name}={weights}", Settings()).with_options(options)
        theirs, ours = self.scratch / "loop", self.scratch / "ours"
        baseline, bare = self.plain_loop(make_loop, spec, files, theirs)
        self.tidy()

        flags = ["--track", f"{name}.{track}", *(f"--set={name}.{key}={value}" for key, value in options.items())]
        seconds, busy = self.extract(self.scratch / kind, "-m", f"{name}={weights}", "-o", ours, *flags)
        agreement = _agreement(ours, [theirs / f"{file.stem}.npy" for file in files])
        met = ratio(f"`extract -m {name}`, against a plain loop", baseline, seconds, None if self.tiny else target)
        speeds = f"{self.seconds[kind] / baseline:,.0f}×, {self.seconds[kind] / seconds:,.0f}× and {bare:,.0f}×"
        figure("The loop, Inspector and the bare network, in times real time", speeds)
        least = LEAST_AGREEMENT[self.precision]
        met &= figure("Output that is the same", f"{agreement:.2%}", f"{least:.0%}", agreement >= least)
        if busy is not None:
            has_target = target == 1 and not self.tiny  # the CPU's decoding is what limits `s3-tokenizer`
            met &= figure("The GPU is busy", f"{busy:.0%}", "80%" * has_target, busy >= LEAST_BUSY or not has_target)
        for folder in (theirs, ours):
            shutil.rmtree(folder)
        self.tidy()
        return met

    def plain_loop(self, make_loop: Any, spec: ModelSpec, files: list[Path], output: Path) -> tuple[float, float]:
        """The loop's seconds, and the bare network's speed on a batch of equal clips that are already on the device."""
        model: Any = Runner(Compute(device=self.device, dtype=self.precision)).model(spec)
        loop = make_loop(model.network, model.setup.checkpoint, self.device)
        output.mkdir()
        with inference(self.device, self.precision):
            waves = [loop.load(files[0], self.device)] * (1 if self.tiny else loop.files_at_once)
            bare = sum(map(len, waves)) / loop.rate / self.warm_seconds(lambda: loop.network(waves))
            return self.seconds_of(lambda: loop.run(files, output, self.device)), bare

    def extract(self, *arguments: object) -> tuple[float, float | None]:
        """Seconds from when the models are loaded until the dataset is whole, and the GPU's busy share of them."""
        make_plan, began, readings = run.make_plan, [], []
        with contextlib.ExitStack() as stack:

            def then_start(*given: Any) -> Any:
                plan = make_plan(*given)
                stack.enter_context(_watching(self.device, readings))
                began.append(perf_counter())
                return plan

            stack.enter_context(patch.object(run, "make_plan", then_start))
            stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
            status = cli.main(["extract", *map(str, arguments), "--device", self.device, "--precision", self.precision])
            assert status == 0, "`inspector extract` failed"
            seconds = perf_counter() - began[0]
        return seconds, float(np.mean(readings)) if readings else None

    def decoding(self) -> bool:
        runner, weights = Runner(Compute(device=self.device)), checkpoint("dac", self.scratch, self.tiny)
        load = runner.decoder(resolve_model(f"dac={weights}", Settings()))
        theirs = transformers.DacModel.from_pretrained(weights).to(self.device).eval()
        frames = (3 if self.tiny else 60) * 44100 // 512
        tokens = random_tokens(frames, theirs.config.n_codebooks, theirs.config.codebook_size)

        def by_transformers() -> np.ndarray:
            codes = torch.from_numpy(tokens.values.T)[None].to(self.device)
            return theirs.decode(audio_codes=codes).audio_values.cpu().numpy()

        with torch.inference_mode():  # at torch's defaults, which allow TF32 in convolutions
            baseline = self.warm_seconds(by_transformers)
        with inference(self.device, "float32"):
            exact = by_transformers()
        ours = self.warm_seconds(lambda: DecodedAudio(load, tokens, "codes").read())
        met = ratio("DAC decode, against transformers at its defaults", baseline, ours, None if self.tiny else 1.5)
        error = error_db(exact, DecodedAudio(load, tokens, "codes").read())
        met &= figure("Its error, against float32", f"{error:.0f} dB", "−60 dB", error <= -60)

        spec = resolve_model(f"dac={checkpoint('dac-stereo', self.scratch, self.tiny)}", Settings())
        load = runner.decoder(spec.with_options({"sample_rate": 48000}))
        row = random_tokens(75 if self.tiny else 6000, load().codebooks or 0, load().codebook_size or 0)
        whole = self.warm_seconds(lambda: DecodedAudio(load, row, "a row").decode_all())
        first = self.warm_seconds(lambda: DecodedAudio(load, row, "a row").read(0, 1))
        has_target = "H200" in describe_device(self.device) and not self.tiny
        is_met = whole <= ROW_SECONDS_ON_AN_H200 or not has_target
        met &= figure(f"A stereo row of {len(row) // 25} s", f"{whole * 1000:.0f} ms", "250 ms on an H200", is_met)
        figure("Its first sound", f"{first * 1000:.0f} ms")
        figure("The bare decoder, in times real time", f"{self.bare_decoder(load(), row.values[:1500]):,.0f}×")
        kernels = FUSED_SNAKE.wait()
        figure("Compiled Snake kernels, and those exact enough to encode", f"{len(kernels)} and {sum(kernels)}")
        return met

    def bare_decoder(self, model: Any, ids: np.ndarray) -> float:
        with model.running("tf32-convolutions"):
            stage = model.network.quantizer.quantizers[0]
            latents = stage.decode(torch.from_numpy(ids[:, 0])[None].to(self.device))
            return len(ids) / 25 / self.warm_seconds(lambda: model.network.decoder.model(latents))

    def seconds_of(self, work: Callable[[], object]) -> float:
        self.finish()
        start = perf_counter()
        work()
        self.finish()
        return perf_counter() - start

    def warm_seconds(self, work: Callable[[], object]) -> float:
        """The median of three, after enough runs for Snake to be compiled."""
        if self.tiny:
            return self.seconds_of(work)
        for _ in range(8):
            work()
        FUSED_SNAKE.wait()
        return float(np.median([self.seconds_of(work) for _ in range(3)]))

    def finish(self) -> None:
        if self.device.startswith("cuda"):
            torch.cuda.synchronize(self.device)
        elif self.device.startswith("mps"):
            torch.mps.synchronize()

    def tidy(self) -> None:
        if not self.tiny:
            FUSED_SNAKE.wait()  # so that no compile runs into the next measurement
            release_memory()


@contextlib.contextmanager
def _watching(device: str, readings: list[float]) -> Iterator[None]:
    """Adds the GPU's busy share, ten times a second, as nvidia-smi reports it."""
    if not (device.startswith("cuda") and shutil.which("nvidia-smi")):
        yield
        return
    gpu = f"--id=GPU-{torch.cuda.get_device_properties(device).uuid}"
    command = ["nvidia-smi", gpu, "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "-lms", "100"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            yield
        finally:
            watcher.terminate()
        readings += [int(line) / 100 for line in watcher.communicate()[0].splitlines() if line.strip().isdecimal()]


def _agreement(dataset: Path, files: Sequence[Path]) -> float:
    """The share of the first codebook's ids that are equal, or of vectors whose cosine is over 0.99."""
    table, same = pq.read_table(dataset / "data.parquet"), []
    (column,) = [name for name in table.column_names if name.endswith(("_tokens", "_embeddings"))]
    assert len(table) == len(files)
    for row, file in enumerate(files):
        wanted = np.load(file)
        values = pc.list_flatten(table[column][row : row + 1], recursive=True).to_numpy().reshape(len(wanted), -1)
        if wanted.dtype.kind == "f":
            cosines = torch.cosine_similarity(torch.tensor(values, dtype=torch.float32), torch.from_numpy(wanted))
            same.append(cosines.numpy() > 0.99)
        else:
            same.append(values[:, 0] == wanted.reshape(len(wanted), -1)[:, 0])
    return float(np.concatenate(same).mean())


def main(arguments: Sequence[str]) -> bool:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("only", nargs="*", help=f"some of {', '.join(EXTRACTIONS)} and decode; the default is all")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="float32", choices=list(LEAST_AGREEMENT), help="for both sides")
    parser.add_argument("--tiny", action="store_true", help="tiny networks and a few seconds of audio, with no targets")
    chosen = parser.parse_args(arguments)
    if unknown := set(chosen.only) - {*EXTRACTIONS, "decode"}:
        parser.error(f"there is no {', '.join(sorted(unknown))}")
    device = resolve_device(chosen.device)
    if device == "cpu" and not chosen.tiny:
        parser.error("no GPU can be used, and a CPU would take hours. Give --tiny to try it anyway")
    transformers.logging.disable_progress_bar()
    print(f"{describe_device(device)}, torch {torch.__version__}, {chosen.precision}\n")
    print("| Measurement | Baseline | Inspector | Ratio | Target |\n|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), device, chosen.precision, chosen.tiny)
        names = chosen.only or [*EXTRACTIONS, "decode"]
        results = [bench.decoding() if name == "decode" else bench.extraction(name) for name in names]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
