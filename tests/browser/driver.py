"""Drives the page as a user does, and reads back what it draws and plays."""

import base64
import io
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def type_into(box, text):
    """Clicks a box and replaces its text key by key. The box keeps the focus."""
    keyboard = box.page.keyboard
    box.click()
    expect(box).to_be_focused()
    keyboard.press("ControlOrMeta+a")
    keyboard.press("Backspace")
    keyboard.type(str(text))
    expect(box).to_have_value(str(text))


def select(menu, text):
    """Opens a <select> with the mouse, and goes to the option with this text by the arrow keys."""
    options = menu.locator("option")
    expect(options.get_by_text(text, exact=True)).to_be_attached()
    steps = options.all_text_contents().index(text)
    menu.click()
    for key in ["Home", *["ArrowDown"] * steps, "Enter"]:
        menu.page.keyboard.press(key)
    expect(menu.locator("option:checked")).to_have_text(text)


def choose_file(button, path):
    with button.page.expect_file_chooser() as opened:
        button.click()
    opened.value.set_files(path)


class Tab:
    def __init__(self, page, name):
        self.page = page
        self.viewer = page.locator(f"#{name}-viewer")
        self.tooltip = self.viewer.get_by_role("tooltip")

    def shows(self, title):
        """Waits until this clip or row is drawn."""
        expect(self.viewer.get_by_role("heading", level=2)).to_contain_text(title)
        expect(self.viewer.locator(".root")).to_have_attribute("aria-busy", "false")
        return self

    def says(self, text):
        expect(self.viewer.get_by_text(text).first).to_be_visible()

    def type(self, label, text):
        type_into(self.page.get_by_label(label, exact=True).and_(self.page.locator("input, textarea")), text)

    def enter(self):
        """Presses Enter, then clicks the page's margin, so that the next keys are shortcuts again."""
        self.press("Enter")
        self.next_frame()  # Gradio's menus act on a key a frame later, and no hand clicks sooner than that
        self.page.mouse.click(1, 1)

    def choose(self, label, text):
        self.type(label, text)
        self.enter()

    def select(self, label, text):
        select(self.page.get_by_role("combobox", name=label, exact=True), text)

    def upload(self, path):
        choose_file(self.page.get_by_role("button", name="Upload", exact=True), path)
        return self.shows(Path(path).name)

    def button(self, name):
        return self.viewer.get_by_role("button", name=name, exact=True)

    def lanes(self):
        return self.viewer.locator(".lane b").all_inner_texts()[1:]

    def canvas(self, lane):
        return self.viewer.locator(f'[data-lane="{lane}"] canvas').first

    def pixels(self, lane):
        """[height, width, RGBA], once the data that the lanes have asked for is drawn."""
        self.next_frame()
        expect(self.viewer.locator(".root")).to_have_attribute("aria-busy", "false")
        png = self.canvas(lane).evaluate("canvas => canvas.toDataURL()").partition(",")[2]
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(png))).convert("RGBA")).astype(int)

    def next_frame(self):
        self.page.evaluate("() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def point(self, lane, x, y=0.5):
        """Moves the mouse to a place given in shares of the lane's width and height."""
        self.next_frame()  # a control that was just used may lay the lanes out again
        self.canvas(lane).evaluate("canvas => canvas.scrollIntoView({block: 'nearest'})")
        box = self.canvas(lane).bounding_box()
        self.page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        self.next_frame()

    def click(self, lane, x, y=0.5):
        self.point(lane, x, y)
        self.page.mouse.down()
        self.page.mouse.up()

    def drag(self, lane, start, end):
        self.point(lane, start)
        self.page.mouse.down()
        self.point(lane, end)
        self.page.mouse.up()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def playhead(self):
        self.next_frame()
        return seconds(self.viewer.locator(".clock").text_content())

    def span(self, lane="Waveform"):
        """The times at the timeline's two edges."""
        times = []
        for x in (0.001, 0.999):
            self.point(lane, x)
            times.append(seconds(self.tooltip.inner_text()))
        return times

    def listen(self, duration, meanwhile=lambda: None, keep=False):
        """[2, N] from the first sound after `meanwhile` was called, or with `keep`, from the first so far."""
        if not keep:
            self.page.evaluate("() => { heard = [[], []]; }")
        meanwhile()
        start = "heard[0].findIndex((left, at) => left || heard[1][at])"
        self.page.wait_for_function(
            f"() => {start} >= 0 && heard[0].length - {start} >= {duration} * heardRate", polling=50
        )
        spans = f"heard.map(channel => channel.slice({start}).slice(0, Math.round({duration} * heardRate)).join())"
        return np.array([channel.split(",") for channel in self.page.evaluate(spans)], np.float32)

    def let_play(self, duration):
        """Waits on the audio clock, which keeps pace with the sound however busy the machine is."""
        until = self.page.evaluate(f"heard[0].length + {duration} * heardRate")
        self.page.wait_for_function(f"() => heard[0].length >= {until}", polling=20)

    def download(self, suffix):
        self.viewer.get_by_text("Download", exact=True).click()
        with self.page.expect_download() as started:
            self.button(suffix).click()
        started.value.save_as(started.value.suggested_filename)
        return Path(started.value.suggested_filename)


def seconds(text):
    minutes, rest = text.split()[0].split(":")
    return 60 * int(minutes) + float(rest)
