"""What reaches the speakers."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import inspector
from inspector.settings import LayoutOptions, Settings
from tests.builders import (
    PLUGIN,
    SPEECH,
    noise,
    random_rows,
    store,
    strongest_hertz,
    tone,
    tone_checkpoint,
    tone_rows,
    wav,
)

RATE = 48000


def position_in(whole, heard):
    """Where in `whole` [C, N] the samples `heard` begin."""
    candidates = np.flatnonzero(np.abs(whole[0] - heard[0, 0]) < 1e-5)
    return min(candidates, key=lambda at: np.abs(np.resize(whole[0, at : at + 999], 999) - heard[0, :999]).max())


@pytest.fixture
def codec():
    return f"{PLUGIN}={tone_checkpoint('codec.pt')}"


def open_row(app, rows, codec, **options):
    path = store("set", rows, [{"id": "r", "path": "../source.wav"}])
    options = {"StereoTones": {"context_frames": 1, **options}}
    return app(datasets=[path], layout=LayoutOptions(codec=codec), options=options).shows("Row 0")


def test_switching_between_equal_versions_changes_no_sample(app, codec):
    rows = random_rows([500])
    whole = inspector.decode(inspector.open_dataset(store("whole", rows))[0], codec).read()
    wav("source.wav", whole, RATE)
    tab = open_row(app, rows, codec)
    tab.says("Delay 0.00 ms")
    expect(tab.viewer.get_by_text("so far")).to_have_count(0)
    tab.select("Levels", "true")
    tab.listen(0.5, lambda: tab.press(" "))

    def switch_often():
        for _ in range(15):
            tab.press("x")
            tab.let_play(0.13)

    heard = tab.listen(2.5, switch_often)
    start = position_in(whole, heard)
    np.testing.assert_allclose(heard, whole[:, start : start + heard.shape[1]], atol=1e-4)
    expect(tab.viewer.get_by_role("button", name="StereoTones")).to_have_attribute("aria-pressed", "true")


def test_stereo_stays_stereo_at_each_kind_of_level(app, codec):
    wav("source.wav", np.stack([tone(700, 59, 44100, 0.5), tone(1100, 59, 44100, 0.25)]), 44100)
    tab = open_row(app, tone_rows([1500]), codec)
    tab.says("Length +1.00 s")
    tab.says("Level −5.9 dB")  # half the amplitude, at pitches that the standard weighs a little more
    tab.says("StereoTones (codec.pt)")
    tab.listen(0.1, lambda: tab.press(" "))

    def hear(version, levels):
        tab.select("Levels", levels)
        tab.viewer.get_by_role("button", name=version).click()
        heard = tab.listen(0.6)[:, -RATE // 5 :]
        return [strongest_hertz(channel, RATE) for channel in heard], np.abs(heard).max(axis=1)

    for version, levels, hertz, peak in [
        ("Source", "matched", [700, 1100], 0.5),
        ("StereoTones", "matched", [500, 1500], 0.5),
        ("StereoTones", "true", [500, 1500], 0.25),
        ("StereoTones", "peak", [500, 1500], 0.891),
    ]:
        assert hear(version, levels) == (hertz, pytest.approx([peak, peak / 2], rel=0.02))


def test_a_late_codec_shows_its_delay(app, codec):
    rows = random_rows([100])
    wav("source.wav", inspector.decode(inspector.open_dataset(store("whole", rows))[0], codec).read()[:, 600:], RATE)
    open_row(app, rows, codec).says("Delay +12.50 ms")


def test_a_slow_codec_sounds_at_the_playhead_long_before_the_row_is_decoded(app, codec):
    rows = tone_rows([6016])
    rows[0, 4000:, 1] = 1024
    wav("source.wav", np.zeros(16000))
    tab = open_row(app, rows, codec, seconds_a_frame=0.05)  # five minutes for the row; the test may wait for one
    tab.click("Decoded", 0.8)
    heard = tab.listen(0.5, lambda: tab.press("2", " "))
    assert np.abs(heard).max(axis=1) == pytest.approx([0.5, 0.125], rel=0.02)
    tab.point("Decoded", 0.5)
    expect(tab.tooltip).to_contain_text("not decoded yet")


def test_a_loop_repeats_its_samples_with_no_gap(app):
    samples = noise(3 * RATE, 2)
    tab = app().shows("speech.flac").upload(wav("noise.wav", samples, RATE))
    tab.page.get_by_label("mel-codec", exact=True).uncheck()
    expect(tab.canvas("Decoded")).to_have_count(0)
    tab.drag("Source", 0.3, 0.4)
    tab.button("Play").click()
    tab.listen(0.5)
    heard = tab.listen(1.5)
    period = np.flatnonzero((heard[0] == heard[0, 0]) & (heard[1] == heard[1, 0]))[1]
    assert period == pytest.approx(0.3 * RATE, rel=0.03)
    np.testing.assert_allclose(heard[:, period:], heard[:, :-period], atol=1e-9)
    assert np.isin(heard[:, 0], samples[:, round(0.89 * RATE) : round(1.21 * RATE)]).all()
    tab.press("Escape")
    expect(tab.button("Play")).to_be_visible()
    assert tab.playhead() == 3


def test_first_n_codebooks_are_what_is_heard_and_leaving_the_tab_stops_it(app):
    tokens = inspector.run(SPEECH, "mel-codec").tracks["tokens"]
    expected = inspector.decode(tokens.first_columns(3), "mel-codec").read()
    tab = app().shows("speech.flac")
    tab.select("Levels", "true")
    tab.select("Codebooks", "first 3")
    expect(tab.viewer.get_by_text(re.compile("so far|decoding"))).to_have_count(0)
    tab.button("Play").click()
    tab.listen(0.3)
    heard = tab.listen(1)
    start = position_in(expected, heard)
    np.testing.assert_allclose(heard, np.tile(expected[:, start : start + 24000], (2, 1)), atol=1e-4)
    tab.page.get_by_role("tab", name="Dataset").click()
    expect(tab.viewer.locator(".play")).to_have_attribute("aria-label", "Play")
    assert tab.playhead() < 7.6


def test_a_stall_as_play_begins_never_sounds_two_stretches_at_once(app):
    tab = app(Settings(open={"clip": wav("tone.wav", tone(1000, 3, RATE, 0.25), RATE)})).shows("tone.wav")
    tab.select("Levels", "true")
    tab.drag("Waveform", 0.1, 0.2)
    tab.listen(0.1, tab.button("Play").click)
    tab.button("Pause").click()
    tab.let_play(0.5)
    # The page is held up, as on a busy machine, until several of the stretches that it has planned are overdue.
    tab.page.evaluate("""() => {
        const start = AudioBufferSourceNode.prototype.start;
        AudioBufferSourceNode.prototype.start = function (when) {
            AudioBufferSourceNode.prototype.start = start;
            while (this.context.currentTime < when + 0.7);
            start.call(this, when);
        };
    }""")
    assert np.abs(tab.listen(0.5, tab.button("Play").click)).max() == pytest.approx(0.25, abs=0.01)
