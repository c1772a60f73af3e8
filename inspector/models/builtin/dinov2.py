"""DINOv2's class token for video frames."""

from collections.abc import Iterator, Sequence

from transformers import AutoImageProcessor, Dinov2Model

from inspector.media.clip import Clip
from inspector.models.base import Extractor, Setup
from inspector.models.layers.tensors import to_numpy
from inspector.models.loading.pretrained import load_pretrained, model_folder
from inspector.models.pictures import sampled_pictures
from inspector.models.windows import Piece, one_vector_each
from inspector.tracks import Track


class Dinov2(Extractor):
    batch_size = 16

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._fps = setup.options["fps"]
        self._network = load_pretrained(Dinov2Model, setup)
        self._processor = AutoImageProcessor.from_pretrained(model_folder(setup), trust_remote_code=False)

    def cut(self, clip: Clip) -> Iterator[Piece]:
        return sampled_pictures(clip, self._fps, self.setup.name)

    def notes(self, clip: Clip) -> list[str]:
        return [f"{self._fps:g} frames a second, resized and cropped to their centre square"]

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        pictures = [piece.data for piece in pieces]
        inputs = self._processor(pictures, input_data_format="channels_last", return_tensors="pt")
        vectors = to_numpy(self._network(inputs["pixel_values"].to(self.setup.device)).pooler_output)  # [B, D]
        return one_vector_each(vectors, pieces)
