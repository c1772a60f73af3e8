"""wav2vec 2.0's states and, if the checkpoint has a CTC head, its letters."""

import json
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import torch
from transformers import Wav2Vec2Config, Wav2Vec2FeatureExtractor, Wav2Vec2ForCTC, Wav2Vec2Model

from inspector.models.base import AudioExtractor, Setup
from inspector.models.layers.batches import host_batch, on_device
from inspector.models.layers.masked_waves import run_masked
from inspector.models.layers.tensors import to_numpy
from inspector.models.layers.wave_encoder import encode_in_blocks
from inspector.models.loading.pretrained import hidden_state, load_pretrained, model_folder
from inspector.models.windows import AudioInput, Piece, Windows, by_piece, padded
from inspector.tracks import Embeddings, Regular, Tokens, Track

SAMPLE_RATE = 16_000
HOP = 320
RECEPTIVE_FIELD = 400  # samples; the shortest input


class Wav2Vec2(AudioExtractor):
    input = AudioInput(SAMPLE_RATE)
    windows = Windows(20 * SAMPLE_RATE, context=2 * SAMPLE_RATE)
    batch_size = 6
    masks_padding = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        folder = model_folder(setup)
        config = Wav2Vec2Config.from_pretrained(folder)
        has_head = "Wav2Vec2ForCTC" in (config.architectures or ())
        kind = Wav2Vec2ForCTC if has_head else Wav2Vec2Model
        self._network = load_pretrained(kind, setup, optional=("masked_spec_embed",))  # only for training
        encode_in_blocks(self._network.base_model, setup.device, setup.dtype)
        self._features = Wav2Vec2FeatureExtractor.from_pretrained(folder)
        self._layers = range(config.num_hidden_layers + 1)
        self._letters = None
        if has_head:
            ids = json.loads((folder / "vocab.json").read_bytes())
            letters = {id_: letter.replace("|", " ") for letter, id_ in ids.items()}
            letters[config.pad_token_id] = ""  # the blank, so that merging repeats spells the words
            self._letters = tuple(letters.get(id_, str(id_)) for id_ in range(self._network.lm_head.out_features))

    def pooling_options(self) -> dict[str, Any]:
        return {"layer": self._layers[-1] // 3}  # later layers keep little but the letters

    def stage(self, pieces: Sequence[Piece]) -> torch.Tensor:
        waves = [padded(piece.data[0], RECEPTIVE_FIELD) for piece in pieces]
        waves = [self._features(wave, sampling_rate=SAMPLE_RATE)["input_values"][0] for wave in waves]
        return host_batch(waves, self.padded_length([len(wave) for wave in waves]), self.setup.device)

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        layer = self.chosen("layer", self._layers)
        lengths = [max(piece.data.shape[1], RECEPTIVE_FIELD) for piece in pieces]
        waves, wants_states = on_device(self.staged(pieces), self.setup.device), self.wants("embeddings")
        output = run_masked(self._network.base_model, waves, lengths, output_hidden_states=wants_states)
        time = Regular(Fraction(SAMPLE_RATE, HOP))
        frames = self._network._get_feat_extract_output_lengths(torch.tensor(lengths)).tolist()
        tracks: dict[str, list[Track]] = {}
        if self._letters and self.wants("tokens"):
            ids = to_numpy(self._network.lm_head(output.last_hidden_state).argmax(-1, keepdim=True))  # [B, T, 1]
            tracks["tokens"] = [
                Tokens(each[:count], time, (len(self._letters),), self._letters)
                for each, count in zip(ids, frames, strict=True)
            ]
        if wants_states:
            states = to_numpy(hidden_state(output, layer))
            tracks["embeddings"] = [Embeddings(each[:count], time) for each, count in zip(states, frames, strict=True)]
        return by_piece(tracks, pieces)
