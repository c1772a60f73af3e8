import shlex

from playwright.sync_api import expect

import inspector
from inspector.settings import OpeningView, Settings


def test_the_page_previews_a_clean_store_and_plays_both_versions_of_a_row(app, cli):
    cli("audit", "demo-faults")
    page = app(Settings(open=OpeningView(tab="audit"))).page
    clean, diff = (page.get_by_role("region", name=name, exact=True) for name in ("Clean", "Diff"))
    expect(clean.locator("code")).to_have_text("inspector clean demo-faults -o clean")
    clean.get_by_label("Identical rows").click()
    expect(clean.locator("code")).to_contain_text("--keep duplicate")
    clean.get_by_label("Rows to keep").press_sequentially("row>1\n")
    expect(clean.get_by_text("Outside the filter")).to_be_visible()
    assert cli(*shlex.split(clean.locator("code").inner_text())[1:]).returncode == 0
    written = inspector.open_dataset("clean")
    expect(clean).to_contain_text(f"It would keep {len(written)} of")

    diff.get_by_label("Compare with").press_sequentially("clean\n")
    expect(diff).to_contain_text("removed")
    diff.get_by_role("button", name="Open").first.click()  # the shift gave it another row's id
    for version in ("A: mel-codec", "B: mel-codec"):
        expect(diff.locator(".versions").get_by_text(version).first).to_be_visible()
    with page.expect_download() as download:
        diff.get_by_role("button", name="Download the diff").click()
    assert "The most changed rows" in download.value.path().read_text(encoding="utf-8")
