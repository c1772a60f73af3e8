"""Writes audio and video files with PyAV."""

from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np
import soxr
from PIL import Image

from .dsp import RATE

# Without this, Ogg draws a random serial number and every run changes every file.
REPRODUCIBLE = {"fflags": "+bitexact"}
# "lowdelay" keeps Opus out of its speech mode, which bursts into noise on a pure gliding tone.
# Phase inversion would cancel bands in a mono downmix.
OPUS = {"application": "lowdelay", "vbr": "constrained", "apply_phase_inv": "0"}


def write_opus(path: Path, audio: np.ndarray, kbps: int) -> None:
    frame = audio_frame(audio, RATE)
    with av.open(path, "w", options=REPRODUCIBLE) as file:
        stream = file.add_stream("libopus", RATE, OPUS, layout=frame.layout, bit_rate=1000 * kbps)
        file.mux(stream.encode(frame) + stream.encode())


def write_flac(path: Path, audio: np.ndarray, rate: int) -> None:
    frame = audio_frame(soxr.resample(audio.T, RATE, rate).T, rate)
    with av.open(path, "w", options=REPRODUCIBLE) as file:
        stream = file.add_stream("flac", rate, layout=frame.layout, format="s16")
        file.mux(stream.encode(frame) + stream.encode())


def write_mp4(path: Path, images: Iterable[Image.Image], size: tuple[int, int], fps: int, audio: np.ndarray) -> None:
    with av.open(path, "w", options={**REPRODUCIBLE, "movflags": "+faststart"}) as file:
        # A key frame every second keeps seeking quick.
        picture = file.add_stream("libx264", fps, {"crf": "24", "preset": "slow", "g": str(fps)})
        picture.codec_context.width, picture.codec_context.height = size
        sound = file.add_stream("aac", RATE, layout="stereo", bit_rate=80_000)
        for image in images:
            file.mux(picture.encode(av.VideoFrame.from_image(image)))
        file.mux(picture.encode() + sound.encode(audio_frame(audio, RATE)) + sound.encode())


def audio_frame(audio: np.ndarray, rate: int) -> av.AudioFrame:
    planes = np.ascontiguousarray(np.atleast_2d(audio), np.float32)  # [channels, N]
    frame = av.AudioFrame.from_ndarray(planes, "fltp", "mono" if len(planes) == 1 else "stereo")
    frame.sample_rate, frame.pts = rate, 0
    return frame


def decoded_seconds(path: Path) -> float:
    """Counts samples, since an Ogg header's duration includes the encoder's delay."""
    with av.open(path) as file:
        return sum(frame.samples / frame.sample_rate for frame in file.decode(audio=0))
