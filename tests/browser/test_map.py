import csv
import json
import re
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

import inspector
from inspector.datasets.review.review import Review
from inspector.settings import LayoutOptions
from tests.browser.driver import choose_file
from tests.builders import random_rows, store, strongest_hertz, tone, wav

MARKUP = "<img src=x onerror=alert(1)>"
PITCHES = [400, 410, 420, 3000, 3050, 3100]


def open_map(page):
    page.get_by_role("tab", name="Map").click()
    expect(page.locator("#map .root")).to_have_attribute("aria-busy", "false")
    return page.locator("#map")


def dots(board, colour):
    """Where the pixels of about this colour are on the page, as [n, 2]."""
    find = """(canvas, colour) => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => {
        const {data, width} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const [{left, top}, found] = [canvas.getBoundingClientRect(), []];
        for (let at = 0; at < data.length / 4; at++)
            if (colour.every((it, part) => Math.abs(data[4 * at + part] - it) < 30))
                found.push([left + at % width, top + Math.floor(at / width)]);
        done(found);
    })))"""
    return np.array(board.locator("canvas").first.evaluate(find, colour))


def pitch(tab, action, seconds=0.2):
    return strongest_hertz(tab.listen(seconds, action)[0], 48000)


def test_mapping_a_folder(app):
    for hertz in PITCHES:
        wav(f"clips/{hertz}.wav", tone(hertz, 0.4))
    wav("clips/copy.wav", tone(400, 0.4))
    records = [{"path": f"{it}.wav", "label": "high" if it > 1000 else "low", "text": MARKUP} for it in PITCHES]
    Path("clips/manifest.jsonl").write_text("\n".join(map(json.dumps, records)))
    Path("clips/junk.wav").write_text("not audio")
    Path("clips/link.wav").symlink_to(Path(wav("private/secret.wav", tone(999))).absolute())
    tab = app(media=["clips"], shared=True).shows("speech.flac")
    page, board = tab.page, open_map(tab.page)
    expect(board).to_contain_text("from 48 rows · token histograms")

    tab.choose("Folder, manifest or dataset", "private")
    expect(board.get_by_role("alert")).to_contain_text("outside the folders that this app may open")
    tab.choose("Folder, manifest or dataset", "clips/")
    expect(board).to_contain_text("7 clips · mel-codec")
    expect(board).to_contain_text("1 clip could not be mapped")
    expect(page.locator("#map-legend .entry")).to_have_text(["high3", "low3", "no value1"])

    high = dots(board, (0, 114, 178))
    page.mouse.move(*high[0])
    expect(board.get_by_role("tooltip")).to_contain_text(MARKUP)
    name = board.get_by_role("tooltip").locator("b").inner_text()
    assert abs(pitch(tab, lambda: page.mouse.click(*high[0])) - int(name)) < 10
    expect(board.locator(".entry")).to_have_count(6)
    assert {it[:4] for it in [name, *board.locator(".entry").all_inner_texts()[:2]]} == {"3000", "3050", "3100"}

    (left, top), (right, bottom) = high.min(axis=0) - 8, high.max(axis=0) + 8
    board.get_by_role("button", name="Lasso").click()
    page.mouse.move(left, top)
    page.mouse.down()
    for corner in [(right, top), (right, bottom), (left, bottom)]:
        page.mouse.move(*corner)
    page.mouse.up()
    expect(board).to_contain_text("3 points selected")
    with page.expect_download() as started:
        board.get_by_role("button", name="csv").click()
    exported = csv.DictReader(Path(started.value.path()).read_text("utf-8-sig").splitlines())
    assert [(it["path"], it["label"]) for it in exported] == [(f"{it}.wav", "high") for it in PITCHES[3:]]

    board.get_by_role("button", name="Near-duplicates").click()
    expect(board.locator(".entry")).to_contain_text(["400", "copy"])
    board.get_by_role("button", name="t-SNE").click()
    expect(board.get_by_role("button", name="t-SNE")).to_have_attribute("aria-pressed", "true")
    choose_file(page.get_by_role("button", name="Upload"), wav("mine.wav", tone(3050, 0.4)))
    expect(board).to_contain_text("Most like mine.wav")
    board.locator(".entry").first.click()
    board.get_by_role("button", name="Open in Inspect").click()
    tab.shows("3050.wav")


def test_from_a_token_to_its_occurrences_and_from_the_map_to_rows(app):
    rows = random_rows([50] * 4, max_frames=60, size=1000)
    for row, frame in [(0, 10), (2, 30)]:
        rows[row, frame : frame + 10, 1], rows[row, frame + 10, 1] = 1432, 88
        samples = tone(200, 2)
        samples[frame * 640 : (frame + 10) * 640] = tone(1000 * (row + 1), 0.4)
        wav(f"{row}.wav", samples)
    path = store(".", rows, [{"id": f"clip-{row}", "path": f"{row // 2 * 2}.wav"} for row in range(4)])
    layout = {"max_frames": 60, "columns": 13, "codec": "mel-codec"}
    tab = app(datasets=[path], layout=LayoutOptions(**layout)).shows("Row 0")
    page, panel = tab.page, tab.viewer.get_by_role("region", name="Concordance")

    tab.click("Acoustic", 0.3, 0.02)
    expect(panel.get_by_label("Tokens to find")).to_have_value("1432")
    panel.get_by_role("button", name="Find").click()
    expect(panel).to_contain_text("2 occurrences in 2 of 4 rows, 10% of the frames")
    tab.select("Context", "none")
    expect(panel.locator("figcaption")).to_have_text(["clip-00:00.40", "clip-20:01.20"])
    heard = tab.listen(1.5, panel.get_by_role("button", name="Play all").click)[0]
    sounding = heard[np.abs(heard) > 0]
    assert [round(strongest_hertz(part, 48000), -2) for part in (sounding[:9600], sounding[-4800:])] == [1000, 3000]
    panel.get_by_role("button", name="88 ×2").click()
    expect(panel).to_contain_text("11% of the frames")
    panel.get_by_role("button", name="clip-2").click()
    assert abs(tab.shows("Row 2").playhead() - 1.2) < 0.02
    tab.choose("Tokens to find", "cat")
    expect(panel.get_by_role("alert")).to_contain_text("no labels")

    Review(inspector.open_dataset(path, **layout)).judge(3, "bad", "someone")
    board, legend = open_map(page), page.locator("#map-legend")
    tab.select("Colour by", "Verdict")
    expect(legend.locator(".entry")).to_have_text(["bad1", "not reviewed3"])
    legend.get_by_role("button", name="bad").click()
    board.get_by_role("button", name="Review 1 row").click()
    tab.shows("Row 3")
    expect(page).to_have_url(re.compile("filter=row%3D3"))
