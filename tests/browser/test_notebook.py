"""A real Jupyter kernel runs the cells, and a browser uses what they show."""

import os
import sys
from pathlib import Path

import pytest
from jupyter_client import KernelManager
from playwright.sync_api import expect

from tests.conftest import ROOT


@pytest.fixture
def run_cell(tmp_path):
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
