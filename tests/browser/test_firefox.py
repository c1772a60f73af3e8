"""The main jobs in Firefox. They share one browser and one server, as both are slow to start."""

import numpy as np
import pytest
from selenium.webdriver import Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from inspector.settings import Settings
from inspector.ui.app.server import ServerOptions, launch
from inspector.ui.workspace import Workspace
from tests.browser.driver import seconds
from tests.browser.firefox import Window, find_firefox, find_geckodriver, launch_firefox
from tests.builders import random_rows, store, strongest_hertz, tone, wav
from tests.conftest import free_ports


@pytest.fixture(scope="module")
def firefox():
    if not find_firefox():
        pytest.skip("Firefox is missing. On Debian, install firefox-esr.")
    if not find_geckodriver():
        pytest.skip("geckodriver is missing. Install micromamba or conda and run `make tools`, or put it on the PATH.")
    with launch_firefox() as driver:
        yield Window(driver)


@pytest.fixture(scope="module")
def url(firefox, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    store(folder, random_rows([20] * 300, 32), [{"id": f"c{row}", "take": row % 100} for row in range(300)])
    server = launch(Workspace(Settings(), media=[str(folder)]), ServerOptions(port=free_ports(1)[0]))
    yield server.url
    server.close()


@pytest.fixture
def window(firefox):
    """Any error in the page fails the test."""
    firefox.faults.clear()
    yield firefox
    assert not firefox.faults


def lane(name):
    return f'#inspect-viewer >> [data-lane="{name}"] canvas'


def test_an_upload_goes_through_a_codec_and_is_drawn_zoomed_and_heard(window, url):
    clip = wav("two tones.wav", np.r_[tone(500, 2, 24000), tone(3000, 2, 24000)], 24000)
    window.driver.get(f"{url}?tab=inspect")
    window.shows("inspect", "speech.flac")
    tick = '#models >> [data-model="mel-codec"] input[type=checkbox]'
    window.click(tick)
    window.until(lambda: not window.all(lane("Decoded")))
    window.upload(clip)
    window.shows("inspect", "two tones.wav")
    window.click(tick)
    window.find("#inspect-viewer >> .readout", "Delay")

    def brightest_band(name, x):
        light = window.pixels(lane(name))[..., :3].sum(axis=2)
        return light[:, round(x * light.shape[1])].argmax() / len(light)

    for name in ("Source", "Decoded"):
        window.until(lambda name=name: brightest_band(name, 0.25) - brightest_band(name, 0.75) > 0.3, name)
    assert len(np.unique(window.pixels(lane("mel-codec")).reshape(-1, 4), axis=0)) > 10

    def time_at(x):
        window.point(lane("Waveform"), x)
        return seconds(window.text("#inspect-viewer >> [role=tooltip]"))

    assert time_at(0.25) == pytest.approx(1, abs=0.02)
    middle = ScrollOrigin.from_element(window.find(lane("Waveform")))
    window.actions().scroll_from_origin(middle, 0, -round(np.log(2) / 0.003)).perform()
    window.until(lambda: time_at(0.25) == pytest.approx(1.5, abs=0.05), "The wheel did not zoom by two")
    window.press("f")

    window.point(lane("Waveform"), 0.6)
    window.actions().click_and_hold().perform()
    window.point(lane("Waveform"), 0.9)
    window.actions().release().perform()
    window.press("1", Keys.SPACE)  # it loops over the selection
    source, rate = window.listen(0.5)
    window.press("x")
    window.find('#inspect-viewer >> .switch [aria-pressed="true"]', "mel-codec")
    decoded, _ = window.listen(0.5)
    window.press(Keys.SPACE)
    window.find('#inspect-viewer >> [aria-label="Play"]')
    assert strongest_hertz(source, rate) == pytest.approx(3000, abs=5)
    assert strongest_hertz(decoded, rate) == pytest.approx(3000, rel=0.1)
    assert purity(source) > 0.95 > purity(decoded)


def purity(samples):
    """The share of the energy that lies at one frequency. The toy codec makes a tone into a narrow band of noise."""
    power = np.abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2
    return power[power.argmax() - 5 : power.argmax() + 6].sum() / power.sum()


def test_a_dataset_is_scrolled_filtered_and_judged_and_outlives_a_reload_and_back(window, url):
    window.driver.get(f"{url}?tab=dataset")
    window.shows("dataset", "Row 0 ·")
    window.click("button.browse")
    window.click("dialog .name", "stores")
    window.click("dialog .name", "data_val.bin")
    window.shows("dataset", "Row 0 · c0")
    window.press("w")
    window.find("#rows >> th", "take")

    def rows():
        return [cell.get_property("textContent") for cell in window.all("#rows >> tbody td:first-child")]

    assert "110" not in rows()
    table = ScrollOrigin.from_element(window.find("#rows >> .scroller"))
    line = round(window.use("#rows >> tbody tr", lambda row: row.size["height"]))
    for _ in range(5):  # Firefox moves by less than a page for each turn of the wheel
        window.actions().scroll_from_origin(table, 0, 20 * line).perform()
    window.until(lambda: "110" in rows() and "0" not in rows(), "The wheel did not scroll by 100 rows")

    window.choose("Filter", "take=7")
    window.until(lambda: rows() == ["7", "107", "207"], "The filter did not pick its rows")
    window.choose("Reviewer", "kim")
    window.use("#rows >> td", lambda cell: window.actions().double_click(cell).perform(), "c207")
    window.shows("dataset", "Row 207 · c207")
    window.press("b")
    window.find("#dataset-bar >> .root", "bad by kim")

    window.driver.refresh()
    window.shows("dataset", "Row 207 · c207")
    window.find("#dataset-bar >> .root", "bad by kim")
    window.driver.back()
    window.find("#rows >> th", "take")
    window.until(lambda: rows() == ["7", "107", "207"], "Back did not return to the table")
    assert "bad" in window.find("#rows >> tbody tr", "c207").text


def test_an_audit_finds_the_planted_faults_and_opens_their_rows(window, url):
    window.driver.get(f"{url}?tab=audit")
    window.find("#audit >> h2", "demo-faults has not been audited yet")
    window.choose("Compare with their sources", "No rows")
    window.click("button", "Run audit")
    window.find("#audit >> [data-kind=duplicate]", "Rows 3, 27")
    window.click("#audit >> [data-kind=duplicate] button")
    window.shows("dataset", "Row 3 ·")


def test_a_map_is_drawn_and_a_point_is_picked_and_heard(window, url):
    window.driver.get(f"{url}?tab=map")
    window.find('#map >> .root[aria-busy="false"]', "from 48 rows")
    canvas = "#map >> .scatter canvas"

    def dots():
        """[n, 2]: where the first colour lies, in shares of the width and height."""
        pixels = window.pixels(canvas)
        down, across = np.nonzero(np.abs(pixels[..., :3] - (0, 114, 178)).max(axis=2) < 30)
        return np.c_[across / pixels.shape[1], down / len(pixels)]

    window.until(lambda: len(dots()) > 100, "No points were drawn")
    fitted = np.ptp(dots()[:, 0])
    window.press("-")
    assert np.ptp(dots()[:, 0]) == pytest.approx(fitted / 1.5, rel=0.1)
    window.point(canvas, *dots()[0])
    name = window.text("#map >> [role=tooltip] b")
    window.actions().click().perform()
    assert window.listen(0.1)[0].std() > 1e-4
    window.find("#map >> .point h3", name)
