"""Nothing that a reviewer says is lost, and nothing is judged by accident."""

import re

import pytest
from playwright.sync_api import expect

import inspector
from inspector.datasets.review.review import Review
from tests.builders import random_rows, store

VERDICTS_ROUTE = re.compile(r"/verdicts/\d+$")


@pytest.fixture
def path():
    return store("set", random_rows(range(10, 16), 32), [{"id": f"clip{row}"} for row in range(6)])


def saved(path):
    entries = Review(inspector.open_dataset(path)).entries()
    return {row: [(it.reviewer, it.verdict, it.tags, it.note) for it in each] for row, each in entries.items()}


def bar_of(tab):
    return tab.page.get_by_role("region", name="Review")


def enter(tab, text):
    tab.page.keyboard.type(text)
    tab.press("Enter")


def name_reviewer(tab, name):
    bar_of(tab).get_by_label("Reviewer").click()
    tab.press("ControlOrMeta+a")
    enter(tab, name)


def test_a_browser_is_asked_for_a_name_once_and_two_reviewers_both_stand(app, path):
    tab = app(datasets=[path]).shows("Row 0 ·")
    bar = bar_of(tab)
    bar.get_by_role("button", name="bad").dblclick()
    expect(bar.get_by_role("alert")).to_contain_text("Who is reviewing?")
    expect(bar.get_by_label("Reviewer")).to_be_focused()
    assert saved(path) == {}
    enter(tab, "gus b")
    tab.shows("Row 1 ·")
    expect(bar.get_by_role("alert")).to_be_hidden()

    tab.page.reload()
    tab.shows("Row 1 ·").press("u")
    tab.shows("Row 2 ·").press("[", "[")
    name_reviewer(tab.shows("Row 0 ·"), "kim")
    tab.press("g")
    tab.shows("Row 1 ·").press("[")
    expect(bar).to_contain_text("✕ bad by gus b✓ good by kim")
    assert saved(path) == {0: [("gus b", "bad", (), ""), ("kim", "good", (), "")], 1: [("gus b", "unsure", (), "")]}


def test_quick_verdict_keys_do_not_become_the_name(app, path):
    tab = app(datasets=[path]).shows("Row 0 ·")
    name = bar_of(tab).get_by_label("Reviewer")
    tab.press(*"ggbgbgbgb")
    expect(name).to_be_focused()
    expect(name).to_have_value("")
    expect(bar_of(tab).get_by_role("alert")).to_contain_text("row 0")


def test_a_reviewer_with_a_login_of_their_own_is_not_asked(app, path):
    tab = app(datasets=[path], login=[("ada", "one"), ("bo", "two")])
    tab.page.get_by_label("username").click()
    tab.page.keyboard.type("bo")
    tab.press("Tab")
    enter(tab, "two")
    tab.shows("Row 0 ·").press("g")
    tab.shows("Row 1 ·")
    expect(bar_of(tab).get_by_label("Reviewer")).to_be_disabled()
    assert saved(path) == {0: [("bo", "good", (), "")]}


def test_keys_that_outrun_the_server_erase_no_tags_or_note(app, path):
    review = Review(inspector.open_dataset(path))
    for row in range(4):
        review.judge(row, "unsure", "kim", [f"tag{row}"], f"note{row}")
    tab = app(datasets=[path]).shows("Row 0 ·")
    name_reviewer(tab, "kim")
    expect(bar_of(tab).get_by_label("Note")).to_have_value("note0")
    held = []
    tab.page.route(VERDICTS_ROUTE, lambda route: held.append(route), times=1)
    tab.press("g", "g", "c")
    enter(tab, "hum")
    tab.press("b", "t")
    tab.page.keyboard.type("cut")
    held.pop().continue_()
    expect(bar_of(tab).get_by_label("Tags")).to_have_value("tag3, cut")
    enter(tab, " off")
    expect(bar_of(tab)).to_contain_text("unsure by kim · tag3, cut off · note3")
    assert saved(path) == {
        0: [("kim", "good", ("tag0",), "note0")],
        1: [("kim", "good", ("tag1",), "note1")],
        2: [("kim", "bad", ("tag2",), "note2 hum")],
        3: [("kim", "unsure", ("tag3", "cut off"), "note3")],
    }


def test_a_double_click_or_a_held_key_judges_one_row(app, path):
    tab = app(datasets=[path]).shows("Row 0 ·")
    name_reviewer(tab, "kim")
    bar = bar_of(tab)
    bar.get_by_role("button", name="good").dblclick()
    tab.press("Tab")
    expect(bar.get_by_role("button", name="bad")).to_be_focused()
    for key in ("Enter", "u"):
        for _ in range(3):
            tab.page.keyboard.down(key)
        tab.page.keyboard.up(key)
    tab.press("c")
    enter(tab, "the end")  # saved after all that came before
    expect(bar).to_contain_text("Note by kim · the end")
    assert {row: each[0][1] for row, each in saved(path).items()} == {0: "good", 1: "bad", 2: "unsure", 3: ""}


def test_a_note_on_an_unjudged_row_outlasts_a_move_a_reload_and_the_server(app, path):
    tab = app(datasets=[path]).shows("Row 0 ·")
    bar = bar_of(tab)
    tab.press("c")
    enter(tab, "a hum, maybe")
    expect(bar.get_by_label("Reviewer")).to_be_focused()
    enter(tab, "kim")
    expect(bar).to_contain_text("Note by kim · a hum, maybe")
    tab.press("t")
    tab.page.keyboard.type("noise")
    tab.page.locator("#rows").get_by_text("clip3").click()
    expect(bar_of(tab.shows("Row 3 ·")).get_by_label("Tags")).to_have_value("")
    tab.page.reload()
    tab.shows("Row 3 ·").page.locator("#rows").get_by_text("clip0").click()
    expect(bar.get_by_label("Note")).to_have_value("a hum, maybe")
    expect(bar).to_contain_text("No verdicts on these rows yet")

    tab = app(datasets=[path]).shows("Row 0 ·")  # another server, whose port is a new site to the browser
    bar = bar_of(tab)
    expect(bar).to_contain_text("Note by kim · noise · a hum, maybe")
    name_reviewer(tab, "kim")
    tab.press("b")
    tab.shows("Row 1 ·").press("[")
    bar.get_by_role("button", name="Take back").click()
    expect(bar).to_contain_text("Note by kim · noise · a hum, maybe")
    assert saved(path) == {0: [("kim", "", ("noise",), "a hum, maybe")]}


def test_a_note_that_could_not_be_saved_stays_and_goes_with_the_next_verdict(app, path):
    tab = app(datasets=[path]).shows("Row 0 ·")
    name_reviewer(tab, "kim")
    tab.page.route(VERDICTS_ROUTE, lambda route: route.abort() if route.request.method == "POST" else route.fallback())
    tab.press("c")
    enter(tab, "clicks")
    tab.press("g")
    expect(tab.page.locator("#dataset-bar")).to_contain_text("The verdict on row 0 was not saved")
    expect(bar_of(tab).get_by_label("Note")).to_have_value("clicks")
    tab.page.unroute(VERDICTS_ROUTE)
    tab.press("b")
    tab.shows("Row 1 ·")
    assert saved(path) == {0: [("kim", "bad", (), "clicks")]}
