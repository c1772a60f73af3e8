"""What PE-AV and PE-A-Frame share. transformers has their networks; parts of its forward passes are wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from inspector.models.base import Setup
from inspector.models.layers.resamplers import ffmpeg_resampler
from inspector.models.loading.pretrained import load_tokenizer, tokenized
from inspector.models.windows import AudioInput

SAMPLE_RATE = 48_000
HOP = 1920
INPUT = AudioInput(SAMPLE_RATE, downmix="ffmpeg", resampler=ffmpeg_resampler)
CODEC_CHUNK, CODEC_CONTEXT = 125, 6  # frames; the codec takes 60 MB a second, and this context is exact
MOST_TEXT_TOKENS = 512


class TextEncoder:
    def __init__(self, network: Any, setup: Setup, keeps_final_norm: bool) -> None:
        self._tokenizer = load_tokenizer(setup)
        self._network, self._device = network, setup.device
        if not keeps_final_norm:  # it is an inner layer of Meta's deeper model, whose output Meta takes as it is
            network.final_norm = torch.nn.Identity()

    def __call__(self, prompts: Sequence[str]) -> torch.Tensor:
        """[P, H], before any head."""
        inputs = tokenized(self._tokenizer, prompts, MOST_TEXT_TOKENS, self._device)
        return self._network(**inputs).last_hidden_state[:, 0]


def codec_features(embedder: Any, samples: np.ndarray) -> torch.Tensor:
    """Mono [N] to the DAC-VAE's means [1, T, 128]. Always in float32, as lower precision shifts them."""
    device = embedder.bottleneck.weight.device
    audio = torch.from_numpy(np.pad(samples, (0, -len(samples) % HOP), "reflect")).to(device)[None, None]
    chunks = []
    with torch.autocast(device.type, enabled=False):
        for first in range(0, audio.shape[2] // HOP, CODEC_CHUNK):
            start = max(0, first - CODEC_CONTEXT)
            span = audio[..., start * HOP : (first + CODEC_CHUNK + CODEC_CONTEXT) * HOP]
            chunks.append(embedder.bottleneck(embedder.dac_encoder(span))[..., first - start :][..., :CODEC_CHUNK])
    return torch.cat(chunks, dim=2).mT


def attend(encoder: Any, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Runs an encoder from its `data_proj` layer on. Gives the pooled vector [1, H] and the states [1, T, H]."""
    x, _ = encoder.patch_embedder(encoder.embedder.data_proj(features))
    positions = encoder.rotary_emb(x, torch.arange(x.shape[1], device=x.device)[None])
    for layer in encoder.layers:
        x = layer(x, attention_mask=None, position_embeddings=positions)
    x = encoder.output(encoder.norm(x))
    return x[:, 0], x[:, 1:]
