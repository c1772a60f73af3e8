"""The page with several codecs, with prompts and with options. The weights are random, and for tests only."""

import re
import threading

import numpy as np
import pytest
from playwright.sync_api import expect

import inspector
from inspector.analysis.quality import quality
from inspector.models.runtime.runner import Runner
from inspector.settings import Settings
from tests.browser.driver import select, type_into
from tests.browser.test_player import position_in
from tests.builders import SPEECH
from tests.models.conftest import CHECKPOINTS, GOLDEN, PROMPTS, expected
from tests.models.test_hf import save
from tests.models.test_snac import save_snac


def tiny(name):
    return f"{name}={GOLDEN / CHECKPOINTS[name]}"


def test_several_codecs_are_compared_and_each_can_be_heard(app):
    tab = app(models=["mel-codec", tiny("dac"), tiny("dac-vae")]).shows("speech.flac")
    table, clip = tab.viewer.get_by_role("table", name="Codecs"), inspector.open_clip(SPEECH)
    measured = quality(clip.audio, inspector.decode(inspector.run(clip, "mel-codec").tracks["tokens"], "mel-codec"))
    row = table.get_by_role("row").nth(1)
    for text in (
        "25 Hz",
        "3.3 kbit/s",
        f"{measured.mel_distance_db:.2f} dB",
        f"{abs(measured.si_sdr_db):.1f} dB",
        f"{measured.stoi:.3f}",
    ):
        expect(row).to_contain_text(text)
    expect(table.get_by_role("row").nth(3)).to_contain_text("continuous")

    tab.press("4")
    tab.says("whose decoder adds a watermark")
    tab.select("Levels", "true")
    table.get_by_role("cell", name="dac", exact=True).click()
    tab.listen(0.3, lambda: tab.button("Play").click())
    heard = tab.listen(0.5)
    wanted = inspector.decode(inspector.run(clip, tiny("dac")).tracks["tokens"], tiny("dac")).resampled(48000).read()
    np.testing.assert_allclose(heard[0], wanted[0, position_in(wanted, heard) :][:24000], atol=1e-3)


def test_prompts_give_curves_spans_and_a_ranking_and_the_threshold_needs_no_server(app, monkeypatch):
    may_score, score = threading.Event(), Runner.score
    monkeypatch.setattr(Runner, "score", lambda *arguments: may_score.wait(120) and score(*arguments))
    clip = str(GOLDEN / "pe-a-frame/events.flac")
    tab = app(Settings(open={"clip": clip}), models=[tiny("pe-a-frame"), tiny("pe-av")]).shows("events.flac")
    tab.says("pe-av has no prompts to score")
    prompts = [*PROMPTS, "<b>bold</b>"]
    tab.type("Prompts", "\n".join(prompts))
    tab.page.get_by_role("button", name="Score").click()
    tab.button("Cancel").click()
    tab.says("Cancelled.")
    may_score.set()
    tab.page.get_by_role("button", name="Score").click()  # with the same prompts
    card = tab.viewer.get_by_role("region", name="Prompts")
    ranking = inspector.run(clip, tiny("pe-av"), prompts=prompts).tracks["audio_scores"].ranking()
    expect(card.locator(".ranking").first.locator(".clipped")).to_have_text([prompt for prompt, _ in ranking])
    spans = card.locator(".times").first.get_by_role("button")
    expect(spans).to_have_count(len(expected("pe-a-frame")["spans.0"]))

    lane = tab.viewer.locator(".lane", has_text="probability").locator("canvas")
    before = lane.evaluate("canvas => canvas.toDataURL()")
    tab.page.route("**/inspector/**", lambda route: None)
    card.get_by_label("Threshold").click()
    tab.press("End", *["ArrowLeft"] * 40)
    expect(card.get_by_label("Threshold")).to_have_value("0.6")
    fewer = inspector.run(clip, tiny("pe-a-frame"), prompts=prompts).tracks["scores"].spans(0.6)[PROMPTS[0]]
    expect(spans).to_have_count(len(fewer))
    spans.last.click()
    assert tab.playhead() == pytest.approx(fewer[-1, 0], abs=0.01)
    assert lane.evaluate("canvas => canvas.toDataURL()") != before


def test_options_are_set_on_the_page_and_a_failing_model_leaves_the_others(app):
    tab = app(models=[tiny("s3-tokenizer"), tiny("mert")]).shows("speech.flac")
    assert tab.lanes()[2:] == ["s3-tokenizer"] * 3 + ["mert"]
    s3, mert = (tab.page.locator(f'[data-model="{name}"]') for name in ("s3-tokenizer", "mert"))
    s3.get_by_label("digits").check()
    expect(tab.viewer.locator(".lane", has_text="digits")).to_be_visible()
    select(mert.get_by_label("rate"), "25")
    expect(tab.viewer.get_by_role("region", name="Embeddings")).to_contain_text(
        re.compile("25 Hz · 190 frames · 32 dim")
    )
    for layer, message in [("40", "mert.layer: is 40. Choose from 0 to 12."), ("1.5", "'1.5' is not a whole number")]:
        type_into(mert.get_by_label("layer"), layer)
        tab.press("Tab")
        tab.says(message)
        assert tab.shows("speech.flac").lanes()[2:] == ["s3-tokenizer"] * 4


def test_codebooks_of_several_rates_and_a_transformers_codec_share_the_page(app):
    save_snac("model")
    save("wavtokenizer", "codec")
    tab = app(models=["snac=model", "hf=codec"]).shows("speech.flac")
    table = tab.viewer.get_by_role("table", name="Codecs")
    expect(table.get_by_role("row").nth(1)).to_contain_text("0.492 kbit/s")  # 6 bits at 11.7, 23.4 and 46.9 Hz
    expect(table.get_by_role("row").nth(2)).to_contain_text("hf-codec")
    card = tab.viewer.get_by_role("region", name="Tokens")
    select(card.get_by_label("Track"), "snac tokens")
    expect(card).to_contain_text("11.72 + 23.44 + 46.88 Hz")
    tokens = inspector.run(SPEECH, "snac=model").tracks["tokens"]
    expect(card.get_by_label("Token sequence")).to_have_value(" ".join(map(str, tokens.codebook(0))))
    tab.point("snac", 0.5, 0.1)
    tab.says("codebook 0 · 11.72 Hz")
