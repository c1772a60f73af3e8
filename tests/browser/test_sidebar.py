"""The list of models, the folder chooser and the menus; and the page on a phone."""

from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from inspector.models.loading.download import needs_download
from tests.browser.driver import Tab
from tests.browser.test_map import dots, open_map
from tests.builders import random_rows, store, tone, wav
from tests.models.conftest import CHECKPOINTS, GOLDEN, spec_of
from tests.models.test_downloads import hub, publish  # noqa: F401

LONG_FOLDER = "recordings of the second week, before they were trimmed"
HIDDEN_AT_THE_END = "box => box.scrollWidth - box.clientWidth - box.scrollLeft"


def test_models_are_searched_ticked_and_downloaded_and_the_keys_go_where_they_should(app, hub):  # noqa: F811
    publish(hub, spec_of("dac").published.location, GOLDEN / CHECKPOINTS["dac"])
    tab = app(models=["mel-codec", f"musicfm={GOLDEN / 'musicfm'}"]).shows("speech.flac")
    page, models = tab.page, tab.page.locator("#models")
    names, dac = models.locator(".model:visible b"), models.locator('[data-model="dac"]')
    expect(page.get_by_role("button", name="Compare codecs")).to_contain_text("385 MB download")
    expect(models.locator('[data-model="mimi"]')).to_contain_text("385 MB")
    expect(models.get_by_role("heading", level=4)).to_have_text(["Codecs", "Music", "Speech", "Video", "Text prompts"])
    for words, found in {"MUSIC": ["musicfm", "mert"], "speech codec": ["mimi"], "zither": []}.items():
        tab.type("Search models", words)
        expect(names).to_have_text(found)
    expect(models.get_by_text("No model fits")).to_be_visible()

    tab.type("Search models", "dac")
    expect(dac.locator(".cost")).to_have_text("↓ 307 MB")
    tab.press("Tab", " ")  # from the keyboard, Space ticks
    expect(dac.locator(".cost")).to_have_text("ready")
    assert not needs_download(spec_of("dac"))
    expect(tab.canvas("dac")).to_be_visible()

    names.first.click()  # after the mouse, it plays
    expect(tab.canvas("dac")).to_have_count(0)
    tab.shows("speech.flac")
    assert tab.listen(0.2, lambda: tab.press(" ")).any()
    expect(dac.get_by_role("checkbox")).not_to_be_checked()

    for close in (lambda: tab.press("Escape"), lambda: page.mouse.click(1, 1)):
        tab.viewer.get_by_text("Download", exact=True).click()
        expect(tab.button("png")).to_be_visible()
        close()
        expect(tab.button("png")).to_be_hidden()


def test_each_menu_is_set_by_browsing_with_the_keys_or_the_mouse(app):
    for name in ("first", "last take"):
        wav(f"data/{LONG_FOLDER}/{name}.wav", tone(440, 0.5))
    Path("data/codes").mkdir()
    store("data/codes", random_rows([50] * 3))
    tab = app(media=["data"], shared=True).shows("speech.flac")
    page, chooser = tab.page, tab.page.get_by_role("dialog")
    names = chooser.locator(".name")

    def browse():
        page.get_by_role("button", name="Browse").click()

    browse()
    expect(names).to_have_text(["examples", "data"])
    tab.press("ArrowDown", "Enter")
    expect(names).to_have_text(["codes", LONG_FOLDER])
    page.keyboard.type("week\n")
    expect(chooser.get_by_role("navigation").get_by_role("button")).to_have_text(["All folders", "data", LONG_FOLDER])
    page.keyboard.type("take\n")
    tab.shows("last take.wav")
    menu = page.get_by_label("Clip", exact=True)
    expect(menu).to_have_attribute("data-cut", "")
    assert menu.input_value().endswith("last take.wav") and menu.evaluate(HIDDEN_AT_THE_END) <= 1

    page.get_by_role("tab", name="Map").click()
    browse()
    expect(names).to_have_text(["first.wav", "last take.wav"])
    chooser.get_by_role("button", name="Open this folder").click()
    expect(page.locator("#map")).to_contain_text("2 clips")

    page.get_by_role("tab", name="Dataset").click()
    browse()
    expect(names).to_have_count(2)
    tab.press("Backspace")
    chooser.get_by_role("option", name="codes").get_by_role("button", name="Open").click()
    expect(page.get_by_label("Dataset", exact=True)).to_have_value(str(Path("data/codes").resolve()))
    expect(page.locator("#rows")).to_contain_text("3 rows")

    page.get_by_role("tab", name="Audit").click()
    browse()
    chooser.get_by_role("option", name=LONG_FOLDER).get_by_role("button", name="Open").click()
    expect(page.locator("#audit")).to_contain_text("its 2 rows")


def test_on_a_phone_the_viewer_is_near_the_top_findings_are_wide_and_the_map_zooms_by_touch(app):
    tab = app(datasets=[store(".", random_rows([50, 0, 50, 50]))], link="?tab=inspect")
    page = tab.page
    page.set_viewport_size({"width": 390, "height": 844})
    expect(Tab(page, "inspect").shows("speech.flac").button("Play")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Models mel-codec").click()
    expect(page.get_by_role("checkbox", name="mimi")).to_be_visible()

    page.get_by_role("tab", name="Audit").click()
    expect(page.locator("#audit")).to_contain_text("has not been audited yet")
    page.get_by_role("button", name="Run audit").click()
    finding = page.locator("#audit .finding p").first
    assert finding.bounding_box(timeout=180_000)["width"] > 300  # the first audit compiles its scan
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    board = open_map(page)
    tab.choose("Folder, manifest or dataset", "demo")
    expect(board).to_contain_text("from 48 rows")
    expect(board.locator(".root")).to_have_attribute("aria-busy", "false")

    def spread():
        return np.ptp(dots(board, (0, 114, 178))[:, 0])

    fitted = spread()
    board.get_by_role("button", name="Zoom out").click()
    assert spread() == pytest.approx(fitted / 1.5, rel=0.1)
    box, touch = board.locator(".scatter").bounding_box(), page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for kind, apart in [("touchStart", 60), ("touchMove", 75), ("touchMove", 90), ("touchEnd", None)]:
        fingers = [{"x": x + side * apart, "y": y, "id": side + 1} for side in (-1, 1) if apart]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert spread() == pytest.approx(fitted, rel=0.05)
