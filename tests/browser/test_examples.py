"""The first screen offers Mimi and the examples, with published weights."""

from playwright.sync_api import expect

from inspector.models.runtime import runner
from tests.models.test_pretrained import weights


def test_mimi_and_the_examples_are_in_sight_and_each_takes_one_click(app, monkeypatch):
    weights("mimi"), weights("dinov2")
    fetched, fetch = [], runner.fetch_checkpoint
    monkeypatch.setattr(runner, "fetch_checkpoint", lambda spec, job: fetched.append(spec.name) or fetch(spec, job))
    tab = app()
    page = tab.page
    page.set_viewport_size({"width": 1280, "height": 720})
    tab.shows("speech.flac")
    examples = page.locator("#examples").get_by_role("button")
    expect(examples).to_have_text(["Compare codecs", "A broken generation", "Audit a faulty store", "A video"])
    expect(examples.last).to_be_in_viewport(ratio=1)
    invitation = page.get_by_role("checkbox", name="mimi")
    expect(invitation).to_be_in_viewport(ratio=1)
    assert set(fetched) == {"mel-codec"}

    def shows_mimi():
        mimi = tab.viewer.get_by_role("table", name="Codecs").get_by_role("row").filter(has_text="mimi")
        expect(mimi).to_contain_text("1.1 kbit/s", timeout=180_000)
        expect(mimi).to_have_attribute("aria-current", "true")
        expect(invitation).to_be_checked()

    invitation.click()
    shows_mimi()

    examples.nth(3).click()
    expect(tab.canvas("dinov2")).to_be_visible(timeout=180_000)
    tab.shows("video.mp4")
    expect(invitation).not_to_be_checked()

    examples.nth(1).click()
    tab.says("one id is missing")

    examples.nth(0).click()
    tab.shows("speech.flac")
    shows_mimi()

    examples.nth(2).click()
    expect(page.locator('#audit [data-kind="shift"]')).to_be_visible(timeout=180_000)
