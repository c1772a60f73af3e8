"""Shards of audio with no codes, through the Dataset, Audit and Map tabs."""

import re

from playwright.sync_api import expect

import inspector
from inspector.datasets.review.review import Review
from tests.browser.test_verdicts import name_reviewer
from tests.datasets.test_shards import SHARDS


def test_audio_with_no_codes_is_browsed_encoded_judged_audited_and_mapped(app):
    path = str(SHARDS / "webdataset")
    tab = app(datasets=[path]).shows("Row 0 · EN_0")
    page = tab.page
    expect(page.locator("#rows tbody tr")).to_have_text(
        ["0EN_0one0.3 s", "1EN_1two0.4 s", "2EN_2three0.5 s", "3EN_3four0.6 s"]
    )
    page.get_by_role("button", name="Layout").click()
    expect(page.get_by_label("Id field")).to_be_visible()
    expect(page.locator(".layout .row:visible")).to_have_count(4)  # the lines about codes leave no gap
    page.get_by_role("button", name="Layout").click()
    tab.choose("Codec", "mel-codec")
    expect(tab.viewer.get_by_role("group", name="Version to hear")).to_contain_text("mel-codec")
    expect(page.get_by_label("Match with the source")).to_be_hidden()
    expect(page.get_by_role("region", name="Concordance")).to_be_hidden()
    page.get_by_label("Filter").click()
    page.keyboard.type("length>0.45")
    tab.press("Enter")
    name_reviewer(tab.shows("Row 2 · EN_2"), "kim")
    tab.press("b")
    tab.shows("Row 3 · EN_3")
    expect(page).to_have_url(re.compile("row=3"))
    page.reload()
    tab.shows("Row 3 · EN_3")
    expect(tab.viewer.get_by_role("group", name="Version to hear")).to_contain_text("mel-codec")
    assert Review(inspector.open_dataset(path)).verdicts() == {2: "bad"}

    page.get_by_role("tab", name="Audit").click()
    page.get_by_role("button", name="Run audit").click()
    expect(page.locator("#audit")).to_contain_text("No faults in what was checked", timeout=30_000)
    page.get_by_role("tab", name="Map").click()
    expect(page.locator("#map")).to_contain_text("4 rows", timeout=30_000)
