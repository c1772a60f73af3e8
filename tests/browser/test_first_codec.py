"""The first screen offers Mimi, with its published weights."""

from playwright.sync_api import expect

from inspector.models.runtime import runner
from tests.models.test_pretrained import weights


def test_mimi_is_offered_in_sight_and_fetched_only_when_it_is_ticked(app, monkeypatch):
    weights("mimi")
    fetched, fetch = [], runner.fetch_checkpoint
    monkeypatch.setattr(runner, "fetch_checkpoint", lambda spec, job: fetched.append(spec.name) or fetch(spec, job))
    tab = app()
    tab.page.set_viewport_size({"width": 1280, "height": 720})
    tab.shows("speech.flac")
    invitation = tab.page.get_by_role("checkbox", name="mimi")
    expect(invitation).to_be_in_viewport(ratio=1)
    expect(tab.page.locator('[data-model="mimi"]')).to_contain_text("385 MB")
    assert set(fetched) == {"mel-codec"}

    invitation.click()
    codecs = tab.viewer.get_by_role("table", name="Codecs")
    expect(codecs.get_by_role("row").filter(has_text="mimi")).to_contain_text("1.1 kbit/s", timeout=180_000)
    expect(invitation).to_be_checked()
    expect(codecs.get_by_role("row").filter(has_text="mimi")).to_have_attribute("aria-current", "true")
