"""What a model is. An extractor turns a clip into tracks, a decoder a track into audio; a codec is both."""

import copy
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import numpy as np

from inspector.errors import InspectorError
from inspector.media.clip import Clip
from inspector.models.devices import Arithmetic, inference
from inspector.models.windows import AudioInput, Piece, Windows, usual_length
from inspector.settings import FloatType
from inspector.tracks import Track


@dataclass(frozen=True)
class Setup:
    name: str  # as the user knows the model, for messages
    checkpoint: Path | None  # already on this machine
    options: Mapping[str, Any]
    device: str = "cpu"
    dtype: FloatType = "float32"


class Model:
    """Subclasses load their weights in `__init__`."""

    uses_torch = True

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._lock = threading.Lock()
        self.trials: dict[Hashable, Any] = {}  # of lower precisions; shared with the model's twins

    @contextmanager
    def running(self, dtype: Arithmetic | None = None) -> Iterator[None]:
        """Wrap each use in this. It admits one thread at a time, as many networks keep state between calls."""
        mode = inference(self.setup.device, dtype or self.setup.dtype) if self.uses_torch else nullcontext()
        with self._lock, mode:
            yield

    def using(self, options: Mapping[str, Any]) -> Self:
        """The same weights and lock, with other values for the options that are read on each run."""
        twin = copy.copy(self)
        twin.setup = replace(self.setup, options=options)
        return twin

    def in_precision(self, dtype: FloatType) -> Self:
        """The same weights and lock. Weights are in float32 whatever the precision."""
        twin = copy.copy(self)
        twin.setup = replace(self.setup, dtype=dtype)
        return twin

    def chosen(self, option: str, allowed: range) -> int:
        """The value of an option whose range depends on the checkpoint. None stands for the highest."""
        value = allowed[-1] if self.setup.options[option] is None else self.setup.options[option]
        if value not in allowed:
            raise InspectorError(f"{self.setup.name}.{option}: is {value}. Choose from {allowed[0]} to {allowed[-1]}.")
        return int(value)


class Staged(list[Piece]):
    """A batch, with what `Extractor.stage` has made of it."""

    inputs: Any = None


class Extractor(Model, ABC):
    batch_size = 4  # full windows, on a GPU
    masks_padding = False  # a piece's result is the same beside longer ones
    _wanted: Collection[str] | None = None

    @property
    def listens_to(self) -> AudioInput | None:
        """The format of the sound, if `cut` needs nothing else of a clip."""
        return None

    @property
    def full_length(self) -> int | None:
        """The samples in a full window, if a shorter piece costs that much less. Batches are then sized by seconds."""
        return None

    def giving(self, tracks: Collection[str]) -> Self:
        """The same weights and lock, for a caller that will use only these tracks."""
        twin = copy.copy(self)
        twin._wanted = tracks
        return twin

    def wants(self, track: str) -> bool:
        """`run` need not compute, or copy from the device, a track that is not wanted."""
        return self._wanted is None or track in self._wanted

    def stage(self, pieces: Sequence[Piece]) -> Any:
        """The part of `run` that needs no device. It may be done ahead, on another thread."""
        return None

    def staged(self, pieces: Sequence[Piece]) -> Any:
        return pieces.inputs if isinstance(pieces, Staged) else self.stage(pieces)

    def padded_length(self, lengths: Sequence[int], multiple_of: int = 1) -> int:
        """The length of a batch, for a model that masks its padding. A CPU gains nothing from padding one piece."""
        if not (self.masks_padding and self.full_length) or (len(lengths) == 1 and self.setup.device == "cpu"):
            return max(lengths)
        return math.ceil(usual_length(max(lengths), self.full_length) / multiple_of) * multiple_of

    @abstractmethod
    def cut(self, clip: Clip) -> Iterator[Piece]:
        """The clip as pieces of bounded size, in order of time."""

    @abstractmethod
    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        """The named tracks of each piece, timed from the piece's start."""

    def batch_key(self, piece: Piece) -> Hashable:
        """Pieces with equal keys may share a batch. Padding changes most models' output, hence the shape."""
        return None if self.masks_padding else piece.data.shape

    def notes(self, clip: Clip) -> list[str]:
        """What is done to this clip before the model sees it."""
        return []

    def pooling_options(self) -> dict[str, Any]:
        """Better values for unset options, for when the embeddings will be averaged over a whole clip."""
        return {}


class AudioExtractor(Extractor):
    """The common case: bring the sound to one format, and slide a window over it."""

    input: AudioInput
    windows: Windows

    @property
    def listens_to(self) -> AudioInput:
        return self.input

    @property
    def full_length(self) -> int | None:
        pads_for_itself = type(self).batch_key is not Extractor.batch_key  # to a full window, as Whisper does
        return None if pads_for_itself else self.windows.length

    def cut(self, clip: Clip) -> Iterator[Piece]:
        return self.windows.cut(self.input.prepare(clip))

    def notes(self, clip: Clip) -> list[str]:
        return [*self.input.notes(clip), *self.windows.notes(self.input.prepare(clip))]


class Prompted(Model, ABC):
    @abstractmethod
    def score(self, tracks: Mapping[str, Track], prompts: tuple[str, ...]) -> dict[str, Track]:
        """Further tracks: how well each prompt fits the tracks that this model made."""


class TakesFeatures(Model, ABC):
    @abstractmethod
    def from_features(self, codec: np.ndarray | None, frames: np.ndarray | None) -> dict[str, Track]:
        """The tracks of one window, from the output of the model's front ends, each [T, D]."""


@dataclass(frozen=True)
class DecoderOutput:
    """T frames decode to `T * hop + extra` samples."""

    sample_rate: int
    channels: int
    hop: Fraction
    extra: int = 0

    @property
    def frame_rate(self) -> Fraction:
        return self.sample_rate / self.hop

    def num_samples(self, frames: int) -> int:
        return max(0, round(frames * self.hop) + self.extra)


class Decoder(Model, ABC):
    fixed_output: DecoderOutput  # set this, or override `output` if it depends on the track
    codebooks: int | None = None
    codebook_size: int | None = None
    latent_width: int | None = None  # if it decodes floats, and not ids
    takes_any_kind = False  # ids or floats
    accepts_fewer_codebooks = False
    knows_frame_rate = True  # false if `output` only repeats the rate of the track that it is given
    context_frames: int | None = None  # each side, to make a window exact; None to decode whole tracks

    def output(self, track: Track) -> DecoderOutput:
        """The form of the audio that this track will decode to."""
        return self.fixed_output

    def prepare(self, values: np.ndarray) -> np.ndarray:
        """Runs any stage that needs the whole track. The result has T rows too, and `decode` gets windows of it."""
        return values

    @abstractmethod
    def decode(self, values: np.ndarray) -> np.ndarray:
        """Int64 ids [T, K], or float latents [T, D], to float32 audio [C, N]."""


class BatchDecoder(Decoder, ABC):
    @abstractmethod
    def decode_batch(self, values: np.ndarray) -> np.ndarray:
        """As `decode`, from [B, T, K] to [B, C, N]."""

    def decode(self, values: np.ndarray) -> np.ndarray:
        return self.decode_batch(values[None])[0]
