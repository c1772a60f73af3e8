"""The page on a raw store of Mimi codes, with Mimi's published weights."""

import numpy as np
import scipy.signal
from playwright.sync_api import expect

import inspector
from tests.browser.driver import Tab
from tests.mimi_store import SOURCES, mimi_codes, mimi_store

MIMI = "mimi (kyutai/mimi)"


def pick_codec(tab, label):
    tab.page.get_by_label("Codec", exact=True).click()
    tab.page.get_by_role("option", name=label).click()


def test_picking_the_codec_retimes_the_table_the_filter_and_the_map_of_one_visitor(app):
    tab = app(datasets=[mimi_store()]).shows("Row 0")
    page, table = tab.page, tab.page.locator("#rows")
    address, lines = page.url, table.locator("tbody tr")
    expect(table).to_contain_text("25 frames a second, assumed")
    tab.says("times assume 25 frames a second")
    expect(lines.first).to_contain_text("2.2")
    page.get_by_role("tab", name="Map").click()
    board = page.locator("#map")
    expect(board).to_contain_text("6 rows")
    page.get_by_text("Windows and sampling").click()
    page.get_by_label("Window", exact=True).click()
    page.get_by_role("option", name="1 s", exact=True).click()
    expect(board).to_contain_text("13 points from 6 rows")
    page.get_by_role("tab", name="Dataset").click()
    tab.choose("Filter", "length>3")
    expect(table.get_by_text("No row fits the filter")).to_be_visible()

    pick_codec(tab, MIMI)
    expect(table).to_contain_text("12.5 frames a second, from the codec")
    expect(lines).to_contain_text(["speech-001", "speech-005", "speech-012"])
    expect(table.locator(".caption")).to_have_text("3 found")
    expect(lines.first).to_contain_text("4.5")
    tab.shows("Row 0").says("4.48 s")
    tab.says("of 2,048")
    page.get_by_role("tab", name="Map").click()
    expect(board).to_contain_text("22 points from 6 rows")
    page.get_by_role("tab", name="Dataset").click()

    other = page.context.new_page()
    other.goto(address)
    Tab(other, "dataset").shows("Row 0").says("2.24 s")
    other.close()

    page.reload()
    expect(table.locator(".caption")).to_have_text("3 found")
    tab.shows("Row 0").says("4.48 s")
    pick_codec(tab, "None: tokens and source only")
    expect(table).to_contain_text("25 frames a second, assumed")
    expect(table.get_by_text("No row fits the filter")).to_be_visible()


def test_the_concordance_finds_and_plays_mimis_tokens_at_their_times(app):
    tab = app(datasets=[mimi_store()]).shows("Row 0")
    pick_codec(tab, MIMI)
    tab.says("4.48 s")
    panel = tab.viewer.get_by_role("region", name="Concordance")
    tab.choose("Tokens to find", " ".join(map(str, mimi_codes()[2][10:15, 0])))
    tab.select("Context", "none")
    expect(panel.locator("figcaption")).to_have_text(["speech-0050:00.80"])
    heard = tab.listen(0.3, panel.get_by_role("button", name="Play all").click)[0]
    source = inspector.open_clip(SOURCES[2]).audio.resampled(48000).read()[0]
    assert abs(np.argmax(scipy.signal.correlate(source, heard, "valid")) / 48000 - 0.8) < 0.01
    panel.get_by_role("button", name="speech-005").click()
    assert abs(tab.shows("Row 2").playhead() - 0.8) < 0.02
