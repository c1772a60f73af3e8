import re
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

import inspector
from inspector.settings import LayoutOptions
from tests.browser.driver import Tab
from tests.builders import random_rows, store, tone, wav

LENGTHS = [50, 61, 72, 83, 94, 105]
MEL_CODEC = LayoutOptions(codec="mel-codec")


def test_browsing_the_demo(app):
    page = app().shows("speech.flac").page
    page.get_by_role("tab", name="Dataset").click()
    tab, table, demo = (
        Tab(page, "dataset").shows("Row 0 · speech-000"),
        page.locator("#rows"),
        inspector.open_dataset("demo"),
    )
    assert tab.lanes() == ["Waveform", "Source", "Decoded", "Semantic", "Acoustic"]
    tab.says(demo[0].fields["text"])
    expect(table).to_contain_text("48 rows of 6016 × 13 uint16")

    table.get_by_role("button", name="Next row").click()
    tab.shows("Row 1 ·").press("]", "]", "]", "[")
    tab.shows("Row 3 ·")
    table.get_by_text(demo[3].id).hover()
    page.mouse.wheel(0, 300)
    table.get_by_text(demo[12].id).click()
    tab.shows("Row 12 ·").press("r")
    expect(tab.viewer.get_by_role("heading", level=2)).not_to_contain_text("Row 12 ·")
    tab.choose("Go to row", 48)
    expect(table).to_contain_text("Choose from 0 to 47")
    tab.choose("Go to row", 46)
    tab.shows("Row 46 ·").says("6,016 frames")
    expect(table.locator("[aria-current=true]")).to_contain_text(demo[46].id)
    tab.point("Acoustic", 0.6, 0.99)
    frame, id_ = map(int, re.search(r"frame (\d+) · codebook 11 · id (\d+)", tab.tooltip.inner_text()).groups())
    assert id_ == demo[46].codes.values[frame, 11]


def test_the_difference_shows_what_a_wrong_source_lacks_and_adds(app):
    rows = random_rows([100])
    rows[0, :100, 1:] = inspector.run(wav("low.wav", tone(500, 4)), "mel-codec").tracks["tokens"].values
    wav("high.wav", tone(4000, 4))
    tab = app(datasets=[store(".", rows, [{"path": "high.wav"}])], layout=MEL_CODEC).shows("Row 0")
    tab.says("Level")
    tab.button("Difference").click()
    column = tab.pixels("Difference")[:, 100]
    redness = column[:, 0] - column[:, 2]
    assert redness[round(len(column) * (1 - 7.5 / 45.2))] > 100  # at 500 Hz, in mels
    assert redness[round(len(column) * (1 - 35.2 / 45.2))] < -100  # at 4 kHz


def test_bad_rows_are_explained_and_the_rest_stays_usable(app):
    rows = random_rows([50, 0, 72, 83, 94, 105, 30, 40])
    rows[2, 36, 4] = 9999
    good = {"id": "<b>${6*7}</b>", "s3_filepath": wav("a.wav", tone(440, 2)), "<i>key": "<img src=x onerror=alert(1)>"}
    silent = {"s3_filepath": wav("silent.wav", np.zeros(16000))}
    path = store(".", rows, [good, good, good, {"s3_filepath": None}, {"s3_filepath": "gone.wav"}, '{"id": ', silent])
    tab = app(datasets=[path], layout=MEL_CODEC).shows("Row 0 · <b>${6*7}</b>")
    for text in ("has 7 records, but the store has 8 rows", "malformed line 6", "<img src=x onerror=alert(1)>"):
        tab.says(text)
    expect(tab.page.locator("#rows tbody tr").first).to_contain_text("<b>${6*7}</b>")
    heard, both = (
        ["Waveform", "Decoded", "Semantic", "Acoustic"],
        ["Waveform", "Source", "Decoded", "Semantic", "Acoustic"],
    )
    for row, message, lanes in [
        (1, "The row is empty", ["Waveform", "Source"]),
        (2, "frame 36, codebook 3 holds 9999", ["Faults", *both]),
        (3, "s3_filepath is empty", heard),
        (4, "gone.wav: no such file", heard),
        (5, "line 6: is not valid JSON", heard),
        (6, "source silent", both),
        (7, "The row has no record", heard),
    ]:
        tab.press("]")
        tab.shows(f"Row {row}").says(message)
        assert tab.lanes() == lanes
    assert tab.listen(0.2, lambda: tab.press(" ")).any()


def test_a_dataset_opens_from_the_page_and_its_layout_can_be_corrected(app):
    store("mine", random_rows(LENGTHS, 200, 14, 2, semantic_pad=2048))
    for name in ("first", "second"):
        Path(f"mine/val_{name}.jsonl").write_text(f'{{"name": "{name}"}}\n' * 6)
    tab = app(datasets=["demo"]).shows("speech-000")
    tab.choose("Dataset", "mine")
    tab.says("several metadata files fit (val_first.jsonl, val_second.jsonl)")
    tab.says("No codec is chosen")
    assert tab.lanes() == ["Semantic", "Acoustic"]
    expect(tab.page.get_by_label("Max frames")).to_have_attribute("placeholder", "200, inferred")

    tab.choose("Max frames", "many")
    tab.says("max_frames: input should be a valid integer")
    expect(tab.page.locator("#rows")).to_contain_text("6 rows of 200 × 14")
    for label, text in [("Max frames", ""), ("Id field", "name"), ("Metadata file", "val_second.jsonl")]:
        tab.type(label, text)
    tab.page.get_by_role("button", name="Apply corrections").click()
    tab.shows("Row 0 · second")
    tab.page.get_by_label("Codec", exact=True).click()
    tab.page.get_by_role("option", name="mel-codec").click()
    expect(tab.canvas("Decoded")).to_be_visible()
    tab.choose("Semantic cols", 1)
    tab.says("has 13 codebooks, but mel-codec takes 12")
