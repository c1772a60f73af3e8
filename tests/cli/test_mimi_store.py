"""The commands on a raw store of Mimi codes, with Mimi's published weights."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import inspector
from inspector.jobs import UNWATCHED
from inspector.models.decoding import format_of
from inspector.models.runtime.runner import Runner
from inspector.settings import LayoutOptions, Settings
from inspector.ui.dataset.choice import DatasetChoice
from inspector.ui.map.tab import MapChoice, make_map
from inspector.ui.workspace import Workspace
from tests.mimi_store import SOURCES, mimi_codes, mimi_store
from tests.models.conftest import spec_of


@pytest.fixture
def path():
    return mimi_store()


def test_the_layout_is_inferred_and_each_row_is_as_long_as_its_source(path):
    dataset = inspector.open_dataset(path, codec="mimi")
    assert dataset.layout.shape == "64 × 8 uint16"
    for row, codes, source in zip(dataset, mimi_codes(), SOURCES, strict=True):
        assert row.warnings == ()
        assert list(row.tracks) == ["acoustic"] and np.array_equal(row.codes.values, codes)
        assert 0 <= row.duration - inspector.open_clip(source).duration < 0.08


@pytest.mark.parametrize("name", ["mimi", "mel-codec"])
def test_the_figures_known_without_loading_are_the_loaded_codecs(path, name):
    spec = spec_of(name)
    assert spec.code_format == format_of(Runner().decoder(spec)(), inspector.open_dataset(path)[0].codes)


def test_decode_writes_all_of_the_source_beside_the_row(path, cli):
    result = cli("decode", path, "--codec", "mimi", "--rows", 0, "-o", "out")
    assert result.returncode == 0 and "frames a second" not in result.stderr
    decoded, source = (inspector.open_clip(file).duration for file in sorted(Path("out").iterdir()))
    assert (decoded, source) == pytest.approx((4.48, 4.426), abs=0.001)


def test_the_map_cuts_its_windows_at_the_codecs_rate_whatever_was_cached(path, cli):
    def ends(*flags):
        assert cli("map", path, "-o", "map.parquet", "--projection", "pca", "--window", 3, *flags).returncode == 0
        table = pq.read_table("map.parquet").to_pydict()
        return [end for row, end in zip(table["row"], table["end"], strict=True) if row == 0]

    assert ends() == pytest.approx([2.24])
    assert ends("--codec", "mimi") == pytest.approx([2.24, 4.48])


def test_a_clip_finds_its_own_row_among_the_token_histograms(path):
    workspace = Workspace(Settings(), datasets=[path], layout=LayoutOptions(codec="mimi"))
    view = make_map(workspace, MapChoice(DatasetChoice(path)), UNWATCHED)
    nearest = view.list_near_clip(str(SOURCES[3]), "clip", UNWATCHED)
    assert nearest["points"][0] == 3 and nearest["scores"][0] > 0.99 > 0.5 > nearest["scores"][1]
