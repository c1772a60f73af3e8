from fractions import Fraction

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from inspector import Regular, Tokens, open_clip
from inspector.analysis.alignment import delay
from inspector.analysis.comparison import levels_of
from inspector.analysis.loudness import gains, loudness
from inspector.analysis.mel import Mel
from inspector.analysis.projections import heatmap, pca, self_similarity
from inspector.analysis.quality import quality
from inspector.analysis.rasters import waveform_raster
from inspector.analysis.token_stats import bitrate, column_stats
from inspector.media.channels import channel_view
from tests.builders import SPEECH, noise, tape, tone


@given(
    st.sampled_from([8000, 22050, 44100]), st.sampled_from([16000, 48000]), st.integers(0, 9000), st.integers(1, 4000)
)
def test_a_resampled_span_equals_the_whole_resampled(rate, new_rate, start, length):
    samples = noise(rate, 2)
    whole = soxr.resample(samples.T, rate, new_rate).T
    span = tape(samples, rate).resampled(new_rate).read(start, start + length)
    np.testing.assert_allclose(span, whole[:, start : start + length], atol=1e-5)


def test_a_full_scale_sine_is_near_0_db_in_its_own_band():
    mel = Mel(tape(tone(3000, amplitude=1)))
    frame = mel.read(50, 51)[0]
    assert mel.frequencies[frame.argmax()] == pytest.approx(3000, rel=0.02)
    assert frame.max() == pytest.approx(0, abs=3)


def test_mel_frames_are_on_time_and_the_same_in_any_span():
    click = np.zeros(22050 * 60, np.float32)
    click[22050 * 59] = 1
    mel = Mel(tape(click, 22050))
    whole = mel.read(0, len(mel))
    assert (whole.sum(axis=1).argmax() + 0.5) / mel.time.rate == pytest.approx(59, abs=0.005)
    np.testing.assert_allclose(mel.read(5900, 5930), whole[5900:5930], atol=1e-3)


@pytest.mark.parametrize(("view", "stereo", "mono"), [("left", 3, 3), ("right", 1, 3), ("mid", 2, 3), ("side", 1, 0)])
def test_channel_views(view, stereo, mono):
    assert channel_view(tape(np.array([[3.0], [1.0]])), view).read().item() == stereo
    assert channel_view(tape(np.array([[3.0]])), view).read().item() == mono


def test_a_shrunk_waveform_loses_no_peak():
    samples = np.zeros((2, 500_000), np.float32)
    samples[0, 123_456], samples[1, 400_001] = 0.9, -0.7
    raster = waveform_raster(tape(samples), 160)
    assert raster.shrunk(0, raster.frames, 7).max(axis=0) == pytest.approx([0.9, 0, 0, 0.7])


def test_loudness_follows_the_standard_and_mono_counts_as_both_speakers():
    sine = tone(997, 2, 48000, amplitude=10 ** (-23 / 20))
    assert loudness(np.stack([sine, sine]), 48000) == pytest.approx(-23, abs=0.1)
    assert loudness(sine[None], 48000) == pytest.approx(-23, abs=0.1)
    assert loudness(sine[None, :2000], 48000) == pytest.approx(-23, abs=0.3)
    assert loudness(0 * sine[None], 48000) is None


def test_gains_match_levels_without_clipping_and_leave_silence_alone():
    quiet = tone(440, amplitude=0.05)
    levels = levels_of([tape(tone(440)), tape(quiet), tape(0 * quiet)])
    assert gains(levels, "loudness") == pytest.approx([1, 10, 1], rel=0.01)
    assert gains(levels, "peak") == pytest.approx([0.891 / 0.5, 0.891 / 0.05, 1], rel=0.01)
    assert gains(levels, "none") == [1, 1, 1]
    quiet[8000] = 0.2
    loud, spiky = gains(levels_of([tape(tone(440)), tape(quiet)]), "loudness")
    assert (spiky * 0.2, spiky / loud) == pytest.approx((1, 10), rel=0.02)


def test_loudness_is_compared_over_the_time_that_both_have():
    longer = np.r_[tone(440, amplitude=0.1), tone(440, 5)]
    assert gains(levels_of([tape(longer), tape(longer[:16000])]), "loudness") == pytest.approx([1, 1])


@pytest.mark.parametrize("lag", [0, 37, -400])
def test_delay_is_exact_to_a_sample(lag):
    speech = open_clip(SPEECH).audio.read()[0]
    found = delay(speech, 0.3 * np.roll(speech, lag), 22050)
    assert (round(found.seconds * 22050), found.method) == (lag, "waveform")


def test_delay_survives_a_lost_phase_and_is_not_made_up():
    speech = open_clip(SPEECH).audio.read()[0]
    found = delay(speech, np.roll(np.abs(speech) * noise(len(speech))[0], 1102), 22050)
    assert (found.seconds, found.method) == (pytest.approx(0.05, abs=0.003), "envelope")
    assert delay(speech, speech[::-1], 22050) is None
    assert delay(speech, 0 * speech, 22050) is None


def test_token_statistics():
    ids = np.array([[0, 0, 0, 0, 1, 1, 2, 3], [5] * 8]).T
    tokens = Tokens(ids, Regular(Fraction(25)), (4, 1024))
    varied, stuck = column_stats(tokens)
    assert varied == {"vocabulary": 4, "ids_used": 4, "entropy_bits": 1.75, "mean_run": 2, "longest_run": 4}
    assert stuck == {"vocabulary": 1024, "ids_used": 1, "entropy_bits": 0, "mean_run": 8, "longest_run": 8}
    assert bitrate(tokens) == 25 * 12
    assert bitrate(Tokens(ids, tokens.time, (4, None))) is None


def test_projections_find_structure_and_bear_its_absence():
    line = np.outer(np.linspace(-1, 1, 50), [3, 4, 0]) + 7
    assert pca(line).explained == pytest.approx((1, 0), abs=1e-5)
    assert abs(pca(line)(line)[0, 0]) == pytest.approx(5)
    assert self_similarity(line)[0, [0, -1]] == pytest.approx([1, -1])
    for flat in (np.ones((1, 4)), np.ones((9, 1))):
        assert np.isfinite(
            [*pca(flat)(flat).flat, *self_similarity(flat).flat, *heatmap(flat).standardised(flat).flat]
        ).all()


def test_quality_takes_out_delay_and_gain_and_falls_with_noise():
    speech = open_clip(SPEECH).audio
    samples = speech.read()[0]
    late = quality(speech, tape(0.5 * np.r_[np.zeros(300), samples], 22050))
    assert (late.si_sdr_db, late.stoi) == (100, pytest.approx(1)) and 3 < late.mel_distance_db < 6.1
    hiss = noise(len(samples))[0]
    noisy = quality(speech, tape(samples + hiss * samples.std() / hiss.std() / 10, 22050))
    assert noisy.si_sdr_db == pytest.approx(20, abs=0.1) and 0.8 < noisy.stoi < 0.999
    nothing = quality(tape(np.zeros(99)), tape(np.zeros(99)))
    assert (nothing.mel_distance_db, nothing.si_sdr_db, nothing.stoi) == (0, None, None)
