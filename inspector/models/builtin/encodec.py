"""EnCodec, through transformers."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import torch
from transformers import EncodecModel

from inspector.errors import InspectorError
from inspector.models.base import AudioExtractor, BatchDecoder, DecoderOutput, Setup
from inspector.models.layers.tensors import stacked, to_numpy
from inspector.models.loading.pretrained import load_pretrained
from inspector.models.windows import AudioInput, Piece, Windows
from inspector.tracks import Regular, Tokens, Track

BLOCK_FRAMES = 4500


class Encodec(AudioExtractor, BatchDecoder):
    accepts_fewer_codebooks = True
    context_frames: int = 8

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.network = load_pretrained(EncodecModel, setup)
        config = self.network.config
        if config.normalize or config.chunk_length_s or config.norm_type != "weight_norm":
            raise InspectorError(
                f"{setup.checkpoint}: scales each chunk, as the 48 kHz EnCodec does, so its tokens alone cannot be "
                "decoded. Name the 24 or 32 kHz model."
            )
        self.codebooks, self.codebook_size = len(self.network.quantizer.layers), config.codebook_size
        self._encoded = min(setup.options["codebooks"], self.codebooks)
        self.fixed_output = DecoderOutput(config.sampling_rate, config.audio_channels, Fraction(config.hop_length))
        self.input = AudioInput(config.sampling_rate, config.audio_channels)
        self.windows = Windows.of_seconds(30, config.sampling_rate, config.hop_length, context=2)

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        latents = self.network.encoder(stacked([piece.data for piece in pieces], self.setup.device))
        codes = self.network.quantizer.encode(latents)[: self._encoded].permute(1, 2, 0)  # [B, T, K]
        time = Regular(self.fixed_output.frame_rate)
        return [{"tokens": Tokens(ids, time, (self.codebook_size,) * self._encoded)} for ids in to_numpy(codes)]

    def prepare(self, values: np.ndarray) -> np.ndarray:
        """The decoder's first convolution and its LSTM, whose memory has no bound. Gives [T, D]."""
        convolution, recurrent = self.network.decoder.layers[:2]
        memory, blocks = None, []
        for first in range(0, len(values), BLOCK_FRAMES):
            start = max(0, first - self.context_frames)
            codes = torch.from_numpy(values[start : first + BLOCK_FRAMES + self.context_frames].T).to(self.setup.device)
            steps = convolution(self.network.quantizer.decode(codes[:, None]))[0].T[first - start :][:BLOCK_FRAMES]
            output, memory = recurrent.lstm(steps, memory)
            blocks.append(to_numpy(steps + output))
        return np.concatenate(blocks)

    def decode_batch(self, values: np.ndarray) -> np.ndarray:
        states = torch.from_numpy(values).to(self.setup.device).mT
        return to_numpy(torch.nn.Sequential(*self.network.decoder.layers[2:])(states))
