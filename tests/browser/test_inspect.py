import re
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import inspector
from inspector.analysis.mel import Mel
from inspector.settings import Settings
from tests.browser.driver import choose_file, seconds, type_into
from tests.builders import SPEECH, encode, noise, tape, tone, wav
from tests.models.test_pretrained import weights

PICKED = [245, 158, 11, 255]


@pytest.fixture
def tab(app):
    return app().shows("speech.flac")


def number_before(unit, text):
    return float(re.search(rf"([−+\d.,]+) {unit}", text)[1].replace("−", "-").replace(",", ""))


def test_the_first_screen_shows_an_example_analysed(tab):
    assert tab.lanes() == ["Waveform", "Source", "Decoded", "mel-codec", "mel-codec"]
    expect(tab.page.locator("#header")).to_contain_text(re.compile("Device: (CPU|CUDA|MPS)"))
    expect(tab.page.locator("#models")).to_contain_text("378 MB")
    for text in ("resampled from 22.05 kHz to 24 kHz", "low-fidelity demo codec", "3.3 kbit/s", "switch A/B", "Delay"):
        tab.says(text)
    expect(tab.viewer.get_by_text("so far")).to_have_count(0)
    source, decoded = (tab.pixels(lane)[..., :3].sum(axis=2).ravel() for lane in ("Source", "Decoded"))
    assert 0.85 < np.corrcoef(source, decoded)[0, 1] < 0.999


def test_each_channel_is_drawn_at_its_time_and_pitch_and_hover_is_exact(tab):
    silence = np.zeros(16000, np.float32)
    left = np.r_[tone(500), silence]
    tab.upload(wav("two tones.wav", np.stack([left, np.r_[silence, tone(4000)]])))
    for channel, x, hertz in [("right", 0.75, 4000), ("left", 0.25, 500)]:
        tab.select("Mel", channel)
        tab.point("Source", x)
        expect(tab.tooltip).to_contain_text(re.compile(r"Hz · [−+\d]"))
        light = tab.pixels("Source")[..., :3].sum(axis=2)
        height, width = light.shape
        assert light[:, round((1 - x) * width)].max() < 20
        tab.point("Source", x, (light[:, round(x * width)].argmax() + 0.5) / height)
        text = tab.tooltip.inner_text()
        assert number_before("Hz", text) == pytest.approx(hertz, rel=0.08)
    mel = Mel(tape(left))
    band = np.abs(mel.frequencies - number_before("Hz", text)).argmin()
    assert number_before("dB", text) == pytest.approx(mel.read(50, 51)[0, band], abs=0.051)
    filled = tab.pixels("Waveform")[..., 3] > 0
    assert filled[5, 100] and not filled[5, -100] and filled[-5, -100] and not filled[-5, 100]


def test_seek_zoom_pan_and_hover_need_no_server(tab):
    ids = inspector.run(SPEECH, "mel-codec").tracks["tokens"].values
    whole = tab.pixels("Source")
    tab.page.route("**/inspector/**", lambda route: None)  # from here on, no answer ever comes
    tab.click("Source", 0.5)
    assert tab.playhead() == pytest.approx(3.8, abs=0.02)
    tab.page.mouse.wheel(0, -np.log(4) / 0.003)
    tab.next_frame()
    assert tab.span() == pytest.approx([2.85, 4.75], abs=0.03)
    width = whole.shape[1]
    middle = whole[:, np.linspace(0.375 * width, 0.625 * width, width).astype(int)]
    assert np.corrcoef(middle[..., 0].ravel(), tab.pixels("Source")[..., 0].ravel())[0, 1] > 0.95
    tab.drag("", 0.75, 0.25)
    assert tab.span() == pytest.approx([3.8, 5.7], abs=0.03)
    tab.point("mel-codec", 0.42, 3.5 / 12)
    frame = int(number_before("·", tab.tooltip.inner_text().partition("frame")[2]))
    assert frame / 25 == pytest.approx(seconds(tab.tooltip.inner_text()) - 0.02, abs=0.021)
    expect(tab.tooltip).to_contain_text(f"codebook 3 · id {ids[frame, 3]}")
    tab.press("f")
    assert tab.span() == pytest.approx([0, 7.6], abs=0.03)


def test_zoomed_in_cells_show_their_ids_and_a_pick_marks_every_occurrence(tab):
    ids = inspector.run(SPEECH, "mel-codec").tracks["tokens"].values
    tab.page.evaluate("""() => {
        const draw = CanvasRenderingContext2D.prototype.fillText;
        window.written = [];
        CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
            written.push(text);
            draw.call(this, text, x, y);
        };
    }""")
    tab.press("+", "+", "+")
    tab.click("mel-codec", 0.01, 0.02)
    tab.says(f"id {ids[0, 0]} in codebook 0: {(ids[:, 0] == ids[0, 0]).sum()} frames")
    assert " ".join(map(str, ids[:20, 11])) in " ".join(tab.page.evaluate("written"))
    tab.press("f")
    marked = (tab.pixels("mel-codec")[6] == PICKED).all(axis=1)
    frames = (np.flatnonzero(marked) + 0.5) / len(marked) * inspector.open_clip(SPEECH).duration * 25
    assert set(frames.astype(int)) == set(np.flatnonzero(ids[:, 0] == ids[0, 0]))


def test_the_panels_give_the_sequence_and_move_the_playhead(tab):
    ids = inspector.run(SPEECH, "mel-codec").tracks["tokens"].values
    row = tab.viewer.get_by_role("row").nth(3)
    expect(row).to_contain_text(f"{len(set(ids[:, 2]))} of 2,048")
    row.click()
    tab.button("Copy").click()
    assert tab.page.evaluate("navigator.clipboard.readText()") == " ".join(map(str, ids[:, 2]))
    matrix, trajectory = (tab.viewer.get_by_role("img", name=name) for name in ("Self-similarity", "PCA trajectory"))
    matrix.click(position={"x": matrix.bounding_box()["width"] * 0.75, "y": 20})
    at = tab.playhead()
    assert at == pytest.approx(5.7, abs=0.1)
    marker = tab.viewer.locator(".marker").first.bounding_box()
    tab.press("Home")
    assert trajectory.is_visible() and tab.playhead() == 0
    tab.page.mouse.click(marker["x"] + marker["width"] / 2, marker["y"] + marker["height"] / 2)
    assert tab.playhead() == at


def test_downloads_hold_the_tracks_and_the_current_view(tab):
    expected = inspector.run(SPEECH, "mel-codec").tracks["tokens"].values
    for suffix in ("safetensors", "npz", "json"):
        (saved,) = inspector.load_tracks(tab.download(suffix))
        np.testing.assert_array_equal(saved.tracks["tokens"].values, expected)
    tab.select("Codebooks", "first 2")
    tab.drag("Source", 0.5, 0.6)
    tab.press("z", "d")
    figure = tab.download("svg")
    texts = set(re.findall(r"<!-- (.*?) -->", figure.read_text()))
    assert figure.name == "speech.svg"
    assert {"4.0", "4.4", "mel-codec, 2 codebooks", "Decoded − source"} <= texts and "1.0" not in texts

    tries = []
    tab.page.route("**/download/*", lambda route: (tries.append(route), route.fulfill(status=504)))
    tab.viewer.get_by_text("Download", exact=True).click()
    tab.button("png").click()
    expect(tab.viewer.get_by_role("alert")).to_contain_text(re.compile("png file .* not saved.*proxy's timeout"))
    expect(tab.viewer.get_by_text("Download", exact=True)).to_be_visible()
    assert len(tries) == 2


def test_video_has_a_filmstrip_and_follows_the_playhead(tab):
    shades = [(index / 10, np.full((48, 64, 3), index * 4, np.uint8)) for index in range(60)]
    tab.upload(encode("fade.mkv", tone(440, 6), codec="flac", pictures=shades))
    video = tab.viewer.locator("video")
    shade = """video => {
        const context = new OffscreenCanvas(1, 1).getContext("2d");
        context.drawImage(video, 0, 0);
        return context.getImageData(0, 0, 1, 1).data[0];
    }"""
    tab.click("Video", 3.05 / 6)
    tab.page.wait_for_function(f"video => Math.abs(({shade})(video) - 120) < 3", arg=video.element_handle())
    strip = tab.pixels("Video")[20, :, 0]
    assert strip[[36, 396, 684]] == pytest.approx(np.array([36, 396, 684]) / len(strip) * 240, abs=6)
    tab.press("Home")
    tab.listen(2, lambda: tab.press(" "))
    shown, clock = video.evaluate(
        "video => [video.currentTime, video.getRootNode().querySelector('.clock').textContent]"
    )
    assert shown == pytest.approx(seconds(clock), abs=0.15) and not video.evaluate("video => video.paused")


def test_a_real_model_adds_its_lanes_and_one_that_fails_takes_nothing_away(tab):
    weights("wav2vec2"), weights("dinov2")
    tab.click("Source", 0.5)
    for name in ("wav2vec2", "dinov2"):
        tab.page.get_by_label(name, exact=True).check()
    tab.says("speech.flac: has no pictures")
    expect(tab.viewer.get_by_label("Token sequence")).to_have_value(re.compile("^EVERY SOUND"))
    assert tab.lanes()[3:] == ["mel-codec", "mel-codec", "wav2vec2", "wav2vec2"]
    assert tab.playhead() == pytest.approx(3.8, abs=0.02)


def test_long_work_shows_progress_and_can_be_cancelled(app):
    weights("wav2vec2")
    tab = app(Settings(open={"clip": wav("long.wav", noise(16000 * 1200))}), models=["wav2vec2"])
    tab.says("Running wav2vec2")
    tab.button("Cancel").click()
    tab.says("Cancelled.")
    assert tab.shows("long.wav").lanes() == ["Waveform", "Source"]
    tab.point("Source", 0.5)
    tab.page.mouse.wheel(0, -3000)
    expect(tab.tooltip).to_contain_text(re.compile(r"^(9:59|10:00).* Hz · [−+\d]"))


def test_a_recording_becomes_a_clip(tab):
    tab.page.get_by_role("button", name="Record").click()
    tab.page.get_by_role("button", name="Stop 0:02").click()
    assert 1 < tab.shows("recording").span()[1] < 30
    assert "Decoded" in tab.lanes()


def test_clips_come_from_the_operators_folders_and_errors_are_plain_text(app, tmp_path_factory):
    outside = wav(tmp_path_factory.mktemp("private") / "secret.wav", tone(440))
    wav("clips/deep/<img src=x onerror=alert(1)>${6*7}.wav", tone(440))
    tab = app(media=["clips"]).shows("speech.flac")
    tab.page.get_by_label("Clip").click()
    tab.page.get_by_role("option", name="clips/deep/").click()
    tab.shows("<img src=x onerror=alert(1)>${6*7}.wav")
    tab.choose("Clip", outside)
    tab.says("outside the folders that this app may open")
    Path("page.mp3").write_text("<html>403</html>")
    choose_file(tab.page.get_by_role("button", name="Upload"), "page.mp3")
    tab.says("page.mp3: this is a web page")
    tab.upload(wav("tiny.wav", tone(440, 0.01))).says("Only 10 ms long")


def test_the_page_works_behind_a_login(app):
    tab = app(login=("ada", "secret"))
    type_into(tab.page.get_by_label("username"), "ada")
    type_into(tab.page.get_by_label("password"), "secret")
    tab.page.get_by_role("button", name="Login").click()
    assert "Decoded" in tab.shows("speech.flac").upload(wav("a.wav", tone(440))).lanes()
