"""The models whose published weights the tests download, against transformers used in the plain way."""

import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import soxr
import torch
import transformers

import inspector
from inspector import InspectorError
from inspector.jobs import UNWATCHED
from inspector.models.loading.download import fetch_checkpoint
from tests.builders import SPEECH, VIDEO, noise, wav
from tests.conftest import free_ports
from tests.models.conftest import spec_of

TINY_WHISPER = "whisper=openai/whisper-tiny"


def weights(model):
    try:
        return fetch_checkpoint(spec_of(model), UNWATCHED)
    except InspectorError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def speech():
    return soxr.resample(inspector.open_clip(SPEECH).audio.read()[0], 22050, 16000)


def words(tokens):
    return "".join(tokens.labels[id_] for id_, _ in itertools.groupby(tokens.values[:, 0])).split()


@pytest.mark.slow
def test_whisper_equals_transformers(speech):
    folder = weights("whisper")
    features = transformers.WhisperFeatureExtractor.from_pretrained(folder)
    inputs = features(speech, sampling_rate=16000, return_tensors="pt")
    with torch.inference_mode():
        expected = transformers.WhisperModel.from_pretrained(folder).encoder(inputs.input_features).last_hidden_state
    states = inspector.run(wav("a.wav", speech), "whisper", device="cpu").tracks["embeddings"]
    assert (len(states), states.rate) == (-(-len(speech) // 320), 50)
    np.testing.assert_allclose(states.values, expected[0, : len(states)], atol=1e-3)


@pytest.mark.slow
def test_whisper_runs_longer_clips_in_windows(speech):
    weights(TINY_WHISPER)
    options = {"options": {"layer": 2}}
    long = inspector.run(wav("a.wav", np.r_[np.zeros(30 * 16000), speech]), TINY_WHISPER, **options)
    short = inspector.run(wav("b.wav", speech), TINY_WHISPER, **options)
    np.testing.assert_allclose(long.tracks["embeddings"].values[1500:], short.tracks["embeddings"].values, atol=1e-3)
    assert "run in windows of 30 s" in long.notes


def test_wav2vec2_equals_transformers_and_spells_the_speech(speech):
    folder = weights("wav2vec2")
    features = transformers.Wav2Vec2FeatureExtractor.from_pretrained(folder)
    inputs = features(speech, sampling_rate=16000, return_tensors="pt")
    with torch.inference_mode():
        expected = transformers.Wav2Vec2ForCTC.from_pretrained(folder)(inputs.input_values, output_hidden_states=True)
    tracks = inspector.run(wav("a.wav", speech), "wav2vec2", options={"layer": 4}, device="cpu").tracks
    np.testing.assert_allclose(tracks["embeddings"].values, expected.hidden_states[4][0], atol=1e-3)
    np.testing.assert_array_equal(tracks["tokens"].values[:, 0], expected.logits[0].argmax(-1))
    assert {"EVERY", "SOUND", "STRING"} <= set(words(tracks["tokens"]))


@pytest.mark.slow
def test_wav2vec2_loses_no_word_or_frame_between_windows(speech):
    weights("wav2vec2")
    samples = np.r_[noise(16000 * 14)[0] / 300, speech]  # the first window ends at 18 s
    tokens = inspector.run(wav("a.wav", samples), "wav2vec2").tracks["tokens"]
    alone = inspector.run(wav("b.wav", speech), "wav2vec2", options={"layer": 4}).tracks["tokens"]
    assert len(tokens) == (len(samples) - 400) // 320 + 1
    assert words(tokens.frames(700, len(tokens))) == words(alone)
    assert len(inspector.run(wav("c.wav", noise(160)), "wav2vec2").tracks["tokens"]) == 1


def test_dinov2_equals_transformers_at_the_frames_own_times():
    folder, clip = weights("dinov2"), inspector.open_clip(VIDEO)
    track = inspector.run(clip, "dinov2", options={"fps": 0.5}, device="cpu").tracks["embeddings"]
    picture = next(clip.video.frames(clip.video.index_at(np.array([2.0]))))
    inputs = transformers.AutoImageProcessor.from_pretrained(folder)(picture, return_tensors="pt")
    with torch.inference_mode():
        expected = transformers.Dinov2Model.from_pretrained(folder)(**inputs).pooler_output[0]
    np.testing.assert_allclose(track.values[1], expected, atol=1e-3)
    assert (*track.times[1], track.end) == pytest.approx((2, 4, clip.video.duration))
    with pytest.raises(InspectorError, match="needs a video"):
        inspector.run(SPEECH, "dinov2")


def test_a_checkpoint_with_missing_weights_never_runs():
    shutil.copytree(weights("dinov2"), "holed")
    tensors = safetensors.numpy.load_file("holed/model.safetensors")
    del tensors["layernorm.weight"]
    safetensors.numpy.save_file(tensors, "holed/model.safetensors")
    with pytest.raises(InspectorError, match=r"lacks .*layernorm\.weight"):
        inspector.run(VIDEO, "dinov2=holed")


@pytest.mark.slow
def test_with_no_network_a_cached_model_runs_and_another_says_how_to_supply_it(tmp_path):
    repository = weights(TINY_WHISPER).parents[1]
    Path("hub").mkdir()
    Path("hub", repository.name).symlink_to(repository)
    offline = os.environ | {
        "HF_ENDPOINT": f"http://127.0.0.1:{free_ports(1)[0]}",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
    }
    command = [sys.executable, "-m", "inspector", "run", SPEECH, "-m", "wav2vec2", "-m", TINY_WHISPER]
    result = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "whisper.embeddings [380, 384] at 50 Hz\n")
    assert "cannot be reached" in result.stderr and "wav2vec2=FOLDER" in result.stderr


@pytest.mark.gpu
@pytest.mark.parametrize(("model", "clip"), [("whisper", SPEECH), ("wav2vec2", SPEECH), ("dinov2", VIDEO)])
def test_the_gpu_agrees_with_the_cpu(model, clip):
    if not (torch.cuda.is_available() or torch.backends.mps.is_available()):
        pytest.skip("No CUDA or MPS device.")
    weights(model)
    gpu, cpu = (inspector.run(clip, model, device=device) for device in ("auto", "cpu"))
    assert gpu.settings["device"] != "cpu"
    a, b = (torch.tensor(each.tracks["embeddings"].values) for each in (gpu, cpu))
    assert torch.cosine_similarity(a, b).min() > 0.9999
