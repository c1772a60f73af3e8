"""Each network, built at the published sizes, takes exactly the published tensors. Nothing is allocated."""

import json

import pytest
import torch

from inspector.models.base import Setup
from inspector.models.builtin import dac, dac_vae, mert, musicfm, s3_tokenizer, whisper_vq
from inspector.models.loading.weights import Weights
from tests.models.conftest import GOLDEN, spec_of

MERT_SIZES = {
    "95m": {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12, "conv_dim": [512] * 7},
    "330m": {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16, "conv_dim": [512] * 7},
}


def read(path):
    return json.loads((GOLDEN / path).read_text())


def load(monkeypatch, module, name, folder, shapes, config=None, **options):
    """Loads the model as users do, but from tensors that have only a shape. Loading is strict."""
    tensors = {key: torch.empty(shape, device="meta") for key, shape in shapes.items()}
    extras = {"kwargs": {"sample_rate": 48000}}
    monkeypatch.setattr(module, "read_weights", lambda files: Weights(tensors, files[0], extras))
    if config:
        monkeypatch.setattr(module, "read_json", lambda _: config)
    spec = spec_of(name, **options)
    return spec.info.build(Setup(name, GOLDEN / folder, spec.options, "meta"))


def values_in(model):
    return sum(parameter.numel() for parameter in model.network.parameters())


@pytest.mark.parametrize(
    ("folder", "channels", "hop", "codebooks", "context"),
    [("dac-mono", 1, 512, (9, 1024), 10), ("dac-stereo", 2, 1920, (12, 2048), 11)],
)
def test_dac(monkeypatch, folder, channels, hop, codebooks, context):
    model = load(monkeypatch, dac, "dac", f"{folder}/weights.pth", read(f"{folder}/full-size-keys.json"))
    assert (model.input.channels, model.output(None).hop, model.context_frames) == (channels, hop, context)
    assert (model.codebooks, model.codebook_size) == codebooks


def test_dac_vae(monkeypatch):
    model = load(monkeypatch, dac_vae, "dac-vae", "dac-vae/weights.pth", read("dac-vae/full-size-keys.json"))
    assert (model.latent_width, model.output(None).frame_rate, model.context_frames) == (128, 25, 8)


@pytest.mark.parametrize(("size", "layers", "values"), [("95m", 12, 94_371_712), ("330m", 24, 315_428_992)])
def test_mert(monkeypatch, size, layers, values):
    config, shapes = read(f"mert/{size}/config.json") | MERT_SIZES[size], read(f"mert/{size}/full-size-keys.json")
    assert values_in(load(monkeypatch, mert, "mert", f"mert/{size}", shapes, config, layer=layers)) == values


def test_musicfm(monkeypatch):
    model = load(monkeypatch, musicfm, "musicfm", "musicfm", read("musicfm/full-size-keys.json"))
    config = model.network.conformer.config
    assert (config.hidden_size, config.num_attention_heads, config.num_hidden_layers) == (1024, 16, 12)


def test_whisper_vq(monkeypatch):
    shapes, config = read("whisper-vq/full-size-keys.json"), read("whisper-vq/full-size-config.json")
    model = load(monkeypatch, whisper_vq, "whisper-vq", "whisper-vq/published", shapes, config)
    assert values_in(model) == 343_599_360 - 375 * 1280  # less a position table that has no effect


@pytest.mark.parametrize(
    ("published", "variant", "vocabulary"),
    [
        ("speech_tokenizer_v1", "v1", 4096),
        ("speech_tokenizer_v1_25hz", "v1-25hz", 4096),
        ("speech_tokenizer_v2_25hz", "v2", 6561),
        ("speech_tokenizer_v3_25hz", "v3", 6561),
        ("chatterbox", "v2", 6561),
    ],
)
def test_s3_tokenizer(monkeypatch, published, variant, vocabulary):
    shapes = read("s3-v2/full-size-keys.json")[published]
    with torch.device("meta"):
        model = load(monkeypatch, s3_tokenizer, "s3-tokenizer", "s3-v2/s3gen.safetensors", shapes, variant=variant)
    assert (model.network.config.n_audio_head, model.network.config.n_codebook_size) == (20, vocabulary)
