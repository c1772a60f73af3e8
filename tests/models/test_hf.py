"""`hf=CHECKPOINT`: each family against transformers on tiny random checkpoints, and on published weights."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as tf

import inspector
from inspector import InspectorError
from inspector.settings import NamedModel, Settings
from inspector.ui.model_catalog import ModelCatalog
from tests.builders import SPEECH, noise, wav
from tests.models.conftest import GOLDEN, close, tracks_of

VIDEO = GOLDEN / "pe-av/clip.mp4"
SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
WAVE = SMALL | {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
BERT = SMALL | {"output_hidden_size": 16}
PICTURE = SMALL | {"image_size": 32, "patch_size": 16}
TEXT = SMALL | {"vocab_size": 9, "bos_token_id": 1, "eos_token_id": 2}
CROP = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
SQUARE = {"size": {"height": 32, "width": 32}}
FSQ = SMALL | {"num_key_value_heads": 2, "head_dim": 8, "encoder_hidden_size": 2, "semantic_model_config": BERT}
FSQ |= {"hidden_size": 32, "head_dim": 16, "quantization_dim": 48}
DAC = {"encoder_hidden_size": 2, "decoder_hidden_size": 16, "hidden_size": 8}
VOCOS = {"decoder_hidden_size": 32, "decoder_intermediate_size": 16, "decoder_num_layers": 1}
JEPA = {"pred_hidden_size": 24, "pred_num_hidden_layers": 1, "pred_num_attention_heads": 2, "hidden_size": 24}

# The class, its config, and the class and the settings of what prepares its input.
FAMILIES = {
    "hubert": ("HubertModel", WAVE, "Wav2Vec2FeatureExtractor", {}),
    "wavlm": ("WavLMForCTC", WAVE, "Wav2Vec2FeatureExtractor", {"do_normalize": False}),
    "w2v-bert": ("Wav2Vec2BertModel", BERT, "SeamlessM4TFeatureExtractor", {}),
    "ast": ("ASTForAudioClassification", SMALL | {"max_length": 100}, "ASTFeatureExtractor", {"max_length": 100}),
    "xcodec": (
        "XcodecModel",
        {"acoustic_model_config": DAC, "semantic_model_config": WAVE},
        "DacFeatureExtractor",
        {"sampling_rate": 16_000, "hop_length": 320},
    ),
    "xcodec2": ("Xcodec2Model", FSQ, "Xcodec2FeatureExtractor", {}),
    "neucodec": ("NeuCodecModel", FSQ, "NeuCodecFeatureExtractor", {}),
    "wavtokenizer": (
        "WavTokenizerModel",
        VOCOS | {"num_filters": 2, "hidden_size": 8, "codebook_dim": 8},
        "WavTokenizerFeatureExtractor",
        {},
    ),
    "clip": ("CLIPModel", {"vision_config": PICTURE, "text_config": TEXT}, "CLIPImageProcessor", CROP),
    "clip-vision": ("CLIPVisionModelWithProjection", PICTURE, "CLIPImageProcessor", CROP),
    "siglip": ("SiglipModel", {"vision_config": PICTURE, "text_config": TEXT}, "SiglipImageProcessor", SQUARE),
    "videomae": ("VideoMAEForVideoClassification", PICTURE | {"num_frames": 4}, "VideoMAEImageProcessor", CROP),
    "vjepa2": ("VJEPA2Model", SMALL | JEPA | {"crop_size": 32, "frames_per_clip": 4}, "VJEPA2VideoProcessor", CROP),
    "mae": ("ViTMAEModel", PICTURE, "ViTImageProcessor", SQUARE),
    "bert": ("BertModel", TEXT, "Wav2Vec2FeatureExtractor", {}),
}


def save(family, folder=None, **changes):
    class_name, config, processor_name, settings = FAMILIES[family]
    kind = getattr(tf, class_name)
    torch.manual_seed(0)
    network = kind(kind.config_class(**config | changes)).eval().requires_grad_(False)
    if "codec" in family or family == "wavtokenizer":  # as they are made, these give one id for any audio
        for name, tensor in network.state_dict().items():
            if name.endswith(".embed"):
                tensor.normal_(0, 0.1)
            elif "bias" in name:
                tensor.zero_()
            elif name.endswith("original0"):  # the length of a weight-normed filter
                tensor.fill_(1.5)
            elif tensor.ndim > 1 and name.endswith("weight"):
                tensor.normal_(0, tensor[0].numel() ** -0.5)
    processor = getattr(tf, processor_name)(**settings)
    network.save_pretrained(folder or family)
    processor.save_pretrained(folder or family)
    return network, processor


def noise_file(samples, rate=16_000):
    path = wav("a.wav", noise(samples), rate)
    return path, inspector.open_clip(path).audio.read()[0]


def pictures_of(fps):
    video = inspector.open_clip(VIDEO).video
    return list(video.frames(video.index_at(np.arange(0, video.duration, 1 / fps))))


@pytest.mark.parametrize("family", ["hubert", "wavlm", "w2v-bert"])
def test_audio_encoders(family):
    network, features = save(family)
    path, samples = noise_file(40_123)
    inputs = features(samples, sampling_rate=16_000, return_tensors="pt")
    output = network.base_model(**inputs, output_hidden_states=True)
    track = tracks_of(path, f"hf={family}")["embeddings"]
    assert track.time.rate == 50
    close(track.values, output.last_hidden_state[0], 1e-4)
    close(tracks_of(path, f"hf={family}", layer=1)["embeddings"].values, output.hidden_states[1][0], 1e-4)
    assert len(tracks_of(path, f"hf={family}", window=1)["embeddings"]) == len(track)
    assert len(tracks_of(noise_file(160)[0], f"hf={family}")["embeddings"]) == 1


def test_a_spectrogram_transformer_gives_a_vector_for_each_window_that_it_hears():
    network, features = save("ast")
    path, samples = noise_file(40_000)
    track, heard = tracks_of(path, "hf=ast")["embeddings"], 99 * 160 + 400
    close(track.times[:, 0], np.arange(3) * heard / 16_000, 1e-9)
    inputs = features(np.split(samples, [heard, 2 * heard]), sampling_rate=16_000, return_tensors="pt")
    close(track.values, network.base_model(**inputs).pooler_output, 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "frame_rate", "vocabulary", "decoded_rate"),
    [
        ("xcodec", 50, (1024,) * 8, 16_000),
        ("xcodec2", 50, (65_536,), 16_000),
        ("neucodec", 50, (65_536,), 24_000),
        ("wavtokenizer", 40, (4096,), 24_000),
    ],
)
def test_codecs(family, frame_rate, vocabulary, decoded_rate):
    network, features = save(family)
    path, samples = noise_file(40_123, features.sampling_rate)
    inputs = features(samples, sampling_rate=features.sampling_rate, return_tensors="pt")
    codes = (network.encode(inputs["input_values"]) if family == "xcodec" else network.encode(**inputs)).audio_codes
    tokens = tracks_of(path, f"hf={family}")["tokens"]
    assert (tokens.rate, tokens.vocabulary) == (frame_rate, vocabulary) and len(codes[0, 0].unique()) > 3
    assert tokens.values.tolist() == codes[0].T.tolist()
    audio = inspector.decode(tokens, f"hf={family}", device="cpu")
    assert audio.sample_rate == decoded_rate
    close(audio.read(), network.decode(codes).audio_values[0], 1e-3)
    in_memory = inspector.decode(codes, network)
    assert in_memory.sample_rate == decoded_rate
    close(in_memory.read(), audio.read(), 1e-3)
    assert len(tracks_of(path, f"hf={family}", window=1)["tokens"]) == len(tokens)


@pytest.mark.parametrize("family", ["clip", "clip-vision", "siglip"])
def test_picture_encoders(family):
    network, processor = save(family)
    inputs = processor(pictures_of(4), return_tensors="pt")
    is_tower = family == "clip-vision"
    wanted = network(**inputs).image_embeds if is_tower else network.get_image_features(**inputs).pooler_output
    track = tracks_of(VIDEO, f"hf={family}")["embeddings"]
    close(track.values, wanted, 1e-4)
    close(track.times[:4, 0], [0, 0.25, 0.5, 0.75], 0.05)


@pytest.mark.parametrize("family", ["videomae", "vjepa2"])
def test_video_encoders(family):
    network, processor = save(family)
    pictures = pictures_of(3)
    assert len(pictures) in (6, 7)
    runs = [pictures[:4], (pictures[4:] + pictures[-1:] * 2)[:4]]
    wanted = network.base_model(**processor(runs, return_tensors="pt")).last_hidden_state.mean(1)
    track = tracks_of(VIDEO, f"hf={family}", fps=3)["embeddings"]
    close(track.values, wanted, 1e-4)
    close(track.times[:, 0], [0, 4 / 3], 0.05)


@pytest.mark.slow
def test_a_model_that_does_not_fit_is_refused_with_the_reason(checkpoints):
    def changed(name, file="config.json", **changes):
        path = Path(shutil.copytree("hubert", name)) / file
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    for family in ("hubert", "mae", "bert", "wavtokenizer"):
        save(family)
    save("wavlm", "adapted", add_adapter=True, output_hidden_size=16)
    changed("remote", architectures=["Theirs"], auto_map={"AutoModel": "theirs.Theirs"})
    Path("remote/theirs.py").write_text("open('ran', 'w')")
    changed("newer", architectures=["NextYearsModel"])
    changed("deeper", num_hidden_layers=3)
    shutil.copytree("hubert", "bare", ignore=shutil.ignore_patterns("preprocessor*"))
    tf.WavTokenizerFeatureExtractor(sampling_rate=16_000).save_pretrained("wavtokenizer")
    tf.EncodecFeatureExtractor().save_pretrained(shutil.copytree(checkpoints["encodec"], "chunked"))
    for folder, reason in {
        "remote": "remote code is never run",
        "newer": "is a NextYearsModel, which transformers .* does not have",
        "deeper": "lacks encoder.layers.2",
        "bare": "has no preprocessor_config.json",
        "bert": "is a BertModel, which does not take audio",
        "adapted": "its config states a frame for every 320 samples, but 16 times that gave 2 frames",
        "wavtokenizer": "its config states 24 kHz audio, but its feature extractor 16 kHz",
        "chunked": r"not \[batch, codebooks, frames\].* Try encodec=CHECKPOINT",
        "mae": "another result each time",
        "missing": "has no config.json",
    }.items():
        with pytest.raises(InspectorError, match=reason):
            inspector.run(VIDEO, f"hf={folder}")
    assert not Path("ran").exists()


def test_several_sit_side_by_side_and_a_visitor_cannot_add_one(cli):
    save("hubert", "run1/final")
    save("wavlm", "run2/final")
    save("wavtokenizer", "codec.v2")
    models = ["hf=run1/final", "hf=run2/final", "hf=codec.v2"]
    names, flags = ["hf-run1-final", "hf-run2-final", "hf-codec-v2"], [f"--model={model}" for model in models]
    path, _ = noise_file(16_000)
    sets = ["--set", "hf.window=9", "--set", "hf-run2-final.layer=1"]
    assert cli("run", path, *flags, *sets, "-o", "t.npz").returncode == 0
    results = inspector.load_tracks("t.npz")
    assert [each.model for each in results] == names
    assert [(it.settings["options"]["window"], it.settings["options"]["layer"]) for it in results[:2]] == [
        (9, None),
        (9, 1),
    ]
    assert cli("extract", path, *flags, "-o", "out").returncode == 0
    assert len(inspector.open_dataset("out")) == 1

    settings = Settings(models={"ours": NamedModel(model="hf", checkpoint="codec.v2")})
    catalog = ModelCatalog(settings, models, [], {})
    assert catalog.ticked == names and catalog.codec_named("ours").checkpoint == "codec.v2"
    for pick in (catalog.codec_named, lambda name: catalog.extractor_named(name, {})):
        with pytest.raises(InspectorError, match="no such"):
            pick("hf=./codec.v2")


@pytest.mark.slow
def test_a_published_picture_encoder():
    name = "google/vit-base-patch16-224"
    inputs = tf.AutoImageProcessor.from_pretrained(name)(pictures_of(1), return_tensors="pt")
    with torch.inference_mode():
        wanted = tf.AutoModel.from_pretrained(name)(**inputs).last_hidden_state[:, 0]
    close(tracks_of(VIDEO, f"hf={name}", fps=1)["embeddings"].values, wanted, 1e-3)


@pytest.mark.slow
@pytest.mark.published
@pytest.mark.skipif(not os.environ.get("INSPECTOR_TEST_PUBLISHED"), reason="Set INSPECTOR_TEST_PUBLISHED=1 to run it.")
def test_published_audio_models_equal_the_built_in_ones():
    clip = wav("a.wav", inspector.open_clip(SPEECH).audio.resampled(16_000).read(0, 32_000))
    for built_in, name in {"wav2vec2": "facebook/wav2vec2-base-960h", "whisper": "openai/whisper-tiny"}.items():
        generic, own = (tracks_of(clip, f"{model}={name}")["embeddings"] for model in ("hf", built_in))
        assert generic.time == own.time
        close(generic.values, own.values, 1e-3)
    generic, own = (tracks_of(clip, model, codebooks=8)["tokens"] for model in ("hf=kyutai/mimi", "mimi"))
    assert generic.time == own.time and generic.values.tolist() == own.values.tolist()
    close(*(inspector.decode(own, model).read() for model in ("hf=kyutai/mimi", "mimi")), 1e-3)
