"""The Descript Audio Codec, mono or stereo, from Descript's .pth or a transformers folder."""

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from inspector.errors import InspectorError
from inspector.models.base import AudioExtractor, BatchDecoder, DecoderOutput, Setup
from inspector.models.builtin import dac_network
from inspector.models.builtin.dac_network import Sizes, as_signal, convolution, folded
from inspector.models.builtin.dac_tuning import tune
from inspector.models.devices import Arithmetic
from inspector.models.layers.batches import host_batch, on_device
from inspector.models.layers.tensors import nearest, to_numpy
from inspector.models.loading.weights import Weights, checkpoint_file, read_json, read_weights
from inspector.models.windows import AudioInput, Piece, Windows, by_piece, padded
from inspector.tracks import Embeddings, Regular, Tokens, Track

WINDOW_SECONDS = 10


class DacBase(AudioExtractor, BatchDecoder):
    """What DAC and DAC-VAE share."""

    network: Any
    masks_padding = True

    @contextmanager
    def running(self, dtype: Arithmetic | None = None) -> Iterator[None]:
        """Its time goes into convolutions. Switching TF32 for matrix products would only upset a running compile."""
        wanted = dtype or self.setup.dtype
        with super().running("tf32-convolutions" if wanted == "tf32" else wanted):
            yield

    def _load(self, network: nn.Module, weights: Weights, sizes: Sizes) -> None:
        self.network = weights.into(network, self.setup.device)
        tune(self.network, self.setup.device, self.setup.dtype)
        rate = self.setup.options["sample_rate"] or weights.extras.get("kwargs", {}).get("sample_rate")
        if not rate:
            raise InspectorError(
                f"{weights.file}: states no sample rate. Give it: --set {self.setup.name}.sample_rate=48000."
            )
        self._hop, self.context_frames = sizes.hop, sizes.context_frames
        self.fixed_output = DecoderOutput(rate, sizes.channels, Fraction(sizes.hop), -sizes.lost_samples)
        self._time = Regular(self.fixed_output.frame_rate)
        self.input = AudioInput(rate, sizes.channels)
        frames = WINDOW_SECONDS * rate // sizes.hop + 2 * sizes.context_frames
        self.windows = Windows(frames * sizes.hop, sizes.context_frames * sizes.hop, exact=True)

    def _whole_frames(self, samples: np.ndarray) -> np.ndarray:
        return padded(samples, multiple_of=self._hop)

    def batch_key(self, piece: Piece) -> Hashable:
        """A piece that is all end, for `_latents`, shares a batch only with its equals."""
        frames = math.ceil(piece.data.shape[1] / self._hop)
        return frames if frames * self._hop < 2 * self.windows.context else None

    @property
    def full_length(self) -> int:
        return self.windows.length

    def stage(self, pieces: Sequence[Piece]) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The batch and, if it is padded, a batch of each piece's end."""
        waves, end = [self._whole_frames(piece.data) for piece in pieces], 2 * self.windows.context
        lengths = [wave.shape[1] for wave in waves]
        length = self.padded_length(lengths, self._hop) if min(lengths) >= end else max(lengths)
        batch = host_batch(waves, length, self.setup.device)
        if min(lengths) == length:
            return batch, None
        return batch, host_batch([wave[:, -end:] for wave in waves], end, self.setup.device)

    def _latents(self, pieces: Sequence[Piece]) -> torch.Tensor:
        """[B, D, 1, T]. Padding changes a piece's last frames, as far as the context reaches, so those run again."""
        batch, ends = self.staged(pieces)
        latents = self.network.encoder(as_signal(on_device(batch, self.setup.device)))
        if ends is not None:
            context = self.windows.context // self._hop
            again = self.network.encoder(as_signal(on_device(ends, self.setup.device)))
            for row, piece in enumerate(pieces):
                frames = math.ceil(piece.data.shape[1] / self._hop)
                latents[row, :, :, frames - context : frames] = again[row, :, :, context:]
        return latents


class Dac(DacBase):
    accepts_fewer_codebooks = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        weights = _read(setup)
        if "quantizer.in_proj.weight" in weights:
            raise InspectorError(f"{weights.file}: is a DAC-VAE. Name it as dac-vae=CHECKPOINT.")
        sizes = Sizes.of(weights)
        self.codebook_size, width = weights["quantizer.quantizers.0.codebook.weight"].shape
        self.codebooks = weights.count(r"quantizer\.quantizers\.(\d+)")
        self._encoded = self.chosen("codebooks", range(1, self.codebooks + 1))
        with torch.device("meta"):
            stages = nn.ModuleList(_Stage(sizes.latent, self.codebook_size, width) for _ in range(self.codebooks))
            network = dac_network.network(sizes, quantizer=nn.ModuleDict({"quantizers": stages}))
        self._load(network, weights, sizes)

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        latents = residual = self._latents(pieces)
        tracks: dict[str, list[Track]] = {}
        if self.wants("tokens"):
            codes = []
            for stage in self.network.quantizer.quantizers[: self._encoded]:
                codes.append(stage.encode(residual))
                residual = residual - stage.decode(codes[-1])
            vocabulary = (self.codebook_size,) * self._encoded
            tracks["tokens"] = [Tokens(ids, self._time, vocabulary) for ids in to_numpy(torch.stack(codes, dim=2))]
        if self.wants("embeddings"):
            tracks["embeddings"] = [Embeddings(vectors.T, self._time) for vectors in to_numpy(latents[:, :, 0])]
        return by_piece(tracks, pieces)

    def decode_batch(self, values: np.ndarray) -> np.ndarray:
        codes = torch.from_numpy(values).to(self.setup.device).unbind(2)
        stages = self.network.quantizer.quantizers
        latents = sum(stage.decode(ids) for stage, ids in zip(stages, codes, strict=False))
        return to_numpy(self.network.decoder.model(latents)[:, :, 0])


class _Stage(nn.Module):
    def __init__(self, latent: int, size: int, width: int) -> None:
        super().__init__()
        self.in_proj, self.out_proj = convolution(latent, width, 1), convolution(width, latent, 1)
        self.codebook = nn.Embedding(size, width)

    def encode(self, residual: torch.Tensor) -> torch.Tensor:
        """[B, T]: the entries with the largest cosine."""
        vectors = functional.normalize(self.in_proj(residual)[:, :, 0].mT.float(), dim=2)
        return nearest(vectors.flatten(0, 1), functional.normalize(self.codebook.weight)).view(vectors.shape[:2])

    def decode(self, ids: torch.Tensor) -> torch.Tensor:
        return self.out_proj(as_signal(self.codebook(ids).mT))


def _read(setup: Setup) -> Weights:
    weights = folded(read_weights([checkpoint_file(setup, "*.pth", "model*.safetensors", "*.bin")]))
    if "encoder.conv1.weight" not in weights:
        return weights
    # A transformers folder. Its layers are renamed to Descript's.
    weights.extras = {"kwargs": {"sample_rate": read_json(weights.file.with_name("config.json")).get("sampling_rate")}}
    blocks = weights.count(r"encoder\.block\.(\d+)")
    rules = []
    for ours, theirs in (("encoder.block", "encoder"), ("decoder.model", "decoder")):
        for name, at in (("conv1", 0), ("snake1", blocks + 1), ("conv2", blocks + 2)):
            rules.append((f"{theirs}.{name}.", f"{ours}.{at}."))
        units = ["res_unit1", "res_unit2", "res_unit3"]
        parts = [*units, "snake1", "conv1"] if theirs == "encoder" else ["snake1", "conv_t1", *units]
        for block in range(blocks):
            for at, part in enumerate(parts):
                old, new = f"{theirs}.block.{block}.{part}.", f"{ours}.{block + 1}.block.{at}."
                if part in units:
                    inner = enumerate(("snake1", "conv1", "snake2", "conv2"))
                    rules += [(f"{old}{name}.", f"{new}block.{index}.") for index, name in inner]
                else:
                    rules.append((old, new))
    return weights.renamed(rules)
