"""Signals, media files and stores for the tests."""

import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch

from inspector.media.audio import AudioBuffer
from inspector.media.wav import write_wav
from inspector.settings import ASSETS

SPEECH = ASSETS / "examples" / "speech.flac"
VIDEO = ASSETS / "examples" / "video.mp4"
PLUGIN = f"{Path(__file__).with_name('stereo_codec.py')}:StereoTones"
PAD = 2048


def tone(hertz, seconds=1.0, rate=16000, amplitude=0.5):
    return (amplitude * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def noise(samples, channels=1, seed=0):
    return np.random.default_rng(seed).uniform(-0.3, 0.3, (channels, samples)).astype(np.float32)


def strongest_hertz(samples, rate):
    return np.abs(np.fft.rfft(samples * np.hanning(len(samples)))).argmax() * rate / len(samples)


def tape(samples, rate=16000):
    samples = np.atleast_2d(samples)
    result = AudioBuffer(rate, len(samples))
    result.write(0, samples)
    return result


def wav(path, samples, rate=16000):
    write_wav(Path(path), tape(samples, rate))
    return str(path)


def encode(path, samples=None, rate=16000, *, codec=None, container=None, pictures=None, **form):
    """A media file through FFmpeg. `pictures` are (seconds, RGB array) pairs."""
    with av.open(str(path), "w", format=container, options=form.get("options", {})) as file:
        if pictures:
            height, width, _ = pictures[0][1].shape
            video = file.add_stream(form.get("video_codec", "libx264"), width=width, height=height, rate=10)
            video.codec_context.pix_fmt = form.get("pix_fmt", "yuv420p")
            video.codec_context.time_base = Fraction(1, 1000)
            if "rotation" in form:
                video.set_display_rotation(form["rotation"])
            if "pixel_aspect" in form:
                video.codec_context.sample_aspect_ratio = form["pixel_aspect"]
        sounds = []
        if samples is not None:
            samples = np.atleast_2d(samples)
            layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(samples)]
            sounds = [file.add_stream(codec, rate=rate, layout=layout) for _ in range(form.get("audio_tracks", 1))]
        for part in (file, *file.streams):
            part.metadata.update(form.get("tags", {}))
        for seconds, rgb in pictures or ():
            frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
            frame.pts, frame.time_base = round(seconds * 1000), Fraction(1, 1000)
            file.mux(video.encode(frame))
        for stream in sounds:
            for start in range(0, samples.shape[1], 1024):
                block = np.ascontiguousarray(samples[:, start : start + 1024])
                frame = av.AudioFrame.from_ndarray(block, format="fltp", layout=layout)
                frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
                frame.pts = start + round(form.get("audio_start", 0) * rate)
                file.mux(stream.encode(frame))
        for stream in file.streams:
            file.mux(stream.encode(None))
    return str(path)


def random_rows(lengths, max_frames=6016, columns=13, semantic=1, pad=PAD, semantic_pad=4000, size=PAD, seed=0):
    """[rows, max_frames, columns]. The semantic columns use ids on both sides of the pad."""
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, size, (len(lengths), max_frames, columns))
    rows[:, :, :semantic] = rng.integers(0, 4000, (len(lengths), max_frames, semantic))
    for row, length in zip(rows, lengths, strict=True):
        row[length:, semantic:], row[length:, :semantic] = pad, semantic_pad
    return rows


def store(folder, rows, records=None, dtype="uint16", split="val"):
    """`records` are dicts, or lines as they are to be written."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    rows.astype(dtype).tofile(folder / f"data_{split}.bin")
    if records is not None:
        lines = [record if isinstance(record, str) else json.dumps(record) for record in records]
        (folder / f"metas_{split}.jsonl").write_text("".join(f"{line}\n" for line in lines))
    return str(folder / f"data_{split}.bin")


def tone_rows(lengths):
    """Rows that `StereoTones` decodes to steady tones, at 0.25 on the left and 0.125 on the right."""
    rows = random_rows(lengths)
    for row, length in zip(rows, lengths, strict=True):
        row[:length, 1:3] = (512, 256)
    return rows


def tone_checkpoint(path):
    torch.save({"hertz": torch.tensor([500.0, 1500.0])}, path)
    return str(path)
