"""What holds for every model."""

import math
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

import inspector
from inspector import InspectorError, Tokens
from inspector.jobs import Job
from inspector.media.clip import Clip
from inspector.models.builtin.whisper_vq import WhisperVq
from inspector.models.runtime.runner import Runner
from inspector.settings import Compute
from tests.builders import SPEECH, noise, tape
from tests.models.conftest import CHECKPOINTS, GPUS, close, spec_of

NAMES = [*CHECKPOINTS, "encodec", "mimi", "clap"]
CPU = Runner(Compute(device="cpu"))


def frames_at_25_hz(samples, in_last_window):
    """For windows of 1 s at 24 kHz. `in_last_window` counts the frames of one that is not full."""
    seconds, rest = divmod(samples, 24000)
    return 25 * seconds + (max(1, math.ceil(in_last_window(rest))) if rest else 0)


# Name, options, sample rate, where windows meet in samples, and the frames that upstream gives for n samples.
COUNTS = [
    ("whisper-vq", {}, 16000, [480_000], lambda n: math.ceil(n / 1280)),
    ("s3-tokenizer", {}, 16000, [480_000, 52 * 16000, 56 * 16000], lambda n: max(1, math.ceil(n // 160 / 4))),
    ("mert", {"window": 1}, 24000, [24_000, 48_000], lambda n: max(1, (n - 400) // 320 + 1)),
    ("mert", {"window": 1, "rate": 25}, 24000, [24_000], lambda n: frames_at_25_hz(n, lambda r: (r - 80) // 320 / 3)),
    ("musicfm", {"window": 1}, 24000, [24_000], lambda n: frames_at_25_hz(n, lambda r: r // 240 / 4)),
    ("dac", {}, 44100, [881 * 512], lambda n: math.ceil(n / 512)),
    ("dac-vae", {}, 48000, [266 * 1920], lambda n: math.ceil(n / 1920)),
    ("encodec", {}, 24000, [720_000], lambda n: math.ceil(n / 320)),
    ("mimi", {}, 24000, [960_000], lambda n: math.ceil(n / 1920)),
    ("pe-a-frame", {}, 48000, [1_440_000], lambda n: math.ceil(n / 1920)),
    ("pe-av", {"window": 1}, 48000, [48_000, 96_000], lambda n: math.ceil(n / 1920)),
]


def clip_of(length, rate=16000, seed=0):
    return Clip("noise", f"{length}-{rate}-{seed}", tape(noise(length, seed=seed), rate), None)


def main_track(result):
    return result.tracks.get("embeddings") or result.tracks["tokens"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options", "rate", "edges", "frames"), COUNTS)
@settings(max_examples=8)
@given(edge=st.integers(0, 2), offset=st.sampled_from([-1, 0, 1, 79, 80, 160, 399, 400]) | st.integers(-2000, 2000))
@example(edge=None, offset=0)
@example(edge=0, offset=1)
def test_frame_counts_are_right_from_10_ms_and_around_window_edges(
    tiny, name, options, rate, edges, frames, edge, offset
):
    length = rate // 100 if edge is None else edges[edge % len(edges)] + offset
    (result,) = CPU.extract_all(spec_of(tiny[name], **options), [clip_of(length, rate)])
    track = main_track(result)
    assert len(track) == frames(length)
    assert track.time.start == 0 and track.end == pytest.approx(length / rate, abs=1.3 / track.rate)


@pytest.mark.parametrize("name", NAMES)
def test_a_result_does_not_depend_on_its_batch(tiny, name):
    clips = [clip_of(length, seed=length) for length in (16000, 15333, 16500, 4000)] + [clip_of(16000)]
    alone = CPU.extract_all(spec_of(tiny[name]), clips)
    together = Runner(Compute(device="cpu", batch_size=4)).extract_all(spec_of(tiny[name]), clips)
    for one, other in zip(alone, together, strict=True):
        for key, track in one.tracks.items():
            if isinstance(track, Tokens):
                assert (track.values == other.tracks[key].values).mean() > 0.98
            else:
                close(other.tracks[key].values, track.values, 1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_every_model_runs_in_bfloat16(tiny, name, device):
    spec, clip = spec_of(tiny[name]), clip_of(8000)
    runner = Runner(Compute(dtype="bfloat16", device=device))
    exact, other = (main_track(each.extract(spec, clip, prompts=["rain"])) for each in (CPU, runner))
    assert (other.values.dtype, other.values.shape) == (exact.values.dtype, exact.values.shape)
    if isinstance(exact, Tokens):
        assert (exact.values[:, 0] == other.values[:, 0]).mean() > 0.5
    else:
        assert np.corrcoef(exact.values.ravel(), other.values.ravel())[0, 1] > 0.95
        assert (exact.values != other.values).any()
    if spec.info.decodes:
        track = runner.extract(spec, clip).tracks.get("tokens", other)
        assert inspector.decode(track, tiny[name], device=device, dtype="bfloat16").read().any()


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("gpu", GPUS)
def test_in_float32_a_gpu_gives_the_tracks_of_the_cpu_in_batches_too(tiny, name, gpu):
    spec, clips = spec_of(tiny[name]), [clip_of(length, seed=length) for length in (48000, 47000, 48000, 9000)]
    results = (runner.extract_all(spec, clips) for runner in (CPU, Runner(Compute(device=gpu))))
    for exact, other in zip(*results, strict=True):
        for key, track in exact.tracks.items():
            if isinstance(track, Tokens):
                assert (track.values == other.tracks[key].values).mean() > 0.98
            else:
                close(other.tracks[key].values, track.values, 5e-4)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fault", ["missing", "misshapen"])
def test_a_faulty_checkpoint_is_refused_by_the_name_of_its_key(checkpoints, name, fault):
    original = checkpoints[name]
    folder = Path(shutil.copytree(original if original.is_dir() else original.parent, "copy"))
    file = folder / original.name
    if original.is_dir():
        (file,) = [it for it in folder.iterdir() if it.stem in ("model", "pytorch_model", "pretrained_msd")]
    content = safetensors.torch.load_file(file) if file.suffix == ".safetensors" else torch.load(file)
    tensors = content.get("state_dict", content)
    not_loaded = ("flow.", "mel2wav.", "speaker_encoder.")
    key = min(key for key in tensors if key.endswith(".bias") and not key.startswith(not_loaded))
    tensors[key] = torch.zeros(777)
    if fault == "missing":
        del tensors[key]
    file.unlink()
    save = safetensors.torch.save_file if file.suffix == ".safetensors" else torch.save
    save(content, file)
    with pytest.raises(InspectorError, match=".".join(key.split(".")[-2:])):
        inspector.run(SPEECH, f"{name}={file if original.is_file() else folder}")


def test_a_checkpoint_that_would_run_as_something_else_is_refused(checkpoints):
    shutil.copytree(checkpoints["clap"], "wordless", ignore=shutil.ignore_patterns("tokenizer*"))
    shutil.copy("wordless/model.safetensors", "wordless/tuned.safetensors")
    config = Path(shutil.copytree(checkpoints["encodec"], "shallow")) / "config.json"
    config.write_text(config.read_text().replace('"num_lstm_layers": 2', '"num_lstm_layers": 1'))
    onnx = checkpoints["s3-tokenizer"].with_name("speech_tokenizer_v2.onnx")
    for model, options, reason in [
        ("clap=wordless", {}, "no tokenizer.json"),
        ("clap=wordless/tuned.safetensors", {}, "not the file that would be read"),
        ("encodec=shallow", {}, "has the unknown .*_l1"),
        (f"pe-a-frame={checkpoints['pe-av']}", {}, "holds a pe_audio_video model"),
        (f"s3-tokenizer={onnx}", {"variant": "v3"}, "holds the v2 tokenizer"),
        (f"dac={checkpoints['dac-vae']}", {}, "is a DAC-VAE"),
    ]:
        with pytest.raises(InspectorError, match=reason):
            inspector.run(SPEECH, model, options=options)


def test_layers_share_one_copy_of_the_weights_and_a_changed_config_is_noticed(checkpoints):
    stats = Path(shutil.copytree(checkpoints["musicfm"], "copy")) / "msd_stats.json"
    runner, steps, model = Runner(), [], "musicfm=copy/pretrained_msd.pt"
    job = Job(lambda doing, _: steps.append(doing))
    first, other = (runner.extract(spec_of(model, layer=layer), clip_of(4000), job) for layer in (1, 2))
    assert steps.count("Loading musicfm") == 1 and (main_track(first).values != main_track(other).values).any()
    stats.write_text('{"melspec_2048_mean": 0, "melspec_2048_std": 5}')
    again = runner.extract(spec_of(model, layer=1), clip_of(4000))
    assert (main_track(first).values != main_track(again).values).any()


def test_code_in_a_checkpoint_is_never_run():
    class Payload:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    torch.save({"state_dict": Payload()}, "pickle.pth")
    with zipfile.ZipFile("package.pth", "w") as archive:
        archive.writestr("weights/.data/extern_modules", "1")
    for file, reason in [("pickle.pth", "more than tensors"), ("package.pth", "archive of code")]:
        with pytest.raises(InspectorError, match=reason):
            inspector.run(SPEECH, f"dac={file}")
    assert not Path("ran").exists()


def test_models_load_once_and_the_least_recently_used_is_evicted(tiny):
    runner, steps = Runner(Compute(model_memory_gb=0.001)), []  # room for two of these
    job = Job(lambda doing, _: steps.append(doing))
    counts = []
    for layer in (12, 11, 12, 10, 12, 11):
        runner.extract_all(spec_of(tiny["mert"], layer=layer), [clip_of(999)], job)
        counts.append(steps.count("Loading mert"))
    assert counts == [1, 2, 2, 3, 3, 4]


def test_out_of_memory_halves_the_batch_and_in_the_end_says_so(tiny, monkeypatch):
    run, sizes, room = WhisperVq.run, [], 2

    def limited(self, pieces):
        sizes.append(len(pieces))
        if len(pieces) > room:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return run(self, pieces)

    spec, clips = spec_of(tiny["whisper-vq"]), [clip_of(4000, seed=seed) for seed in range(12)]
    wanted = CPU.extract_all(spec, clips)
    monkeypatch.setattr(WhisperVq, "run", limited)
    runner = Runner(Compute(device="cpu", batch_size=8))
    for one, other in zip(wanted, runner.extract_all(spec, clips), strict=True):
        close(main_track(other).values, main_track(one).values, 1e-4)
    assert sizes[:2] == [8, 4] and max(sizes[2:]) <= 4 and sizes[-2:] == [2, 2]
    room = 0
    with pytest.raises(InspectorError, match="cpu is out of memory"):
        runner.extract_all(spec, clips)
