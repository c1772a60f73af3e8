"""Write WAV and FLAC files."""

from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import OutputContainer

from inspector.media.audio import Audio
from inspector.storage.atomic import atomic_path
from inspector.text import channel_layout


def write_wav(path: Path, audio: Audio, gain: float = 1.0) -> None:
    """32-bit float, so that nothing is clipped or dithered."""
    # FFmpeg opens the file itself: given a Python file, PyAV prints a traceback for each write that fails.
    with atomic_path(path) as partial, av.open(f"file:{partial}", "w", "wav", {"rf64": "auto"}) as container:
        _encode(container, "pcm_f32le", "flt", audio, gain)


def write_flac(file: BinaryIO, audio: Audio, gain: float = 1.0) -> None:
    """16-bit, for files that are sent to people."""
    with av.open(file, "w", format="flac") as container:
        _encode(container, "flac", "s16", audio, gain)


def _encode(container: OutputContainer, codec: str, sample_type: str, audio: Audio, gain: float) -> None:
    layout = channel_layout(audio.channels)
    stream = container.add_stream(codec, rate=audio.sample_rate, layout=layout, format=sample_type)
    assert isinstance(stream, av.AudioStream)
    container.start_encoding()
    for block in audio.blocks():
        interleaved = np.ascontiguousarray(block.T * np.float32(gain)).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(interleaved, format="flt", layout=layout)
        frame.sample_rate = audio.sample_rate
        container.mux(stream.encode(frame))
    container.mux(stream.encode(None))
