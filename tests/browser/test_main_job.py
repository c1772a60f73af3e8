"""The main job from end to end: the installed command, real speech, and Mimi's published weights."""

import shutil
import subprocess
import sysconfig
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import inspector
from inspector.media.audio import AudioBuffer
from inspector.media.wav import write_wav
from inspector.settings import ASSETS
from tests.browser.driver import Tab
from tests.conftest import free_ports

COMMAND = Path(sysconfig.get_path("scripts"), "inspector")
SPEECH = ASSETS / "examples" / "speech.flac"
RATE = 24000  # Mimi's
NOTE = "Gurgles a bit, 2 s in: très léger"  # with letters and digits that are shortcuts outside the box


@pytest.fixture
def page(browser):
    context, faults = browser.new_context(viewport={"width": 1280, "height": 1000}), []
    context.set_default_timeout(60_000)
    context.add_init_script(path=Path(__file__).with_name("tap.js"))
    context.on("weberror", lambda fault: faults.append(fault.error.stack))
    yield context.new_page()
    context.close()
    assert not faults


@contextmanager
def serving(*arguments):
    """Gives the address that the command prints."""
    with subprocess.Popen([COMMAND, "serve", *arguments], stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            line = server.stdout.readline()
            assert line.startswith("Inspector is at ")
            yield line.split()[-1]
        finally:
            server.terminate()


def extract_store():
    """Two rows of 3.2 s, named `first` and `second`."""
    speech = inspector.open_clip(SPEECH).audio.resampled(RATE)
    for name, start in [("first", RATE // 2), ("second", 4 * RATE)]:
        part = AudioBuffer(RATE, 1)
        part.write(0, speech.read(start, start + round(3.2 * RATE)))
        write_wav(Path(f"recordings/{name}.wav"), part)
    subprocess.run([COMMAND, "extract", "recordings", "-m", "mimi", "--max-frames", "64", "-o", "store"], check=True)


def hear(tab, version):
    """[N]: the first two seconds that reach the left speaker."""
    tab.viewer.get_by_role("button", name=version).first.click()
    tab.press("Home")
    heard = tab.listen(2, lambda: tab.button("Play").click())[0]
    expect(tab.button("Play")).to_be_visible()  # it has played to the end
    return heard


def envelope(samples):
    return samples.reshape(25, -1).std(axis=1)


def correlation(a, b):
    return np.corrcoef(a, b)[0, 1]


def test_speech_goes_through_mimi_and_a_note_on_a_stored_row_outlives_the_server(page):
    extract_store()
    arguments = ["store", "--port", str(free_ports(1)[0])]
    inspect, dataset, bar = Tab(page, "inspect"), Tab(page, "dataset"), page.locator("#dataset-bar")

    with serving(*arguments) as url:
        page.goto(url)
        dataset.shows("Row 0 · first")
        page.get_by_role("tab", name="Inspect").click()
        inspect.shows("speech.flac").upload(shutil.copy(SPEECH, "my speech.flac"))
        page.get_by_role("checkbox", name="mimi", exact=True).click()
        mimi = inspect.viewer.get_by_role("table", name="Codecs").get_by_role("row").filter(has_text="mimi")
        expect(mimi).to_contain_text("12.5 Hz", timeout=300_000)
        stoi = float(mimi.get_by_role("cell").nth(-2).inner_text())
        assert stoi > 0.85  # only trained weights give intelligible speech

        page.get_by_role("tab", name="Dataset").click()
        page.locator("#rows").get_by_role("button", name="Next row").click()
        dataset.shows("Row 1 · second").says("12.5 Hz")
        dataset.says("Delay")  # both versions are ready
        source, decoded = hear(dataset, "Source"), hear(dataset, "mimi")
        assert correlation(envelope(source), envelope(decoded)) > 0.9  # the same words
        assert correlation(source, decoded) < 0.99  # but not the same samples

        dataset.choose("Reviewer", "tester")
        dataset.choose("Note", NOTE)
        dataset.press("b")
        expect(bar).to_contain_text("1 bad")
        page.goto("about:blank")

    with serving(*arguments) as url:
        page.goto(url)
        dataset.shows("Row 0 · first").press("]")
        dataset.shows("Row 1 · second")
        expect(bar).to_contain_text(f"bad by tester · {NOTE}")
