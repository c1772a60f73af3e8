"""Mimi, through transformers."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import torch
from transformers import MimiModel

from inspector.errors import InspectorError
from inspector.models.base import AudioExtractor, Decoder, DecoderOutput, Setup
from inspector.models.layers.batches import host_batch, is_padding, on_device
from inspector.models.layers.tensors import to_numpy
from inspector.models.loading.pretrained import load_pretrained
from inspector.models.windows import AudioInput, Piece, Windows, by_piece
from inspector.tracks import Embeddings, Regular, Tokens, Track

STEPS = 2  # of the transformer, for each frame
BLOCK_FRAMES = 1500  # for the decoder's transformer
CONVOLVED_FRAMES = 500  # at once, as the encoder's convolutions take 20 MB for each second
BATCH_SECONDS = 120
EXACT_WINDOW_FRAMES = 2000  # kept from each window when the option "window" is 0


class Mimi(AudioExtractor, Decoder):
    accepts_fewer_codebooks = True
    context_frames = 5

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.network = load_pretrained(MimiModel, setup)
        config = self.network.config
        self.codebooks, self.codebook_size = config.num_quantizers, config.codebook_size
        self._encoded = min(setup.options["codebooks"], config.num_quantizers)
        self.fixed_output = DecoderOutput(config.sampling_rate, config.audio_channels, Fraction(config.frame_size))
        self._reach = config.num_hidden_layers * config.sliding_window // STEPS + 2  # frames back, through all layers
        self.input = AudioInput(config.sampling_rate, config.audio_channels)
        self._hop = config.frame_size
        self.windows = self._windows(setup.options["window"])
        self.masks_padding = config.use_causal_conv and config.pad_mode == "constant"
        self.batch_size = max(1, round(BATCH_SECONDS * config.sampling_rate / self.windows.length))

    def _windows(self, seconds: float) -> Windows:
        if seconds == 0:
            # Mimi is causal, so a window that holds all that a frame can see gives the result of one pass.
            context = (self._reach + self.context_frames) * self._hop
            return Windows(context + EXACT_WINDOW_FRAMES * self._hop, context, exact=True, causal=True)
        if seconds < 1:
            raise InspectorError(f"{self.setup.name}.window: is {seconds:g} s. Give at least 1, or 0 for one pass.")
        return Windows.of_seconds(seconds, self.input.sample_rate, self._hop, context=seconds / 10)

    def stage(self, pieces: Sequence[Piece]) -> torch.Tensor:
        length = self.padded_length([piece.data.shape[1] for piece in pieces], self._hop)
        return host_batch([piece.data for piece in pieces], length, self.setup.device)

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        audio, lengths = on_device(self.staged(pieces), self.setup.device), [piece.data.shape[1] for piece in pieces]
        is_padded = min(lengths) < audio.shape[2]
        latents = self._latents(audio, torch.tensor(lengths, device=audio.device) if is_padded else None)
        time, vocabulary = Regular(self.fixed_output.frame_rate), (self.codebook_size,) * self._encoded
        tracks: dict[str, list[Track]] = {}
        if self.wants("tokens"):
            codes = self.network.quantizer.encode(latents, self._encoded).permute(1, 2, 0)  # [B, T, K]
            tracks["tokens"] = [Tokens(ids, time, vocabulary) for ids in to_numpy(codes)]
        if self.wants("embeddings"):
            tracks["embeddings"] = [Embeddings(vectors, time) for vectors in to_numpy(latents.mT)]
        return by_piece(tracks, pieces)

    def _latents(self, audio: torch.Tensor, lengths: torch.Tensor | None = None) -> torch.Tensor:
        """[B, C, N] to the quantiser's input, [B, D, T]. `lengths` are the clips' own, if they are padded.

        Mimi is causal, so padding reaches only a clip's last frame. There, each layer that has a stride is given
        what it would itself add to the clip alone: zeros or, for the last one, the final step again.
        """
        encoder, length = self.network.encoder, CONVOLVED_FRAMES * self._hop
        blocks = []
        for first in range(0, audio.shape[2], length):
            start = max(0, first - self.context_frames * self._hop)
            states = self._convolved(audio[:, :, start : first + length], None if lengths is None else lengths - start)
            blocks.append(states[:, :, (first - start) // self._hop * STEPS :])
        states = encoder.encoder_transformer(torch.cat(blocks, dim=2).mT, use_cache=False).last_hidden_state
        if lengths is not None:
            last = (lengths[:, None] - 1) // (self._hop // STEPS)
            steps = torch.minimum(torch.arange(states.shape[1], device=states.device), last)
            states = states.take_along_dim(steps[:, :, None], dim=1)
        return encoder.downsample(states.mT)

    def _convolved(self, x: torch.Tensor, lengths: torch.Tensor | None) -> torch.Tensor:
        seanet = self.network.encoder.encoder_seanet
        if lengths is None:
            return seanet(x)
        for layer in seanet.layers:
            if hasattr(layer, "conv") and (stride := layer.conv.stride[0]) > 1:
                x = x.masked_fill(is_padding(lengths, x.shape[2]), 0)
                lengths = (lengths + stride - 1) // stride
            x = layer(x)
        return x

    def prepare(self, values: np.ndarray) -> np.ndarray:
        """The transformer sees 80 s back, too far to repeat for each window. Gives [T, STEPS * D]."""
        decoder, blocks = self.network.decoder, []
        for first in range(0, len(values), BLOCK_FRAMES):
            start = max(0, first - self._reach)
            codes = torch.from_numpy(values[start : first + BLOCK_FRAMES].T).to(self.setup.device)[None]
            states = decoder.decoder_transformer(decoder.upsample(self.network.quantizer.decode(codes)).mT)
            blocks.append(to_numpy(states.last_hidden_state).reshape(codes.shape[2], -1)[first - start :])
        return np.concatenate(blocks)

    def decode(self, values: np.ndarray) -> np.ndarray:
        states = torch.from_numpy(values).to(self.setup.device).reshape(1, len(values) * STEPS, -1)
        return to_numpy(self.network.decoder.decoder_seanet(states.mT)[0])
