"""The Dataset tab's table, in its wide view."""

import re
import threading
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

import inspector
from inspector.datasets.review.review import Review
from inspector.settings import LayoutOptions
from inspector.ui.dataset import score_routes
from tests.browser.test_verdicts import name_reviewer
from tests.builders import random_rows, store, strongest_hertz, tone, wav
from tests.storage.test_remote import host  # noqa: F401

# The first whole line under the header, and how far below the header it begins.
TOP_LINE = """scroller => {
    const edge = scroller.querySelector("thead").getBoundingClientRect().bottom;
    const lines = [...scroller.querySelectorAll("tbody tr")];
    return lines.find(line => line.getBoundingClientRect().top > edge - 1)?.cells[0]?.textContent;
}"""
# How far a line is from its place, at the first moment after the table has put its scrollbar back.
SHIFT = """scroller => {
    const { get, set } = Object.getOwnPropertyDescriptor(Element.prototype, "scrollTop");
    window.shift = new Promise(done => Object.defineProperty(scroller, "scrollTop", { get, set(top) {
        const line = scroller.querySelector("[aria-current=true]");
        const before = line.getBoundingClientRect().top;
        set.call(this, top);
        delete scroller.scrollTop;
        queueMicrotask(() => done(line.getBoundingClientRect().top - before));
    }, configurable: true }));
}"""


def header(table, name):
    return table.locator("th").filter(has=table.page.get_by_text(name, exact=True))


def cells(table, name):
    return table.locator(f"td:nth-child({header(table, name).evaluate('th => th.cellIndex') + 1})")


def test_the_wide_table_is_sorted_arranged_played_and_judged(app, host):  # noqa: F811
    rows = random_rows([75, 75, 75, 75])
    rows[:, :75, 1:] = inspector.run(wav("low.wav", tone(500, 3)), "mel-codec").tracks["tokens"].values
    folder = Path("a-folder-with-a-very-long-name/" * 4)
    folder.mkdir(parents=True)
    high = wav(str(folder / "high.wav"), np.stack([tone(2000, 3)] * 2))
    sources = ["low.wav", str(high), "gone.wav", f"{host.url}/gone.wav"]
    records = [{"id": f"c{at}", "path": sources[at], "<i>a,b": take} for at, take in enumerate([2, 30, 4, 1])]
    path = store(".", rows, records)
    tab = app(datasets=[path], layout=LayoutOptions(codec="mel-codec")).shows("Row 0 ·")
    page, table = tab.page, tab.page.locator("#rows")
    expect(table.locator("tbody tr", has_text="no source")).to_contain_text(["c2", "c3"])
    name_reviewer(tab, "kim")
    tab.press("w")
    expect(tab.viewer).to_be_hidden()
    expect(table.get_by_role("button", name="Play row 2, source")).to_be_disabled()
    name = table.get_by_text("high.wav", exact=True)
    expect(name).to_be_in_viewport(ratio=1)
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")

    top = table.locator("tbody tr").first.bounding_box()
    for order, ids in [("ascending", "3021"), ("descending", "1203")]:
        header(table, "<i>a,b").get_by_role("button").click()
        expect(header(table, "<i>a,b")).to_have_attribute("aria-sort", order)
        expect(cells(table, "id")).to_have_text([f"c{at}" for at in ids])
    tab.choose("Filter", "nothing=1")
    expect(page.locator("#dataset-bar").get_by_role("alert")).to_contain_text("which is no field")
    assert table.locator("tbody tr").first.bounding_box() == top

    for version, hertz in [("source", 2000), ("decoded", 500)]:
        button = table.get_by_role("button", name=f"Play row 1, {version}")
        button.click()
        expect(button).to_have_attribute("aria-busy", "false")
        tab.let_play(0.3)
        assert abs(strongest_hertz(tab.listen(0.2)[0], 24000) - hertz) < 40
    tab.press("b", "ArrowDown", "g")
    expect(cells(table, "verdict")).to_have_text(["✕bad", "", "✓good", ""])
    expect(table.locator(".play[aria-pressed=true]")).to_have_count(0)
    Review(inspector.open_dataset(path)).judge(3, "unsure", "ada", ["hum"])
    expect(cells(table, "tag")).to_have_text(["", "", "", "hum"])
    expect(page.get_by_role("region", name="Review")).to_contain_text("unsure by ada")
    hints, said = table.locator(".hints:visible").bounding_box(), page.locator(".said").bounding_box()
    assert hints["x"] + hints["width"] <= said["x"]
    page.set_viewport_size({"width": 768, "height": 1000})
    assert page.get_by_label("Note", exact=True).bounding_box()["width"] >= 100
    page.set_viewport_size({"width": 1280, "height": 1000})

    for close in (lambda: tab.press("Escape"), lambda: page.mouse.click(1, 1)):
        page.get_by_role("button", name="Layout").click()
        expect(page.get_by_label("Max frames")).to_be_visible()
        close()
        expect(page.get_by_label("Max frames")).to_be_hidden()

    width = header(table, "id").bounding_box()["width"]
    grip = table.get_by_role("separator", name="Resize id").bounding_box()
    page.mouse.move(grip["x"] + 2, grip["y"] + 9)
    page.mouse.down()
    page.mouse.move(grip["x"] + 52, grip["y"] + 9)
    page.mouse.up()
    table.get_by_text("Columns", exact=True).click()
    table.get_by_role("checkbox", name="<i>a,b").click()
    expect(page).to_have_url(re.compile("hide="))
    page.reload()
    expect(header(table, "id")).to_be_visible()
    expect(cells(table, "id")).to_have_text(["c1", "c2", "c0", "c3"])
    assert header(table, "id").bounding_box()["width"] == width + 50
    expect(header(table, "<i>a,b")).to_have_count(0)
    table.get_by_text("c0", exact=True).dblclick()
    tab.shows("Row 0 ·").page.go_back()
    expect(tab.viewer).to_be_hidden()
    page.get_by_role("button", name="Layout").click()
    tab.choose("Max frames", "many")
    expect(table.get_by_role("alert")).to_contain_text("max_frames")


def test_wheel_finger_and_keys_reach_each_of_twenty_million_rows(app):
    rows = 20_000_000  # 560 million pixels of lines
    with Path("ids.bin").open("wb") as file:
        file.truncate(rows * 4)
    layout = LayoutOptions(dtype="uint16", max_frames=2, columns=1, pad=9)
    tab = app(datasets=["ids.bin"], layout=layout, link="?dataset=ids.bin&view=table")
    page, table = tab.page, tab.page.locator("#rows")
    scroller, current = table.locator(".scroller"), table.locator("[aria-current=true] td").first

    def top_is(row):
        page.wait_for_function(f"it => ({TOP_LINE})(it) === '{row}'", arg=scroller.element_handle())

    expect(current).to_have_text("0")
    tab.press("End")
    expect(current).to_have_text(str(rows - 1))
    expect(current).to_be_in_viewport(ratio=0.9)
    tab.choose("Go to row", 12_345_678)
    expect(current).to_have_text("12345678")
    top = int(scroller.evaluate(TOP_LINE))
    scroller.hover()
    scroller.evaluate(SHIFT)
    page.mouse.wheel(0, 3 * 28)
    assert abs(page.evaluate("window.shift")) < 1
    top_is(top := top + 3)
    for lines in (1, 200, -3):
        page.mouse.wheel(0, lines * 28)
        top_is(top := top + lines)
    table.get_by_text(str(top + 2), exact=True).click()
    expect(page).to_have_url(re.compile(f"row={top + 2}"))

    finger, start = page.context.new_cdp_session(page), scroller.bounding_box()["y"] + 400
    for kind, up in [("touchStart", 0), *(("touchMove", up) for up in range(20, 301, 20))]:
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 600, "y": start - up}]})
        tab.next_frame()
    assert 10 <= int(scroller.evaluate(TOP_LINE)) - top <= 11  # the browser ignores the first few pixels
    finger.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
    tab.press("Home")
    top_is(0)


def test_scoring_starts_again_while_a_cancelled_run_is_still_stopping(app, monkeypatch):
    runs, may_stop, score = [], threading.Event(), score_routes.score

    def slow_to_stop(*arguments):
        runs.append(may_stop.is_set())
        assert may_stop.wait(60)
        return score(*arguments)

    monkeypatch.setattr(score_routes, "score", slow_to_stop)
    rows = random_rows([50, 60])
    rows[1, 30:] = 0
    path = store(".", rows, [{"id": name, "path": wav(f"{name}.wav", tone(500, 2))} for name in "ab"])
    assert {each["kind"] for each in inspector.audit(path)} == {"zeros"}
    page = app(datasets=[path], link="?view=table").page
    bar = page.locator("#dataset-bar")
    try:
        for is_first in (True, False):
            bar.get_by_text("Score", exact=True).click()
            bar.get_by_role("button", name="Score 2 rows").click()
            if is_first:
                bar.get_by_role("button", name="Cancel").click()
        expect(bar).to_contain_text("Stopping the last run")
    finally:
        may_stop.set()
    expect(header(page.locator("#rows"), "loudness_lufs")).to_be_attached()
    expect(cells(page.locator("#rows"), "clipping")).to_have_text(["0", "0"])
    expect(cells(page.locator("#rows"), "finding.zeros")).to_have_text(["", "error"])
    assert runs == [False, True]
