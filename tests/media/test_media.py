"""The forms that media comes in. Every sound has pips at 0.1 and 1.9 s, and every picture a red top left."""

import struct
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from inspector import InspectorError, open_clip
from inspector.jobs import UNWATCHED
from inspector.media.containers import Frames
from inspector.media.previews import write_preview
from inspector.media.spans import open_span
from tests.builders import SPEECH, encode, noise, tone, wav

PIPS = [0.1, 1.9]


def pips(rate=16000, channels=2):
    samples = np.zeros((channels, 2 * rate), np.float32)
    for start in PIPS:
        pip = tone(2000, 0.04, rate)
        samples[:, round(start * rate) :][:, : len(pip)] = pip
    return samples


def pip_times(audio):
    loud = np.flatnonzero(np.abs(audio.read()).max(axis=0) > 0.25)
    return loud[np.diff(loud, prepend=-(10**9)) > audio.sample_rate / 10] / audio.sample_rate


def pictures(times=None):
    """Each is brighter than the one before."""
    frames = []
    for index, seconds in enumerate(np.arange(20) / 10 if times is None else times):
        rgb = np.full((48, 64, 3), index * 2 % 200, np.uint8)
        rgb[:16, :16] = (255, 0, 0)
        frames.append((seconds, rgb))
    return frames


def cut_short(path, share=0.6):
    data = Path(path).read_bytes()
    Path(path).write_bytes(data[: int(len(data) * share)])
    return path


@pytest.mark.parametrize(
    ("name", "codec", "rate", "channels", "form"),
    [
        ("a.wav", "pcm_u8", 16000, 2, {}),
        ("a.wav", "pcm_s16le", 16000, 2, {}),
        ("a.wav", "pcm_s24le", 96000, 1, {}),
        ("a.wav", "pcm_f32le", 16000, 6, {}),
        ("a.wav", "pcm_mulaw", 8000, 1, {}),
        ("a.wav", "pcm_s16le", 16000, 2, {"options": {"rf64": "always"}}),
        ("a.aiff", "pcm_s16be", 16000, 2, {}),
        ("a.caf", "pcm_s16be", 16000, 1, {}),
        ("été 録音 (take 2).v1.flac", "flac", 16000, 2, {}),
        ("a.mp3", "libmp3lame", 44100, 2, {}),
        ("a.m4a", "aac", 44100, 2, {}),
        ("a.m4a", "alac", 16000, 2, {}),
        ("a.opus", "libopus", 48000, 2, {}),
        ("a.webm", "libopus", 48000, 2, {"options": {"live": "1"}}),
        ("really-mp3.wav", "libmp3lame", 44100, 2, {"container": "mp3"}),
        ("no-extension", "flac", 16000, 1, {"container": "flac"}),
    ],
)
def test_audio_opens_on_time_at_its_own_level(name, codec, rate, channels, form):
    clip = open_clip(encode(name, pips(rate, channels), rate, codec=codec, **form))
    assert (clip.name, clip.warnings, clip.video) == (name, (), None)
    assert (clip.audio.sample_rate, clip.audio.channels) == (rate, channels)
    assert clip.duration == pytest.approx(2, abs=0.025)
    assert pip_times(clip.audio) == pytest.approx(PIPS, abs=0.005)
    assert clip.audio.read()[:, round(0.11 * rate) : round(0.13 * rate)].std() == pytest.approx(0.354, abs=0.04)


def test_nist_sphere():
    fields = "channel_count -i 1\nsample_rate -i 16000\nsample_n_bytes -i 2\nsample_byte_format -s2 01\nend_head\n"
    header = f"NIST_1A\n   1024\n{fields}".encode().ljust(1024)
    Path("a.sph").write_bytes(header + (pips(channels=1) * 32767).astype("<i2").tobytes())
    assert pip_times(open_clip("a.sph").audio) == pytest.approx(PIPS, abs=0.001)


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF])
def test_a_wav_written_to_a_pipe_is_whole(size):
    data = bytearray(Path(encode("a.wav", pips(), codec="pcm_s16le")).read_bytes())
    struct.pack_into("<I", data, data.index(b"data") + 4, size)
    Path("a.wav").write_bytes(data)
    clip = open_clip("a.wav")
    assert (clip.duration, clip.warnings) == (2, ())


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("a.mkv", "flac")])
def test_tags_that_are_not_utf8_do_not_matter(name, codec):
    clean = open_clip(encode(name, pips(), codec=codec, tags={"title": "Cafe creme"})).audio.read()
    data = Path(name).read_bytes()
    assert b"Cafe creme" in data
    Path(name).write_bytes(data.replace(b"Cafe creme", "Café crème".encode("latin-1")))
    for clip in (open_clip(name), open_span(name)):
        np.testing.assert_array_equal(clip.audio.read(), clean)
        assert clip.warnings == ()


def test_cover_art_is_not_video():
    from PIL import Image

    Image.new("RGB", (32, 32)).save("cover.png")
    body = b"\0image/png\0\3\0" + Path("cover.png").read_bytes()
    frame = b"APIC" + struct.pack(">IH", len(body), 0) + body
    tag = b"ID3\3\0\0" + bytes([0, 0, len(frame) >> 7, len(frame) & 127]) + frame
    sound = encode("a.mp3", pips(44100), 44100, codec="libmp3lame", options={"id3v2_version": "0"})
    Path("art.mp3").write_bytes(tag + Path(sound).read_bytes())
    with av.open("art.mp3") as container:
        assert len(container.streams.video) == 1
    assert open_clip("art.mp3").video is None


@pytest.mark.parametrize(
    ("samples", "warning"),
    [
        (np.zeros(16000), "silent"),
        (np.stack([tone(440), -tone(440)]), "anti-phase"),
        (tone(440, amplitude=4), "over full scale"),
        (np.r_[tone(440), np.nan, np.inf], "2 NaN or infinite samples"),
        (tone(440, 0.01), "Only 10 ms"),
    ],
)
def test_odd_sound_opens_with_a_warning(samples, warning):
    clip = open_clip(wav("a.wav", samples))
    assert warning in " ".join(clip.warnings)
    np.testing.assert_array_equal(clip.audio.read(), np.atleast_2d(np.nan_to_num(samples, posinf=0)))


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("a.mp3", "libmp3lame")])
def test_a_file_cut_short_keeps_what_came(name, codec):
    clip = open_clip(cut_short(encode(name, noise(88200), 44100, codec=codec)))
    assert 0.9 < clip.duration < 1.3
    assert "ends early" in clip.warnings[0]


@pytest.mark.parametrize(
    ("suffix", "codec", "second"), [("mp3", "libmp3lame", (22050, 2)), ("ogg", "libopus", (48000, 1))]
)
def test_joined_streams_of_two_formats_are_both_read(suffix, codec, second):
    bare = {"options": {"write_xing": "0", "id3v2_version": "0"}} if suffix == "mp3" else {}
    parts = [
        encode(f"{i}.{suffix}", pips(*form), form[0], codec=codec, **bare)
        for i, form in enumerate([(48000, 2), second])
    ]
    Path("joined").write_bytes(b"".join(Path(part).read_bytes() for part in parts))
    clip = open_clip("joined")
    assert pip_times(clip.audio) == pytest.approx([0.1, 1.9, 2.1, 3.9], abs=0.12)
    assert "change at 2.0" in clip.warnings[0]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html><title>403</title>", "web page"),
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.wav\n#EXT-X-ENDLIST\n", "playlist"),
        (b"ffconcat version 1.0\nfile other.wav\n", "playlist"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"just words", "not audio or video"),
    ],
)
def test_what_is_not_media_is_refused_with_its_reason(content, reason):
    wav("other.wav", tone(440))
    Path("bad.wav").write_bytes(content)
    with pytest.raises(InspectorError, match=rf"bad\.wav: .*{reason}"):
        open_clip("bad.wav")


def test_a_header_alone_and_a_missing_index_are_refused():
    with pytest.raises(InspectorError, match="only a header"):
        open_clip(wav("a.wav", np.zeros(0)))
    with pytest.raises(InspectorError, match="index"):
        open_clip(cut_short(encode("a.mp4", pips(), codec="aac", pictures=pictures()), 0.5))
    with pytest.raises(InspectorError, match=r"nowhere\.wav: no such file"):
        open_clip("nowhere.wav")


@pytest.mark.parametrize(
    ("name", "codec", "form"),
    [
        ("a.mp4", "aac", {}),
        ("a.mkv", "flac", {}),
        ("a.ts", "aac", {}),
        ("a.mov", "pcm_s16le", {"pix_fmt": "yuv420p10le"}),
        ("a.webm", "libopus", {"video_codec": "libvpx", "options": {"live": "1"}}),
    ],
)
def test_video_opens_in_sync(name, codec, form):
    clip = open_clip(encode(name, pips(48000), 48000, codec=codec, pictures=pictures(), **form))
    assert (clip.video.width, clip.video.height, len(clip.video), clip.warnings) == (64, 48, 20, ())
    assert clip.video.times == pytest.approx(np.arange(20) / 10, abs=0.002)
    assert pip_times(clip.audio) == pytest.approx(PIPS, abs=0.02)
    assert next(clip.video.frames([15]))[4, 4].tolist() == pytest.approx([255, 0, 0], abs=25)


def test_sound_that_starts_late_is_not_moved_up():
    clip = open_clip(encode("a.mkv", pips(), codec="flac", pictures=pictures(), audio_start=1))
    assert pip_times(clip.audio) == pytest.approx([1.1, 2.9], abs=0.005)


def test_rotation_and_pixel_shape_are_applied():
    sideways = [(seconds, np.ascontiguousarray(np.rot90(rgb, -1))) for seconds, rgb in pictures()]
    video = open_clip(encode("turned.mp4", pictures=sideways, rotation=90)).video
    assert (video.width, video.height) == (64, 48)
    assert next(video.frames([0]))[4, 4, 0] > 200
    assert open_clip(encode("wide.mp4", pictures=pictures(), pixel_aspect=Fraction(2))).video.width == 128


def test_frames_keep_their_own_times_in_the_clip_and_its_preview():
    times = [0, 0.1, 0.15, 0.9, 1.0, 1.7]
    clip = open_clip(encode("a.mkv", pictures=pictures(times)))
    write_preview(Path("preview.webm"), clip.video, UNWATCHED)
    assert clip.audio is None
    assert clip.video.index_at(np.array([0.5, 0.9, 5])).tolist() == [2, 3, 5]
    assert open_clip("preview.webm").video.times == pytest.approx(times, abs=0.001)


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_a_jump_gives_the_same_frame_as_reading_through(name, monkeypatch):
    video = open_clip(encode(name, pictures=pictures(np.arange(400) / 10))).video
    assert len(video.keyframes) > 1
    every = list(video.frames(range(400)))
    decode, packets = Frames._decode, []
    monkeypatch.setattr(Frames, "_decode", lambda self, packet: packets.append(packet) or decode(self, packet))
    np.testing.assert_array_equal(list(video.frames([3, 333, 399])), [every[3], every[333], every[399]])
    if name == "a.mp4":  # a transport stream has no index, so its seek may miss and start again
        assert len(packets) < 200


def test_a_gif_and_a_second_audio_track():
    gif = open_clip(encode("a.gif", pictures=pictures(), video_codec="gif", pix_fmt="rgb8"))
    assert (gif.audio, len(gif.video)) == (None, 20)
    two = open_clip(encode("a.mkv", pips(), codec="flac", pictures=pictures(), audio_tracks=2))
    assert "2 audio tracks" in two.warnings[0]


def test_work_that_is_still_running_at_exit_can_read_its_audio():
    program = f"""
import atexit
atexit.register(lambda: print(clip.audio.read(0, 100).shape))  # registered first, so it runs last
import inspector
clip = inspector.open_clip({str(SPEECH)!r})
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("(1, 100)\n", "")
