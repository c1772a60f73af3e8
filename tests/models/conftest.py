import functools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
import transformers

import inspector
from inspector.models.specs import resolve_model
from inspector.settings import Settings

GOLDEN = Path(__file__).parents[1] / "golden"
PROMPTS = ["a dog barking", "people shouting while a robot walks through a hall", "rain"]
CHECKPOINTS = {
    "dac": "dac-mono/weights.pth",
    "dac-vae": "dac-vae/weights.pth",
    "mert": "mert/95m",
    "musicfm": "musicfm",
    "pe-a-frame": "pe-a-frame",
    "pe-av": "pe-av",
    "s3-tokenizer": "s3-v2/s3gen.safetensors",
    "whisper-vq": "whisper-vq/published",
}


GPUS = [name for name in ("cuda", "mps") if getattr(torch, name).is_available()]


@pytest.fixture(params=["cpu", *(pytest.param(name, marks=pytest.mark.gpu) for name in GPUS)])
def device(request):
    """Each device that is present. In float32, all are held to the same tolerances."""
    return request.param


@functools.cache
def expected(folder):
    return safetensors.numpy.load_file(GOLDEN / folder / "expected.safetensors")


def spec_of(model, **options):
    return resolve_model(model, Settings()).with_options(options)


def tracks_of(clip, model, prompts=(), device="cpu", **options):
    return inspector.run(clip, model, options=options, prompts=prompts, device=device).tracks


def close(actual, wanted, tolerance):
    np.testing.assert_allclose(actual, wanted, rtol=0, atol=tolerance)
    assert np.shape(actual) == np.shape(wanted)


def _save_codec(kind, config, folder):
    torch.manual_seed(0)
    network = kind(config)
    for name, tensor in network.state_dict().items():  # codebooks start as zeros, and attention as nearly nothing
        if name.endswith((".embed", ".embed_sum", "layer_scale.scale")):
            tensor.normal_(0, 0.3)
    network.save_pretrained(folder)


def _save_clap(folder):
    torch.manual_seed(0)
    audio = {"patch_embeds_hidden_size": 8, "hidden_size": 64, "depths": [1] * 4, "num_attention_heads": [1] * 4}
    text = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    text["vocab_size"] = json.loads((GOLDEN / "pe-av/config.json").read_text())["text_config"]["vocab_size"]
    config = transformers.ClapConfig(text_config=text, audio_config=audio, projection_dim=8)
    transformers.ClapModel(config).save_pretrained(folder)
    transformers.ClapFeatureExtractor(truncation="rand_trunc").save_pretrained(folder)
    for file in (GOLDEN / "pe-av").glob("tokenizer*.json"):
        shutil.copy(file, folder)


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """A tiny checkpoint of each model whose published weights the tests do not download."""
    folder = tmp_path_factory.mktemp("tiny")
    sizes = {"num_filters": 2, "hidden_size": 16, "codebook_size": 64, "codebook_dim": 16}
    _save_codec(transformers.EncodecModel, transformers.EncodecConfig(**sizes), folder / "encodec")
    sizes |= {"num_hidden_layers": 2, "intermediate_size": 16, "upsample_groups": 16, "sliding_window": 10}
    sizes |= {"vector_quantization_hidden_dimension": 16, "num_attention_heads": 2, "num_key_value_heads": 2}
    _save_codec(transformers.MimiModel, transformers.MimiConfig(**sizes, head_dim=8), folder / "mimi")
    _save_clap(folder / "clap")
    return {name: GOLDEN / path for name, path in CHECKPOINTS.items()} | {each.name: each for each in folder.iterdir()}


@pytest.fixture(scope="session")
def tiny(checkpoints):
    return {name: f"{name}={path}" for name, path in checkpoints.items()}
