"""Charts, chips and the overview, by mouse and keys. What they pick is compared with the records themselves."""

import re

from playwright.sync_api import expect

from tests.builders import random_rows, store

RECORDS = [
    {
        "id": f"c{row}",
        "kind": "<b>a, b" if row % 4 == 0 else "plain",
        "snr": row + 0.5,
        "pitch": 100.5 + (row * 7) % 30,
        "rate": 16000,
        "text": "the zebra\u200b" if row == 7 else "the cat",
    }
    for row in range(30)
]


def drag(chart, start, end):
    """Between two places, each given as shares of the plot's width and height from its lower left corner."""
    chart.scroll_into_view_if_needed()
    box, mouse = chart.locator(".area").bounding_box(), chart.page.mouse
    for (x, y), act in [(start, mouse.down), (end, mouse.up)]:
        mouse.move(box["x"] + x * box["width"], box["y"] + (1 - y) * box["height"], steps=3)
        act()


def test_charts_and_the_overview_filter_the_table_and_the_link_keeps_it_all(app, cli):
    codes = random_rows(range(25, 55), 64)
    codes[29] = codes[28]
    path = store(".", codes, RECORDS)
    cli("audit", path)
    tab = app(datasets=[path]).shows("Row 0")
    page, bar, table = tab.page, tab.page.locator("#dataset-bar"), tab.page.locator("#rows")
    charts, overview, snr, scatter, rate = (
        bar.get_by_role("region", name=name, exact=True) for name in ("Charts", "Overview", "snr", "Scatter", "rate")
    )

    def finds(text, rows):
        expect(bar.get_by_label("Filter", exact=True)).to_have_value(text)
        expect(table.get_by_text(f"{len(rows)} found", exact=True)).to_be_visible()
        tab.shows(f"Row {rows[0]} ·")
        expect(charts).to_have_attribute("aria-busy", "false")

    bar.get_by_role("button", name="Charts").click()
    expect(rate).to_contain_text("16000 the only value, in 30 rows")
    drag(snr, (19.5 / 30, 0.5), (5.5 / 30, 0.5))
    finds("snr>=5 snr<20", range(5, 20))
    tab.select("Stack by", "kind")
    charts.locator(".legend").get_by_role("button", name="<b>a, b 3").click()
    both = 'snr>=5 snr<20 kind="<b>a, b"'
    finds(both, [8, 12, 16])

    chip = bar.get_by_role("checkbox", name="5 ≤ snr < 20")
    chip.click()
    finds('kind="<b>a, b"', range(0, 30, 4))
    expect(page).to_have_url(re.compile("filter.off="))
    page.reload()
    finds('kind="<b>a, b"', range(0, 30, 4))
    expect(chip).not_to_be_checked()
    expect(charts.locator(".legend")).to_have_text("plain0<b>a, b8not selected22")
    chip.click()
    finds('kind="<b>a, b" snr>=5 snr<20', [8, 12, 16])
    page.go_back()
    finds('kind="<b>a, b"', range(0, 30, 4))
    expect(chip).not_to_be_checked()
    bar.get_by_role("button", name="Remove 5 ≤ snr < 20").click()
    held = []
    page.route("**/charts", lambda route: held.append(route), times=1)
    with page.expect_request("**/charts"):
        bar.get_by_role("button", name="Remove kind is <b>a, b").click()
    expect(table).to_contain_text("30 rows")  # the table does not wait for the charts
    expect(bar.get_by_role("group", name="Terms in use").get_by_role("checkbox")).to_have_count(0)
    held.pop().continue_()

    tab.press("w")
    tab.select("Across", "snr (dB)")
    tab.select("Up", "pitch")
    expect(charts).to_have_attribute("aria-busy", "false")
    beside = table.bounding_box()
    assert scatter.bounding_box()["x"] >= beside["x"] + beside["width"]
    drag(scatter, (0.005, 0.005), (0.5, 0.5))  # each axis has 59 bins of 0.5
    expect(bar.get_by_label("Filter", exact=True)).to_have_value("snr>=0.5 snr<15.5 pitch>=100.5 pitch<115.5")
    rows = [row for row, it in enumerate(RECORDS) if it["snr"] < 15.5 and it["pitch"] < 115.5]
    expect(table.get_by_text(f"{len(rows)} found", exact=True)).to_be_visible()
    tab.press("w")
    bar.get_by_role("button", name="Remove 100.5 ≤ pitch").click()
    finds("snr>=0.5 snr<15.5", range(15))

    snr.locator(".plot").press("ArrowRight")
    tab.press(*["ArrowRight"] * 6, "Shift+ArrowRight", "Shift+ArrowRight")
    expect(snr).to_contain_text("6 to 9: 3 rows")
    tab.press("Enter")
    finds("snr>=6 snr<9", [6, 7, 8])

    bar.get_by_role("button", name="Overview").click()
    expect(overview).to_contain_text("3 of 30 rows3.84 s in all1.24 s shortest")  # 31, 32 and 33 frames at 25 a second
    overview.get_by_role("button", name="U+200B ZERO WIDTH SPACE, 1 time").click()
    finds("snr>=6 snr<9 text~~U+200B", [7])
    page.go_back()
    finds("snr>=6 snr<9", [6, 7, 8])
    overview.get_by_role("button", name="cat, 2 times").click()
    finds("snr>=6 snr<9 text~=cat", [6, 8])

    tab.choose("Reviewer", "first")
    tab.press("b")
    charts.get_by_role("region", name="verdict").get_by_role("button", name="bad 1").click()
    finds("snr>=6 snr<9 text~=cat verdict=bad", [6])
    tab.choose("Filter", "row>20")
    finds("row>20", range(21, 30))
    charts.get_by_role("region", name="finding").get_by_role("button", name="duplicate").click()
    finds("row>20 finding=duplicate", [28, 29])
