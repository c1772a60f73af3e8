import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import s3tokenizer
import safetensors.torch
import torch

import inspector
from inspector import InspectorError
from inspector.models.builtin.s3_tokenizer import build_network
from inspector.models.loading.weights import Weights
from tests.builders import wav
from tests.models.conftest import GOLDEN, close, expected, tracks_of


def speech(folder, case):
    if case.startswith("stereo"):
        return GOLDEN / folder / "stereo-44k.flac"
    samples = inspector.open_clip(GOLDEN / folder / "speech.flac").audio.read()[0]
    long = np.concatenate([samples * gain for gain in (1, 0.5, 1, 0.25, 0.125)])
    cases = {"short": samples, "tiny": samples[20000:20100], "long": long, "gap": np.r_[long, long][:872_000]}
    return wav(f"{case}.wav", cases.get(case, samples[:32_050]))


@pytest.mark.parametrize("layout", ["published", "prefixed"])
@pytest.mark.parametrize("case", ["short", "stereo", "long", "tiny"])
def test_whisper_vq_matches_upstream(layout, case, device):
    tracks = tracks_of(speech("whisper-vq", case), f"whisper-vq={GOLDEN}/whisper-vq/{layout}", device=device)
    close(tracks["tokens"].values[:, 0], expected("whisper-vq")[f"{case}.tokens"], 0)
    close(tracks["embeddings"].values, expected("whisper-vq")[f"{case}.hidden"], 2e-4)
    assert tracks["tokens"].rate == 12.5


def test_whisper_vq_refuses_another_architecture():
    config = Path(shutil.copytree(GOLDEN / "whisper-vq/published", "other")) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"pooling_type": "max"}))
    with pytest.raises(InspectorError, match="sets pooling_type"):
        inspector.run(speech("whisper-vq", "tiny"), "whisper-vq=other")


@pytest.mark.parametrize("file", ["s3gen.safetensors", "speech_tokenizer_v2.onnx"])
@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("short", {"digits": True}),
        ("unpadded", {}),
        ("padded", {"pad": True}),
        ("stereo_mean", {}),
        ("stereo_first", {"input": "cosyvoice"}),
        ("long", {}),
    ],
)
def test_s3_matches_upstream(file, case, options, device):
    tracks = tracks_of(speech("s3-v2", case), f"s3-tokenizer={GOLDEN}/s3-v2/{file}", device=device, **options)
    wanted = {key.partition(".")[2]: values for key, values in expected("s3-v2").items() if key.startswith(f"{case}.")}
    close(tracks["tokens"].values[:, 0], wanted["tokens"], 0)
    if "hidden" in wanted:
        close(tracks["embeddings"].values, wanted["hidden"], 5e-4)
    if "mel" in wanted:
        close(tracks["mel"].values.T, wanted["mel"], 5e-4)
    if "digits" in wanted:
        close(tracks["digits"].values, wanted["digits"], 0)


def test_s3_loses_no_ids_where_the_package_does(tiny):
    ids = tracks_of(speech("s3-v2", "gap"), tiny["s3-tokenizer"])["tokens"].values[:, 0]
    assert (len(ids), len(expected("s3-v2")["gap.tokens"])) == (1363, 1326)
    close(ids[:1313], expected("s3-v2")["gap.tokens"][:1313], 0)


def test_s3_max_len_cuts_the_finished_mel(tiny):
    result = inspector.run(speech("s3-v2", "short"), tiny["s3-tokenizer"], options={"max_len": 50})
    close(result.tracks["mel"].values.T, expected("s3-v2")["short.mel"][:, :200], 5e-4)
    assert len(result.tracks["tokens"]) == 50 and "cut at 2 s by max_len" in result.notes


@pytest.mark.parametrize(("variant", "rate"), [("v1", 50), ("v1-25hz", 25), ("v3", 25)])
def test_the_other_s3_variants_match_the_package(variant, rate, device):
    torch.manual_seed(0)
    shapes = {
        "encoder.conv1.weight": torch.empty(64),
        "encoder.blocks.1": None,
        "quantizer._codebook.embed": torch.empty(99),
    }
    network = build_network(variant, Weights(shapes, Path())).eval()
    if variant != "v3":
        network.quantizer._codebook.embed.normal_(0, 0.1)
    safetensors.torch.save_file(network.state_dict(), "weights.safetensors")
    path = speech("s3-v2", "long")
    mel = s3tokenizer.log_mel_spectrogram(torch.from_numpy(inspector.open_clip(path).audio.read()[0]))
    wanted = network.quantize(mel[None], torch.tensor([mel.shape[1]]))[0][0].numpy()
    tokens = tracks_of(path, "s3-tokenizer=weights.safetensors", device=device, variant=variant)["tokens"]
    assert (tokens.rate, len(tokens)) == (rate, len(wanted)) and len(set(wanted)) > 3
    assert (tokens.values[:, 0] == wanted).mean() > 0.995
