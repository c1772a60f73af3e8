"""A one-hour recording in the page, against one of six minutes: time and memory, and a zoom down to single tokens."""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, expect, sync_playwright

import inspector
from benchmarks.report import figure
from benchmarks.served import memory_mb, served
from inspector.media.audio import AudioBuffer
from inspector.media.wav import write_wav
from inspector.settings import ASSETS
from tests.browser.driver import Tab
from tests.browser.find import launch_chromium

MINUTES = (6, 60)


def opening(browser: Browser, folder: Path, minutes: int) -> tuple[float, float]:
    """Seconds until all lanes are drawn, and the server's peak memory beyond what it had, in MB."""
    music = inspector.open_clip(ASSETS / "demo/sources/music-012.opus").audio.read(0, 120 * 48000)
    buffer = AudioBuffer(48000, 2)
    for part in range(minutes // 2):
        buffer.write(part * music.shape[1], music)
    write_wav(folder / f"{minutes}.wav", buffer)
    with served(cwd=folder) as (url, pid):
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        page.goto(url)
        tab = Tab(page, "inspect").shows("speech.flac")
        tab.says("Delay")
        tab.type("Clip", f"{minutes}.wav")
        idle, start = memory_mb(pid, "VmHWM"), time.perf_counter()
        tab.enter()
        expect(tab.viewer.get_by_role("heading", level=2)).to_have_text(f"{minutes}.wav", timeout=600_000)
        expect(tab.viewer.locator(".root")).to_have_attribute("aria-busy", "false", timeout=600_000)
        seconds, lane = time.perf_counter() - start, tab.lanes()[3]
        tab.click("Waveform", 0.8)
        tab.press(*"+" * 16)
        left, right = [], []
        for frames, x in [(left, 0.01), (right, 0.99)]:
            tab.point(lane, x)
            frames += map(int, re.findall(r"frame ([\d]+)", tab.tooltip.inner_text().replace(",", "")))
        assert right[0] - left[0] < 20 and left[0] > 0.79 * minutes * 60 * 25, (left, right)
        page.close()
        return seconds, memory_mb(pid, "VmHWM") - idle


def main() -> bool:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.environ["INSPECTOR_CACHE"] = f"{scratch}/.cache"
        browser = launch_chromium(playwright)
        short, long = (opening(browser, Path(scratch), minutes) for minutes in MINUTES)
    met = [
        figure(f"{name} for 6 and 60 minutes", f"{a:.0f} and {b:.0f} {unit}", "linear", b < 12 * a)
        for name, unit, a, b in zip(("Opening time", "Memory"), ("s", "MB"), short, long, strict=True)
    ]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
