"""Frames a second while the Map tab pans, zooms and hovers over 200,000 points in Chromium, and its cost by size."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import Browser, Page, expect, sync_playwright

from tests.browser.driver import Tab
from tests.browser.find import launch_chromium
from tests.conftest import free_ports, wait_for_port

SMALL, LARGE = 20_000, 200_000
TARGET_FPS, MOST_GROWTH = 30, 15  # ten times the points may cost this many times as much, noise included
ROUNDS, FRAMES = 5, 60

# Notes each frame that the mouse causes: when it began, and the milliseconds spent in its scripts. Our two callbacks
# are requested before and after the page's own, so they run on either side of its drawing.
RECORDER = """() => {
    let began;
    window.drawn = new Map();
    const note = (frame) => drawn.has(frame) || drawn.set(frame, performance.now() - began);
    for (const type of ["pointermove", "wheel"]) {
        addEventListener(type, () => requestAnimationFrame(() => (began = performance.now())), {capture: true});
        addEventListener(type, () => requestAnimationFrame(note));
    }
}"""


def write_store(folder: Path, rows: int) -> None:
    """Embeddings in twelve clusters, each a label."""
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 12, rows)
    vectors = rng.normal(0, 1, (12, 1, 32))[labels] + rng.normal(0, 1, (rows, 2, 32))
    folder.mkdir()
    np.save(folder / "data.npy", vectors.astype(np.float32))
    (folder / "metas.jsonl").write_text(
        "".join(f'{{"id": "clip-{i}", "label": "c{it}"}}\n' for i, it in enumerate(labels))
    )
    layout = {"inspector_layout": 1, "store": "data.npy", "meta": "metas.jsonl", "axes": "time-major"}
    (folder / "layout.json").write_text(json.dumps(layout))


def open_map(browser: Browser, url: str, folder: Path, rows: int) -> tuple[Page, float]:
    """With the seconds that the map took to make."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.goto(f"{url}?tab=map")
    page.get_by_text("Windows and sampling").click()
    page.get_by_label("Most points").click()
    page.get_by_role("option", name=f"{LARGE:,}").click()
    tab = Tab(page, "map")
    tab.type("Folder, manifest or dataset", folder)
    start = time.monotonic()
    tab.enter()
    expect(page.locator("#map .heading")).to_contain_text(f"{rows:,} rows", timeout=900_000)
    expect(page.locator("#map .root")).to_have_attribute("aria-busy", "false", timeout=60_000)
    seconds = time.monotonic() - start
    page.evaluate(RECORDER)
    return page, seconds


def time_gesture(page: Page, gesture: str) -> tuple[float, float]:
    """The seconds a frame, and those of them spent in scripts. Each event is sent once the last has been taken."""
    box, mouse = page.locator("#map .marks").bounding_box(), page.mouse
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    mouse.move(x + 60, y)
    if gesture == "pan":
        mouse.down()
    Tab(page, "map").next_frame()
    page.evaluate("drawn.clear()")
    for step in range(1, FRAMES + 1):
        if gesture == "zoom":
            mouse.wheel(0, -30 if step % 20 < 10 else 30)
        else:
            mouse.move(x + 60 * np.cos(step / 5), y + 60 * np.sin(step / 5))
    starts, working = np.array(page.evaluate("[...drawn]")).T / 1000
    if gesture == "pan":
        mouse.up()
    return np.diff(starts).mean(), working.mean()


def main() -> bool:
    times = defaultdict(list)
    with ExitStack() as stack:
        folder, (port,) = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_ports(1)
        command = [sys.executable, "-m", "inspector", "serve", "--media", folder / "stores", "--port", str(port)]
        (folder / "stores").mkdir()
        for rows in (SMALL, LARGE):
            write_store(folder / "stores" / str(rows), rows)
        environment = os.environ | {"INSPECTOR_CACHE": str(folder / "cache")}
        server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment))
        stack.callback(server.terminate)
        wait_for_port(port, server)
        browser, url = launch_chromium(stack.enter_context(sync_playwright())), f"http://127.0.0.1:{port}"
        maps = {rows: open_map(browser, url, folder / "stores" / str(rows), rows) for rows in (SMALL, LARGE)}
        for _ in range(ROUNDS):
            for gesture in ("pan", "zoom", "hover"):
                for rows, (page, _) in maps.items():
                    page.locator("#map").get_by_role("button", name="Fit").click()
                    times[gesture, rows].append(time_gesture(page, gesture))

    met = maps[LARGE][1] / maps[SMALL][1] <= MOST_GROWTH
    print(f"Map made in {maps[SMALL][1]:.1f} s for {SMALL:,} points, and in {maps[LARGE][1]:.1f} s for {LARGE:,}")
    for gesture in ("pan", "zoom", "hover"):
        fps = 1 / median(frame for frame, _ in times[gesture, LARGE])
        small, large = (median(working for _, working in times[gesture, rows]) for rows in (SMALL, LARGE))
        met &= fps >= TARGET_FPS and large / small <= MOST_GROWTH
        print(
            f"Map, {gesture}: {fps:.0f} frames a second at {LARGE:,} points (target {TARGET_FPS}); drawing takes "
            f"{large * 1000:.1f} ms, against {small * 1000:.1f} ms at {SMALL:,}"
        )
    return met


if __name__ == "__main__":
    sys.exit(not main())
