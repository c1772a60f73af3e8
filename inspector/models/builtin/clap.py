"""CLAP: a unit vector for each window, whose cosine with a prompt's is its score."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from transformers import ClapFeatureExtractor, ClapModel

from inspector.errors import InspectorError
from inspector.models.base import AudioExtractor, Prompted, Setup
from inspector.models.layers.tensors import to_numpy
from inspector.models.loading.pretrained import load_pretrained, load_tokenizer, model_folder
from inspector.models.windows import AudioInput, Piece, Windows
from inspector.tracks import Embeddings, Scores, Track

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
        vectors: np.ndarray = to_numpy(output.pooler_output)
        return [
            {"embeddings": Embeddings(each[None], piece.whole)} for each, piece in zip(vectors, pieces, strict=True)
        ]

    def score(self, tracks: Mapping[str, Track], prompts: tuple[str, ...]) -> dict[str, Track]:
        most = self.network.config.text_config.max_position_embeddings - 2
        text = self._tokenizer(list(prompts), padding=True, truncation=True, max_length=most, return_tensors="pt")
        inputs = {key: text[key].to(self.setup.device) for key in ("input_ids", "attention_mask")}
        vectors, windows = to_numpy(self.network.get_text_features(**inputs).pooler_output), tracks["embeddings"]
        return {"scores": Scores(windows.values @ vectors.T, windows.time, prompts)}
