"""Mimi: its published weights against transformers, its windows, and what was stored before it had latents."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import inspector
from inspector import InspectorError
from inspector.analysis.quality import quality
from inspector.models.runtime.runner import Runner
from tests.builders import SPEECH, noise, wav
from tests.extract.test_resuming import stopped
from tests.models.conftest import close, spec_of
from tests.models.test_pretrained import weights

RATE = 24000


def one_pass(network, samples):
    """The ids [T, 8] and latents [T, D] that transformers gives."""
    with torch.inference_mode():
        latents = network.encoder(torch.from_numpy(samples)[None]).latents
        ids = network.encode(torch.from_numpy(samples)[None], num_quantizers=8).audio_codes
    return ids[0].T.numpy(), latents[0].T.numpy()


def run(samples, model, **options):
    return inspector.run(wav("a.wav", samples, RATE), model, options=options, device="cpu")


@pytest.fixture(scope="module")
def speech():
    return inspector.open_clip(SPEECH).audio.resampled(RATE).read()


@pytest.mark.slow
def test_the_published_weights_equal_transformers_and_are_intelligible(speech):
    network = transformers.MimiModel.from_pretrained(weights("mimi"))
    ids, latents = one_pass(network, speech)
    tracks = run(speech, "mimi").tracks
    np.testing.assert_array_equal(tracks["tokens"].values, ids)
    close(tracks["embeddings"].values, latents, 1e-3)
    assert (tracks["tokens"].rate, tracks["embeddings"].rate, latents.shape[1]) == (12.5, 12.5, 512)

    decoded = inspector.decode(tracks["tokens"], "mimi", device="cpu")
    with torch.inference_mode():
        close(decoded.read(), network.decode(torch.from_numpy(ids.T)[None]).audio_values[0].numpy(), 1e-3)
    assert quality(inspector.open_clip(SPEECH).audio, decoded).stoi > 0.85


def test_a_window_of_zero_equals_one_pass_in_bounded_pieces(checkpoints, tiny, speech, monkeypatch):
    monkeypatch.setattr("inspector.models.builtin.mimi.CONVOLVED_FRAMES", 7)
    monkeypatch.setattr("inspector.models.builtin.mimi.EXACT_WINDOW_FRAMES", 20)
    ids, latents = one_pass(transformers.MimiModel.from_pretrained(checkpoints["mimi"]), speech)
    whole, windowed = (run(speech, tiny["mimi"], window=seconds) for seconds in (0, 2))
    assert len(list(Runner().model(spec_of(tiny["mimi"], window=0)).cut(inspector.open_clip(SPEECH)))) > 1
    np.testing.assert_array_equal(whole.tracks["tokens"].values, ids)
    close(whole.tracks["embeddings"].values, latents, 1e-4 * latents.std())
    assert np.abs(windowed.tracks["embeddings"].values - latents).max() > 1e-2 * latents.std()
    assert (whole.notes, windowed.notes) == ((), ("run in windows of 2 s",))
    with pytest.raises(InspectorError, match=r"mimi\.window: is 0\.01 s.*0 for one pass"):
        run(speech, tiny["mimi"], window=0.01)


def test_the_default_ids_are_those_of_40_s_windows_with_4_s_of_context(checkpoints, tiny):
    network, samples = transformers.MimiModel.from_pretrained(checkpoints["mimi"]), noise(45 * RATE)
    first, second = (one_pass(network, part)[0] for part in (samples[:, : 40 * RATE], samples[:, 32 * RATE :]))
    np.testing.assert_array_equal(run(samples, tiny["mimi"]).tracks["tokens"].values, np.r_[first[:450], second[50:]])


def test_an_extraction_records_and_resumes_as_before_mimi_had_a_window(cli, tiny, monkeypatch):
    Path("clips").mkdir()
    for seed in range(2):
        wav(f"clips/{seed}.wav", noise(8000, seed=seed))
    command = ["extract", "clips", "-m", tiny["mimi"], "--shard-size", 1, "--workers", 1, "-o"]
    stopped(cli, monkeypatch, *command, "out")
    assert "mimi.window was null, and is now 0" in cli(*command, "out", "--set", "mimi.window=0").stderr
    assert "Resuming: 1 of 2" in cli(*command, "out", "--set", "mimi.window=40").stderr
    (made,) = json.loads(Path("out/layout.json").read_text())["made_by"]["models"]
    assert (made["track"], made["version"], made["options"]) == ("tokens", 1, {"codebooks": 8})


def test_a_store_made_in_one_pass_says_so_and_still_names_its_codec(cli):
    weights("mimi")
    Path("clips").mkdir()
    wav("clips/a.wav", noise(8000))
    cli("extract", "clips", "-m", "mimi", "--set", "mimi.window=0", "--workers", 1, "-o", "out")
    layout = json.loads(Path("out/layout.json").read_text())
    assert (layout["codec"], layout["made_by"]["models"][0]["options"]) == ("mimi", {"codebooks": 8, "window": 0})


def test_a_training_stream_gives_its_tokens_unless_asked_for_its_latents(tiny):
    features = {"plain": tiny["mimi"], "asked": {"model": tiny["mimi"], "track": "embeddings"}}
    (sample,) = inspector.FeatureDataset([noise(RATE)], features, sample_rate=RATE, device="cpu")
    assert (tuple(sample["plain"].shape), tuple(sample["asked"].shape)) == ((8, 13), (16, 13))
