import csv
import json
import re
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

import inspector
from inspector.datasets.review.review import Review
from inspector.settings import LayoutOptions
from tests.browser.driver import Tab, select
from tests.builders import random_rows, store, strongest_hertz, tone, wav


def export(tab, kind):
    bar = tab.page.locator("#dataset-bar")
    bar.get_by_text("Export").click()
    with tab.page.expect_download() as started:
        bar.get_by_role("button", name=kind).click()
    started.value.save_as(started.value.suggested_filename)
    return Path(started.value.suggested_filename)


def test_a_sample_is_found_judged_and_exported_behind_a_proxy(app):
    records = [{"id": f"00{row}", "kind": "<b>odd" if row % 2 else "even", "duration": row} for row in range(24)]
    path = store("set", random_rows(range(10, 34), 64), records)
    tab = app(datasets=[path], root_path="/team/inspector").shows("Row 0 · 000")
    page, bar, table = tab.page, tab.page.locator("#dataset-bar"), tab.page.locator("#rows")

    tab.choose("Filter", "knd=even")
    expect(bar.get_by_role("alert")).to_contain_text("'knd', which is no field. Choose from id, kind")
    bar.get_by_role("button", name="Charts").click()
    bar.get_by_role("button", name="<b>odd").click()
    expect(table).to_contain_text("12 found")
    bar.get_by_text("Sort").click()
    bar.get_by_role("button", name="Descending").click()
    tab.shows("Row 23 ·")
    tab.choose("Filter", "duration>=4 sample:4 sort:row")
    expect(table).to_contain_text("4 sampled from 20")
    rows = [int(text) for text in table.locator("td:first-child").all_inner_texts()]

    tab.shows(f"Row {rows[0]} ·").choose("Reviewer", "first")
    tab.choose("Tags", "noise, cut")
    tab.choose("Note", "=1+1")
    tab.press("b", "g", "g")
    expect(bar).to_contain_text("3 of 4 judged: 2 good, 1 bad, 0 unsure · Bad rate 33.3% (95% interval 6.15%–79.2%)")
    expect(table.get_by_label("good")).to_have_count(2)
    assert Review(inspector.open_dataset(path)).verdicts() == dict(zip(rows, ["bad", "good", "good"], strict=False))

    bad = next(csv.DictReader(export(tab, "verdicts.csv").open(encoding="utf-8-sig")))
    assert [bad[key] for key in ("id", "tags", "note", "reviewer")] == [f"'00{rows[0]}", "noise, cut", "'=1+1", "first"]
    assert export(tab, "keep.txt").read_text().split() == [f"00{row}" for row in rows[1:]]
    layout = json.loads(export(tab, "layout.json").read_text())
    assert (layout["store"], layout["meta"], layout["max_frames"]) == ("data_val.bin", "metas_val.jsonl", 64)

    tab.shows(f"Row {rows[3]} ·").click("Acoustic", 0.5)
    time = tab.playhead()
    expect(page).to_have_url(re.compile(r"[?&]t=0\.\d"))
    page.reload()
    assert tab.shows(f"Row {rows[3]} ·").playhead() == time
    expect(table).to_contain_text("4 sampled from 20")

    store("set", random_rows(range(10, 34), 64, seed=1), records)
    table.get_by_text(f"00{rows[0]}").click()
    expect(bar).to_contain_text("bad by first · noise, cut · =1+1 · The row's codes have changed since")


def test_the_next_row_sounds_with_no_server_and_a_blind_test_scores_what_is_heard(app):
    rows = random_rows([75, 75])
    rows[:, :75, 1:] = inspector.run(wav("low.wav", tone(500, 3)), "mel-codec").tracks["tokens"].values
    path = store(".", rows, [{"path": "low.wav"}, {"path": wav("high.wav", np.stack([tone(2000, 3)] * 2))}])
    tab = app(datasets=[path], layout=LayoutOptions(codec="mel-codec")).shows("Row 0")
    page = tab.page
    page.get_by_label("Autoplay").check()
    expect(tab.viewer.locator(".root")).to_have_attribute("data-ahead", re.compile("tasks/dataset"))
    held = []
    page.route("**/inspector/sessions/**", lambda route: held.append(route))
    assert strongest_hertz(tab.listen(0.2, lambda: tab.press("]"))[0], 24000) == 2000
    page.unroute("**/inspector/sessions/**")

    sent = {}
    page.on("response", lambda it: "/x/seconds/0" in it.url and sent.update({it.url: {**it.headers, "date": ""}}))
    tab.button("Blind test").click()
    dialog = tab.viewer.get_by_role("dialog")
    select(dialog.get_by_label("Trials"), "8")
    dialog.get_by_role("button", name="Start").click()
    for trial in range(8):
        expect(dialog).to_contain_text(f"Trial {trial + 1} of 8")
        page.wait_for_timeout(150)
        is_source = strongest_hertz(tab.listen(0.15)[0, -1200:], 24000) > 1500
        says_source = is_source != (trial == 3)
        if trial % 2:
            tab.press("ArrowLeft" if says_source else "ArrowRight")
            continue
        # A double click, whose second half comes when the next trial has begun.
        dialog.get_by_role("button", name="X is A" if says_source else "X is B").click()
        expect(dialog).to_contain_text(f"Trial {trial + 2} of 8")
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
    expect(dialog).to_contain_text("7 of 8 right, p = 0.035")
    assert len(sent) == 8 and len({json.dumps(headers) for headers in sent.values()}) == 1
    tab.press("Escape")
    Tab(page, "dataset").shows("Row 1")


def test_rows_of_the_last_filter_do_not_pass_for_those_of_the_next(app):
    path = store("set", random_rows(range(10, 34), 64), [{"id": f"clip{row}", "take": row} for row in range(24)])
    tab = app(datasets=[path]).shows("Row 0 ·")
    table, held = tab.page.locator("#rows"), []
    expect(table).to_contain_text("clip9")
    tab.page.route(re.compile(r"/rows\?first="), lambda route: held.append(route))
    tab.choose("Filter", "take>=20")
    tab.shows("Row 20 ·")
    assert table.locator(".caption").text_content() == "24 rows"
    assert table.locator("tbody").evaluate("body => body.inert")
    for route in held:
        route.continue_()
    expect(table.locator(".caption")).to_have_text("4 found")
    table.get_by_text("clip22").click()
    tab.shows("Row 22 ·")
