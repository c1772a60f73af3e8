import numpy as np
from playwright.sync_api import expect

import inspector
from tests.browser.driver import type_into
from tests.builders import encode, strongest_hertz, tone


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
