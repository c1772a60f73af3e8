"""Shards of audio with no codes, through the Dataset, Audit and Map tabs."""

import re
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

import inspector
from inspector.datasets.metadata.formats import parquet
from inspector.datasets.review.review import Review
from tests.browser.test_verdicts import name_reviewer
from tests.builders import tone, wav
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


@pytest.mark.parametrize("column", ["audio", "codes"])
def test_the_first_row_of_many_shards_is_shown_while_the_last_cannot_be_read_yet(app, monkeypatch, column):
    wav("a.wav", tone(440))
    cell = Path("a.wav").read_bytes() if column == "audio" else [1, 2, 3]
    Path("shards").mkdir()
    for shard in range(40):
        table = pa.table({"id": [f"{shard}-{row}" for row in range(60)], column: [cell] * 60})
        pq.write_table(table, f"shards/train-{shard}.parquet")
    may_go_on, opening = threading.Event(), parquet.open_parquet

    def held_back(file):
        if file.location.endswith("train-39.parquet"):
            assert may_go_on.wait(60)
        return opening(file)

    monkeypatch.setattr(parquet, "open_parquet", held_back)
    try:
        tab = app(datasets=["shards"]).shows("Row 0 · 0-0")
        rows = tab.page.locator("#rows")
        expect(rows).to_contain_text("At least")
        expect(rows.locator(".caption")).to_have_text(f"The first {100 if column == 'audio' else 60} rows")
        tab.press("]")
        tab.shows("Row 1 · 0-1")
        expect(rows.get_by_role("progressbar")).to_be_visible()
        place = rows.get_by_text("0-3", exact=True).bounding_box()
    finally:
        may_go_on.set()
    expect(rows.locator(".caption")).to_have_text("2,400 rows")
    expect(rows).not_to_contain_text("At least")
    expect(rows.get_by_role("progressbar")).to_have_count(0)
    assert rows.get_by_text("0-3", exact=True).bounding_box()["y"] == place["y"]
    tab.press("]")
    tab.shows("Row 2 · 0-2")
