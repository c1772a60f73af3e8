"""A figure's legend, lanes and fonts."""

import copy
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from inspector.errors import InspectorError
from inspector.plots import View, figure, save_figure
from inspector.scene import Scene
from inspector.tracks import Extraction, Regular, Scores

JAPANESE = "犬が吠える"


def scene_of(*prompts):
    values = np.random.default_rng(0).random((50, len(prompts)), np.float32)
    time = Regular(Fraction(25))
    tracks = {"events": Scores(values, time, prompts, 0.3), "fit": Scores(values, time, prompts)}
    return Scene("clip", extractions=(Extraction("model", tracks, {}),))


def font_with(characters):
    """A font file that draws each of these characters as a triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0)), pen.lineTo((450, 800)), pen.lineTo((900, 0)), pen.closePath()
    glyphs = {".notdef": TTGlyphPen(None).glyph(), "triangle": pen.glyph()}
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(character): "triangle" for character in characters})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Triangles", "styleName": "Regular", "psName": "Triangles"})
    builder.setupOS2(usWeightClass=400)
    builder.setupPost()
    builder.save("triangles.ttf")
    return str(Path("triangles.ttf").absolute())


@pytest.fixture
def machine_fonts(monkeypatch):
    """The paths of the fonts that are installed. There are none until the test adds some."""
    paths = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", copy.copy(font_manager.fontManager.ttflist))
    return paths


@pytest.mark.parametrize("prompts", [("rain",), tuple(f"sound {at}" for at in range(20)), ("a long prompt " * 25, "b")])
def test_a_legend_is_inside_the_figure_and_covers_no_lane(prompts):
    drawn = figure(scene_of(*prompts), View())
    FigureCanvasAgg(drawn).draw()
    (title,) = drawn.findobj(lambda it: isinstance(it, Text) and it.get_text() == "clip")
    for axes in drawn.axes:
        legend = axes.get_legend()
        box = legend.get_window_extent()
        assert len(legend.get_texts()) == len(prompts)
        assert drawn.bbox.contains(*box.p0) and drawn.bbox.contains(*box.p1)
        assert not any(box.overlaps(each.bbox) for each in drawn.axes)
        assert not box.overlaps(title.get_window_extent())
        assert axes.bbox.height / drawn.dpi > 0.7


def test_a_figure_has_the_pages_threshold_and_lane_heights():
    scene = scene_of("rain").with_threshold(0.6)
    events, fit = figure(scene, View(heights={"model.fit": 2})).axes
    assert [line.get_ydata()[0] for line in events.lines] == [0.6] and not fit.lines
    assert fit.get_position().height / events.get_position().height == pytest.approx(2, rel=0.05)
    assert [axes.get_ylabel() for axes in figure(scene, View(heights={"model.events": 0})).axes] == ["model\nfit"]
    with pytest.raises(InspectorError, match="has no lane to draw"):
        figure(scene, View(heights={"model.events": 0, "model.fit": 0}))


def test_japanese_is_printed_with_a_font_of_the_machine_or_the_warning_names_one(machine_fonts):
    scene = scene_of(JAPANESE, "rain")
    warning = save_figure(Path("boxes.svg"), figure(scene, View()))
    assert "犬" in warning and "fonts-noto-cjk" in warning

    machine_fonts.append(font_with(JAPANESE))
    assert save_figure(Path("printed.svg"), figure(scene, View())) is None
    assert "Triangles" in Path("printed.svg").read_text("utf-8")  # an SVG names each glyph for its font
    assert "Triangles" not in Path("boxes.svg").read_text("utf-8")
