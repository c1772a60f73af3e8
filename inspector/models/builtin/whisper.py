"""Whisper's encoder states."""

from collections.abc import Hashable, Sequence
from fractions import Fraction

from transformers import WhisperFeatureExtractor, WhisperModel

from inspector.models.base import AudioExtractor, Setup
from inspector.models.layers.tensors import to_numpy
from inspector.models.loading.pretrained import hidden_state, load_pretrained, model_folder
from inspector.models.windows import AudioInput, Piece, Windows
from inspector.tracks import Embeddings, Regular, Track

SAMPLE_RATE = 16_000
HOP = 320


class Whisper(AudioExtractor):
    input = AudioInput(SAMPLE_RATE)
    windows = Windows(30 * SAMPLE_RATE)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._encoder = load_pretrained(WhisperModel, setup).encoder
        self._features = WhisperFeatureExtractor.from_pretrained(model_folder(setup))
        self._layers = range(self._encoder.config.encoder_layers + 1)

    def batch_key(self, piece: Piece) -> Hashable:
        return None  # every piece is padded to 30 s, whatever its neighbours

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        layer = self.chosen("layer", self._layers)
        waves = [piece.data[0] for piece in pieces]
        mel = self._features(waves, sampling_rate=SAMPLE_RATE, return_tensors="pt")["input_features"]
        output = self._encoder(mel.to(self.setup.device), output_hidden_states=True)
        time = Regular(Fraction(SAMPLE_RATE, HOP))
        return [{"embeddings": Embeddings(each, time)} for each in to_numpy(hidden_state(output, layer))]
