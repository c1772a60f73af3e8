"""wav2vec 2.0's states and, if the checkpoint has a CTC head, its letters."""

import json
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from transformers import Wav2Vec2Config, Wav2Vec2FeatureExtractor, Wav2Vec2ForCTC, Wav2Vec2Model

from inspector.models.base import AudioExtractor, Setup
from inspector.models.layers.tensors import to_numpy
from inspector.models.layers.wave_encoder import encode_in_blocks
from inspector.models.loading.pretrained import hidden_state, load_pretrained, model_folder
from inspector.models.windows import AudioInput, Piece, Windows, padded
from inspector.tracks import Embeddings, Regular, Tokens, Track

SAMPLE_RATE = 16_000
HOP = 320
RECEPTIVE_FIELD = 400  # samples; the shortest input


class Wav2Vec2(AudioExtractor):
    input = AudioInput(SAMPLE_RATE)
    windows = Windows(20 * SAMPLE_RATE, context=2 * SAMPLE_RATE)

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

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        layer = self.chosen("layer", self._layers)
        waves = [padded(piece.data[0], RECEPTIVE_FIELD) for piece in pieces]
        inputs = self._features(waves, sampling_rate=SAMPLE_RATE, return_tensors="pt")["input_values"]
        output = self._network.base_model(inputs.to(self.setup.device), output_hidden_states=True)
        time = Regular(Fraction(SAMPLE_RATE, HOP))
        states = [Embeddings(each, time) for each in to_numpy(hidden_state(output, layer))]
        if self._letters is None:
            return [{"embeddings": each} for each in states]
        ids = to_numpy(self._network.lm_head(output.last_hidden_state).argmax(-1, keepdim=True))  # [B, T, 1]
        letters = [Tokens(each, time, (len(self._letters),), self._letters) for each in ids]
        return [{"tokens": a, "embeddings": b} for a, b in zip(letters, states, strict=True)]
