"""The S3 speech tokenizer of CosyVoice and Chatterbox. The network is the s3tokenizer package's."""

import functools
import math
from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import s3tokenizer
import torch
from s3tokenizer import model, model_v2, model_v3

from inspector.errors import InspectorError
from inspector.media.audio import Audio
from inspector.media.clip import Clip
from inspector.models.base import Extractor, Setup
from inspector.models.builtin.whisper_mel import BANDS, EDGE, FREQUENCIES, HOP, SAMPLE_RATE, log_mel, normalised
from inspector.models.layers.resamplers import torchaudio_resampler
from inspector.models.layers.tensors import stacked, to_numpy
from inspector.models.loading.weights import Weights, checkpoint_file, read_weights
from inspector.models.windows import AudioInput, Piece, Windows, similar_length
from inspector.text import listed
from inspector.tracks import Embeddings, Regular, Spectrogram, Tokens, Track

MEL_RATE = SAMPLE_RATE // HOP
TOKEN_SAMPLES = 4 * HOP
HEAD_WIDTH = 64
DIGITS = 8  # each 0, 1 or 2
INPUTS = {
    "chatterbox": AudioInput(SAMPLE_RATE),
    "cosyvoice": AudioInput(SAMPLE_RATE, downmix="first", resampler=torchaudio_resampler),
}
# In mel frames, as the package cuts them. The package may add one more window at the end, in which it loses ids.
WINDOWS = Windows(30 * MEL_RATE, context=2 * MEL_RATE)


class S3Tokenizer(Extractor):
    batch_size = 16

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        variant = setup.options["variant"]
        if setup.options["digits"] and variant.startswith("v1"):
            raise InspectorError(f"{setup.name}: v1 has a codebook, not FSQ digits. Turn the option off.")
        self._input = INPUTS[setup.options["input"]]
        self._time = Regular(Fraction(50 if variant == "v1" else 25))
        weights = _read(setup, variant)
        self.network = build_network(variant, weights)
        is_converted = variant == "v3" and weights.file.suffix == ".onnx"
        self._weight_notes = _default_the_norms(weights, self.network) if is_converted else []
        weights.into(self.network, setup.device)

    def cut(self, clip: Clip) -> Iterator[Piece]:
        audio, options = self._input.prepare(clip), self.setup.options
        length = math.ceil(audio.num_samples / TOKEN_SAMPLES) * TOKEN_SAMPLES if options["pad"] else audio.num_samples
        mel = _MelFrames(audio, max(length, EDGE + 1))
        return WINDOWS.cut(mel.cut(0, 4 * options["max_len"]) if options["max_len"] else mel)

    def notes(self, clip: Clip) -> list[str]:
        most = self.setup.options["max_len"]
        seconds = min(self._input.prepare(clip).duration, most / 25 if most else math.inf)
        notes = list(self._input.notes(clip))
        if most and seconds == most / 25:
            notes.append(f"cut at {seconds:g} s by max_len")
        if seconds > 30:
            notes.append("run in windows of 30 s")
        return notes + self._weight_notes

    def batch_key(self, piece: Piece) -> Hashable:
        return similar_length(piece)

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        mels = [piece.data for piece in pieces]
        lengths = torch.tensor([mel.shape[1] for mel in mels], device=self.setup.device)
        states, _ = self.network.encoder(stacked(mels, self.setup.device), lengths)
        with torch.autocast(states.device.type, enabled=False):
            ids = self.network.quantizer.encode(states.float())
        return [self._tracks(*each) for each in zip(to_numpy(ids[..., None]), to_numpy(states), mels, strict=True)]

    def _tracks(self, ids: np.ndarray, states: np.ndarray, mel: np.ndarray) -> dict[str, Track]:
        tracks: dict[str, Track] = {"tokens": Tokens(ids, self._time, (self.network.config.n_codebook_size,))}
        if self.setup.options["digits"]:
            tracks["digits"] = Tokens(ids // 3 ** np.arange(DIGITS, dtype=np.int32) % 3, self._time, (3,) * DIGITS)
        tracks["embeddings"] = Embeddings(states, self._time)
        return tracks | {"mel": Spectrogram(mel.T, Regular(Fraction(MEL_RATE)), FREQUENCIES)}


class _MelFrames(Audio):
    """The input mel of the first `length` samples, as a signal [BANDS, frames] that can be cut into windows."""

    def __init__(self, audio: Audio, length: int) -> None:
        super().__init__(MEL_RATE, BANDS, length // HOP)
        self._audio, self._length = audio, length
        self._log_mel = functools.lru_cache(1)(self._compute)  # one window is the whole of most clips
        starts = range(0, self.num_samples, WINDOWS.length)
        self._loudest = max(self._log_mel(at, min(at + WINDOWS.length, self.num_samples)).max() for at in starts)

    def _read(self, start: int, stop: int) -> np.ndarray:
        return normalised(self._log_mel(start, stop), self._loudest).T

    def _compute(self, first: int, stop: int) -> np.ndarray:
        start, end = first * HOP - EDGE, stop * HOP + EDGE
        inside = self._audio.read(max(start, 0), min(end, self._length))[0]
        return log_mel(np.pad(inside, (max(-start, 0), max(end - self._length, 0)), "reflect"))


def build_network(variant: str, weights: Weights) -> Any:
    """There is no config file, so the sizes come from the tensors."""
    width = len(weights["encoder.conv1.weight"])
    sizes = {"n_audio_state": width, "n_audio_head": width // HEAD_WIDTH, "use_sdpa": True}
    sizes["n_audio_layer"] = weights.count(r"encoder\.blocks\.(\d+)")
    if variant == "v2":
        return model_v2.S3TokenizerV2("speech_tokenizer_v2_25hz", model_v2.ModelConfig(**sizes))
    if variant == "v3":
        return model_v3.S3TokenizerV3("speech_tokenizer_v3_25hz", model_v3.ModelConfigV3(**sizes))
    config = model.ModelConfig(**sizes, n_codebook_size=len(weights["quantizer._codebook.embed"]))
    return model.S3Tokenizer(f"speech_tokenizer_{variant.replace('-', '_')}", config)


def _read(setup: Setup, variant: str) -> Weights:
    file = checkpoint_file(
        setup, f"speech_tokenizer_{variant[:2]}.onnx", "s3gen.safetensors", "s3gen*.safetensors", "s3gen*.pt", "*.onnx"
    )
    if file.suffix != ".onnx":
        return read_weights([file]).under("tokenizer.").without(r"(_mel_filters|window)$")
    weights = Weights((s3tokenizer.onnx2torch_v3 if variant == "v3" else s3tokenizer.onnx2torch)(str(file)), file)
    if ("quantizer._codebook.embed" in weights) != variant.startswith("v1") or not weights:
        raise InspectorError(f"{file}: does not hold the {variant} tokenizer. Set {setup.name}.variant to what it is.")
    return weights


def _default_the_norms(weights: Weights, network: torch.nn.Module) -> list[str]:
    """The package's v3 converter may find no entry for a norm, and then leaves it at its initial value."""
    absent = {key: value for key, value in network.state_dict().items() if "_ln." in key and key not in weights}
    if absent and absent.keys() <= s3tokenizer.onnx2torch(str(weights.file)).keys():
        raise InspectorError(f"{weights.file}: holds the v2 tokenizer, not v3. Set the option variant to v2.")
    weights.update(absent)
    return [f"no weights for {listed(absent, 2)}; as in the s3tokenizer package, they scale by 1"] if absent else []
