"""PE-AV and PE-A-Frame as Meta's own code saves them."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch
import transformers

from inspector import InspectorError
from inspector.models.base import Setup
from inspector.models.builtin import perception_meta
from inspector.models.loading.weights import Weights
from inspector.models.runtime.runner import Runner
from inspector.settings import Compute
from tests.models.conftest import GOLDEN, PROMPTS, close, spec_of, tracks_of
from tests.models.test_text_models import EVENTS, check_pe_av


@pytest.fixture(autouse=True)
def tiny_tower(monkeypatch):
    monkeypatch.setitem(perception_meta.TOWERS, "PE-Tiny-Test-336", ("vit_pe_core_large_patch14_336", 2))


def folder_of(name, old="", new=""):
    """A whole folder in Meta's layout, with one change to its config."""
    folder = Path(shutil.copytree(GOLDEN / f"{name}-meta", f"copy-{len(list(Path().iterdir()))}"))
    for file in (GOLDEN / name).glob("tokenizer*.json"):
        shutil.copy(file, folder)
    config = folder / "config.json"
    assert old in config.read_text()
    config.write_text(config.read_text().replace(old, new))
    return folder


@pytest.mark.parametrize(("case", "is_fixed"), [("clip16", "true"), ("clipall", "false")])
def test_pe_av_matches_metas_code(case, is_fixed):
    folder = folder_of("pe-av", '"fixed_len_video": true', f'"fixed_len_video": {is_fixed}')
    check_pe_av(tracks_of(GOLDEN / "pe-av/clip.mp4", f"pe-av={folder}", PROMPTS), case, 1e-4, 1e-3)


def test_pe_a_frame_gives_the_same_in_both_layouts(tiny):
    metas, usual = (
        tracks_of(EVENTS, it, PROMPTS) for it in (f"pe-a-frame={folder_of('pe-a-frame')}", tiny["pe-a-frame"])
    )
    for name in ("embeddings", "scores"):
        close(metas[name].values, usual[name].values, 1e-5)


@pytest.mark.parametrize("layer", [2, 5, None])
def test_the_text_layer_is_the_one_that_the_config_names(layer):
    folder = folder_of("pe-a-frame", '"nth_text_layer": 3', f'"nth_text_layer": {json.dumps(layer)}')
    config = transformers.ModernBertConfig(**json.loads((folder / "config.json").read_text())["text_model"])
    whole = transformers.ModernBertModel(config).eval()
    whole.load_state_dict(
        Weights(safetensors.torch.load_file(folder / "model.safetensors"), folder).under("text_model.")
    )
    text = transformers.AutoTokenizer.from_pretrained(folder)(PROMPTS, padding=True, return_tensors="pt")
    with torch.inference_mode():
        output = whole(**text, output_hidden_states=True)
        wanted = output.hidden_states[2] if layer == 2 else output.last_hidden_state
        close(Runner(Compute(device="cpu")).model(spec_of(f"pe-a-frame={folder}"))._text(PROMPTS), wanted[:, 0], 1e-4)


def test_what_cannot_be_built_is_refused():
    broken = folder_of("pe-a-frame")
    tensors = safetensors.torch.load_file(broken / "model.safetensors")
    del tensors["audio_model.data_proj.bias"]
    safetensors.torch.save_file(tensors, broken / "model.safetensors")
    for name, folder, reason in [
        ("pe-av", folder_of("pe-av", "PE-Tiny-Test-336", "PE-Lang-L14-448"), "unknown vision tower 'PE-Lang-L14-448'"),
        ("pe-av", folder_of("pe-av", '"output_dim": 32', '"output_dim": 64'), "output_dim of 64"),
        ("pe-av", folder_of("pe-a-frame"), "not the tensors of Meta's PE-AV"),
        ("pe-a-frame", folder_of("pe-av"), "not the tensors of Meta's PE-A-Frame"),
        ("pe-a-frame", broken, "lacks .*data_proj.bias"),
    ]:
        with pytest.raises(InspectorError, match=reason):
            tracks_of(EVENTS, f"{name}={folder}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "class_name", "load"),
    [
        ("pe-av", "PeAudioVideoModel", perception_meta.load_pe_av),
        ("pe-a-frame", "PeAudioFrameLevelModel", perception_meta.load_pe_a_frame),
    ],
)
def test_the_full_size_tensors_are_exactly_those_of_transformers(monkeypatch, name, class_name, load):
    folder = GOLDEN / f"{name}-meta"
    config, shapes = (json.loads((folder / f"full-size-{part}.json").read_text()) for part in ("config", "keys"))
    tensors = {key: torch.empty(shape, device="meta") for key, shape in shapes.items()}
    monkeypatch.setattr(perception_meta, "read_weights", lambda files: Weights(tensors, files[0]))
    monkeypatch.setattr(perception_meta, "load_converted", lambda *arguments: arguments)
    kind, converted, found, _ = load(getattr(transformers, class_name), config, Setup(name, folder, {}))
    with torch.device("meta"):
        wanted = kind(converted).state_dict()
    shared = ("_model.text_model.", "embedder.audio_encoder.", "embedder.video_encoder.")
    assert {key: it.shape for key, it in found.items()} == {
        key: it.shape for key, it in wanted.items() if not any(part in key for part in shared)
    }
