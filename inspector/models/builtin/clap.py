"""CLAP: a unit vector for each window, whose cosine with a prompt's is its score."""

from collections.abc import Hashable, Mapping, Sequence

from transformers import ClapFeatureExtractor, ClapModel

from inspector.errors import InspectorError
from inspector.models.base import AudioExtractor, Prompted, Setup
from inspector.models.layers.tensors import to_numpy
from inspector.models.loading.pretrained import load_pretrained, load_tokenizer, model_folder, tokenized
from inspector.models.windows import AudioInput, Piece, Windows, one_vector_each
from inspector.tracks import Scores, Track

SAMPLE_RATE = 48_000


class Clap(AudioExtractor, Prompted):
    input = AudioInput(SAMPLE_RATE)
    batch_size = 16

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        folder = model_folder(setup)
        self.network = load_pretrained(ClapModel, setup)
        if self.network.config.audio_config.enable_fusion:  # its extractor picks a clip of each batch at random
            raise InspectorError(f"{folder}: is a fused CLAP, whose output is not repeatable. Name an unfused one.")
        self._features = ClapFeatureExtractor.from_pretrained(folder)
        self._tokenizer = load_tokenizer(setup)
        self.windows = Windows.of_seconds(setup.options["window"], SAMPLE_RATE, 1)  # a longer one is cropped at random

    def batch_key(self, piece: Piece) -> Hashable:
        return None  # every piece is repeated to 10 s, whatever its neighbours

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        mel = self._features([piece.data[0] for piece in pieces], sampling_rate=SAMPLE_RATE, return_tensors="pt")
        output = self.network.get_audio_features(mel["input_features"].float().to(self.setup.device))
        return one_vector_each(to_numpy(output.pooler_output), pieces)

    def score(self, tracks: Mapping[str, Track], prompts: tuple[str, ...]) -> dict[str, Track]:
        most = self.network.config.text_config.max_position_embeddings - 2
        inputs = tokenized(self._tokenizer, prompts, most, self.setup.device)
        vectors = to_numpy(self.network.get_text_features(**inputs).pooler_output)
        windows = tracks["embeddings"]
        return {"scores": Scores(windows.values @ vectors.T, windows.time, prompts)}
