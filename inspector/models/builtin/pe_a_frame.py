"""PE-A-Frame: for each prompt, the probability that it is heard in each frame."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import torch
from transformers import PeAudioFrameLevelModel

from inspector.models.base import AudioExtractor, Prompted, Setup
from inspector.models.builtin import perception_meta
from inspector.models.builtin.perception import HOP, INPUT, SAMPLE_RATE, TextEncoder, attend, codec_features
from inspector.models.layers.tensors import to_numpy
from inspector.models.loading.pretrained import load_pretrained
from inspector.models.windows import Piece, Windows
from inspector.tracks import Embeddings, Regular, Scores, Track


class PeAFrame(AudioExtractor, Prompted):
    input = INPUT
    windows = Windows(30 * SAMPLE_RATE, context=2 * SAMPLE_RATE)
    batch_size = 1

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        meta = perception_meta.meta_config(setup)
        if meta is None:
            self.network = load_pretrained(PeAudioFrameLevelModel, setup)
        else:
            self.network = perception_meta.load_pe_a_frame(PeAudioFrameLevelModel, meta, setup)
        keeps_norm = meta is not None and perception_meta.keeps_final_norm(meta)
        self._text = TextEncoder(self.network.text_model, setup, keeps_norm)

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        encoder, time = self.network.audio_encoder, Regular(Fraction(SAMPLE_RATE, HOP))
        states = (attend(encoder, codec_features(encoder.embedder, piece.data[0]))[1] for piece in pieces)
        return [{"embeddings": Embeddings(to_numpy(self.network.audio_head(each)[0]), time)} for each in states]

    def score(self, tracks: Mapping[str, Track], prompts: tuple[str, ...]) -> dict[str, Track]:
        network, frames = self.network, tracks["embeddings"]
        dots = torch.from_numpy(frames.values @ to_numpy(network.text_audio_head(self._text(prompts))).T)
        logits = dots * network.text_audio_logit_scale.item() + network.text_audio_logit_bias.item()
        return {"scores": Scores(to_numpy(logits.sigmoid()), frames.time, prompts, self.setup.options["threshold"])}
