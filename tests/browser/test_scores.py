"""Scoring from the Dataset tab, and its columns in the filter, the histograms and the map."""

import re

from playwright.sync_api import expect

from tests.builders import noise, wav
from tests.scoring.test_scoring import manifest


def test_rows_are_scored_in_the_page_and_the_scores_are_columns(app):
    heard = ["the red fox", "the <b>bed</b> fox", "the red fox", "the red fox"]
    records = [
        {"id": f"c{at}", "path": wav(f"{at}.wav", noise(12000, seed=at) / (at + 1)), "text": "The red fox."}
        | {"pred_text": text}
        for at, text in enumerate(heard)
    ]
    tab = app(datasets=[manifest(records)]).shows("Row 0 · c0")
    page = tab.page
    scores = page.get_by_role("region", name="Scores", exact=True)
    expect(scores).to_be_hidden()
    tab.choose("Codec", "mel-codec")
    expect(tab.viewer.get_by_role("group", name="Version to hear")).to_contain_text("mel-codec")
    page.get_by_role("button", name="Charts").click()
    page.get_by_text("Score", exact=True).click()
    page.get_by_role("button", name="Score 4 rows").click()
    expect(scores).to_contain_text("mel-codec.bitrate 3300", timeout=60_000)
    expect(page.get_by_role("region", name="loudness_lufs")).to_be_visible()

    page.get_by_label("Filter").click()
    page.keyboard.type("sort:-cer")
    tab.press("Enter")
    tab.shows("Row 1 · c1")
    expect(page).to_have_url(re.compile("row=1"))
    page.reload()
    tab.shows("Row 1 · c1")
    expect(scores.locator("mark")).to_have_text(["red", "<b>bed< b>"])

    page.get_by_role("tab", name="Map").click()
    expect(page.locator("#map")).to_contain_text("4 rows", timeout=30_000)
    tab.select("Colour by", "Score: cer")
    expect(page.locator("#map-legend")).to_contain_text("0.7")
