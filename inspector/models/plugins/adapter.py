"""A plug-in's class behind the model interfaces. The contract is in docs/plugins.md."""

import functools
import inspect
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import torch

from inspector.errors import InspectorError, cause
from inspector.media.clip import Clip
from inspector.models.base import AudioExtractor, DecoderOutput, Setup
from inspector.models.layers.tensors import to_numpy
from inspector.models.several_rates import StridedDecoder, keeping_padding
from inspector.models.windows import AudioInput, Piece, Windows
from inspector.tracks import Embeddings, Regular, Tokens, Track, on_finest_frames

PROBE_FRAMES = (8, 16)
WINDOW_SECONDS, CONTEXT_SECONDS = 30, 1
DECLARATIONS = ("sample_rate", "channels", "frame_rate", "codebooks", "codebook_size", "context_frames")


class PluginModel(AudioExtractor, StridedDecoder):
    batch_size = 1
    takes_any_kind = True

    def __init__(self, kind: type, setup: Setup) -> None:
        self.plugin, device = _construct(kind, setup)
        super().__init__(replace(setup, device=device))
        declared = {key: setup.options.get(key, getattr(self.plugin, key, None)) for key in DECLARATIONS}
        for key, value in declared.items():
            kinds = (int, np.integer, float, Fraction) if key == "frame_rate" else (int, np.integer)
            may_be_zero = key == "context_frames"
            if value is not None and not (isinstance(value, kinds) and (value > 0 or (may_be_zero and value == 0))):
                raise InspectorError(f"{setup.name}: {key} is {value!r}. Make it a positive whole number.")
        self._sample_rate = declared["sample_rate"]
        self._frame_rate = declared["frame_rate"] and Fraction(declared["frame_rate"]).limit_denominator(10_000)
        self.knows_frame_rate = bool(self._sample_rate or self._frame_rate)
        self.codebooks, self.codebook_size = declared["codebooks"], declared["codebook_size"]
        self.context_frames = declared["context_frames"]
        self.accepts_fewer_codebooks = bool(getattr(self.plugin, "accepts_fewer_codebooks", False))
        self.strides = _strides(self.plugin, setup.name)
        if self.strides and not (self._sample_rate and self._frame_rate):
            raise InspectorError(f"{setup.name}: has codebook_strides. Declare sample_rate and frame_rate too.")
        self._period = math.lcm(*self.strides or ())  # frames
        self.codebooks = self.codebooks or (len(self.strides) if self.strides else None)
        self._channels = declared["channels"] or 1
        self._probe = functools.cache(self._measure)

    @property
    def input(self) -> AudioInput:  # type: ignore[override]
        if not (self._sample_rate and self._frame_rate):
            raise InspectorError(f"{self.setup.name}: cannot encode without sample_rate and frame_rate. Declare both.")
        return AudioInput(int(self._sample_rate), int(self._channels))

    @property
    def windows(self) -> Windows:  # type: ignore[override]
        rate = self.input.sample_rate
        # The fewest samples that hold a whole number of ids of each codebook.
        whole_frames = (self._period * rate / self._frame_rate).numerator
        context = CONTEXT_SECONDS if self.context_frames is None else self.context_frames / self._frame_rate
        margin = math.ceil(context * rate / whole_frames) * whole_frames
        return Windows(math.ceil(WINDOW_SECONDS * rate / whole_frames) * whole_frames + 2 * margin, margin)

    def cut(self, clip: Clip) -> Iterator[Piece]:
        for piece in super().cut(clip):
            yield keeping_padding(piece, self._period / self._frame_rate) if self.strides else piece

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        return [self._encode(piece.data) for piece in pieces]

    def _encode(self, samples: np.ndarray) -> dict[str, Track]:
        result = self.plugin.encode(torch.from_numpy(samples).to(self.setup.device))
        expected = samples.shape[1] / self.input.sample_rate * self._frame_rate
        tracks: dict[str, Track] = {}
        for name, output in result.items() if isinstance(result, Mapping) else [(None, result)]:
            strides = self.strides if isinstance(output, list | tuple) else None
            values = self._on_finest_frames(output, strides) if strides else _array(output)
            values = values[:, None] if values.ndim == 1 else values
            if values.ndim != 2 or abs(len(values) - expected) > max(3, self._period, expected / 100):
                raise InspectorError(
                    f"{self.setup.name}: encode returned {list(values.shape)} for about {float(expected):.0f} frames. "
                    "Return [T, K] ids or [T, D] floats, and check frame_rate."
                )
            time = Regular(self._frame_rate)
            if values.dtype.kind == "f":
                tracks[name or "embeddings"] = Embeddings(values.astype(np.float32), time)
            else:
                vocabulary = (self.codebook_size,) * values.shape[1]
                tracks[name or "tokens"] = Tokens(values, time, vocabulary, strides=strides)
        if self.strides and not any(isinstance(track, Tokens) and track.strides for track in tracks.values()):
            raise InspectorError(
                f"{self.setup.name}: has codebook_strides, but encode returned no list. Return a list with the ids "
                "of each codebook."
            )
        return tracks

    def _on_finest_frames(self, output: Sequence[Any], strides: tuple[int, ...]) -> np.ndarray:
        codebooks = [_array(ids).ravel() for ids in output]
        frames = [len(ids) * stride for ids, stride in zip(codebooks, strides, strict=False)]
        if len(codebooks) != len(strides) or max(frames) - min(frames) > self._period:
            raise InspectorError(
                f"{self.setup.name}: encode returned codebooks of {[len(ids) for ids in codebooks]} ids, which do not "
                f"fit codebook_strides of {list(strides)}. Correct either."
            )
        return on_finest_frames(codebooks, strides)

    def output(self, track: Track) -> DecoderOutput:
        """What the class does not declare is measured by decoding a few frames."""
        channels, short, long = self._probe(track.values.dtype.kind in "iu", track.values.shape[1])
        few, more = (frames * self._period for frames in PROBE_FRAMES)
        hop = Fraction(long - short, more - few)
        if hop <= 0:
            raise InspectorError(f"{self.setup.name}: its output does not grow with the frames. Expect [T, K].")
        sample_rate = int(self._sample_rate or round(hop * (self._frame_rate or track.rate)))
        if self._frame_rate and hop.denominator > 1:
            hop = sample_rate / self._frame_rate
        return DecoderOutput(sample_rate, channels, hop, round(long - hop * more))

    def decode_from(self, values: np.ndarray, first: int) -> np.ndarray:
        """A window that begins or ends inside a slow codebook's id is widened to whole ids, and then cut again."""
        before, after = first % self._period, -(first + len(values)) % self._period
        if not (before or after):
            return self.decode(values)
        audio = self.decode(np.pad(values, [(before, after), (0, 0)], "edge"))
        hop = self._sample_rate / self._frame_rate
        return audio[:, round(before * hop) : audio.shape[1] - round(after * hop)]

    def decode(self, values: np.ndarray) -> np.ndarray:
        codes: Any = torch.tensor(values, device=self.setup.device)
        if self.strides:
            codes = [column[::stride] for column, stride in zip(codes.T, self.strides, strict=False)]
        audio = _array(self.plugin.decode(codes))
        audio = np.atleast_2d(audio[0] if audio.ndim == 3 and len(audio) == 1 else audio)
        if audio.dtype.kind != "f" or audio.ndim != 2 or len(audio) > max(8, audio.shape[1] // 8):
            raise InspectorError(
                f"{self.setup.name}: decode returned {audio.dtype} {list(audio.shape)}. Return floats in -1 to 1, "
                "shaped [channels, N]."
            )
        return audio.astype(np.float32, copy=False)

    def _measure(self, takes_ids: bool, columns: int) -> tuple[int, int, int]:
        kind = np.int64 if takes_ids else np.float32
        shapes = [(frames * self._period, columns) for frames in PROBE_FRAMES]
        try:
            with self.running():
                short, long = (self.decode(np.zeros(shape, kind)) for shape in shapes)
        except InspectorError:
            raise
        except Exception as error:
            raise InspectorError(
                f"{self.setup.name}: decode failed on a torch tensor {list(shapes[0])} ({cause(error)}). Check "
                "that it takes [T, K], and that the layout has the codec's number of codebooks."
            ) from error
        return len(long), short.shape[1], long.shape[1]


def _array(result: Any) -> np.ndarray:
    return to_numpy(result) if isinstance(result, torch.Tensor) else np.asarray(result)


def _strides(plugin: Any, name: str) -> tuple[int, ...] | None:
    """Not named `strides`, as many networks have that for their convolutions."""
    strides = getattr(plugin, "codebook_strides", None)
    if strides is None:
        return None
    if not (isinstance(strides, list | tuple) and strides and all(type(it) is int and it > 0 for it in strides)):
        raise InspectorError(
            f"{name}: codebook_strides is {strides!r}. Give a positive whole number for each codebook."
        )
    return tuple(strides)


def _construct(plugin: type, setup: Setup) -> tuple[Any, str]:
    """The instance, and its device: the CPU, unless it takes a `device` or is a module that can be moved."""
    signature = inspect.signature(plugin)
    names = signature.parameters
    arguments = [] if setup.checkpoint is None else [str(setup.checkpoint)]
    ours = (*DECLARATIONS, "centroids")
    keywords = {key: value for key, value in setup.options.items() if key in names or key not in ours}
    if "device" in names:
        keywords["device"] = setup.device
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise InspectorError(
            f"{setup.name}: cannot be built as {plugin.__name__}{signature} ({error}). The checkpoint in "
            "file.py:Class=CHECKPOINT is its first argument, and --set gives the others."
        ) from None
    instance = plugin(*arguments, **keywords)
    if isinstance(instance, torch.nn.Module):
        return instance.to(setup.device).eval(), setup.device
    return instance, setup.device if "device" in names else "cpu"
