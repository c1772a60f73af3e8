"""Take every picture in the manual, from the shipped demo: `python -m scripts.screenshot`."""

import io
import os
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

import inspector
from tests.browser.driver import Tab
from tests.browser.find import launch_chromium

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
WIDTH, HEIGHT = 1280, 910
PATIENCE_MS = 300_000  # a first run downloads wav2vec2, and compiles the audit


def save(page: Page, name: str) -> None:
    """As WebP, since a PNG of a spectrogram is about three times the size."""
    page.wait_for_timeout(1500)  # for lanes that are still filling in
    Image.open(io.BytesIO(page.screenshot())).save(IMAGES / f"{name}.webp", quality=84, method=6)


def show_inspect(page: Page) -> None:
    tab = Tab(page, "inspect").shows("speech.flac")
    page.get_by_label("wav2vec2", exact=True).click()
    expect(tab.viewer.get_by_text("wav2vec2-base-960h").first).to_be_visible(timeout=PATIENCE_MS)
    tab.shows("speech.flac").click("Source", 0.21)
    tab.point("Source", 0.4, 0.75)


def show_dataset(page: Page) -> None:
    page.get_by_role("tab", name="Dataset").click()
    Tab(page, "dataset").shows("Row 0").says("Matches its source")


def show_review(page: Page) -> None:
    tab = Tab(page, "dataset")
    tab.choose("Filter", "dataset=speech length>3 sort:-length")
    expect(page.locator("#rows")).to_contain_text("found")
    tab.choose("Reviewer", "demo")
    tab.press("g", "g", "u")
    expect(page.locator("#dataset-bar")).to_contain_text("1 unsure")
    tab.choose("Tags", "metallic")
    tab.choose("Note", "Compare the first second with the source")
    tab.press("b", "[")
    expect(page.locator("#dataset-bar")).to_contain_text("bad by demo")
    page.get_by_role("button", name="Charts").click()
    tab.says("Matches its source")
    expect(page.get_by_text("Counting…")).to_have_count(0)


def show_audit(page: Page) -> None:
    page.get_by_role("tab", name="Audit").click()
    page.get_by_label("Dataset to audit").click()
    page.get_by_role("option", name="demo-faults").click()
    heading = page.locator("#audit").get_by_role("heading", level=2)
    expect(heading).to_contain_text("demo-faults")
    page.get_by_role("button", name="Run audit").click()
    expect(heading).to_contain_text("errors", timeout=PATIENCE_MS)


def show_table(page: Page) -> None:
    """The store that has just been audited, so that its findings are columns."""
    page.get_by_role("tab", name="Dataset").click()
    Tab(page, "dataset").shows("Row 0").press("w")
    page.get_by_role("button", name="Charts").click()  # closes them, to give the rows the page
    expect(page.locator("#rows")).to_contain_text("source-missing")


def show_map(page: Page) -> None:
    page.get_by_role("tab", name="Map").click()
    board = page.locator("#map")
    expect(board).to_contain_text("token histograms")
    board.get_by_role("button", name="Outliers").click()
    board.locator(".entry").first.click()


SCENES = {
    "inspect": show_inspect,
    "dataset": show_dataset,
    "review": show_review,
    "map": show_map,
    "audit": show_audit,
    "table": show_table,
}


def main() -> None:
    # An empty folder keeps this machine's verdicts, audits and settings out of the pictures.
    with tempfile.TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
        os.environ["INSPECTOR_DATA"] = folder
        server = inspector.serve()
        page = launch_chromium(playwright).new_page(viewport={"width": WIDTH, "height": HEIGHT}, color_scheme="dark")
        page.goto(server.url)
        for name, show in SCENES.items():
            show(page)
            save(page, name)
        server.close()


if __name__ == "__main__":
    main()
