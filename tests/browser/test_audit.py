import json
import re
import threading
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.audit_faults import padded, plant_damaged_second, write
from inspector.audit.pairing.audio_match import SourceMatcher
from inspector.settings import OpeningView, Settings
from tests.audit.test_damage import speech, store_of
from tests.audit.test_scan import opened
from tests.browser.driver import Tab
from tests.builders import SPEECH

FOUND = {
    "shift": "Rows 35–38",
    "orphan": "Row 34",
    "mismatch": "Row 30",
    "duplicate": "Rows 3, 27",
    "metadata": "Rows 3, 27",
}


def test_an_audit_is_cancelled_resumed_read_and_heard(app, cli, monkeypatch):
    may_decode, decode = threading.Event(), SourceMatcher._decode
    monkeypatch.setattr(SourceMatcher, "_decode", lambda *row: may_decode.wait(120) and decode(*row))
    tab = app(Settings(open=OpeningView(tab="audit")))
    page = tab.page
    audit, run = page.locator("#audit"), page.get_by_role("button", name="Run audit")
    expect(audit.get_by_text("Faults were planted in this demo")).to_be_visible()
    expect(audit.get_by_role("heading", level=2)).to_have_text("demo-faults has not been audited yet")
    page.get_by_text("More", exact=True).click()
    tab.type("Only these rows", "3-99")
    run.click()
    expect(audit.get_by_role("alert")).to_contain_text("there is no row 99")

    tab.type("Only these rows", "3,27,30-38")
    run.click()
    expect(audit.get_by_text("Listening")).to_be_visible()
    expect(audit.get_by_text("demo-faults is being audited")).to_be_visible()
    expect(audit.get_by_text("Press Run audit")).to_be_hidden()
    with page.expect_response("**/cancel"):
        audit.get_by_role("button", name="Cancel").click()
    may_decode.set()
    expect(audit.get_by_text("it goes on from there")).to_be_visible()
    may_decode.clear()
    run.click()
    expect(audit.get_by_text("Listening")).to_be_visible()
    page.reload()
    expect(audit.get_by_text("Listening")).to_be_visible()
    may_decode.set()

    expect(audit.get_by_role("heading", level=2)).to_have_text("5 errors, 0 warnings")
    expect(audit.locator(".where span")).to_have_text(list(FOUND.values()))
    expect(audit.get_by_text("Not checked: channels")).to_be_visible()
    with page.expect_download() as download:
        audit.get_by_role("button", name="JSON").click()
    assert [each["kind"] for each in json.loads(Path(download.value.path()).read_text())["findings"]] == list(FOUND)

    audit.locator("[data-kind=shift]").click()
    rows = Tab(page, "dataset").shows("Row 35")
    rows.says("Does not match its source")
    rows.button("Try nearby records").click()
    rows.says("It is the source of record 34")

    page.get_by_role("tab", name="Audit").click()
    audit.locator("[data-kind=duplicate]").get_by_role("button", name="Open 2 rows").click()
    rows.shows("Row 3 ·").says("Matches its source")
    rows.button("Re-encode the source").click()
    # The duration is rounded to a millisecond, which may flip a code of the last frame.
    expect(rows.viewer.locator(".agreement b")).to_have_text([re.compile("^(99|100)%")] * 12)

    # An audit from the command line, of a store that names no codec.
    codes = padded([opened("demo")[0].codes.values[:30, -12:]], 32)
    write(Path("own"), codes, [{"id": 0, "s3_filepath": str(SPEECH), "offset": 3}], codec=None)
    assert cli("audit", "own", "--listen", 1, "--codec", "mel-codec").returncode == 1
    page.get_by_role("tab", name="Audit").click()
    rows.choose("Dataset to audit", "own")
    expect(audit.get_by_role("heading", level=2)).to_have_text("1 error, 0 warnings")
    audit.locator("[data-kind=mismatch]").click()
    rows.shows("Row 0").says("Does not match its source")


def test_damage_that_reencoding_finds_is_marked_on_the_timeline(app, tmp_path):
    rows, records = store_of(tmp_path, np.split(speech(7 * 2.4), 7, axis=1))
    start = plant_damaged_second(rows[4], np.random.default_rng(0))
    tab = app(Settings(open=OpeningView(tab="audit")), datasets=[write(tmp_path, rows, records)])
    page, audit = tab.page, tab.page.locator("#audit")
    expect(audit).to_contain_text("has not been audited yet")
    page.get_by_label("Re-encode, to check each codebook").click()
    page.get_by_role("option", name="All rows").click()
    page.get_by_role("button", name="Run audit").click()
    expect(audit.get_by_role("heading", level=2)).to_have_text("1 error, 0 warnings")

    audit.locator("[data-kind=corrupt]").click()
    row = Tab(page, "dataset").shows("Row 4")
    row.says("An audit found damage inside this row")
    assert "Faults" in row.lanes() and row.playhead() == pytest.approx(start, abs=0.25)
