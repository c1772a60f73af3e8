"""The view is in the link: it survives a reload, travels to another browser, and Back returns to the one before."""

import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from inspector.audit.run import _Audit
from tests.browser.driver import Tab, select
from tests.builders import random_rows, store, tone, wav
from tests.models.conftest import CHECKPOINTS, GOLDEN

SLOWER = "25 Hz · 25 frames · 32 dim"


def link_of(page):
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).query))


def go_to(page, tab):
    page.get_by_role("tab", name=tab).click()


def menu(page, label):
    return page.get_by_role("combobox", name=label, exact=True)


def pick(page, label, option):
    menu(page, label).click()
    page.get_by_role("option", name=option, exact=True).click()


@contextmanager
def held_requests(page, url):
    held = []
    page.route(url, lambda route: held.append(route))
    yield
    for route in held:
        route.continue_()
    page.unroute(url)


def test_an_upload_and_its_models_survive_a_reload_and_stay_their_visitors(app, browser):
    tab = app(models=["mel-codec", f"mert={GOLDEN / CHECKPOINTS['mert']}"], link="?models=mert,nope").shows(
        "speech.flac"
    )
    page = tab.page
    expect(page.get_by_role("alert")).to_contain_text("The link's model “nope” was left out")
    tab.upload(wav("mine.wav", tone(440)))
    rate = page.locator("[data-model=mert]").get_by_label("rate")
    select(rate, "25")
    tab.says(SLOWER)
    page.reload()
    tab.shows("mine.wav").says(SLOWER)
    expect(page.get_by_role("checkbox", name="mel-codec")).not_to_be_checked()
    expect(rate).to_have_value("25")

    with browser.new_context() as another:
        stranger = Tab(another.new_page(), "inspect")
        stranger.page.goto(page.url)
        stranger.says("mine.wav: is an upload, and a link does not carry its file")
        stranger.upload("mine.wav").says(SLOWER)

    page.get_by_role("button", name="A broken generation").click()
    tab.shows("One id is missing").select("Preset", "none")
    tab.says("Ids do not tell which codec")
    page.reload()
    tab.says("Ids do not tell which codec")
    page.go_back()
    expect(menu(page, "Preset").locator("option:checked")).not_to_have_text("none")
    page.go_back()
    tab.shows("mine.wav").says(SLOWER)
    page.go_back()
    expect(rate).to_have_value("75")
    page.go_back()
    tab.shows("speech.flac")
    expect(menu(page, "Clip")).to_have_value("examples/speech.flac")


def test_the_tabs_share_a_corrected_dataset_through_reloads_and_back(app, monkeypatch):
    may_end, run = threading.Event(), _Audit.run
    monkeypatch.setattr(_Audit, "run", lambda *audit: may_end.wait(120) and run(*audit))
    store("own", random_rows([20, 30, 40, 50]), [{"id": name} for name in "abcd"])
    tab = app(link="?dataset=demo&codec=nope&row=2").shows("Row 2")
    page, audit, board = tab.page, tab.page.locator("#audit"), tab.page.locator("#map")
    expect(page.get_by_role("alert")).to_contain_text("“codec=nope” was left out. This server has no such codec")

    tab.choose("Dataset", "own")
    tab.shows("Row 0 · a")
    page.get_by_role("button", name="Layout").click()
    tab.choose("Frame rate", 10)
    tab.says("2.00 s")
    tab.choose("Filter", "row>1")
    tab.shows("Row 2 · c").press("]")
    tab.shows("Row 3 · d")

    go_to(page, "Audit")
    expect(audit.get_by_role("heading", level=2)).to_have_text("own has not been audited yet")
    page.get_by_role("button", name="Run audit").dblclick()
    expect(audit.get_by_role("button", name="Cancel")).to_be_visible()
    go_to(page, "Map")
    expect(board.get_by_role("heading", level=2)).to_have_text("own")
    tab.select("Colour by", "Audit finding")
    page.reload()
    expect(page.locator("#map-legend .entry")).to_contain_text(["not audited"])
    work = page.get_by_role("button", name="Auditing own")
    expect(work.get_by_role("progressbar")).to_be_visible()
    may_end.set()
    expect(work).to_contain_text("done")
    work.click()
    expect(audit.get_by_text("Scanned all 4 rows")).to_be_visible()
    expect(audit.get_by_role("alert")).to_have_count(0)
    expect(work).to_have_count(0)

    page.go_back()
    expect(page.locator("#map-legend .entry")).not_to_contain_text(["not audited"])
    store("own", random_rows([20, 30, 40, 50, 60]), [{"id": name} for name in "abcde"])
    tab.select("Colour by", "Verdict")
    expect(board.get_by_role("alert")).to_contain_text("The store has changed since this map was drawn")
    go_to(page, "Dataset")
    tab.shows("Row 3 · d").says("5.00 s")
    page.get_by_role("button", name="Layout, with 1 correction").click()
    expect(page.get_by_label("Frame rate")).to_have_value("10")
    assert link_of(page).items() >= {"dataset": "own", "layout.frame_rate": "10", "filter": "row>1"}.items()
    page.go_back()
    expect(board.get_by_text("5 rows")).to_be_visible()

    page.goto(page.url.partition("?")[0] + "?tab=map&map.colour=nope")
    expect(page.get_by_role("alert")).to_contain_text("“map.colour=nope” was left out")
    go_to(page, "Dataset")
    tab.shows("Row 0")
    pick(page, "Dataset", "own")  # it is remembered
    tab.shows("Row 0 · a")
    page.go_back()
    expect(menu(page, "Dataset")).to_have_value("demo")
    with held_requests(page, "**/queue/join*"):  # the menu is opened before the tab has given it the link's dataset
        go_to(page, "Audit")
        expect(menu(page, "Dataset to audit")).to_have_value("demo-faults")
        menu(page, "Dataset to audit").click()
    expect(audit.get_by_role("heading", level=2)).to_have_text("demo has not been audited yet")
    page.get_by_role("option", name="demo-faults", exact=True).click()
    expect(audit.get_by_role("heading", level=2)).to_have_text("demo-faults has not been audited yet")
    page.go_back()
    expect(audit.get_by_role("heading", level=2)).to_have_text("demo has not been audited yet")

    # The tab is still waiting for an answer, so the server never hears of the choice that Back undoes.
    for name, label in [("Dataset", "Dataset"), ("Audit", "Dataset to audit")]:
        with held_requests(page, "**/queue/join*"):
            with page.expect_request("**/queue/join*"):
                go_to(page, name)
            pick(page, label, "own")
            page.wait_for_url("**dataset=own*")
            page.go_back()
        expect(menu(page, label)).to_have_value("demo")


def test_two_audits_have_their_own_labels_and_links_and_a_stated_preset_is_named(app, cli):
    assert cli("audit", "demo", "--rows", "0-3", "--listen", 0).returncode == 0
    assert cli("audit", "demo", "--rows", "0-3", "--listen", 1).returncode == 0
    Path("ids.txt").write_text("1 2 3 4 5 6 7 8\n")
    Path("ids.layout.json").write_text('{"inspector_layout": 1, "store": "ids.txt", "preset": "musicgen"}')
    tab = app(link="?tab=audit&dataset=demo&audit=gone")
    page, audit = tab.page, tab.page.locator("#audit")
    expect(page.get_by_role("alert")).to_contain_text("“audit=gone” was left out")
    options = menu(page, "Audit of").locator("option")
    expect(options).to_contain_text(["listened to 1 row", "listened to none"])
    tab.select("Audit of", options.last.text_content())
    expect(audit.locator("p", has_text="listened to none")).to_be_visible()
    tab.choose("Compare with", "demo-faults")
    expect(audit.get_by_text("Rows are joined by")).to_be_visible()
    page.reload()
    expect(audit.locator("p", has_text="listened to none")).to_be_visible()
    expect(audit.get_by_text("Rows are joined by")).to_be_visible()

    go_to(page, "Dataset")
    page.get_by_role("button", name="Layout").click()
    expect(menu(page, "Preset")).to_have_value("none")
    tab.choose("Dataset", "ids.layout.json")
    expect(menu(page, "Preset")).to_have_value("musicgen, stated")
