"""GLM-4-Voice's speech tokenizer: half a Whisper encoder made block-causal, then pooling and one codebook."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from inspector.errors import InspectorError
from inspector.models.base import AudioExtractor, Setup
from inspector.models.builtin.whisper_mel import EDGE, HOP, SAMPLE_RATE, log_mel, normalised
from inspector.models.layers.batches import host_batch, on_device
from inspector.models.layers.resamplers import torchaudio_resampler
from inspector.models.layers.tensors import nearest, to_numpy
from inspector.models.loading.weights import checkpoint_files, read_json, read_weights
from inspector.models.windows import AudioInput, Piece, Windows, by_piece, padded
from inspector.tracks import Embeddings, Regular, Tokens, Track

FRAME = 2 * HOP  # samples, after the strided convolution
PUBLISHED_SWITCHES = {
    "activation_function": "gelu",
    "pooling_type": "avg",
    "encoder_causal_convolution": True,
    "encoder_causal_attention": False,
    "quantize_causal_encoder": False,
}
TRAINING_ONLY = r"ema_|embed_positions2\.|layer_norm\."


class WhisperVq(AudioExtractor):
    input = AudioInput(SAMPLE_RATE, downmix="first", resampler=torchaudio_resampler)
    windows = Windows(30 * SAMPLE_RATE)
    masks_padding = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        files = checkpoint_files(setup, "model*.safetensors")
        config = read_json(files[0].with_name("config.json"))
        required = PUBLISHED_SWITCHES | {"pooling_position": config.get("quantize_position")}
        wrong = [key for key, value in required.items() if config.get(key) != value]
        wrong += [key for key in ("pooling_kernel_size", "quantize_causal_block_size") if not config.get(key)]
        if wrong:
            raise InspectorError(
                f"{files[0].with_name('config.json')}: sets {', '.join(wrong)} unlike GLM-4-Voice's tokenizer. "
                "Name a checkpoint of that model, or use a plug-in."
            )
        weights = read_weights(files).under("model.encoder.").without(TRAINING_ONLY)
        for unused in range(config["quantize_position"], weights.count(r"layers\.(\d+)")):
            weights = weights.without(rf"layers\.{unused}\.")
        with torch.device("meta"):
            network = WhisperVqNetwork(config)
        self.network = weights.into(network, setup.device)
        self._hop = FRAME * self.network.pooling

    def stage(self, pieces: Sequence[Piece]) -> torch.Tensor:
        waves = [padded(piece.data[0], multiple_of=self._hop) for piece in pieces]
        length = self.padded_length([piece.data.shape[1] for piece in pieces])
        length = math.ceil(length / self._hop) * self._hop + 2 * EDGE
        return host_batch([np.pad(wave, EDGE, "reflect") for wave in waves], length, self.setup.device)

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        device, codebook = self.setup.device, self.network.codebook.weight
        lengths = torch.tensor([piece.data.shape[1] for piece in pieces], device=device)
        frames = (lengths + self._hop - 1) // self._hop * (self._hop // HOP)
        states = self.network(normalised(log_mel(on_device(self.staged(pieces), device)), frames), lengths)
        time = Regular(Fraction(SAMPLE_RATE, self._hop))
        tracks: dict[str, list[Track]] = {}
        if self.wants("tokens"):
            ids = to_numpy(nearest(states.flatten(0, 1), codebook).view(len(pieces), -1, 1))
            tracks["tokens"] = [Tokens(each, time, (len(codebook),)) for each in ids]
        if self.wants("embeddings"):
            tracks["embeddings"] = [Embeddings(each, time) for each in to_numpy(states)]
        return by_piece(tracks, pieces)


class WhisperVqNetwork(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["d_model"]
        self.pooling, self.block = config["pooling_kernel_size"], config["quantize_causal_block_size"]
        self.conv1 = nn.Conv1d(config["num_mel_bins"], width, 3)
        self.conv2 = nn.Conv1d(width, width, 3, stride=2)
        self.embed_positions = nn.Embedding(config["max_source_positions"], width)
        layer = (width, config["encoder_attention_heads"], config["encoder_ffn_dim"])
        self.layers = nn.ModuleList(_Layer(*layer) for _ in range(config["quantize_position"]))
        self.codebook = nn.Embedding(config["quantize_vocab_size"], width)

    def forward(self, mel: torch.Tensor, samples: torch.Tensor) -> torch.Tensor:
        """Mel [B, 128, M] of clips with this many samples each, to pooled states [B, T, D]."""
        x = mel
        for convolution in (self.conv1, self.conv2):
            x = functional.gelu(convolution(functional.pad(x, (2, 0))))
        x = x.mT + self.embed_positions.weight[: x.shape[2]]
        frames = torch.arange(x.shape[1], device=x.device)
        in_view = frames // self.block <= frames[:, None] // self.block  # its own block, and the earlier ones
        mask = (in_view & (frames * FRAME < samples[:, None, None]))[:, None]  # [B, 1, queries, keys]
        for layer in self.layers:
            x = layer(x, mask)
        return x.unflatten(1, (-1, self.pooling)).mean(dim=2)


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int, inner: int) -> None:
        super().__init__()
        self.heads = heads
        projections = {f"{name}_proj": nn.Linear(width, width, bias=name != "k") for name in ("q", "k", "v", "out")}
        self.self_attn = nn.ModuleDict(projections)
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, inner), nn.Linear(inner, width)

    def forward(self, x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        normed = self.self_attn_layer_norm(x)
        q, k, v = (self.self_attn[f"{it}_proj"](normed).unflatten(2, (self.heads, -1)).transpose(1, 2) for it in "qkv")
        attended = functional.scaled_dot_product_attention(q, k, v, mask)
        x = x + self.self_attn["out_proj"](attended.transpose(1, 2).flatten(2))
        return x + self.fc2(functional.gelu(self.fc1(self.final_layer_norm(x))))
