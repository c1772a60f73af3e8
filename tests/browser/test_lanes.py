"""Folding, resizing and zooming the lanes, by mouse, by key and by finger."""

import re

import pytest
from playwright.sync_api import expect

SECONDS = 7.6  # of the example clip


def height_of(tab, lane):
    tab.next_frame()
    return tab.canvas(lane).bounding_box()["height"]


def test_lanes_fold_resize_and_zoom_with_a_mouse_and_on_a_phone(app):
    tab = app().shows("speech.flac")
    fold_and_resize(tab)
    for width in (1920, 1280, 768, 390):
        tab.page.set_viewport_size({"width": width, "height": 900})
        check_widths(tab, width)
    use_fingers(tab)


def fold_and_resize(tab):
    mouse = tab.page.mouse
    source, decoded = (tab.viewer.locator(f'[data-lane="{name}"]') for name in ("Source", "Decoded"))
    usual, grip = height_of(tab, "Decoded"), decoded.get_by_role("separator")
    source.get_by_role("button").click()
    expect(tab.canvas("Source")).to_be_hidden()
    box = grip.bounding_box()
    mouse.move(box["x"] + 300, box["y"] + 2)
    mouse.down()
    mouse.move(box["x"] + 300, box["y"] + 102, steps=3)
    mouse.up()
    assert height_of(tab, "Decoded") == len(tab.pixels("Decoded")) == usual + 100
    assert tab.playhead() == 0

    tab.page.reload()
    tab.shows("speech.flac")
    expect(source.get_by_role("button")).to_have_attribute("aria-expanded", "false")
    assert height_of(tab, "Decoded") == usual + 100
    grip.press("ArrowUp")
    assert height_of(tab, "Decoded") == usual + 84
    grip.dblclick()
    source.get_by_role("button").click()
    assert height_of(tab, "Decoded") == usual and tab.pixels("Source").std(axis=0).max() > 20

    for name, seconds in [("Zoom in", SECONDS / 2), ("Zoom in", SECONDS / 4), ("Zoom out", SECONDS / 2)]:
        tab.button(name).click()
        start, end = tab.span()
        assert end - start == pytest.approx(seconds, abs=0.05)
    tab.button("Zoom to fit").click()
    assert tab.span() == pytest.approx([0, SECONDS], abs=0.05)


def check_widths(tab, width):
    tab.next_frame()
    card = tab.viewer.get_by_role("region", name="Embeddings")
    plots = [card.get_by_role("img", name=name).bounding_box() for name in ("PCA trajectory", "Self-similarity")]
    assert plots[1]["x"] + plots[1]["width"] - plots[0]["x"] > card.bounding_box()["width"] - 40
    assert plots[1]["width"] == pytest.approx(plots[1]["height"], abs=1)
    assert tab.canvas("Source").bounding_box()["width"] > 0.55 * width
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= width


def use_fingers(tab):
    devtools = tab.page.context.new_cdp_session(tab.page)
    devtools.send("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 2})
    tab.canvas("Source").scroll_into_view_if_needed()

    def touch(kind, *shares):
        """Each finger's place is a share of the lane's width."""
        box = tab.canvas("Source").bounding_box()
        points = [{"x": box["x"] + share * box["width"], "y": box["y"] + 40} for share in shares]
        devtools.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        tab.next_frame()

    def pinch_or_drag(*places):
        touch("Start", *places[0])
        for shares in places[1:]:
            touch("Move", *shares)
        touch("End")

    pinch_or_drag((0.4, 0.6), (0.25, 0.75), (0.1, 0.9))
    assert tab.span() == pytest.approx([2.85, 4.75], abs=0.05)  # a quarter of the clip, about its middle
    assert tab.page.evaluate("visualViewport.scale") == 1

    touch("Start", 0.25)
    expect(tab.viewer.locator(".selection")).to_be_visible()  # once it has been held
    touch("Move", 0.75)
    touch("End")
    expect(tab.button("Loop")).to_have_attribute("aria-pressed", "true")
    assert tab.playhead() == pytest.approx(3.325, abs=0.03)

    # A second finger ends the wait for a hold, so a busy machine cannot turn this drag into a selection.
    pinch_or_drag((0.6, 0.9), (0.35, 0.65), (0.1, 0.4))
    assert tab.span() == pytest.approx([3.8, 5.7], abs=0.05)
    box = tab.canvas("Source").bounding_box()
    devtools.send("Input.synthesizeTapGesture", {"x": box["x"] + 1, "y": box["y"] + 40, "gestureSourceType": "touch"})
    expect(tab.viewer.get_by_role("timer")).to_contain_text(re.compile(r"^0:03\.(7[6-9]|8[0-4])"))
