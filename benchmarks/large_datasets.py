"""Ten million rows of the reference layout, as a sparse store: opening, moving, scrolling, filters and memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import Browser, expect, sync_playwright

import inspector
from benchmarks.report import figure, ratio
from benchmarks.served import idle_memory_mb, memory_mb, served
from benchmarks.timeline import STOPWATCH, lap
from tests.browser.driver import Tab
from tests.browser.find import launch_chromium

SIZES = (100_000, 10_000_000)
JUMPS = 12
FILTERS = ("dataset=music duration>12", "0000777", "sort:-duration", "sort:-id", "sample:100 by:dataset", "length<20")
SCROLL_SECONDS = 5
SCROLL_PIXELS_A_SECOND = 3000  # a fast flick: about a hundred lines

# The table's frames from the first scroll event on: when each was drawn, and whether the line in the middle had come.
FRAMES = """scroller => {
    const drawn = (window.drawnFrames = []);
    const note = time => {
        const lines = scroller.querySelector("tbody").children;
        drawn.push([time, lines[lines.length >> 1].hasChildNodes()]);
        if (drawn === window.drawnFrames) requestAnimationFrame(note);
    };
    scroller.addEventListener("scroll", () => requestAnimationFrame(note), {once: true});
}"""


def root_of(widget: str) -> str:
    """JavaScript for a widget's own tree."""
    return f"[...document.querySelectorAll('#{widget} *')].find(it => it.shadowRoot).shadowRoot"


def build(folder: Path, rows: int) -> list[int]:
    """Returns the rows to jump to. The pages around them hold the demo's codes; the rest is holes."""
    demo = inspector.open_dataset("demo")
    visited = np.random.default_rng(0).integers(2, rows // 10 - 2, JUMPS) * 10
    codes = demo.store.read_rows(0, 40).tobytes()
    folder.mkdir()
    with (folder / "data.bin").open("wb") as file:
        for first in (0, *visited):
            file.seek(first * demo.layout.row_bytes)
            file.write(codes)
        file.truncate(rows * demo.layout.row_bytes)
    (folder / "sources").symlink_to(Path(demo.path).parent / "sources")
    keys = ("dataset", "s3_filepath", "duration")
    tails = [json.dumps({key: demo[row].fields[key] for key in keys})[1:] for row in range(10)]
    with (folder / "metas.jsonl").open("w") as file:
        file.writelines(f'{{"id": "clip-{row:09}", {tails[row % 10]}\n' for row in range(rows))
    return visited.tolist()


@contextmanager
def timed(times: list[float]) -> Iterator[None]:
    start = time.perf_counter()
    yield
    times.append(time.perf_counter() - start)


class Browsing:
    """One page. Each time runs from the user's key to the row being drawn, or its line listed."""

    def __init__(self, browser: Browser, url: str) -> None:
        self.times, self.page = (
            defaultdict[str, list[float]](list),
            browser.new_page(viewport={"width": 1280, "height": 900}),
        )
        self.page.goto(url)
        self.tab, self.table = Tab(self.page, "dataset").shows("speech-000"), self.page.locator("#rows")
        self.page.wait_for_timeout(3000)

    def open(self, name: str) -> None:
        self.tab.type("Dataset", name)
        with timed(self.times["indexed"]):
            with timed(self.times["first"]):
                self.tab.enter()
                self._wait_for("dataset-viewer", "Row 0 · clip-")
            expect(self.tab.canvas("Acoustic")).to_be_visible()
            self.page.wait_for_timeout(1000)
            expect(self.table.get_by_role("progressbar")).to_have_count(0, timeout=0)

    def jump(self, row: int) -> None:
        viewer = self.tab.viewer.locator(".root")
        ahead = viewer.get_attribute("data-ahead") or ""  # the URL of the row that was last fetched ahead
        self.tab.type("Go to row", row)
        with timed(self.times["jump"]):
            self.tab.enter()
            self._wait_for("dataset-viewer", f"Row {row} ·")
        self.page.wait_for_timeout(2000)
        expect(viewer).not_to_have_attribute("data-ahead", ahead)
        self._next_row(row + 1)
        self.table.locator(".scroller").hover()
        with timed(self.times["page"]):
            self.page.mouse.wheel(0, 2400)  # sixty lines, which is past those that are fetched ahead
            self._wait_for("rows", f"clip-{row + 60:09}")

    def _next_row(self, row: int) -> None:
        viewer = f"{root_of('dataset-viewer')}.querySelector('.root')"
        is_named = f"{viewer}.querySelector('h2').textContent.startsWith('Row {row} ')"
        self.page.evaluate(STOPWATCH, ["keydown", f"{is_named} && {viewer}.ariaBusy === 'false'"])
        self.tab.press("]")
        self.times["next"].append(lap(self.page))

    def scroll(self) -> np.ndarray:
        """Flicks through the wide table. [frames, 2]: each frame's milliseconds, and whether its lines had come."""
        self.tab.press("w")
        expect(self.table.get_by_role("button", name="Open row").first).to_be_visible()
        self.table.locator(".scroller").evaluate(FRAMES)
        gesture = {"x": 640, "y": 500, "speed": SCROLL_PIXELS_A_SECOND, "gestureSourceType": "mouse"}
        gesture["yDistance"] = -SCROLL_SECONDS * SCROLL_PIXELS_A_SECOND
        self.page.context.new_cdp_session(self.page).send("Input.synthesizeScrollGesture", gesture)
        return np.array(self.page.evaluate("() => [window.drawnFrames, (window.drawnFrames = null)][0]"), float)

    def find(self, text: str) -> None:
        """Until the lines of the new selection are drawn."""
        self.tab.type("Filter", text)
        is_found = f"new URL(location).searchParams.get('filter') === {json.dumps(text)}"
        is_drawn = f"!{root_of('rows')}.querySelector('tbody').inert"
        self.page.evaluate(STOPWATCH, ["keydown", f"{is_found} && {is_drawn}"])
        self.tab.enter()
        self.times[text].append(lap(self.page))
        self.page.wait_for_timeout(1000)

    def _wait_for(self, widget: str, text: str) -> None:
        self.page.wait_for_function(f"text => {root_of(widget)}.textContent.includes(text)", arg=text, timeout=0)


def main() -> bool:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.environ["INSPECTOR_CACHE"] = os.environ["INSPECTOR_DATA"] = f"{scratch}/.state"
        folders = [Path(scratch, f"rows-{rows}") for rows in SIZES]
        visited = [build(folder, rows) for folder, rows in zip(folders, SIZES, strict=True)]
        load = "import json, sys; records = [json.loads(line) for line in open(sys.argv[1])]; import os; os._exit(0)"
        baseline: list[float] = []
        with timed(baseline):
            subprocess.run([sys.executable, "-c", load, folders[1] / "metas.jsonl"], check=True)
        with served("demo", *(folder.name for folder in folders), "--codec", "mel-codec", cwd=scratch) as (url, pid):
            imports, browser = idle_memory_mb(pid), launch_chromium(playwright)
            pages = [Browsing(browser, url) for _ in folders]
            demo = memory_mb(pid, "VmRSS") - imports
            for page, folder in zip(pages, folders, strict=True):
                page.open(folder.name)
            for rows in zip(*visited, strict=True):  # in turns, so that other load falls on both alike
                for page, row in zip(pages, rows, strict=True):
                    page.jump(row)
            frames = pages[1].scroll()
            for text in FILTERS * 2:
                pages[1].find(text)
            small, large = (page.times for page in pages)
            extra = memory_mb(pid, "VmHWM") - imports
    met = [ratio("First of 10 million rows, against `json.loads`", baseline[0], large["first"][0], 10)]
    for name in ("jump", "page"):
        met.append(
            ratio(f"A {name} at 10 million rows, against 100,000", median(small[name]), median(large[name]), 0.67)
        )
    drawn = median(large["next"])
    met.append(figure("The next row, prefetched", f"{drawn * 1000:.0f} ms", "under 100 ms", drawn < 0.1))
    gaps = np.diff(frames[:, 0])
    rate = 1000 / gaps.mean()
    smoothness = f"{rate:.0f} frames a second (longest {gaps.max():.0f} ms, {frames[:, 1].mean():.0%} with their lines)"
    met.append(figure("Scrolling the wide table", smoothness, "30 or more", rate >= 30))
    figure("10 million rows: indexing", f"{large['indexed'][0]:.1f} s")
    for text in FILTERS:
        first, again = large[text]
        met.append(figure(f"10 million rows: `{text}`", f"{first:.1f} s, then {again:.1f} s", "under 2 s", first < 2))
    figure("Memory beyond the idle app, with only the demo open", f"{demo:.0f} MB")
    return all([*met, figure("Peak memory beyond the idle app", f"{extra:.0f} MB", "under 1000 MB", extra < 1000)])


if __name__ == "__main__":
    sys.exit(not main())
