"""A track as audio that is decoded only where it is read."""

import math
import threading
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from inspector.errors import InspectorError, cause
from inspector.media.audio import Audio, AudioBuffer
from inspector.models.base import Decoder
from inspector.models.devices import is_out_of_memory
from inspector.models.info import CodeFormat
from inspector.text import counted
from inspector.tracks import Tokens, Track

WINDOW_SECONDS = (2, 12)  # short enough to sound soon, long enough to outweigh the context; bounded memory


class DecodedAudio(Audio):
    """Windows are decoded with the context that the decoder asks for, so they join without seams."""

    def __init__(self, load: Callable[[], Decoder], track: Track, name: str) -> None:
        decoder = load()
        if not len(track):
            raise InspectorError(f"{name}: is empty, so there is nothing to decode. Choose another.")
        _check_kind(decoder, track, name)
        if isinstance(track, Tokens):
            _check_ids(decoder, track, name)
        self._load, self._context = load, decoder.context_frames or 0
        self._prepared = False
        self._values = track.values.astype(np.int64 if isinstance(track, Tokens) else np.float32)
        self.track, self._name = track, name
        self.output = output = decoder.output(track)
        super().__init__(output.sample_rate, output.channels, output.num_samples(len(track)))
        self.windowed = decoder.context_frames is not None and output.hop.denominator == 1
        self._buffer = AudioBuffer(output.sample_rate, output.channels)
        self._ready = np.zeros(len(track), bool)  # by frame
        self._lock = threading.Lock()

    def decoded_spans(self) -> list[tuple[float, float]]:
        """The seconds that can be read without waiting."""
        edges = np.flatnonzero(np.diff(self._ready, prepend=False, append=False))
        seconds = [self._sample_of(frame) / self.sample_rate for frame in edges.tolist()]
        return list(pairwise(seconds))[::2]

    def decode_all(self) -> None:
        self._decode_frames(0, len(self._ready))

    def _read(self, start: int, stop: int) -> np.ndarray:
        first = min(int(start / self.output.hop), len(self._ready) - 1)
        self._decode_frames(first, math.ceil(stop / self.output.hop))
        return self._buffer.read(start, stop)

    def _decode_frames(self, first: int, last: int) -> None:
        while not self._ready[first:last].all():
            with self._lock:  # taken for one window at a time, so a seek never waits for more than that
                missing = np.flatnonzero(~self._ready[first:last])
                if len(missing):
                    self._decode(*self._window(first + int(missing[0]), last))

    def _window(self, first: int, wanted: int) -> tuple[int, int]:
        if not self.windowed:
            return 0, len(self._ready)
        shortest, longest = (math.ceil(seconds * self.output.frame_rate) for seconds in WINDOW_SECONDS)
        ahead = self._ready[first : first + min(max(wanted - first, shortest), longest)]
        return first, first + (int(ahead.argmax()) if ahead.any() else len(ahead))

    def _decode(self, first: int, stop: int) -> None:
        begin = max(0, first - self._context)
        samples = self._run(slice(begin, stop + self._context))
        start = self._sample_of(first)
        skip = start - self._sample_of(begin)
        self._buffer.write(start, samples[:, skip : skip + self._sample_of(stop) - start])
        self._ready[first:stop] = True

    def _sample_of(self, frame: int) -> int:
        return self.num_samples if frame == len(self._ready) else round(frame * self.output.hop)

    def _run(self, frames: slice) -> np.ndarray:
        decoder = self._load()
        codec = decoder.setup.name
        try:
            with decoder.running():
                if not self._prepared:
                    self._values, self._prepared = decoder.prepare(self._values), True
                values = self._values[frames]
                samples = decoder.decode(values)
        except InspectorError:
            raise
        except Exception as error:
            if is_out_of_memory(error):
                advice = "Lower model_memory_gb, or try --device cpu"
                raise InspectorError(f"{self._name}: {codec} ran out of memory decoding it. {advice}.") from None
            raise InspectorError(
                f"{self._name}: {codec} failed to decode it ({cause(error)}). Check that this codec made it."
            ) from error
        expected = self.output.num_samples(len(values))
        if len(samples) != self.channels or abs(samples.shape[1] - expected) > self.output.hop:
            raise InspectorError(
                f"{self._name}: {codec} decoded {len(values)} frames to {list(samples.shape)}, where "
                f"{[self.channels, expected]} was expected. Give its class the right `frame_rate`."
            )
        if not np.isfinite(samples).all():
            raise InspectorError(f"{self._name}: {codec} decoded it to NaN or infinity. Check the checkpoint.")
        return samples


def format_of(decoder: Decoder, codes: Track) -> CodeFormat:
    """Only the dtype and the width of `codes` are read, so an empty track will do."""
    rate = float(decoder.output(codes).frame_rate) if decoder.knows_frame_rate else None
    return CodeFormat(rate, int(decoder.codebook_size) if decoder.codebook_size else None)


def _check_kind(decoder: Decoder, track: Track, name: str) -> None:
    codec, width, columns = decoder.setup.name, decoder.latent_width, track.values.shape[1]
    if width and (isinstance(track, Tokens) or columns != width):
        raise InspectorError(f"{name}: is not float latents [T, {width}], which {codec} decodes. Check the codec.")
    if not isinstance(track, Tokens) and not (width or decoder.takes_any_kind):
        raise InspectorError(f"{name}: holds floats, but {codec} decodes tokens. Give it those.")


def _check_ids(decoder: Decoder, tokens: Tokens, name: str) -> None:
    """A bad id would fail deep in the network, naming no frame; on a GPU it would end the process's CUDA."""
    codec, columns = decoder.setup.name, tokens.values.shape[1]
    wanted = decoder.codebooks or columns
    if columns > wanted or (columns < wanted and not decoder.accepts_fewer_codebooks):
        raise InspectorError(
            f"{name}: has {counted(columns, 'codebook')}, but {codec} takes {wanted}. Check the codec, and the "
            "layout's columns and semantic columns."
        )
    sizes = (decoder.codebook_size,) * columns if decoder.codebook_size else tokens.vocabulary
    if fault := Tokens(tokens.values, tokens.time, sizes).describe_out_of_range():
        raise InspectorError(
            f"{name}: cannot be decoded by {codec}, as it has {fault}. Check the layout's pad and columns, "
            "and the codec."
        )
