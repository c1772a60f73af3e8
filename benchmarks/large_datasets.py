"""Ten million rows of the reference layout, as a sparse store: the first row, a page, a jump, filters and memory."""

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
from benchmarks.served import memory_mb, served
from tests.browser.driver import Tab
from tests.browser.find import launch_chromium

SIZES = (100_000, 10_000_000)
JUMPS = 12
FILTERS = ("dataset=music duration>12", "0000777", "sort:-duration", "sort:-id", "sample:100 by:dataset", "length<20")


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
    """One page. Each time runs from the user's key to the row being drawn, or its page listed."""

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
        self.tab.type("Go to row", row)
        with timed(self.times["jump"]):
            self.tab.enter()
            self._wait_for("dataset-viewer", f"Row {row} ·")
        self.page.wait_for_timeout(2000)
        with timed(self.times["page"]):
            self.table.get_by_role("button", name="Next page").click()
            self._wait_for("rows", f"clip-{row + 15:09}")

    def find(self, text: str) -> None:
        self.tab.type("Filter", text)
        with timed(self.times[text]):
            self.tab.enter()
            self.page.wait_for_function(
                "text => new URL(location).searchParams.get('filter') === text", arg=text, timeout=0
            )

    def _wait_for(self, widget: str, text: str) -> None:
        root = f"[...document.querySelectorAll('#{widget} *')].find(it => it.shadowRoot).shadowRoot"
        self.page.wait_for_function(f"text => {root}.textContent.includes(text)", arg=text, timeout=0)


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
            imports, browser = memory_mb(pid, "VmRSS"), launch_chromium(playwright)
            pages = [Browsing(browser, url) for _ in folders]
            for page, folder in zip(pages, folders, strict=True):
                page.open(folder.name)
            for rows in zip(*visited, strict=True):  # in turns, so that other load falls on both alike
                for page, row in zip(pages, rows, strict=True):
                    page.jump(row)
            for text in FILTERS:
                pages[1].find(text)
            small, large = (page.times for page in pages)
            extra = memory_mb(pid, "VmHWM") - imports
    met = [ratio("First of 10 million rows, against `json.loads`", baseline[0], large["first"][0], 10)]
    for name in ("jump", "page"):
        met.append(
            ratio(f"A {name} at 10 million rows, against 100,000", median(small[name]), median(large[name]), 0.67)
        )
    for name in ("indexed", *FILTERS):
        figure(f"10 million rows: `{name}`", f"{large[name][0]:.1f} s")
    return all([*met, figure("Peak memory beyond the idle app", f"{extra:.0f} MB", "under 1000 MB", extra < 1000)])


if __name__ == "__main__":
    sys.exit(not main())
