import os
import sys
from pathlib import Path

import numpy as np
import pytest
from jupyter_client import KernelManager
from playwright.sync_api import expect

from tests.browser.driver import Tab
from tests.builders import encode, strongest_hertz, tone
from tests.conftest import ROOT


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


@pytest.fixture
def run_cell(tmp_path):
    """Runs code in a real Jupyter kernel, and gives the forms in which its result is shown."""
    manager = KernelManager(ip="127.0.0.1")
    manager.kernel_spec.argv[0] = sys.executable
    own_folders = {"IPYTHONDIR": str(tmp_path), "JUPYTER_RUNTIME_DIR": str(tmp_path), "PYTHONPATH": str(ROOT)}
    manager.start_kernel(env=os.environ | own_folders)
    client = manager.client()
    client.start_channels()

    def run(code):
        messages = []
        client.execute_interactive(code, output_hook=messages.append, timeout=300)
        assert not [each["content"] for each in messages if each["msg_type"] == "error"]
        (result,) = [each["content"]["data"] for each in messages if each["msg_type"] == "execute_result"]
        return result

    try:
        client.wait_for_ready(120)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_audio_rows_and_results_play_in_a_notebook(run_cell, browser):
    row = run_cell("import inspector\nrow = inspector.open_dataset('demo')[0]\nrow")
    audio = run_cell("audio = inspector.decode(row, 'mel-codec').between(0, 2)\naudio")
    result = run_cell("inspector.run(audio, 'mel-codec')")
    assert "image/png" in result  # for viewers that run no scripts
    assert "'zeros'" in run_cell("{each['kind'] for each in inspector.audit('demo-faults')}")["text/plain"]

    cells = "".join(each["text/html"] for each in (row, audio, result))
    Path("notebook.html").write_text(f'<!doctype html><meta charset="utf-8">{cells}', "utf-8")
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(Path("notebook.html").absolute().as_uri())
    expect(page.locator("audio")).to_have_js_property("duration", 2)
    for frame, title in zip(page.locator("iframe").all(), ["Row 0", "The audio"], strict=True):
        viewer = frame.content_frame
        expect(viewer.get_by_role("heading", level=2)).to_contain_text(title)
        expect(viewer.locator('[data-lane="Source"], [data-lane="Decoded"]')).to_have_count(2)
        viewer.get_by_role("button", name="Play").click()
        expect(viewer.get_by_role("timer")).not_to_contain_text("0:00.00 /")
        page.keyboard.press("x")
        expect(viewer.get_by_role("button", name="mel-codec")).to_have_attribute("aria-pressed", "true")
        assert abs(frame.bounding_box()["height"] - viewer.locator("body").bounding_box()["height"]) < 3
    page.close()
    assert not faults
