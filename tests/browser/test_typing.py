"""The keyboard: every box takes typing, no shortcut fires meanwhile, and Tab is never trapped."""

import re

from playwright.sync_api import expect

from inspector.settings import LayoutOptions
from tests.browser.driver import Tab, type_into
from tests.browser.test_models import tiny
from tests.builders import random_rows, store, tone, wav

# Locators look inside shadow roots. Any kind of input that is not named here counts as a text box.
BOXES = """:is(textarea, [contenteditable], input:not([type=checkbox], [type=radio], [type=range], [type=file]))"""
# These show once their model is ticked, which would download it. The ticked models' boxes come from the same code.
OF_UNTICKED_MODELS = ".model:not(:has(> label :checked)) input"
FOLDED = "button.label-wrap:not(.open), button[aria-expanded=false], button:text-is('Charts')[aria-pressed=false]"

TEXT = "good flux [1]"  # it holds shortcuts of the viewer, the table, the review bar and the map
NOT_IN_NUMBERS = re.sub(r"[\de+-]", "", TEXT)

# All that a shortcut can change, as far as the page shows it.
STATE = """nodes => nodes.map(it => [it.ariaPressed, it.ariaLabel, it.matches("h2, .clock") && it.textContent])"""
STATEFUL = "[aria-pressed]:visible, .play:visible, .clock:visible, h2:visible, .picked:visible, dialog[open]"
NOTE_CANCELLED_KEYS = """() => {
    window.cancelled = [];
    const note = (event) => setTimeout(() => event.defaultPrevented && cancelled.push(event.key));
    addEventListener("keydown", note, {capture: true});
}"""


class Typist:
    """Walks the page, and types into each box that it has not met before."""

    def __init__(self, tab):
        self.tab, self.page, self.names = tab, tab.page, set()
        self.panel = self.page.locator("[role=tabpanel]:visible")
        self.page.evaluate(NOTE_CANCELLED_KEYS)
        self.page.evaluate("window.tried = new WeakSet()")

    def walk(self):
        """The tab on screen, with its panels unfolded, and then each of its menus in turn."""
        folded = self.panel.locator(FOLDED).filter(visible=True)
        while count := folded.count():
            folded.first.click()
            expect(folded).to_have_count(count - 1)
        expect(self.panel.locator(".panel[aria-busy=true]")).to_have_count(0)  # the charts bring buttons of their own
        self.try_new_boxes()
        for menu in self.page.locator("details:visible").all():
            if menu.get_attribute("open") is None:
                menu.locator("summary").first.click()
                self.try_new_boxes()
                menu.locator("summary").first.click()
        unreached = self.panel.locator(f"{BOXES}:not({OF_UNTICKED_MODELS})")
        return {name_of(box) for box in unreached.all()} - self.names

    def try_new_boxes(self):
        self.tab.next_frame()
        for box in self.page.locator(f"{BOXES}:visible:enabled").all():
            if box.evaluate("box => !tried.has(box) && !!tried.add(box)"):
                self.try_box(box)
                self.names.add(name_of(box))

    def try_box(self, box):
        name, original, state = name_of(box), box.input_value(), self.state()
        box.click()
        self.page.evaluate("cancelled.length = 0")
        self.tab.press("ControlOrMeta+a")
        if not box.is_editable():
            typed, wanted = TEXT, original
        elif box.get_attribute("type") == "number":
            typed, wanted = f"{NOT_IN_NUMBERS}21", "21"
        else:
            typed, wanted = TEXT, TEXT
        self.page.keyboard.type(typed)
        assert box.input_value() == wanted, f"{name} lost keys"
        self.tab.press("ArrowLeft", "Home")
        assert self.state() == state, f"a shortcut fired in {name}"
        assert self.page.evaluate("cancelled") == [], f"keys were cancelled in {name}"

        if box.is_editable():  # as it was, so that leaving the box sets nothing off
            self.tab.press("ControlOrMeta+a", "Backspace")
            self.page.keyboard.type(original)
        self.tab.press("Tab")
        expect(box, f"Tab does not leave {name}").not_to_be_focused()

    def state(self):
        self.tab.next_frame()
        return self.page.locator(STATEFUL).evaluate_all(STATE)


def name_of(box):
    return box.evaluate("box => box.ariaLabel ?? box.labels?.[0]?.textContent.trim() ?? box.outerHTML")


def small_store():
    records = [{"dataset": "speech", "path": wav(f"{row}.wav", tone(300 * (row + 1), 2))} for row in range(4)]
    records[0]["dataset"] = "music"
    return store(".", random_rows([50] * 4), records)


def test_every_box_on_every_tab_takes_typing(app):
    models = ["mel-codec", tiny("mert"), tiny("pe-av")]
    tab = app(datasets=[small_store()], layout=LayoutOptions(codec="mel-codec"), models=models).shows("Row 0")
    page, typist = tab.page, Typist(tab)
    board = page.locator("#map")

    def show_inspect():
        viewer = Tab(page, "inspect").shows("speech.flac")
        viewer.click("mel-codec", 0.5, 0.02)
        viewer.press("p")  # the concordance comes with a picked token
        expect(viewer.viewer.get_by_label("Tokens to find")).to_be_visible()

    def show_token_boxes():
        viewer = Tab(page, "inspect")
        viewer.drag("Waveform", 0.5, 0.51)
        viewer.button("Edit tokens").click()
        viewer.viewer.get_by_role("button", name="0", exact=True).click()
        viewer.button("Text").click()
        expect(viewer.viewer.get_by_label("Ids to edit")).not_to_have_value("")
        typist.try_new_boxes()
        page.get_by_role("button", name="Paste tokens").click()
        typist.try_new_boxes()
        viewer.press("Escape")

    def show_dataset():
        expect(tab.shows("Row 0").viewer.get_by_label("Tokens to find")).to_be_visible()

    def show_audit():
        expect(page.locator("#audit").get_by_role("heading", level=2)).to_be_visible()

    def show_map(model, box):
        page.get_by_label("Model", exact=True).click()
        page.get_by_role("option", name=model).click()
        expect(board.locator(".heading")).to_contain_text(model)
        expect(board.locator(".root")).to_have_attribute("aria-busy", "false")
        expect(typist.panel.get_by_label(box)).to_be_visible()

    views = {
        "Inspect": [show_inspect, show_token_boxes],
        "Dataset": [show_dataset],
        "Audit": [show_audit],
        "Map": [lambda: show_map("mert", "Layer"), lambda: show_map("pe-av", "Search by text")],
    }
    for name in page.get_by_role("tab").all_inner_texts():
        page.get_by_role("tab", name=name).click()
        for show in views[name]:
            show()
            unreached = typist.walk()
        assert not unreached, f"The {name} tab has boxes that stayed hidden. Bring them on screen in `views`."
    # The walk itself works: it found boxes in Gradio's panels, in our widgets, and in a menu.
    assert {"Max frames", "Prompts", "layer", "Note", "Go to row", "Sample size", "Search by text"} <= typist.names


def test_keys_move_through_the_rows_of_each_table_and_choose_one(app):
    tab = app(datasets=[small_store()]).shows("Row 0")
    page = tab.page

    def choose_second_row(table):
        rows = table.locator("tr[tabindex]")
        rows.first.click()
        tab.press("Tab")
        expect(rows.nth(1)).to_be_focused()
        tab.press("Enter")
        expect(rows.nth(1)).to_have_attribute("aria-current", "true")
        tab.press("Shift+Tab", "Shift+Tab")
        expect(table.locator("tr:focus")).to_have_count(0)

    choose_second_row(tab.viewer.get_by_role("table").filter(has_text="Codebook").last)
    # Tab could never leave a table of millions of rows, so there the arrow keys go from row to row.
    page.locator("#rows tbody tr").first.click()
    tab.press("ArrowDown")
    tab.shows("Row 1").press("Shift+Tab")
    expect(page.get_by_role("button", name="Random row")).to_be_focused()
    page.get_by_role("tab", name="Audit").click()
    expect(page.locator("#audit")).to_contain_text("has not been audited yet")
    page.get_by_role("button", name="Run audit").click()
    choose_second_row(page.locator("#audit"))


def test_a_late_answer_does_not_erase_what_is_being_typed(app):
    tab = app(datasets=[small_store()]).shows("Row 0")
    page, held = tab.page, []
    page.route("**/find", lambda route: held.append(route))
    for label, text, row in [("Filter", "half a thou", 1), ("Go to row", "3", 2)]:
        with page.expect_request("**/find"):
            tab.choose("Filter", f"row>={row}")
        type_into(page.get_by_label(label, exact=True), text)
        held.pop().continue_()
        tab.shows(f"Row {row}")
        expect(page.get_by_label(label, exact=True)).to_have_value(text)
