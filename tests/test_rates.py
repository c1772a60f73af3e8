"""Codebooks of several rates: one array on the finest frames, with a stride for each column."""

import json
from fractions import Fraction

import numpy as np
import pytest

import inspector
from inspector import Extraction, Regular, Tokens
from inspector.analysis.token_stats import bitrate, column_stats
from inspector.media.clip import Clip
from inspector.storage.track_files import load_tracks, save_tracks
from inspector.tracks import join, on_finest_frames
from tests.builders import noise, tape

STRIDES = (4, 2, 1)
LEVELS = [np.arange(3) + 100, np.arange(6) + 200, np.arange(12) + 300]
TRACK = Tokens(on_finest_frames(LEVELS, STRIDES), Regular(Fraction(24_000, 512)), (4096,) * 3, strides=STRIDES)


@pytest.mark.parametrize("first", range(13))
def test_any_excerpt_has_each_of_its_ids_once(first):
    for stop in range(first, 13):
        part = TRACK.frames(first, 12).frames(0, stop - first)
        for column in range(3):
            assert part.codebook(column).tolist() == sorted(set(part.values[:, column].tolist()))
    assert join([TRACK.frames(0, first), TRACK.frames(first, 12)]).codebook(0).tolist() == [100, 101, 102]


def test_statistics_count_each_id_once():
    assert bitrate(TRACK) == pytest.approx(984.375)  # SNAC's authors give 0.98 kbit/s
    assert bitrate(TRACK.first_columns(1)) == pytest.approx(140.625)
    assert [(each["ids_used"], each["longest_run"]) for each in column_stats(TRACK)] == [(3, 1), (6, 1), (12, 1)]
    small = Tokens(TRACK.values, TRACK.time, (102, 4096, 4096), strides=STRIDES)
    assert small.describe_out_of_range().startswith("1 id out of range (frame 8, codebook 0")


@pytest.mark.parametrize("suffix", [".json", ".npz", ".safetensors"])
def test_a_track_file_keeps_the_strides(tmp_path, suffix):
    save_tracks(tmp_path / f"a{suffix}", [Extraction("m", {"tokens": TRACK.frames(3, 12)}, {})])
    loaded = load_tracks(tmp_path / f"a{suffix}")[0].tracks["tokens"]
    assert (loaded.strides, loaded.phase, loaded.codebook(0).tolist()) == (STRIDES, 3, [100, 101, 102])


def test_only_a_file_with_several_rates_has_the_new_version(tmp_path):
    for track, version in [(TRACK, 2), (Tokens(TRACK.values, TRACK.time, TRACK.vocabulary), 1)]:
        save_tracks(tmp_path / "a.json", [Extraction("m", {"tokens": track}, {})])
        header = json.loads((tmp_path / "a.json").read_text())["inspector"]
        assert (header["version"], "strides" in header["models"]["m"]["tracks"]["tokens"]) == (version, version == 2)


def test_a_layout_gives_a_store_its_strides(tmp_path):
    np.save(tmp_path / "codes.npy", TRACK.values[None].astype(np.int16))
    dataset = inspector.open_dataset(tmp_path / "codes.npy", strides="4,2,1", semantic_columns=0)
    assert dataset[0].tracks["acoustic"].codebook(1).tolist() == LEVELS[1].tolist()
    with pytest.raises(inspector.InspectorError, match="3 codebooks, but 2 strides"):
        inspector.open_dataset(tmp_path / "codes.npy", strides="4,2", semantic_columns=0, columns=3)


def test_a_plot_writes_each_id_once_in_the_middle_of_its_frames():
    clip = Clip("a", "", tape(noise(6144), 24_000), None)
    figure = inspector.plot(clip, [Extraction("m", {"tokens": TRACK}, {})])
    written = [(text.get_text(), text.get_position()[0]) for axes in figure.axes for text in axes.texts]
    slowest = [(text, seconds * TRACK.rate) for text, seconds in written if text in ("100", "101", "102")]
    assert slowest == [("100", pytest.approx(2)), ("101", pytest.approx(6)), ("102", pytest.approx(10))]
