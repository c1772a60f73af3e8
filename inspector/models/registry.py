"""The built-in models. Importing this loads neither torch nor any model."""

import importlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inspector.models.info import CodeFormat, ModelInfo, Option, Published

if TYPE_CHECKING:
    from inspector.models.base import Model, Setup

_RAN = "run with the published weights, and equal to transformers"
_MATCHED = "matched against the upstream code on a tiny random checkpoint; the published weights were not run"
_WRAPPED = "matched against transformers on a tiny random checkpoint; the published weights were not run"

_DAC = "https://github.com/descriptinc/descript-audio-codec/releases/download"
_S3 = "https://www.modelscope.cn/models/{}/resolve/master/speech_tokenizer_{}.onnx"

_TOKENIZER = (("tokenizer.json",), ("tokenizer_config.json",))

_LAST_LAYER = Option(
    None, "the hidden state: 0 is the first layer's input, and the default is the last", limits=(0, 9999), reloads=False
)
_LAYER_7 = Option(7, "the hidden state: 0 is the first layer's input", limits=(0, 9999))
_CENTROIDS = Option(None, "a .npy file [K, D] of k-means centroids, which adds their tokens", Path, reloads=False)
_SAMPLE_RATE = Option(
    None, "the rate, in place of any that the checkpoint states", limits=(8000, 192_000), for_visitors=False
)
_CODEBOOKS = Option(8, "how many codebooks to encode", limits=(1, 32))
_ALL_CODEBOOKS = Option(None, "how many codebooks to encode; the default is all", limits=(1, 99))


def _window(seconds: float, most: float, reloads: bool = True) -> Option:
    return Option(
        seconds, "the seconds that the model sees at once", float, limits=(1, most), reloads=reloads, unit="s"
    )


def _fps(rate: float) -> Option:
    return Option(rate, "frames to embed for each second of video", float, limits=(0.001, 1000))


def _variant(*choices: str) -> Option:
    return Option(choices[0], "which of the published models", str, choices)


def _builder(module: str, class_name: str) -> Callable[["Setup"], "Model"]:
    """Imports the model's file in builtin/ only when the model is loaded."""

    def build(setup: "Setup") -> "Model":
        model = getattr(importlib.import_module(f"inspector.models.builtin.{module}"), class_name)(setup)
        if model.uses_torch and (setup.device, setup.dtype) == ("cpu", "float32"):
            from inspector.models.layers.linear_layers import use_onednn

            use_onednn(model)
        return model

    return build


def _with_centroids(info: ModelInfo) -> ModelInfo:
    return replace(info, options={**(info.options or {}), "centroids": _CENTROIDS}) if info.embeds else info


_MODELS = (
    ModelInfo(
        "mel-codec",
        _builder("mel_codec", "MelCodec"),
        "Low-fidelity demo codec: 12 × 2048 tokens and latents at 25 Hz",
        "has no weights; intelligibility measured on real speech",
        code_format=CodeFormat(25.0, 2048),
        decodes=True,
        uses_torch=False,
        caveat="a low-fidelity demo codec",
    ),
    ModelInfo(
        "mimi",
        _builder("mimi", "Mimi"),
        "Speech codec: tokens and latents at 12.5 Hz",
        _RAN,
        published=Published("kyutai/mimi", 385, "CC BY 4.0"),
        code_format=CodeFormat(12.5, 2048),
        options={
            "codebooks": _CODEBOOKS,
            "window": Option(
                40.0, "the seconds that the model sees at once; 0 is one pass", float, limits=(0, 240), unit="s"
            ),
        },
        later_options=("window", "centroids"),
        hub_files=("config.json", "model*.safetensors", "pytorch_model*.bin"),
        decodes=True,
        streamed_track="tokens",
    ),
    ModelInfo(
        "dac",
        _builder("dac", "Dac"),
        "Codec: tokens and latents",
        _MATCHED,
        published={
            "44khz": Published(f"{_DAC}/0.0.1/weights.pth", 307, "MIT"),
            "44khz-16kbps": Published(f"{_DAC}/1.0.0/weights_44khz_16kbps.pth", 245, "MIT"),
            "24khz": Published(f"{_DAC}/0.0.4/weights_24khz.pth", 299, "MIT"),
            "16khz": Published(f"{_DAC}/0.0.5/weights_16khz.pth", 297, "MIT"),
        },
        code_format={
            "44khz": CodeFormat(44_100 / 512, 1024),
            "44khz-16kbps": CodeFormat(44_100 / 512, 1024),
            "24khz": CodeFormat(75.0, 1024),
            "16khz": CodeFormat(50.0, 1024),
        },
        options={
            "variant": _variant("44khz", "44khz-16kbps", "24khz", "16khz"),
            "codebooks": _ALL_CODEBOOKS,
            "sample_rate": _SAMPLE_RATE,
        },
        hub_files=("config.json", "model*.safetensors", "*.pth"),
        decodes=True,
    ),
    ModelInfo(
        "dac-vae",
        _builder("dac_vae", "DacVae"),
        "Codec: continuous latents at 25 Hz",
        _MATCHED,
        published=Published("facebook/dacvae-watermarked", 431, "Apache-2.0; see its card"),
        code_format=CodeFormat(25.0),
        options={
            "scale": Option(
                1.0, "the factor on the latents; training pipelines use 0.4", float, limits=(1e-3, 1e3), reloads=False
            ),
            "message": Option(
                0, "the 16 bits that the watermark carries", limits=(0, 65535), for_visitors=False, reloads=False
            ),
            "sample_rate": _SAMPLE_RATE,
        },
        hub_files=("*.pth",),
        decodes=True,
        caveat="whose decoder adds a watermark",
    ),
    ModelInfo(
        "encodec",
        _builder("encodec", "Encodec"),
        "Codec: tokens at 75 Hz",
        _WRAPPED,
        published=Published("facebook/encodec_24khz", 93, "see its card"),
        code_format=CodeFormat(75.0, 1024),
        options={"codebooks": _CODEBOOKS},
        hub_files=("config.json", "model*.safetensors", "pytorch_model*.bin"),
        decodes=True,
        embeds=False,
    ),
    ModelInfo(
        "snac",
        _builder("snac", "Snac"),
        "Codec: tokens at several rates",
        "matched against the snac package on a tiny random checkpoint; the published weights were not run",
        published={
            "24khz": Published("hubertsiuzdak/snac_24khz", 80, "MIT"),
            "32khz": Published("hubertsiuzdak/snac_32khz", 218, "MIT"),
            "44khz": Published("hubertsiuzdak/snac_44khz", 218, "MIT"),
        },
        code_format={
            "24khz": CodeFormat(24_000 / 512, 4096, (4, 2, 1)),
            "32khz": CodeFormat(32_000 / 384, 4096, (8, 4, 2, 1)),
            "44khz": CodeFormat(44_100 / 384, 4096, (8, 4, 2, 1)),
        },
        options={"variant": _variant("24khz", "32khz", "44khz")},
        hub_files=("config.json", "model*.safetensors", "pytorch_model*.bin"),
        decodes=True,
        embeds=False,
    ),
    ModelInfo(
        "whisper",
        _builder("whisper", "Whisper"),
        "Speech encoder states at 50 Hz",
        _RAN,
        published=Published("openai/whisper-base", 295, "Apache-2.0"),
        options={"layer": _LAST_LAYER},
        made_for="speech",
    ),
    ModelInfo(
        "wav2vec2",
        _builder("wav2vec2", "Wav2Vec2"),
        "Speech states and letters at 50 Hz",
        _RAN,
        published=Published("facebook/wav2vec2-base-960h", 378, "Apache-2.0"),
        options={"layer": _LAST_LAYER},
        also_needs=(("vocab.json",),),
        stored_tracks=("tokens", "embeddings"),
        made_for="speech",
    ),
    ModelInfo(
        "whisper-vq",
        _builder("whisper_vq", "WhisperVq"),
        "GLM-4-Voice speech tokens and states at 12.5 Hz",
        _MATCHED,
        published=Published("zai-org/glm-4-voice-tokenizer", 1460, "GLM-4 licence"),
        made_for="speech",
    ),
    ModelInfo(
        "s3-tokenizer",
        _builder("s3_tokenizer", "S3Tokenizer"),
        "CosyVoice and Chatterbox speech tokens, states and mel",
        f"v2: {_MATCHED}. v1 and v3: matched against the s3tokenizer package in the same way",
        published={
            # The digests are those that the s3tokenizer package, 0.3.0, checks.
            "v2": Published(
                _S3.format("iic/CosyVoice2-0.5B", "v2"),
                496,
                "Apache-2.0",
                sha256="d43342aa12163a80bf07bffb94c9de2e120a8df2f9917cd2f642e7f4219c6f71",
                also_on_hub="FunAudioLLM/CosyVoice2-0.5B",
            ),
            "v3": Published(
                _S3.format("FunAudioLLM/Fun-CosyVoice3-0.5B-2512", "v3"),
                969,
                "Apache-2.0",
                sha256="23236a74175dbdda47afc66dbadd5bcb41303c467a57c261cb8539ad9db9208d",
                also_on_hub="FunAudioLLM/Fun-CosyVoice3-0.5B-2512",
            ),
            "v1": Published(
                _S3.format("iic/cosyvoice-300m", "v1"),
                523,
                "Apache-2.0",
                sha256="23b5a723ed9143aebfd9ffda14ac4c21231f31c35ef837b6a13bb9e5488abb1e",
                also_on_hub="FunAudioLLM/CosyVoice-300M",
            ),
            "v1-25hz": Published(
                _S3.format("iic/CosyVoice-300M-25Hz", "v1"),
                523,
                "Apache-2.0",
                sha256="56285ddd4a83e883ee0cb9f8d69c1089b53a94b1f78ff7e4a0224a27eb4cb486",
            ),
        },
        options={
            "variant": _variant("v2", "v3", "v1", "v1-25hz"),
            "input": Option("chatterbox", "whose downmix and resampler", str, ("chatterbox", "cosyvoice")),
            "pad": Option(False, "whether to pad to a multiple of 40 ms", bool, reloads=False),
            "max_len": Option(None, "a cut after this many times 40 ms", limits=(1, 10**9), reloads=False),
            "digits": Option(False, "whether to add each id's eight FSQ digits", bool),
        },
        hub_files=("speech_tokenizer_v?.onnx", "s3gen.safetensors", "s3gen_meanflow.safetensors"),
        made_for="speech",
    ),
    ModelInfo(
        "mert",
        _builder("mert", "Mert"),
        "Music states at 75 or 25 Hz",
        _MATCHED,
        published={
            "95m": Published("m-a-p/MERT-v1-95M", 378, "CC BY-NC 4.0, non-commercial"),
            "330m": Published("m-a-p/MERT-v1-330M", 1262, "CC BY-NC 4.0, non-commercial"),
        },
        options={
            "variant": _variant("95m", "330m"),
            "layer": _LAYER_7,
            "rate": Option(75, "frames a second", int, (75, 25), unit="Hz"),
            "window": _window(5.0, 60),
        },
        made_for="music",
    ),
    ModelInfo(
        "musicfm",
        _builder("musicfm", "MusicFm"),
        "Music states and tokens at 25 Hz",
        _MATCHED,
        published={
            data: Published("minzwon/MusicFM", 1317, "MIT", (f"{data}_stats.json", f"pretrained_{data}.pt"))
            for data in ("msd", "fma")
        },
        options={
            "variant": _variant("msd", "fma"),
            "layer": Option(7, "the hidden state: 0 is the one before the conformer", limits=(0, 9999), reloads=False),
            "predicted": Option(False, "whether to add the tokens that the model predicts", bool, reloads=False),
            "window": _window(30.0, 120),
        },
        hub_files=("*_stats.json", "pretrained_*.pt"),
        stored_tracks=("tokens", "embeddings"),
        made_for="music",
    ),
    ModelInfo(
        "dinov2",
        _builder("dinov2", "Dinov2"),
        "Video frame embeddings, 4 a second",
        _RAN,
        published=Published("facebook/dinov2-small", 88, "Apache-2.0"),
        options={"fps": _fps(4.0)},
        watches=True,
    ),
    ModelInfo(
        "pe-av",
        _builder("pe_av", "PeAv"),
        "Audio, video and joint embeddings; ranks your prompts",
        _MATCHED,
        published={
            f"{size}{frames}": Published(f"facebook/pe-av-{size}{frames}", megabytes, "Apache-2.0")
            for size, megabytes in (("small", 3400), ("base", 4100), ("large", 8900))
            for frames in ("-16-frame", "")
        },
        options={
            "variant": _variant("small-16-frame", "small", "base-16-frame", "base", "large-16-frame", "large"),
            "window": _window(30.0, 30, reloads=False),
        },
        prompted=True,
        watches=True,
        stored_tracks=("audio",),
        also_needs=(*_TOKENIZER, ("processor_config.json", "video_preprocessor_config.json")),
    ),
    ModelInfo(
        "pe-a-frame",
        _builder("pe_a_frame", "PeAFrame"),
        "When each of your prompts is heard, at 25 Hz",
        _MATCHED,
        published={
            size: Published(f"facebook/pe-a-frame-{size}", megabytes, "Apache-2.0")
            for size, megabytes in (("small", 1800), ("base", 2200), ("large", 5800))
        },
        options={
            "variant": _variant("small", "base", "large"),
            "threshold": Option(
                0.3,
                "the probability above which a span begins",
                float,
                limits=(0, 1),
                for_visitors=False,
                reloads=False,
            ),
        },
        prompted=True,
        also_needs=_TOKENIZER,
    ),
    ModelInfo(
        "clap",
        _builder("clap", "Clap"),
        "Light audio embeddings; ranks your prompts",
        _WRAPPED,
        published=Published("laion/clap-htsat-unfused", 615, "Apache-2.0"),
        options={"window": _window(10.0, 10)},
        prompted=True,
        also_needs=_TOKENIZER,
    ),
)
BUILT_IN = {info.name: _with_centroids(info) for info in _MODELS}


def _hf(module: str, class_name: str, gives: str, **fields: Any) -> ModelInfo:
    verified = "run as transformers runs it, after a trial of its rates and shapes"
    processors = ("preprocessor_config.json", "video_preprocessor_config.json", "processor_config.json")
    files = ("config.json", *(f"*{name}" for name in processors), "model*.safetensors*", "pytorch_model*.bin*")
    build = _builder(f"hf.{module}", class_name)
    return _with_centroids(ModelInfo(HF, build, gives, verified, hub_files=files, also_needs=(processors,), **fields))


# `hf=CHECKPOINT` is one of these, by its config. They are not listed, as they have no weights of their own.
HF = "hf"
HF_KINDS = {
    "audio": _hf(
        "audio", "AudioEncoder", "Audio encoder states", options={"layer": _LAST_LAYER, "window": _window(20.0, 240)}
    ),
    "codec": _hf(
        "audio",
        "Codec",
        "Codec: tokens",
        options={"codebooks": _ALL_CODEBOOKS, "window": _window(30.0, 240)},
        decodes=True,
        embeds=False,
    ),
    "pictures": _hf("pictures", "PictureEncoder", "Video frame embeddings", options={"fps": _fps(4.0)}, watches=True),
    "video": _hf("pictures", "VideoEncoder", "Embeddings of runs of frames", options={"fps": _fps(8.0)}, watches=True),
}
