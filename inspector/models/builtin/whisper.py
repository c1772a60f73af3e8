"""Whisper's encoder states."""

import math
from collections.abc import Hashable, Sequence
from fractions import Fraction

import numpy as np
import torch
from transformers import WhisperModel

from inspector.models.base import AudioExtractor, Setup
from inspector.models.builtin.whisper_mel import EDGE, log_mel, normalised
from inspector.models.layers.batches import host_batch, on_device
from inspector.models.layers.tensors import to_numpy
from inspector.models.loading.pretrained import hidden_state, load_pretrained
from inspector.models.windows import AudioInput, Piece, Windows, padded
from inspector.tracks import Embeddings, Regular, Track

SAMPLE_RATE = 16_000
HOP = 320


class Whisper(AudioExtractor):
    input = AudioInput(SAMPLE_RATE)
    windows = Windows(30 * SAMPLE_RATE)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._encoder = load_pretrained(WhisperModel, setup).encoder
        self._layers = range(self._encoder.config.encoder_layers + 1)

    def batch_key(self, piece: Piece) -> Hashable:
        return None  # every piece is padded to 30 s, whatever its neighbours

    def stage(self, pieces: Sequence[Piece]) -> torch.Tensor:
        waves = [np.pad(padded(piece.data[0], self.windows.length), EDGE, "reflect") for piece in pieces]
        return host_batch(waves, len(waves[0]), self.setup.device)

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        layer = self.chosen("layer", self._layers)
        mel = log_mel(on_device(self.staged(pieces), self.setup.device), self._encoder.config.num_mel_bins)
        frames = torch.full((len(pieces),), mel.shape[2], device=mel.device)
        output = self._encoder(normalised(mel, frames), output_hidden_states=True)
        time = Regular(Fraction(SAMPLE_RATE, HOP))
        heard = math.ceil(max(piece.data.shape[1] for piece in pieces) / HOP)  # the rest is not copied back
        return [{"embeddings": Embeddings(each, time)} for each in to_numpy(hidden_state(output, layer)[:, :heard])]
