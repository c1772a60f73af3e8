"""What Whisper hears in each 30 seconds, in the language that it detects."""

from collections.abc import Hashable, Sequence

import numpy as np
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

from inspector.models.base import AudioExtractor, Setup
from inspector.models.loading.pretrained import load_pretrained, load_tokenizer, model_folder
from inspector.models.windows import AudioInput, Piece, Windows
from inspector.tracks import Spans, Tokens, Track

SAMPLE_RATE = 16_000
MOST_BYTES = 2048  # of one window's text


class WhisperText(AudioExtractor):
    input = AudioInput(SAMPLE_RATE)
    windows = Windows(30 * SAMPLE_RATE)
    batch_size = 16

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._network = load_pretrained(WhisperForConditionalGeneration, setup)
        self._features = WhisperFeatureExtractor.from_pretrained(model_folder(setup))
        self._tokenizer = load_tokenizer(setup)
        is_multilingual = getattr(self._network.generation_config, "is_multilingual", False)
        self._task = "transcribe" if is_multilingual else None  # an English-only model refuses any task

    def batch_key(self, piece: Piece) -> Hashable:
        return None  # every piece is padded to 30 s, whatever its neighbours

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        waves = [piece.data[0] for piece in pieces]
        mel = self._features(waves, sampling_rate=SAMPLE_RATE, return_tensors="pt")["input_features"]
        ids = self._network.generate(mel.to(self.setup.device), task=self._task)
        texts = self._tokenizer.batch_decode(ids, skip_special_tokens=True)
        return [{"tokens": _as_frame(text, len(wave))} for text, wave in zip(texts, waves, strict=True)]


def _as_frame(text: str, samples: int) -> Tokens:
    values = np.frombuffer(text.encode()[:MOST_BYTES].ljust(MOST_BYTES, b"\0"), np.uint8)
    return Tokens(values[None].astype(np.int32), Spans(np.array([[0, samples / SAMPLE_RATE]])), (256,) * MOST_BYTES)
