"""Picture encoders give a vector for each sampled frame, and video encoders one for each run of such frames."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from transformers import AutoImageProcessor, AutoVideoProcessor

from inspector.media.clip import Clip
from inspector.models.base import Extractor, Setup
from inspector.models.builtin.hf.network import call, check_repeatable, load_network, load_processor, refusal, trying
from inspector.models.hf_config import FRAME_COUNT_KEYS
from inspector.models.layers.tensors import to_numpy
from inspector.models.pictures import sampled_pictures
from inspector.models.windows import Piece, one_vector_each
from inspector.tracks import Track

INPUT_NAMES = ("pixel_values", "pixel_values_videos")
TRIAL_PICTURE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


class PictureEncoder(Extractor):
    batch_size = 16
    _auto_processor: Any = AutoImageProcessor

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.network = load_network(setup, "pictures", INPUT_NAMES, "get_image_features")
        self._processor = load_processor(self._auto_processor, setup)
        self._encoder = self.network.base_model
        if hasattr(self.network, "get_image_features"):  # it has a text tower too
            self._encoder = self.network.get_image_features
        elif hasattr(self.network, "visual_projection"):
            self._encoder = self.network
        self._has_class_token = any(name.endswith("cls_token") for name, _ in self.network.named_parameters())
        with trying(setup, "run on a trial picture"):
            (first, self._pooling), (again, _) = (self._vectors([self._trial_input()]) for _ in range(2))
            check_repeatable(setup, first, again)

    def cut(self, clip: Clip) -> Iterator[Piece]:
        return sampled_pictures(clip, self.setup.options["fps"], self.setup.name)

    def notes(self, clip: Clip) -> list[str]:
        return [f"{self.setup.options['fps']:g} frames a second", self._pooling]

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        return one_vector_each(to_numpy(self._vectors([piece.data for piece in pieces])[0]), pieces)

    def _trial_input(self) -> np.ndarray:
        return TRIAL_PICTURE

    def _inputs(self, pictures: list[np.ndarray]) -> dict[str, Any]:
        return dict(self._processor(pictures, input_data_format="channels_last", return_tensors="pt"))

    def _vectors(self, batch: list[np.ndarray]) -> tuple[torch.Tensor, str]:
        """[B, D], and which of the model's outputs that is."""
        output = call(self._encoder, self._inputs(batch), self.setup.device)
        for name in ("image_embeds", "pooler_output"):
            vectors = getattr(output, name, None)
            if isinstance(vectors, torch.Tensor) and vectors.shape[:2].numel() == vectors.numel():
                return vectors.flatten(1), f"the model's {name}"
        states = getattr(output, "last_hidden_state", None)
        if states is None or states.ndim != 3 or len(states) != len(batch):
            raise refusal(self.setup, "gives no pooled vector, and no last_hidden_state of [batch, tokens, width]")
        return (states[:, 0], "the class token") if self._has_class_token else (states.mean(1), "the tokens' mean")


class VideoEncoder(PictureEncoder):
    batch_size = 1
    _auto_processor = AutoVideoProcessor

    @property
    def _frame_count(self) -> int:
        return next(int(count) for key in FRAME_COUNT_KEYS if (count := getattr(self.network.config, key, None)))

    def cut(self, clip: Clip) -> Iterator[Piece]:
        """The last run is filled up by repeating its last frame."""
        pictures = super().cut(clip)
        while run := list(islice(pictures, self._frame_count)):
            frames = [piece.data for piece in run] + [run[-1].data] * (self._frame_count - len(run))
            yield Piece(np.stack(frames), run[0].start, (run[0].start, run[-1].keep[1]))

    def notes(self, clip: Clip) -> list[str]:
        return [*super().notes(clip), f"{self._frame_count} frames at a time"]

    def _trial_input(self) -> np.ndarray:
        return np.stack([TRIAL_PICTURE] * self._frame_count)

    def _inputs(self, pictures: list[np.ndarray]) -> dict[str, Any]:
        arguments = {"do_sample_frames": False, "input_data_format": "channels_last", "return_tensors": "pt"}
        inputs = self._processor(pictures, **arguments)
        (pixels,) = (inputs[name] for name in INPUT_NAMES if name in inputs)
        # Processors and models do not agree on the input's name. A predictor is of use only in training.
        return dict.fromkeys(INPUT_NAMES, pixels) | {"skip_predictor": True}
