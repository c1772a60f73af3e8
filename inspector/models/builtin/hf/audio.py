"""Audio encoders and codecs. Their rates come from the config, and are checked by running them on noise."""

import functools
from bisect import bisect_left
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from transformers import AutoFeatureExtractor

from inspector.models.base import AudioExtractor, Decoder, DecoderOutput, Setup
from inspector.models.builtin.hf.network import call, check_repeatable, load_network, load_processor, refusal, trying
from inspector.models.hf_config import codebook_size_of, first_of, input_rate_of, output_rate_of
from inspector.models.layers.tensors import to_numpy
from inspector.models.loading.pretrained import hidden_state
from inspector.models.windows import AudioInput, Piece, Windows, one_vector_each, padded
from inspector.text import kilohertz
from inspector.tracks import Embeddings, Regular, Tokens, Track

INPUT_NAMES = ("input_values", "input_features")
TRIAL_FRAMES = 16
FEWEST_FRAMES = 4  # a shorter clip is padded, as convolutions need some room
LONGEST_FIXED_SECONDS = 64


class _AudioModel(AudioExtractor):
    _hop: int  # samples in a frame

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.network = load_network(setup, "audio", INPUT_NAMES, "encode")
        self._features = load_processor(AutoFeatureExtractor, setup)
        self._rate = self._features.sampling_rate
        stated = input_rate_of(self.network.config)
        if stated not in (None, self._rate):
            rates = f"{kilohertz(stated)} audio, but its feature extractor {kilohertz(self._rate)}"
            raise refusal(setup, f"its config states {rates}")
        self.input = AudioInput(self._rate)

    def _inputs(self, waves: Sequence[np.ndarray]) -> Any:
        return self._features(list(waves), sampling_rate=self._rate, return_tensors="pt")

    def _waves(self, pieces: Sequence[Piece]) -> list[np.ndarray]:
        return [padded(piece.data[0], FEWEST_FRAMES * self._hop) for piece in pieces]

    def _settle_hop(self, frames_of: Callable[[int], int], stated: Fraction | None) -> None:
        """`frames_of` runs the model on so many samples. The hop is measured if the config states none."""
        short = self._rate // 2
        hop = stated or _measured_hop(frames_of, short)
        more = frames_of(short + round(TRIAL_FRAMES * hop)) - frames_of(short)
        if more != TRIAL_FRAMES or hop.denominator > 1:
            claim = "its config states" if stated else "it has no steady rate: it seemed to have"
            raise refusal(
                self.setup,
                f"{claim} a frame for every {float(hop):g} samples, but {TRIAL_FRAMES} times that gave {more} frames",
            )
        self._hop = int(hop)
        seconds = self.setup.options["window"]
        context = max(FEWEST_FRAMES, round(seconds / 10 * self._rate / self._hop))  # frames
        length = max(4 * context, round(seconds * self._rate / self._hop))
        self.windows = Windows(length * self._hop, context * self._hop)


class AudioEncoder(_AudioModel):
    """States for each frame; or one vector for each window, from a model that sees a spectrogram as a picture."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        is_pair = self.network.config.is_encoder_decoder
        self._encoder = self.network.get_encoder() if is_pair else self.network.base_model
        with trying(setup, "run on noise"):
            first, again, longer = (self._output([_noise(count * self._rate // 2)]) for count in (1, 1, 3))
            if getattr(first, "last_hidden_state", None) is None or first.last_hidden_state.ndim != 3:
                raise refusal(setup, "gives no last_hidden_state of [batch, frames, width]")
            check_repeatable(setup, first.last_hidden_state, again.last_hidden_state)
            self._layers = range(len(getattr(first, "hidden_states", None) or [first]))
            frames = first.last_hidden_state.shape[1]
            self._is_pooled = False
            if frames != longer.last_hidden_state.shape[1]:
                self._settle_hop(functools.cache(self._frames_of), self._stated_hop())
            elif getattr(first, "pooler_output", None) is not None:
                self._is_pooled, self._hop, self._layers = True, self._rate // 100, self._layers[-1:]
                self.windows = Windows(self._samples_heard())
            else:
                self._spread_over_window(frames)

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        layer, output = self.chosen("layer", self._layers), self._output(self._waves(pieces))
        if self._is_pooled:
            return one_vector_each(to_numpy(output.pooler_output), pieces)
        states = output.last_hidden_state if layer == self._layers[-1] else hidden_state(output, layer)
        time = Regular(Fraction(self._rate, self._hop))
        return [{"embeddings": Embeddings(each, time)} for each in to_numpy(states)]

    def _output(self, waves: Sequence[np.ndarray]) -> Any:
        return call(self._encoder, {**self._inputs(waves), "output_hidden_states": True}, self.setup.device)

    def _frames_of(self, samples: int) -> int:
        return int(self._output([_noise(samples)]).last_hidden_state.shape[1])

    def _stated_hop(self) -> Fraction | None:
        """The config's ratio counts samples only if the model takes the wave itself."""
        ratio = first_of(self.network.config, "inputs_to_logits_ratio")
        return Fraction(ratio) if ratio and self.network.main_input_name == "input_values" else None

    def _samples_heard(self) -> int:
        """The length beyond which the feature extractor drops audio."""
        noise, name = _noise(LONGEST_FIXED_SECONDS * self._rate), self.network.main_input_name
        whole = self._inputs([noise])[name]

        def is_all(samples: int) -> bool:
            return torch.allclose(self._inputs([noise[:samples]])[name], whole, atol=1e-4)

        lengths = range(self._rate // 10, len(noise), self._rate // 200)
        if (index := bisect_left(lengths, True, key=is_all)) == len(lengths):
            raise refusal(self.setup, "gives as many frames for any length of audio, so they have no times")
        return lengths[index]

    def _spread_over_window(self, frames: int) -> None:
        """For a model whose input is padded to one length."""
        samples = getattr(self._features, "n_samples", None)
        if not samples or samples % frames:
            raise refusal(self.setup, f"gives {frames} frames for any length of audio, so they have no times")
        self._hop, self.windows = samples // frames, Windows(samples)


class Codec(_AudioModel, Decoder):
    """How far its decoder sees is unknown, so a track is decoded whole."""

    codebook_size: int

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        config = self.network.config
        if not (hasattr(self.network, "encode") and hasattr(self.network, "decode")):
            raise refusal(setup, "has codebooks, but not both of the methods encode and decode")
        if not (size := codebook_size_of(config)):
            raise refusal(setup, "its config states no size of its codebooks")
        self.codebook_size = size
        decoded_rate = output_rate_of(config) or self._rate
        decoded_hop = first_of(config, "hop_length", "frame_size")
        with trying(setup, "encoding noise"):
            codes, again = (self._encode([_noise(self._rate // 2)]) for _ in range(2))
            if codes.ndim != 3:
                raise refusal(setup, f"gives audio_codes of {list(codes.shape)}, not [batch, codebooks, frames]")
            check_repeatable(setup, codes, again)
            if codes.min() < 0 or codes.max() >= self.codebook_size:
                raise refusal(setup, f"gives ids outside the {self.codebook_size:,} that its config states")
            frames_of = functools.cache(lambda samples: self._encode([_noise(samples)]).shape[2])
            self._settle_hop(frames_of, decoded_hop and Fraction(decoded_hop * self._rate, decoded_rate))
        self.codebooks = codes.shape[1]
        self._encoded = min(setup.options["codebooks"] or codes.shape[1], codes.shape[1])
        self.fixed_output = self._checked_output(decoded_rate, codes.shape[1])
        self.accepts_fewer_codebooks = codes.shape[1] > 1 and self._decodes_one_codebook()
        if self._encoded < codes.shape[1] and not self.accepts_fewer_codebooks:
            self.chosen("codebooks", range(codes.shape[1], codes.shape[1] + 1))

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        codes = to_numpy(self._encode(self._waves(pieces))[:, : self._encoded].mT)  # [B, T, K]
        time = Regular(Fraction(self._rate, self._hop))
        return [{"tokens": Tokens(ids, time, (self.codebook_size,) * self._encoded)} for ids in codes]

    def decode(self, values: np.ndarray) -> np.ndarray:
        codes = torch.from_numpy(values.T).to(self.setup.device)[None]
        return np.atleast_2d(to_numpy(self.network.decode(audio_codes=codes, return_dict=True).audio_values[0]))

    def _encode(self, waves: Sequence[np.ndarray]) -> torch.Tensor:
        return call(self.network.encode, self._inputs(waves), self.setup.device).audio_codes

    def _checked_output(self, sample_rate: int, codebooks: int) -> DecoderOutput:
        hop = Fraction(self._hop * sample_rate, self._rate)
        with trying(self.setup, "decoding"):
            highest = np.full((2 * TRIAL_FRAMES, codebooks), self.codebook_size - 1)
            short, long = self.decode(highest[:TRIAL_FRAMES]), self.decode(highest)
        if (found := Fraction(long.shape[1] - short.shape[1], TRIAL_FRAMES)) != hop:
            raise refusal(
                self.setup,
                f"decodes a frame to {float(found):g} samples, where {kilohertz(sample_rate)} needs {float(hop):g}",
            )
        return DecoderOutput(sample_rate, len(long), hop, round(short.shape[1] - TRIAL_FRAMES * hop))

    def _decodes_one_codebook(self) -> bool:
        try:
            with torch.inference_mode():
                self.decode(np.zeros((TRIAL_FRAMES, 1), np.int64))
        except (RuntimeError, ValueError, IndexError):
            return False
        return True


def _noise(samples: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-0.1, 0.1, samples).astype(np.float32)


def _measured_hop(frames_of: Callable[[int], int], start: int) -> Fraction:
    """The distance between two lengths of input at which one more frame comes."""
    roughly = 2 * start // max(1, frames_of(3 * start) - frames_of(start))

    def next_step(after: int) -> int:
        lengths = range(after, after + 2 * roughly)
        return after + bisect_left(lengths, frames_of(after) + 1, key=frames_of)

    first = next_step(start)
    return Fraction(next_step(first) - first)
