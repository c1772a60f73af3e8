from playwright.sync_api import expect

from inspector.models.devices import Device
from inspector.ui.app import page


def test_the_header_follows_a_gpus_memory_and_explains_a_fallback(app, monkeypatch):
    shown = ["MPS · 0.4 of 22 GB in use"]
    monkeypatch.setattr(page, "MEMORY_SECONDS", 0.5)
    monkeypatch.setattr(page, "find_device", lambda _: Device("mps", 'Long "convolutions" run on the CPU.'))
    monkeypatch.setattr(page, "describe_device", lambda _: shown[0])
    tab = app()
    header = tab.page.locator("#header")
    expect(header).to_contain_text("Device: MPS · 0.4 of 22 GB in use", timeout=60_000)
    shown[0] = "MPS · 3.1 of 22 GB in use"
    expect(header).to_contain_text("3.1 of 22 GB", timeout=60_000)
    expect(header.get_by_text("fallback")).to_have_attribute("title", 'Long "convolutions" run on the CPU.')
    header.get_by_text("fallback").hover()
