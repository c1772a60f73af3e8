"""A dataset alone decides its frame rate and vocabulary: what is stated, or else the codec's, or else a guess."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import inspector
from inspector.datasets.review.review import Review
from inspector.datasets.search.selection import select
from inspector.jobs import UNWATCHED
from inspector.models.registry import BUILT_IN
from inspector.models.specs import resolve_model
from inspector.settings import LayoutOptions, Settings
from inspector.ui.workspace import Workspace
from tests.builders import random_rows, store

LENGTHS = [55, 25, 31, 42, 12, 37, 20, 48]
PLUGIN = """
import torch

class Codec:
    def __init__(self, checkpoint=None):
        {body}

    def decode(self, codes):
        return torch.zeros(1, len(codes) * 800)
"""


@pytest.fixture
def raw():
    """Eight codebooks and no layout file. The pad says nothing of the vocabulary, and row 1 has a bad id."""
    rows = random_rows(LENGTHS, max_frames=64, columns=8, semantic=0, pad=65535)
    rows[1, 5, 2] = 2050
    return store(".", rows, [{"id": f"clip{row}"} for row in range(len(rows))])


def plugin(body):
    Path("codec.py").write_text(PLUGIN.format(body=body))
    return "codec.py:Codec"


def figures(facts):
    return facts["frame_rate"], facts["codebook_size"], facts["basis"]["frame_rate"]


def rows_where(dataset, query):
    return list(select(dataset, query, Review(dataset)).rows)


def test_rows_filters_and_range_checks_follow_the_codec(raw):
    dataset = inspector.open_dataset(raw, codec="mimi")
    assert (dataset[0].duration, dataset[0].tracks["acoustic"].vocabulary) == (4.4, (2048,) * 8)
    assert rows_where(dataset, "length>3") == [0, 3, 7]
    assert any("2050, outside 0–2047" in warning for warning in dataset[1].warnings)


def test_every_way_to_name_the_codec_gives_its_figures(raw, cli):
    wanted = (12.5, 2048, "inferred")
    assert figures(json.loads(cli("info", raw, "--codec", "mimi", "--json").stdout)) == wanted
    Path("inspector.toml").write_text(
        f'[models.ours]\nmodel = "mimi"\n[datasets.val]\npath = "{raw}"\ncodec = "ours"\n'
    )
    assert figures(inspector.info("val")) == wanted
    Path("named.layout.json").write_text(json.dumps({"inspector_layout": 1, "store": str(raw), "codec": "mimi"}))
    assert figures(inspector.info("named.layout.json")) == wanted


def test_what_is_stated_wins_and_with_no_codec_the_rate_is_assumed(raw, cli):
    assert figures(inspector.info(raw, codec="mimi", frame_rate=50)) == (50, 2048, "stated")
    assert figures(inspector.info(raw, codec="mimi", codebook_size=4096)) == (12.5, 4096, "inferred")
    assert figures(inspector.info(raw)) == (25, None, "assumed")
    assert "25.0 (assumed)" in cli("info", raw).stdout


def test_a_saved_layout_keeps_the_codecs_figures_but_no_guess(raw, cli):
    cli("info", raw, "--codec", "mimi", "--save-layout", "a.layout.json")
    cli("info", raw, "--save-layout", "b.layout.json")
    with_codec, without = (json.loads(Path(f"{name}.layout.json").read_text()) for name in "ab")
    assert (with_codec["frame_rate"], with_codec["codebook_size"]) == (12.5, 2048)
    assert "frame_rate" not in without


def test_a_scan_counts_hours_and_checks_ranges_by_the_codec(raw, cli):
    result = json.loads(cli("audit", raw, "--codec", "mimi", "--json").stdout)
    assert result["statistics"]["longest_s"] == 4.4
    assert [finding["rows"] for finding in result["findings"] if finding["kind"] == "out-of-range"] == [[[1, 1]]]


def test_a_built_in_codec_is_neither_loaded_nor_downloaded(raw, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "no-models"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    code = (
        f"import inspector, sys; row = inspector.open_dataset({str(raw)!r}, codec='mimi')[0]; "
        "print(row.duration, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["4.4", "False"]


def test_every_built_in_codec_has_its_figures_unless_its_weights_or_rate_are_changed():
    for name, info in BUILT_IN.items():
        spec = resolve_model(name, Settings())
        variants = info.options["variant"].choices if "variant" in info.options else []
        for each in [spec, *(spec.with_options({"variant": variant}) for variant in variants)]:
            assert (each.code_format is not None) == info.decodes
    assert resolve_model("mimi=kyutai/mimi", Settings()).code_format.frame_rate == 12.5
    assert resolve_model("mimi=ours", Settings()).code_format is None
    assert resolve_model("dac", Settings()).with_options({"sample_rate": 48000}).code_format is None


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("self.sample_rate, self.codebook_size = 8000, 4096", (10, 4096, "inferred")),
        ("self.frame_rate = 20", (20, None, "inferred")),
        ("pass", (25, None, "assumed")),
    ],
)
def test_a_plug_in_is_loaded_for_its_figures(raw, body, wanted):
    assert figures(inspector.info(raw, codec=plugin(body))) == wanted


def test_a_codec_that_fails_leaves_the_dataset_open_with_a_warning(raw):
    for codec, cause in [(plugin("raise OSError('no weights')"), "no weights"), ("unheard-of", "no such model")]:
        facts = inspector.info(raw, codec=codec)
        assert figures(facts) == (25, None, "assumed")
        assert [each for each in facts["warnings"] if "assumed to have 25 frames a second" in each and cause in each]
        assert not [each for each in inspector.info(raw, codec=codec, frame_rate=50)["warnings"] if cause in each]


def test_visitors_share_the_indexes_but_not_the_codec(raw):
    workspace = Workspace(Settings(), datasets=[str(raw)])
    name, mimi = next(iter(workspace.datasets)), workspace.models.codec_named("mimi")
    plain = workspace.open_dataset(name, LayoutOptions(), UNWATCHED)
    assert rows_where(plain, "length>2") == [0]
    chosen = workspace.open_dataset(name, LayoutOptions(), UNWATCHED, mimi)
    assert chosen.is_measured and chosen.version != plain.version
    assert rows_where(chosen, "length>3") == [0, 3, 7]
    assert plain[0].duration == workspace.open_dataset(name, LayoutOptions(), UNWATCHED)[0].duration == 2.2

    changed = workspace.with_codec(chosen, workspace.models.codec_named("encodec"), UNWATCHED)
    assert (changed.layout.frame_rate, changed.layout.codebook_size) == (75, 1024)
    assert workspace.with_codec(changed, None, UNWATCHED).version == plain.version
