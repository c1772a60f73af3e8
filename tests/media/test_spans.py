"""A span is the same slice of the whole file, and a file is read as what it is or named for it."""

import contextlib
import io
import json
import struct
import tarfile
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pytest

from inspector import InspectorError
from inspector.media import spans
from inspector.media.clip import open_clip
from inspector.media.spans import open_span
from tests.builders import encode, noise, strongest_hertz, tone

MUXERS = "adts ac3 aiff asf au avi caf eac3 flac flv ircam matroska mov mp2 mp3 mp4 mpeg mpegts ogg"
MUXERS += " sox tta voc w64 wav webm wv"
# FFmpeg does not list the codecs of these.
UNLISTED = {
    "mpeg": {"ac3", "libmp3lame", "mp2"},
    "mpegts": {"aac", "ac3", "eac3", "libmp3lame", "libopus", "mp2"},
    "ogg": {"flac", "libopus", "libvorbis", "libspeex"},
    "sox": {"pcm_s32le"},
}
UNREADABLE = {("wav", "aac"), ("w64", "aac")}  # FFmpeg cannot read back what it wrote, and a warning says so


def sweep(rate, seconds=2.2):
    """No two moments of it are alike. The noise makes AAC use its own."""
    time = np.arange(round(rate * seconds)) / rate
    return (0.4 * np.sin(2 * np.pi * (200 * time + 150 * time**2)) + 0.1 * noise(len(time))).astype(np.float32)


def written_by(muxer):
    """Writes a file with each audio encoder that this container takes."""
    with av.open(io.BytesIO(), "w", format=muxer) as file:
        names = UNLISTED.get(muxer) or file.supported_codecs
    encoders = {}
    for name in sorted(names):
        with contextlib.suppress(ValueError):
            if (codec := av.Codec(name, "w")).type == "audio" and (muxer, name) not in UNREADABLE:
                encoders[codec.name] = codec
    for name, codec in encoders.items():
        rate = 16000 if name == "g722" else min(codec.audio_rates or [8000])
        with contextlib.suppress(av.FFmpegError, ValueError):
            encode(f"{name}.{muxer}", sweep(rate), rate, codec=name, container=muxer)
            yield f"{name}.{muxer}"


def assert_spans_fit(path, asked=((0.25, 0.5), (1.37, 9)), tolerance=1e-5):
    whole = open_clip(path).audio
    for offset, duration in asked:
        start = whole.sample_at(offset)
        expected = whole.cut(start, start + whole.sample_at(duration)).read()
        found = open_span(path, offset, duration).audio.read()
        np.testing.assert_allclose(found, expected, atol=tolerance, err_msg=path)


@pytest.mark.parametrize("muxer", MUXERS.split())
def test_a_span_equals_that_slice_for_all_that_ffmpeg_writes(muxer):
    paths = list(written_by(muxer))
    assert paths
    for path in paths:
        assert_spans_fit(path, [(1.37, 9)])


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.opus", "libopus")])
def test_a_far_span_of_a_lossy_file_begins_at_the_right_sample(name, codec, monkeypatch):
    monkeypatch.setattr(spans, "QUICK_SECONDS", 0)
    samples = np.sin(np.arange(48000) ** 2 / 1e5).astype(np.float32) / 2
    assert_spans_fit(encode(name, samples, codec=codec), [(2.21, 0.5)], tolerance=2e-3)


def test_an_adpcm_wav_has_all_its_seconds():
    steps = np.concatenate([tone(200 * step, 1, 8000) for step in range(1, 9)])
    path = encode("steps.wav", steps, 8000, codec="adpcm_ima_wav")
    clips = [open_span(path, offset, 0.5) for offset in (0.1, 2.1, 3.1, 5.1)]
    assert [strongest_hertz(clip.audio.read()[0], 8000) for clip in clips] == [200, 600, 800, 1200]
    assert not any(clip.warnings for clip in (*clips, open_clip(path)))
    with pytest.raises(InspectorError, match=f"ends at {open_clip(path).duration:.2f} s, before the offset of 9 s"):
        open_span(path, 9)


@pytest.mark.parametrize(
    ("suffix", "codec", "rates"), [("ogg", "libopus", (48000,) * 2), ("mp3", "mp3", (16000, 32000))]
)
def test_a_span_of_files_that_were_joined(suffix, codec, rates):
    parts = [encode(f"{at}.{suffix}", sweep(rate, 1.2), rate, codec=codec) for at, rate in enumerate(rates)]
    Path(f"joined.{suffix}").write_bytes(b"".join(Path(part).read_bytes() for part in parts))
    assert_spans_fit(f"joined.{suffix}", [(0.25, 2), (1.6, 0.5), (2.35, 0.04)])


def test_a_span_before_a_videos_sound_begins_is_silent():
    pictures = [(time / 10, np.zeros((16, 16, 3), np.uint8)) for time in range(20)]
    path = encode("a.mov", noise(16000), codec="pcm_s16le", pictures=pictures, audio_start=1)
    assert_spans_fit(path, [(0.2, 0.5), (0.8, 0.5)])


def big_endian_wav(data, coding, sample_bytes):
    form = struct.pack(">HHIIHH", coding, 2, 8000, 16000 * sample_bytes, 2 * sample_bytes, 8 * sample_bytes)
    chunks = [(b"fmt ", form), (b"data", data), (b"LIST", b"\x7f" * 600)]
    body = b"WAVE" + b"".join(struct.pack(">4sI", name, len(chunk)) + chunk for name, chunk in chunks)
    Path("big.wav").write_bytes(struct.pack(">4sI", b"RIFX", len(body)) + body)
    return "big.wav"


@pytest.mark.parametrize(("coding", "sample_bytes"), [(1, 2), (1, 3), (1, 4), (3, 4), (3, 8)])
def test_a_big_endian_wav_has_its_samples(coding, sample_bytes):
    samples = noise(16000, 2)
    if coding == 3:
        data = samples.T.astype(f">f{sample_bytes}").tobytes()
    else:
        data = (
            np.frombuffer((samples.T * 2**31).astype(">i4").tobytes(), "u1").reshape(-1, 4)[:, :sample_bytes].tobytes()
        )
    clip = open_clip(big_endian_wav(data, coding, sample_bytes))
    assert (clip.audio.sample_rate, clip.warnings) == (8000, ())
    np.testing.assert_allclose(clip.audio.read(), samples, atol=1e-4)
    assert_spans_fit("big.wav")
    Path("big.wav").write_bytes(Path("big.wav").read_bytes()[: len(data) // 2])
    assert "ends early" in open_clip("big.wav").warnings[0]


@pytest.mark.parametrize(
    ("name", "muxer", "codec", "rate"),
    [
        ("a.ul", "mulaw", "pcm_mulaw", 8000),
        ("a.ALAW", "alaw", "pcm_alaw", 8000),
        ("a.sln", "s16le", "pcm_s16le", 8000),
        ("a.sln16", "s16le", "pcm_s16le", 16000),
        ("a.g722", "g722", "g722", 16000),
        ("headed.ul", "au", "pcm_mulaw", 16000),
    ],
)
def test_a_telephone_file_is_known_by_its_suffix(name, muxer, codec, rate):
    Path("upload").write_bytes(Path(encode(name, tone(440, 2, rate), rate, codec=codec, container=muxer)).read_bytes())
    for audio in (open_clip(name).audio, open_clip("upload", name=name).audio):
        assert (audio.sample_rate, audio.duration, strongest_hertz(audio.read()[0], rate)) == (rate, 2, 440)
    assert_spans_fit(name)


def test_a_gsm_file_has_20_ms_in_each_33_bytes():
    Path("a.gsm").write_bytes(b"".join(b"\xd8" + np.random.default_rng(at).bytes(32) for at in range(100)))
    assert open_clip("a.gsm").duration == 2
    assert_spans_fit("a.gsm")


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def arrow(file):
    with pa.ipc.new_stream(file, pa.schema([("a", pa.int8())])) as writer:
        writer.write_table(pa.table({"a": pa.array([1], pa.int8())}))


SPHERE = "NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i 2048\nsample_rate -i 8000\nsample_n_bytes -i 1\n"
SPHERE += "sample_byte_format -s1 1\nsample_coding -s27 ulaw,embedded-shorten-v2.00\nend_head\n"
NOT_MEDIA = {
    "a.sph": (SPHERE.encode().ljust(1024) + b"ajkg\x02" + bytes(500), "mu-law.*shorten.*sph2pipe"),
    "a.idx": (b"MMIDIDX\0\0" + bytes(40), "Megatron index"),
    "data": (saved(arrow), "Arrow table"),
    "a.npy": (saved(lambda file: np.save(file, np.arange(9))), "NumPy array"),
    "a.dac": (saved(lambda file: np.save(file, {"codes": 1})), "DAC file"),
    "a.tar": (tarfile.TarInfo("a.txt").tobuf() + bytes(1024), "tar archive"),
    "a.km": (b"1 2 3\n", "fairseq units"),
    "a.json": (json.dumps({"a": 1}).encode(), "manifest"),
    "a.pcm": (bytes(range(1, 99)), "no header"),
    "a.ul": (b"<html>Not found</html>", "web page"),
}


@pytest.mark.parametrize("name", NOT_MEDIA)
def test_a_file_that_cannot_be_read_is_named_for_what_it_is(name):
    content, kind = NOT_MEDIA[name]
    Path(name).write_bytes(content)
    for opener in (open_clip, open_span):
        with pytest.raises(InspectorError, match=kind) as raised:
            opener(name)
        assert "to WAV" not in str(raised.value)
