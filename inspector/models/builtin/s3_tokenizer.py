"""The S3 speech tokenizer of CosyVoice and Chatterbox. The network is the s3tokenizer package's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, cast

import numpy as np
import s3tokenizer
import torch
from s3tokenizer import model, model_v2, model_v3

from inspector.errors import InspectorError
from inspector.media.audio import Audio
from inspector.media.clip import Clip
from inspector.models.base import Extractor, Setup
from inspector.models.builtin.whisper_mel import EDGE, FLOOR, FREQUENCIES, HOP, SAMPLE_RATE, log_mel, normalised
from inspector.models.layers.batches import host_batch, on_device
from inspector.models.layers.resamplers import torchaudio_resampler
from inspector.models.layers.tensors import to_numpy
from inspector.models.loading.weights import Weights, checkpoint_file, read_weights
from inspector.models.windows import AudioInput, Piece, Windows, by_piece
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


@dataclass(frozen=True, eq=False)
class _Window(Piece):
    """Its data is the samples [N + 2 * EDGE] of N // HOP mel frames."""

    loudest: float = FLOOR  # of the clip's whole mel, if this is only a part of it


class S3Tokenizer(Extractor):
    batch_size = 4
    masks_padding = True
    full_length = WINDOWS.length * HOP + 2 * EDGE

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

    @property
    def listens_to(self) -> AudioInput:
        return self._input

    def cut(self, clip: Clip) -> Iterator[Piece]:
        audio, options = self._input.prepare(clip), self.setup.options
        length = math.ceil(audio.num_samples / TOKEN_SAMPLES) * TOKEN_SAMPLES if options["pad"] else audio.num_samples
        length = max(length, EDGE + 1)
        frames = min(length // HOP, 4 * (options["max_len"] or length))
        loudest = self._loudest(audio, length) if length // HOP > min(frames, WINDOWS.length) else FLOOR
        for first, stop, keep in WINDOWS.spans(frames, MEL_RATE):
            yield _Window(_samples_of(audio, length, first, stop), Fraction(first, MEL_RATE), keep, loudest)

    def _loudest(self, audio: Audio, length: int) -> float:
        # This may run on another thread, where plain "cuda" is the first GPU and not the one that a rank chose.
        peaks, device = [], str(next(self.network.parameters()).device)
        for first, stop, _ in Windows(WINDOWS.length).spans(length // HOP, MEL_RATE):
            samples = host_batch([_samples_of(audio, length, first, stop)], self.full_length, device)
            with self.running():
                peaks.append(float(log_mel(on_device(samples, device))[:, :, : stop - first].max()))
        return max(peaks)

    def notes(self, clip: Clip) -> list[str]:
        most = self.setup.options["max_len"]
        seconds = min(self._input.prepare(clip).duration, most / 25 if most else math.inf)
        notes = list(self._input.notes(clip))
        if most and seconds == most / 25:
            notes.append(f"cut at {seconds:g} s by max_len")
        if seconds > 30:
            notes.append("run in windows of 30 s")
        return notes + self._weight_notes

    def stage(self, pieces: Sequence[Piece]) -> torch.Tensor:
        lengths = [len(piece.data) for piece in pieces]
        takes_any_length = not self.setup.options["variant"].startswith("v1")  # v1's masks end with its longest clip
        length = self.padded_length(lengths) if takes_any_length else max(lengths)
        return host_batch([piece.data for piece in pieces], length, self.setup.device)

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        device = self.setup.device
        frames = torch.tensor([(len(piece.data) - 2 * EDGE) // HOP for piece in pieces], device=device)
        loudest = torch.tensor([float(cast(_Window, piece).loudest) for piece in pieces], device=device)
        mel = normalised(log_mel(on_device(self.staged(pieces), device)), frames, loudest)
        states, _ = self.network.encoder(mel, frames)
        tracks: dict[str, list[Track]] = {}
        if self.wants("tokens") or self.wants("digits"):
            with torch.autocast(states.device.type, enabled=False):
                ids = to_numpy(self.network.quantizer.encode(states.float())[..., None])
            tracks["tokens"] = [Tokens(each, self._time, (self.network.config.n_codebook_size,)) for each in ids]
            if self.setup.options["digits"]:
                digits = ids // 3 ** np.arange(DIGITS, dtype=np.int32) % 3
                tracks["digits"] = [Tokens(each, self._time, (3,) * DIGITS) for each in digits]
        if self.wants("embeddings"):
            tracks["embeddings"] = [Embeddings(each, self._time) for each in to_numpy(states)]
        if self.wants("mel"):
            tracks["mel"] = [Spectrogram(each, Regular(Fraction(MEL_RATE)), FREQUENCIES) for each in to_numpy(mel.mT)]
        return by_piece(tracks, pieces)


def _samples_of(audio: Audio, length: int, first: int, stop: int) -> np.ndarray:
    """What these mel frames see of the first `length` samples, which are mirrored at both ends."""
    start, end = first * HOP - EDGE, stop * HOP + EDGE
    samples = audio.read(start, end)[0]
    if start < 0:
        samples[:-start] = samples[-2 * start : -start : -1]
    if (over := end - length) > 0:
        samples[-over:] = samples[-over - 2 : -2 * over - 2 : -1]
    return samples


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
