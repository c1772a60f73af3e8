"""A clip from samples that are already in memory."""

import hashlib
from collections.abc import Iterable
from numbers import Real

import av
import numpy as np

from inspector.errors import InspectorError
from inspector.media.audio import Audio
from inspector.media.clip import Clip, clip_from
from inspector.media.soundtrack import Recorder
from inspector.text import channel_layout

NAME = "The audio"
MOST_CHANNELS = 8
RATES = (1000, 768_000)
BLOCK_SAMPLES = 1 << 18


def clip_from_audio(audio: Audio) -> Clip:
    return _recorded(audio.blocks(), audio.sample_rate)


def clip_from_array(values: np.ndarray, sample_rate: float | None) -> Clip:
    """`values` are [N], [C, N], [N, C] or a batch of one; floats, or 16- or 32-bit PCM."""
    if sample_rate is None:
        raise InspectorError(f"{NAME}: is an array, which does not tell its rate. Give sample_rate.")
    if not isinstance(sample_rate, Real) or sample_rate % 1 or not RATES[0] <= sample_rate <= RATES[1]:
        raise InspectorError(f"sample_rate: is {sample_rate!r}. Give a whole number of hertz, such as 24000.")
    samples = _as_floats(_channels_first(values))
    starts = range(0, samples.shape[1], BLOCK_SAMPLES)
    return _recorded((samples[:, start : start + BLOCK_SAMPLES] for start in starts), int(sample_rate))


def _channels_first(values: np.ndarray) -> np.ndarray:
    samples = np.atleast_2d(values[0] if values.ndim == 3 and len(values) == 1 else values)
    if samples.ndim == 2 and len(samples) > MOST_CHANNELS:
        samples = samples.T
    if values.size and (not values.ndim or samples.ndim != 2 or len(samples) > MOST_CHANNELS):
        raise InspectorError(
            f"{NAME}: has the shape {list(values.shape)}. Give one clip, as [N] or [channels, N] with up to "
            f"{MOST_CHANNELS} channels."
        )
    return samples


def _as_floats(samples: np.ndarray) -> np.ndarray:
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    if samples.dtype in (np.int16, np.int32):
        return samples.astype(np.float32) / -float(np.iinfo(samples.dtype).min)
    raise InspectorError(
        f"{NAME}: holds {samples.dtype}. Give floats from -1 to 1, or int16 or int32 samples. For ids, use decode."
    )


def _recorded(blocks: Iterable[np.ndarray], rate: int) -> Clip:
    """The samples take the same path as a file's, so they get the same limits and warnings."""
    recorder, digest = None, hashlib.sha256()
    for block in filter(np.size, blocks):
        interleaved = np.ascontiguousarray(block.T).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(interleaved, format="flt", layout=channel_layout(len(block)))
        frame.sample_rate = rate
        recorder = recorder or Recorder(frame, NAME, None)
        recorder.add(frame)
        digest.update(interleaved.tobytes())
    sound = recorder.finish(damaged=False) if recorder else None
    if sound is None:
        raise InspectorError(f"{NAME}: has no samples. Give some.")
    digest.update(f"{rate} Hz, {sound.audio.channels} channels".encode())
    return clip_from(NAME, digest.hexdigest(), sound, None, list(sound.warnings))
