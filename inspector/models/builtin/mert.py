"""MERT's states. It is HuBERT at 24 kHz, so its remote code is not needed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from transformers import HubertConfig, HubertModel

from inspector.analysis.projections import pooled
from inspector.errors import InspectorError
from inspector.media.clip import Clip
from inspector.models.base import AudioExtractor, Setup
from inspector.models.layers.batches import host_batch, on_device
from inspector.models.layers.masked_waves import run_masked
from inspector.models.layers.tensors import to_numpy
from inspector.models.layers.wave_encoder import encode_in_blocks
from inspector.models.loading.pretrained import model_folder
from inspector.models.loading.weights import checkpoint_files, read_json, read_weights
from inspector.models.windows import AudioInput, Piece, Windows
from inspector.tracks import Embeddings, Regular, Track

SAMPLE_RATE = 24_000
HOP = 320
NATIVE_RATE = SAMPLE_RATE // HOP
RECEPTIVE_FIELD = 400  # samples; the shortest input


class Mert(AudioExtractor):
    input = AudioInput(SAMPLE_RATE)
    batch_size = 16
    masks_padding = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        folder = model_folder(setup)
        config = read_json(folder / "config.json")
        other = [key for key in ("feature_extractor_cqt", "deepnorm") if config.get(key)]
        if other:
            raise InspectorError(f"{folder}: sets {' and '.join(other)}, so it is not MERT v1. Use a plug-in.")
        if config.get("sample_rate", SAMPLE_RATE) != SAMPLE_RATE:
            raise InspectorError(f"{folder}: is for {config['sample_rate']} Hz, so it is not MERT v1. Use a plug-in.")
        weights = read_weights(checkpoint_files(setup, "model*.safetensors", "pytorch_model*.bin"))
        self.network = weights.into(build_network(config), setup.device)
        encode_in_blocks(self.network, setup.device, setup.dtype)
        encoder = self.network.encoder
        layer = self.chosen("layer", range(len(encoder.layers) + 1))
        if layer < len(encoder.layers) and self.network.config.do_stable_layer_norm:
            encoder.layer_norm = torch.nn.Identity()  # it closes the last layer only
        encoder.layers = encoder.layers[:layer]

        preprocessor = folder / "preprocessor_config.json"
        self._normalises = read_json(preprocessor).get("do_normalize", True) if preprocessor.exists() else True
        self._pooling = NATIVE_RATE // setup.options["rate"]
        self.windows = Windows.of_seconds(setup.options["window"], SAMPLE_RATE, 3 * HOP)

    def cut(self, clip: Clip) -> Iterator[Piece]:
        """A window gives one frame too few. At 25 Hz pooling hides that; at 75 Hz each window is made longer."""
        audio = self.input.prepare(clip)
        for piece in self.windows.cut(audio):
            start = int(piece.start * SAMPLE_RATE)
            if self._pooling > 1:
                yield piece
            elif not start or piece.data.shape[1] >= RECEPTIVE_FIELD:
                yield replace(piece, data=audio.cut(start, start + self.windows.length + RECEPTIVE_FIELD - HOP).read())

    def stage(self, pieces: Sequence[Piece]) -> torch.Tensor:
        waves = [piece.data[0] for piece in pieces]
        if self._normalises:
            waves = [(wave - wave.mean()) / np.sqrt(wave.var() + 1e-7) for wave in waves]
        length = self.padded_length([max(len(wave), RECEPTIVE_FIELD) for wave in waves])
        return host_batch(waves, length, self.setup.device)

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        lengths = [max(piece.data.shape[1], RECEPTIVE_FIELD) for piece in pieces]
        output = run_masked(self.network, on_device(self.staged(pieces), self.setup.device), lengths)
        time = Regular(Fraction(NATIVE_RATE, self._pooling))
        frames = self.network._get_feat_extract_output_lengths(torch.tensor(lengths)).tolist()
        states = [each[:count] for each, count in zip(to_numpy(output.last_hidden_state), frames, strict=True)]
        return [{"embeddings": Embeddings(pooled(each, self._pooling), time)} for each in states]


def build_network(config: dict[str, Any]) -> Any:
    sizes = {key: value for key, value in config.items() if key not in ("model_type", "auto_map", "architectures")}
    with torch.device("meta"):
        return HubertModel(HubertConfig(**sizes))
