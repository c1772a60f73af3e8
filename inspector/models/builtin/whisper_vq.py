"""GLM-4-Voice's speech tokenizer: half a Whisper encoder made block-causal, then pooling and one codebook."""

from collections.abc import Hashable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from inspector.errors import InspectorError
from inspector.models.base import AudioExtractor, Setup
from inspector.models.builtin.whisper_mel import EDGE, HOP, SAMPLE_RATE, log_mel, normalised
from inspector.models.layers.resamplers import torchaudio_resampler
from inspector.models.layers.tensors import nearest, stacked, to_numpy
from inspector.models.loading.weights import checkpoint_files, read_json, read_weights
from inspector.models.windows import AudioInput, Piece, Windows, padded, similar_length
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
    batch_size = 16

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

    def batch_key(self, piece: Piece) -> Hashable:
        return similar_length(piece)

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        hop, codebook = FRAME * self.network.pooling, self.network.codebook.weight
        lengths = [piece.data.shape[1] for piece in pieces]
        mels = [log_mel(np.pad(padded(piece.data[0], multiple_of=hop), EDGE, "reflect")) for piece in pieces]
        batch = stacked([normalised(mel, mel.max()).T for mel in mels], self.setup.device)
        states = self.network(batch, torch.tensor(lengths, device=batch.device))
        time = Regular(Fraction(SAMPLE_RATE, hop))
        return [
            {
                "tokens": Tokens(to_numpy(nearest(each, codebook)), time, (len(codebook),)),
                "embeddings": Embeddings(to_numpy(each), time),
            }
            for each in states
        ]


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
