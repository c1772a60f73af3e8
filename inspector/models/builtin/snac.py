"""SNAC, through its authors' package: a codec whose codebooks have several rates."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate
from operator import mul
from unittest.mock import patch

import numpy as np
import torch
from torch import nn

from inspector.errors import InspectorError
from inspector.media.clip import Clip
from inspector.models.base import AudioExtractor, DecoderOutput, Setup
from inspector.models.layers.tensors import stacked, to_numpy
from inspector.models.loading.pretrained import model_folder
from inspector.models.loading.weights import checkpoint_file, read_json, read_weights
from inspector.models.several_rates import StridedDecoder, keeping_padding
from inspector.models.windows import AudioInput, Piece, Windows
from inspector.tracks import Regular, Tokens, Track, on_finest_frames

# The package scripts one function as it is imported, and newer versions of torch cannot. It works as plain Python.
with patch.object(torch.jit, "script", lambda function: function, create=True):
    from snac import SNAC
    from snac.layers import DecoderBlock, NoiseBlock

WINDOW_SECONDS = 10
NOISE_FRAMES = 1024  # after which the decoder's noise repeats
KERNEL_REACH = 3  # steps to each side that a plain convolution sees
RESIDUAL_REACH = KERNEL_REACH * (1 + 3 + 9)  # of a block's three dilated units


class _RepeatableNoise(nn.Module):
    """The package draws new noise for each call. This noise depends only on the place in the track."""

    noise: torch.Tensor

    def __init__(self, linear: nn.Module, steps_in_frame: int) -> None:
        super().__init__()
        self.linear, self.steps_in_frame, self.first_frame = linear, steps_in_frame, 0
        noise = np.random.RandomState(steps_in_frame).standard_normal(NOISE_FRAMES * steps_in_frame)
        self.register_buffer("noise", torch.from_numpy(noise).float(), persistent=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        steps = torch.arange(x.shape[2], device=x.device) + self.first_frame * self.steps_in_frame
        return x + self.noise[steps % len(self.noise)] * self.linear(x)


class Snac(AudioExtractor, StridedDecoder):
    accepts_fewer_codebooks = True
    strides: tuple[int, ...]

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        config = read_json(model_folder(setup) / "config.json")
        if "vq_strides" not in config:
            raise InspectorError(f"{setup.checkpoint}: its config.json has no vq_strides. Name a checkpoint of SNAC.")
        weights = read_weights([checkpoint_file(setup, "*.safetensors", "*.bin")])
        self.network = network = weights.into(_with_repeatable_noise(SNAC(**config)), setup.device)
        self.strides = tuple(network.vq_strides)
        self.codebooks, self.codebook_size = len(self.strides), network.codebook_size
        rate, hop = network.sampling_rate, int(network.hop_length)
        self.input, self.fixed_output = AudioInput(rate), DecoderOutput(rate, 1, Fraction(hop))

        self._attended = network.attn_window_size or 1  # frames; attention works within such blocks
        self._block = math.lcm(self._attended, *self.strides) * hop  # samples; the package pads to whole blocks
        self.context_frames = _reach(network.decoder_rates) + self._attended
        context = math.ceil(_reach(network.encoder_rates[::-1]) * hop / self._block + 1) * self._block
        length = math.ceil(WINDOW_SECONDS * rate / self._block) * self._block
        self.windows = Windows(length + 2 * context, context, exact=True)

    def cut(self, clip: Clip) -> Iterator[Piece]:
        block = Fraction(self._block, self.input.sample_rate)
        return (keeping_padding(piece, block) for piece in super().cut(clip))

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        levels = map(to_numpy, self.network.encode(stacked([piece.data for piece in pieces], self.setup.device)))
        time, vocabulary = Regular(self.fixed_output.frame_rate), (self.codebook_size,) * len(self.strides)
        return [
            {"tokens": Tokens(on_finest_frames(ids, self.strides), time, vocabulary, strides=self.strides)}
            for ids in zip(*levels, strict=True)
        ]

    def decode(self, values: np.ndarray) -> np.ndarray:
        return self.decode_from(values, 0)

    def decode_from(self, values: np.ndarray, first: int) -> np.ndarray:
        before, after = first % self._attended, -(first + len(values)) % self._attended
        ids = torch.from_numpy(np.pad(values, [(before, after), (0, 0)], "edge")).to(self.setup.device)
        # The package repeats a slow codebook's vectors. Here its ids are repeated already.
        stages = zip(self.network.quantizer.quantizers, ids.T, strict=False)
        latents = sum(stage.out_proj(stage.decode_code(column[None])) for stage, column in stages)
        for layer in self.network.decoder.modules():
            if isinstance(layer, _RepeatableNoise):
                layer.first_frame = first - before
        hop = int(self.fixed_output.hop)
        return to_numpy(self.network.decoder(latents)[0, :, before * hop : (before + len(values)) * hop])


def _with_repeatable_noise(network: SNAC) -> SNAC:
    blocks = [layer.block for layer in network.decoder.model if isinstance(layer, DecoderBlock)]
    for block, steps_in_frame in zip(blocks, accumulate(network.decoder_rates, mul), strict=True):
        for index, layer in enumerate(block):
            if isinstance(layer, NoiseBlock):
                block[index] = _RepeatableNoise(layer.linear, steps_in_frame)
    return network


def _reach(rates: Sequence[int]) -> int:
    """Frames to each side that the convolutions see. `rates` are in order from the frames to the samples."""
    steps = [1, *accumulate(rates, mul)]  # in a frame, at each level
    resampling = sum(1 / count for count in steps[:-1])
    residuals = sum(RESIDUAL_REACH / count for count in steps[1:])
    return math.ceil(KERNEL_REACH + resampling + residuals + KERNEL_REACH / steps[-1])
