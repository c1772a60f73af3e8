"""Pasting tokens, hearing broken ones, and editing them."""

import json
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

import inspector
from inspector.datasets.streams.pasted import EXAMPLES
from inspector.settings import LayoutOptions
from tests.browser.driver import choose_file, type_into
from tests.builders import encode, strongest_hertz, tone

TEXTS = {example.name: example.text for example in EXAMPLES}


def red_share(tab):
    return (tab.pixels("Faults")[-1, :, 3] > 0).mean()


def test_pasted_tokens_are_read_as_the_visitor_chooses(app):
    duo = {"inspector_layout": 1, "codec": "mel-codec", "columns": 24, "streams": 2}
    Path("duo.json").write_text(json.dumps(duo), "utf-8")
    tab = app(layout=LayoutOptions(preset="duo.json")).shows("speech.flac")
    page = tab.page
    paste, box = page.get_by_role("button", name="Paste tokens"), page.get_by_label("Tokens", exact=True).first
    paste.click()
    type_into(box, "[1, 2, ..., 9]")
    tab.press("ControlOrMeta+Enter")
    tab.says("pasted tokens: has '...' where ids were left out")

    page.evaluate("text => navigator.clipboard.writeText(text)", f"tensor({TEXTS['slip']}, device='cuda:0')")
    paste.click()
    tab.press("ControlOrMeta+a", "ControlOrMeta+v")
    page.get_by_role("button", name="Open", exact=True).click()
    tab.shows("pasted tokens (2)").says("choose a preset or a codec")
    expect(page.locator("#models")).to_be_hidden()
    page.get_by_role("button", name="Use demo").click()
    tab.says("one id is missing")
    tab.shows("pasted tokens (2)")
    assert red_share(tab) > 0.3 and tab.listen(0.2, lambda: tab.press(" ")).any()
    tab.press(" ")
    tab.button("Resync").click()
    expect(tab.button("Resync")).to_have_attribute("aria-pressed", "true")
    assert 0 < red_share(tab.shows("pasted tokens (2)")) < 0.02
    tab.button("Edit tokens").click()
    tab.button("Repeat").click()
    tab.says("repeated 0.00")
    expect(tab.viewer.get_by_text("The edited tokens have")).to_have_count(0)  # the lost id is no fault of the edit

    # The last paste's preset is kept, until another is chosen.
    sounds = [inspector.run(tone(hertz), "mel-codec", sample_rate=16000) for hertz in (500, 2000)]
    np.save("talk.npy", np.hstack([each.tracks["tokens"].values for each in sounds]).T)
    paste.click()
    choose_file(page.get_by_role("button", name="Choose a file"), "talk.npy")
    tab.says("talk.npy: is [24, 25]")
    tab.select("Preset", "duo.json")
    tab.says("25 frames")
    tab.select("Stream", "1")
    expect(tab.viewer.get_by_label("Token sequence")).to_have_value(
        " ".join(map(str, sounds[1].tracks["tokens"].values[:, 0]))
    )

    paste.click()
    page.get_by_role("button", name="A loop that never ends").click()
    tab.shows("A loop that never ends")
    page.reload()
    tab.shows("A loop that never ends").says("is said again and again")
    expect(page.get_by_label("Preset", exact=True).first).to_have_value("demo")
    tab.choose("Clip", "examples/speech.flac")
    tab.shows("speech.flac")
    expect(page.locator("#models")).to_be_visible()


def test_a_file_of_generations_takes_a_preset_and_every_broken_row_plays(app):
    Path("out.jsonl").write_text(
        "".join(f'{{"tokens": {json.loads(TEXTS[it])}}}\n' for it in ("slip", "clean")), "utf-8"
    )
    tab = app(datasets=["out.jsonl"]).shows("Row 0")
    tab.page.get_by_role("button", name="Use the preset demo").click()
    tab.says("one id is missing")
    tab.button("Resync").click()
    expect(tab.button("Resync")).to_have_attribute("aria-pressed", "true")
    assert "Decoded" in tab.shows("Row 0").lanes()
    tab.page.get_by_role("button", name="Layout").click()
    tab.page.get_by_label("Preset", exact=True).click()
    tab.page.get_by_role("option", name="default").click()
    expect(tab.page.get_by_role("button", name="Use the preset demo")).to_be_visible()

    tab.choose("Dataset", "demo-faults")
    tab.shows("Row 0 · speech-000")
    broken = [row.index for row in inspector.open_dataset("demo-faults") if row.silent_frames.any()]
    assert len(broken) == 3
    for row in broken:
        tab.choose("Go to row", row)
        assert red_share(tab.shows(f"Row {row} ")) > 0 and tab.listen(0.1, lambda: tab.press(" ")).any()
        expect(tab.viewer.get_by_role("alert")).to_have_count(0)


def test_tokens_are_edited_heard_and_restored(app):
    sound = np.concatenate([tone(500, 2), tone(2000, 2)])
    tab = app().shows("speech.flac").upload(encode("two.wav", sound, codec="pcm_s16le"))
    editor = tab.viewer.get_by_role("region", name="Edit tokens")
    version = tab.viewer.get_by_role("button", name="mel-codec edited")
    tab.press("e")
    tab.drag("Waveform", 0.001, 0.55)
    tab.button("Delete").click()
    tab.says("deleted 0.00–2.2")
    expect(version).to_have_attribute("aria-pressed", "true")
    assert abs(strongest_hertz(tab.listen(0.4, lambda: tab.press(" "))[0], 24000) - 2000) < 300
    tab.press(" ", "ControlOrMeta+z")
    expect(version).to_have_count(0)

    tab.drag("Waveform", 0.255, 0.275)
    editor.get_by_role("button", name="3", exact=True).click()
    tab.button("Text").click()
    box = editor.get_by_role("textbox")
    expect(box).not_to_have_value("")
    type_into(box, "5 6")
    tab.button("Decode").click()
    tab.says("Codebook 3 has 2 ids, and needs 3.")
    type_into(box, "5 6 7")
    tab.press("ControlOrMeta+Enter")
    tab.says("retyped codebook 3 in 1.00–1.12 s")
    tab.shows("two.wav")
    original, changed = (each.tracks["tokens"].values for each in inspector.load_tracks(tab.download("npz")))
    original[25:28, 3] = (5, 6, 7)
    assert np.array_equal(changed, original)

    editor.get_by_role("button", name="all", exact=True).click()
    tab.button("Repeat").click()
    expect(tab.viewer.get_by_role("timer")).to_contain_text("/ 0:04.12")
    tab.shows("two.wav")
    tab.button("Reset").click()
    expect(version).to_have_count(0)


def test_a_row_is_edited_until_the_next_is_opened(app):
    tab = app(link="?dataset=demo").shows("Row 0")
    tab.button("Edit tokens").click()
    tab.button("Randomise").click()
    tab.says("randomised 0.00–7.48 s")
    assert tab.shows("Row 0").lanes() == ["Waveform", "Source", "Edited", "Semantic", "edited"]
    assert np.abs(tab.listen(1, lambda: tab.press(" "))).max() <= 1  # though it decodes 50 dB over its source
    tab.press("2")
    expect(tab.canvas("Acoustic")).to_be_visible()
    tab.press("3", "]")
    assert tab.shows("Row 1").lanes() == ["Waveform", "Source", "Decoded", "Semantic", "Acoustic"]
