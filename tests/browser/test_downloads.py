"""What is saved is what is on screen, and nothing that was asked for is dropped. The weights are for tests only."""

import re
import threading
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import expect

import inspector
from inspector.models.runtime.runner import Runner
from inspector.ui.viewer import download_routes
from tests.browser.driver import Tab
from tests.models.conftest import CHECKPOINTS, GOLDEN

UNPRINTABLE = "\U00017000"  # Tangut, for which few machines have a font


def tiny(name):
    return f"{name}={GOLDEN / CHECKPOINTS[name]}"


@contextmanager
def held(monkeypatch, owner, name):
    """Makes calls of a function wait until the block ends. Gives an event that is set by the first."""
    function, called, released = getattr(owner, name), threading.Event(), threading.Event()

    def wait_then_call(*arguments):
        called.set()
        released.wait()
        return function(*arguments)

    monkeypatch.setattr(owner, name, wait_then_call)
    try:
        yield called
    finally:
        released.set()


def ask_for(tab, suffix):
    tab.viewer.get_by_text("Download", exact=True).click()
    tab.button(suffix).click()


def test_each_download_has_the_codec_codebooks_and_threshold_on_screen(app):
    tab = app(models=["mel-codec", tiny("dac"), tiny("pe-a-frame")]).shows("speech.flac")
    tab.type("Prompts", f"a dog\n{UNPRINTABLE}")
    tab.page.get_by_role("button", name="Score", exact=True).click()
    tab.viewer.get_by_label("Threshold").click()
    tab.press("End", *["ArrowLeft"] * 40)
    expect(tab.viewer.locator(".lane", has_text="probability").locator(".tick")).to_have_text(["1", "0.5", "0"])
    for key, codebooks in [("2", "first 4"), ("3", "first 2")]:
        tab.press(key)
        tab.next_frame()
        tab.select("Codebooks", codebooks)
    tab.press("1")  # the source is heard, while the second codec stays drawn
    tab.viewer.locator('[data-lane="Waveform"]').get_by_role("button").click()
    table = tab.viewer.get_by_role("table", name="Codecs")
    expect(table.locator("td:nth-child(2)")).to_have_text(["first 4 of 12", "first 2 of 9"])

    (scored,) = [each for each in inspector.load_tracks(tab.download("json")) if each.model == "pe-a-frame"]
    assert scored.tracks["scores"].threshold == scored.settings["options"]["threshold"] == 0.6
    texts = set(re.findall(r"<!-- (.*?) -->", tab.download("svg").read_text("utf-8")))
    assert {"dac, 2 codebooks", "threshold 0.6"} <= texts and "Waveform" not in texts
    tab.says(f"The figure shows boxes for {UNPRINTABLE}")

    expect(tab.viewer.locator(".readout")).not_to_contain_text(re.compile("so far|decoding"))
    measures, spans = table.inner_text(), tab.viewer.locator(".times").all_inner_texts()
    figures = re.search(r"Delay.*", tab.viewer.locator(".readout").text_content())[0]
    tab.page.goto(tab.download("html").absolute().as_uri())
    saved = Tab(tab.page, "saved").shows("speech.flac")
    expect(saved.viewer.get_by_role("button", name="Source")).to_have_attribute("aria-pressed", "true")
    expect(saved.viewer.locator(".codec")).to_have_text(re.compile("^dac.*first 2 codebooks"))
    expect(saved.viewer.locator(".readout")).to_contain_text(figures)
    expect(saved.viewer.get_by_role("table", name="Codecs")).to_have_text(measures, use_inner_text=True)
    expect(saved.viewer.get_by_label("Threshold")).to_have_value("0.6")
    expect(saved.viewer.locator(".times")).to_have_text(spans, use_inner_text=True)
    expect(saved.canvas("Waveform")).to_be_hidden()


def test_downloads_and_play_outlast_a_new_model_and_a_cut_in_the_network(app, monkeypatch):
    tab = app(models=["mel-codec", tiny("dac")]).shows("speech.flac")
    page, dac = tab.page, tab.page.get_by_label("dac", exact=True)
    with page.expect_download() as started, held(monkeypatch, download_routes, "save_view") as called:
        ask_for(tab, "html")
        tab.says("Preparing…")
        assert called.wait(60)
        dac.uncheck()
        expect(tab.canvas("dac")).to_have_count(0)
    assert '"dac.tokens"' in started.value.path().read_text("utf-8")

    with page.expect_download() as started, held(monkeypatch, Runner, "extract"):
        dac.check()
        expect(tab.viewer.get_by_role("progressbar")).to_be_visible()
        expect(tab.canvas("mel-codec")).to_have_count(0)
        ask_for(tab, "npz")
        tab.says("Waiting for models…")
    started.value.save_as("late.npz")
    assert [each.model for each in inspector.load_tracks("late.npz")] == ["mel-codec", "dac"]

    def press_play_during_a_cut():
        page.context.set_offline(True)
        tab.click("Waveform", 0.7)
        tab.button("Play").click()
        expect(page.get_by_text("Trying again…")).to_be_visible()
        page.context.set_offline(False)

    tab.shows("speech.flac").press("1")
    assert np.abs(tab.listen(0.5, press_play_during_a_cut)).max() > 0.01
    expect(page.get_by_text("cannot be reached")).to_have_count(0)
