import numpy as np
from playwright.sync_api import expect

from tests.browser.driver import Tab
from tests.builders import encode, strongest_hertz, tone


def test_a_saved_view_draws_and_plays_its_span_with_no_server(app):
    sound = np.concatenate([tone(500, 2), tone(2000, 2)])
    pictures = [
        (time / 10, np.full((48, 64, 3), [255 * (time < 20), 0, 255 * (time >= 20)], np.uint8)) for time in range(40)
    ]
    tab = app().shows("speech.flac").upload(encode("<script>&.mkv", sound, codec="flac", pictures=pictures))
    tab.select("Codebooks", "first 4")
    tab.select("Levels", "true")
    tab.button("Difference").click()
    tab.drag("Waveform", 0.55, 0.95)
    tab.press("z")
    lanes, path = tab.lanes(), tab.download("html")

    page, asked = tab.page, []
    page.goto("about:blank")
    page.on("request", lambda request: request.url.startswith(("data:", "blob:")) or asked.append(request.url))
    page.goto(path.absolute().as_uri())
    saved = Tab(page, "saved").shows("<script>&.mkv")
    saved.says("first 4 codebooks")
    saved.says("showing 2.2")
    assert saved.lanes() == lanes and saved.pixels("Decoded").std(axis=0).max() > 20
    expect(saved.viewer.locator("video")).to_have_js_property("videoWidth", 64)
    page.wait_for_function(
        "canvas => canvas.getContext('2d').getImageData(9, 9, 1, 1).data[2] > 200",
        arg=saved.canvas("Video").element_handle(),
    )
    expect(saved.viewer.get_by_role("button", name="mel-codec")).to_have_attribute("aria-pressed", "true")
    saved.press("1", "p")
    saved.says("in codebook 0:")
    saved.press("ArrowRight", "i", "ArrowRight", "ArrowRight", "ArrowRight", "o")
    expect(saved.button("Loop")).to_have_attribute("aria-pressed", "true")
    source = saved.listen(0.2, lambda: saved.press(" "))[0]
    assert abs(strongest_hertz(source, 24000) - 2000) < 5 and abs(source.max() - 0.5) < 0.01
    saved.press("x")
    saved.let_play(0.3)
    assert abs(strongest_hertz(saved.listen(0.25)[0], 24000) - 2000) < 300
    assert asked == [path.absolute().as_uri()]

    # A track of a kind that has no lane is an error, and is not drawn as another kind.
    path.write_text(path.read_text("utf-8").replace('"kind": "Embeddings"', '"kind": "Pitch"'), "utf-8")
    page.reload()
    saved.says("The viewer has no lane for a track of kind Pitch.")
    assert not saved.lanes()
