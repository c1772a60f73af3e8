"""Running and decoding, through the built-in codec."""

import time
import tracemalloc
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pystoi import stoi

import inspector
from inspector import InspectorError, Regular, Tokens
from inspector.errors import Cancelled
from inspector.jobs import Job
from inspector.models.builtin import mel_codec
from inspector.models.runtime.runner import Runner
from inspector.storage.cache import cache_root
from tests.builders import SPEECH, VIDEO, encode, noise, tone, wav
from tests.models.conftest import spec_of

CODEC = spec_of("mel-codec")


@pytest.fixture(scope="module")
def tokens():
    return inspector.run(SPEECH, "mel-codec").tracks["tokens"]


def test_speech_stays_intelligible_and_each_codebook_adds_to_it(tokens):
    source = inspector.open_clip(SPEECH).audio.resampled(24000).read()[0]
    decoded = [inspector.decode(tokens.first_columns(count), "mel-codec") for count in (1, 4, 12)]
    scores = [stoi(source, audio.read(0, len(source))[0], 24000) for audio in decoded]
    assert scores[0] < scores[1] < scores[2] and scores[2] >= 0.75


@given(st.sampled_from([1, 960, 749 * 960, 750 * 960]), st.integers(0, 1))
def test_windows_give_the_tokens_of_the_whole_clip(length, extra):
    samples = noise(length + extra)
    got = inspector.run(wav("a.wav", samples, 24000), "mel-codec").tracks["tokens"]
    whole = Runner().decoder(CODEC)()._encode(samples[0])["tokens"]
    assert len(got) == -(-(length + extra) // 960)
    np.testing.assert_array_equal(got.values, whole.values)


def test_decoding_starts_where_it_is_read_and_leaves_no_seams(tokens):
    audio = inspector.decode(tokens, "mel-codec")
    audio.read(4 * 24000, 5 * 24000)
    assert audio.decoded_spans() == [(4, 6)]
    audio.read(0, 1)
    whole = Runner().decoder(CODEC)().decode(tokens.values.astype(np.int64))
    np.testing.assert_allclose(audio.read(), whole, atol=1e-4)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_clip():
    def peak_bytes(seconds):
        path = encode(f"{seconds}.flac", tone(440, seconds, 48000), 48000, codec="flac")
        tracemalloc.start()
        inspector.run(path, "mel-codec")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(600) < peak_bytes(100) + 20e6  # 500 s more of samples would be 96 MB


def test_what_was_done_to_the_input_is_said():
    stereo = inspector.run(wav("a.wav", noise(16000, 2)), "mel-codec")
    assert stereo.notes == ("stereo averaged to mono", "resampled from 16 kHz to 24 kHz")
    opposed = inspector.run(wav("b.wav", np.stack([tone(440), -tone(440)])), "mel-codec")
    left = inspector.run(wav("c.wav", tone(440)), "mel-codec")
    assert opposed.notes[0] == "first channel only"
    np.testing.assert_array_equal(opposed.tracks["tokens"].values, left.tracks["tokens"].values)


def test_results_are_cached_by_content_and_a_damaged_one_is_rebuilt():
    def steps(path):
        seen = []
        Runner().extract(CODEC, inspector.open_clip(path), Job(lambda doing, _: seen.append(doing)))
        return seen

    assert "Running mel-codec" in steps(wav("a.wav", noise(999, seed=5)))
    assert steps(wav("copy.wav", noise(999, seed=5))) == []
    for file in cache_root().glob("entries/tracks-*/*"):
        file.write_bytes(b"damaged")
    assert "Running mel-codec" in steps("a.wav")
    newest = max(cache_root().glob("entries/tracks-*/tracks.*"), key=lambda file: file.stat().st_mtime_ns)
    time.sleep(0.02)  # a file's clock is coarse
    newest.write_bytes(newest.read_bytes()[:-40] + bytes(40))  # it still parses
    assert "Running mel-codec" in steps("a.wav")


def test_a_cancelled_run_stops_and_is_not_cached():
    clip, done = inspector.open_clip(wav("a.wav", noise(24000 * 100), 24000)), []
    job = Job(lambda _, share: share and (done.append(share), job.cancel()))
    with pytest.raises(Cancelled):
        Runner().extract(CODEC, clip, job)
    assert done == [pytest.approx(0.3, abs=0.01)]
    assert len(Runner().extract(CODEC, clip).tracks["tokens"]) == 2500


def test_output_that_is_not_finite_is_an_error(monkeypatch):
    broken = replace(mel_codec.table(), deviation=mel_codec.table().deviation * np.nan)
    monkeypatch.setattr(mel_codec, "table", lambda: broken)
    with pytest.raises(InspectorError, match=r"NaN or infinity on a\.wav"), np.errstate(invalid="ignore"):
        inspector.run(wav("a.wav", noise(999, seed=6)), "mel-codec")


@pytest.mark.parametrize(
    ("ids", "reason"),
    [
        (np.full((4, 12), 2048), "48 ids out of range"),
        (np.zeros((4, 13)), "13 codebooks"),
        (np.zeros((0, 12)), "empty"),
    ],
)
def test_tokens_that_cannot_be_decoded_are_refused(ids, reason):
    with pytest.raises(InspectorError, match=reason):
        inspector.decode(Tokens(ids.astype(int), Regular(Fraction(25)), (None,) * ids.shape[1]), "mel-codec")


def test_a_video_gives_its_sound_and_a_silent_one_a_reason():
    tokens = inspector.run(VIDEO, "mel-codec").tracks["tokens"]
    assert tokens.end == pytest.approx(inspector.info(VIDEO)["duration_s"], abs=0.1)
    encode("mute.mp4", pictures=[(0, np.zeros((16, 16, 3), np.uint8))])
    with pytest.raises(InspectorError, match=r"mute\.mp4: has no sound track"):
        inspector.run(Path("mute.mp4"), "mel-codec")
