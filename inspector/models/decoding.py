"""A track as audio that is decoded only where it is read."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise

import numpy as np

from inspector.errors import InspectorError, cause
from inspector.media.audio import Audio, AudioBuffer
from inspector.models.base import BatchDecoder, Decoder
from inspector.models.devices import Arithmetic, is_out_of_memory
from inspector.models.info import CodeFormat
from inspector.models.listening import arithmetic_for, is_on_cuda
from inspector.models.several_rates import StridedDecoder
from inspector.text import counted
from inspector.tracks import Tokens, Track

WINDOW_SECONDS = (2, 12)  # short enough to sound soon, long enough to outweigh the context; bounded memory
CUDA_WINDOW_SECONDS = 60  # once the first sound is out; also the most in a batch


class _OutOfMemory(InspectorError):
    pass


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
        self._phase = track.phase if isinstance(track, Tokens) else 0
        self._on_cuda = is_on_cuda(decoder)
        self._longest_seconds = CUDA_WINDOW_SECONDS if self._on_cuda else WINDOW_SECONDS[1]
        self._arithmetic: Arithmetic | None = None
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
                    self._decode_window(first + int(missing[0]), last)

    def _decode_window(self, first: int, wanted: int) -> None:
        """If memory runs out it may decode nothing, and make the next window shorter."""
        try:
            self._decode(*self._window(first, wanted))
        except _OutOfMemory:
            if not (self._on_cuda and self.windowed) or self._longest_seconds <= WINDOW_SECONDS[0]:
                raise
            self._longest_seconds = max(self._longest_seconds // 2, WINDOW_SECONDS[0])

    def _frames_in(self, seconds: float) -> int:
        return math.ceil(seconds * self.output.frame_rate)

    def _window(self, first: int, wanted: int) -> tuple[int, int]:
        if not self.windowed:
            return 0, len(self._ready)
        shortest, longest = self._frames_in(WINDOW_SECONDS[0]), self._frames_in(self._longest_seconds)
        if self._on_cuda and first and self._ready[first - 1]:
            shortest = longest  # playing goes on, where a start or a seek must sound at once
        ahead = self._ready[first : first + min(max(wanted - first, shortest), longest)]
        return first, first + (int(ahead.argmax()) if ahead.any() else len(ahead))

    def _decode(self, first: int, stop: int) -> None:
        begin = max(0, first - self._context)
        (samples,) = self._run(self._input()[None, begin : stop + self._context], stop - first, begin)
        self._keep(samples, begin, first, stop)

    def _keep(self, samples: np.ndarray, begin: int, first: int, stop: int) -> None:
        """Stores frames [first, stop) of `samples`, which start at frame `begin`."""
        start = self._sample_of(first)
        skip = start - self._sample_of(begin)
        self._buffer.write(start, samples[:, skip : skip + self._sample_of(stop) - start])
        self._ready[first:stop] = True

    def _sample_of(self, frame: int) -> int:
        return self.num_samples if frame == len(self._ready) else round(frame * self.output.hop)

    def _input(self) -> np.ndarray:
        """All the frames, as `decode` takes them."""
        if not self._prepared:
            with self._decoder() as decoder, decoder.running():
                self._values, self._prepared = decoder.prepare(self._values), True
        return self._values

    def _run(self, values: np.ndarray, kept_frames: int, begin: int = 0) -> np.ndarray:
        """[B, T, K] to [B, C, N]. The values start at frame `begin` of the track."""
        with self._decoder() as decoder:
            # A short window is someone's first sound. It is quick in float32, and should wait for no trial.
            is_short = kept_frames <= self._frames_in(WINDOW_SECONDS[0])
            if is_short and decoder.setup.dtype == "float32":
                arithmetic: Arithmetic = "float32"
            else:
                arithmetic = self._arithmetic = self._arithmetic or arithmetic_for(decoder, self.track)
            with decoder.running(arithmetic):
                if isinstance(decoder, BatchDecoder):
                    samples = decoder.decode_batch(values)
                elif isinstance(decoder, StridedDecoder):
                    samples = decoder.decode_from(values[0], self._phase + begin)[None]
                else:
                    samples = decoder.decode(values[0])[None]
        codec, frames = decoder.setup.name, values.shape[1]
        expected = self.output.num_samples(frames)
        if samples.shape[1] != self.channels or abs(samples.shape[2] - expected) > self.output.hop:
            raise InspectorError(
                f"{self._name}: {codec} decoded {frames} frames to {list(samples.shape[1:])}, where "
                f"{[self.channels, expected]} was expected. Give its class the right `frame_rate`."
            )
        if not np.isfinite(samples).all():
            raise InspectorError(f"{self._name}: {codec} decoded it to NaN or infinity. Check the checkpoint.")
        return samples

    @contextmanager
    def _decoder(self) -> Iterator[Decoder]:
        """Its failures become errors that name the track."""
        decoder = self._load()
        codec = decoder.setup.name
        try:
            yield decoder
        except InspectorError:
            raise
        except Exception as error:
            if is_out_of_memory(error):
                advice = "Lower model_memory_gb, or try --device cpu"
                raise _OutOfMemory(f"{self._name}: {codec} ran out of memory decoding it. {advice}.") from None
            raise InspectorError(
                f"{self._name}: {codec} failed to decode it ({cause(error)}). Check that this codec made it."
            ) from error


def decode_together(rows: Sequence[DecodedAudio]) -> None:
    """Decodes the short rows of one codec in batches, where that is faster. Any other is decoded when it is read."""
    batches: list[list[DecodedAudio]] = []
    for row in sorted(filter(_can_share_a_batch, set(rows)), key=lambda it: (it.track.values.shape[1], len(it.track))):
        batch = batches[-1] if batches else []
        is_alike = batch and batch[0].track.values.shape[1] == row.track.values.shape[1]
        if is_alike and (len(batch) + 1) * row.duration <= CUDA_WINDOW_SECONDS:
            batch.append(row)
        else:
            batches.append([row])
    for batch in batches:
        if len(batch) > 1:
            with ExitStack() as locks, suppress(InspectorError):  # a faulty row gives its own error when it is read
                for row in batch:
                    locks.enter_context(row._lock)
                _decode_batch(batch)


def _can_share_a_batch(row: DecodedAudio) -> bool:
    is_fresh = row.windowed and not row._ready.any() and len(row.track) > 2 * row._context
    return row._on_cuda and is_fresh and isinstance(row._load(), BatchDecoder)


def _decode_batch(rows: Sequence[DecodedAudio]) -> None:
    """Padding changes a row's last frames, as far as the context reaches. A second batch decodes those again."""
    longest, context = rows[-1], rows[0]._context
    second = longest._frames_in(1)
    length = math.ceil(len(longest.track) / second) * second  # cuDNN plans anew for each shape
    inputs = [row._input() for row in rows]
    padded = np.stack([np.pad(values, [(0, length - len(values)), (0, 0)]) for values in inputs])
    for row, samples in zip(rows, longest._run(padded, length * len(rows)), strict=True):
        row._keep(samples, 0, 0, len(row.track) - context)
    if context:
        ends = np.stack([values[-2 * context :] for values in inputs])
        for row, samples in zip(rows, longest._run(ends, length * len(rows)), strict=True):
            frames = len(row.track)
            row._keep(samples, frames - 2 * context, frames - context, frames)


def format_of(decoder: Decoder, codes: Track) -> CodeFormat:
    """Only the dtype and the width of `codes` are read, so an empty track will do."""
    rate = float(decoder.output(codes).frame_rate) if decoder.knows_frame_rate else None
    strides = decoder.strides if isinstance(decoder, StridedDecoder) else None
    return CodeFormat(rate, int(decoder.codebook_size) if decoder.codebook_size else None, strides)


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
