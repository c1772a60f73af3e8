"""A 240 s, 48 kHz stereo row and its stereo decoding, through 20 Mbit/s and 80 ms."""

import os
import re
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import expect, sync_playwright

import inspector
from benchmarks.report import figure
from benchmarks.served import served
from inspector.media.wav import write_wav
from inspector.settings import ASSETS
from tests.browser.driver import Tab
from tests.browser.find import launch_chromium
from tests.builders import PLUGIN, store, tone_checkpoint, tone_rows

NETWORK = {"offline": False, "latency": 80, "downloadThroughput": 20e6 / 8, "uploadThroughput": 20e6 / 8}
ROWS, LISTENED_SECONDS = 4, 30

# From the key to the first sample that is not silence, as the page's audio output has it.
FIRST_SOUND = """() => { window.lap = new Promise(done => addEventListener("keydown", () => {
    const start = performance.now();
    heard = [[], []];
    const check = () => heard[0].some(sample => sample) ? done(performance.now() - start) : setTimeout(check, 5);
    check();
}, {once: true, capture: true})); }"""


def main() -> bool:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.environ["INSPECTOR_CACHE"] = os.environ["INSPECTOR_DATA"] = f"{scratch}/.state"
        music = inspector.open_clip(ASSETS / "demo/sources/music-012.opus").audio.cut(48000, 241 * 48000)
        write_wav(Path(scratch, "music.wav"), music)
        path = store(scratch, tone_rows([6000] * ROWS), [{"path": "music.wav"}] * ROWS)
        codec = [
            "--codec",
            f"{PLUGIN}={tone_checkpoint(f'{scratch}/codec.pt')}",
            "--set",
            "StereoTones.context_frames=1",
        ]
        with served(path, *codec) as (url, _):
            page = launch_chromium(playwright).new_page(viewport={"width": 1280, "height": 900})
            page.set_default_timeout(120_000)
            page.add_init_script(path=Path(__file__).parents[1] / "tests/browser/tap.js")
            page.goto(url)
            tab, root = Tab(page, "dataset").shows("Row 0"), page.locator("#dataset-viewer .root")
            session = page.context.new_cdp_session(page)
            session.send("Network.enable")
            session.send("Network.emulateNetworkConditions", NETWORK)
            page.get_by_label("Autoplay").check()
            tab.select("Levels", "true")
            laps, ahead = [], ""
            for row in range(1, ROWS):
                expect(root).to_have_attribute("data-ahead", re.compile(f"^(?!{ahead}$).+"))
                ahead = root.get_attribute("data-ahead") or ""
                page.evaluate(FIRST_SOUND)
                tab.press("]")
                laps.append(page.evaluate("window.lap") / 1000)
                if row < ROWS - 1:
                    tab.press(" ")
            heard = tab.listen(LISTENED_SECONDS, keep=True)

    # A stall, or any loss, would make what is heard differ from the file from there on.
    expected = music.read(0, (LISTENED_SECONDS + 1) * 48000)
    skipped = int(
        np.abs(np.lib.stride_tricks.sliding_window_view(expected[0, :24000], 64) - heard[0, :64]).sum(1).argmin()
    )
    error = float(np.abs(expected[:, skipped : skipped + heard.shape[1]] - heard).max())
    first = f"{median(laps) * 1000:.0f} ms (slowest {max(laps) * 1000:.0f})"
    return all(
        [
            figure("First sound of a prefetched row, at 20 Mbit/s and 80 ms", first, "under 1 s", max(laps) < 1),
            figure(
                f"Largest error in the {LISTENED_SECONDS} s that follow",
                f"{error:.1g}",
                "no stall or loss",
                error < 1e-6,
            ),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
