import json
import os
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector import Embeddings, Extraction, InspectorError, Regular, Scores, Spans, Spectrogram, Tokens
from inspector.settings import load_settings
from inspector.storage import cache, locations, track_files
from inspector.storage.atomic import atomic_path
from inspector.storage.files import name_inside
from inspector.storage.locations import resolve, shown
from inspector.text import file_name

FLOATS = np.random.default_rng(0).normal(size=(3, 2)).astype(np.float32)
TIME = Regular(Fraction(44100, 512), Fraction(1, 3))
TRACKS = {
    "tokens": Tokens(np.array([[1, 2], [3, 4]], np.int32), TIME, (5, None), ("", "é", "b", "c", "d")),
    "embeddings": Embeddings(FLOATS, Spans(np.array([[0, 0.1], [0.1, 0.5], [0.5, 2]]))),
    "mel": Spectrogram(FLOATS, TIME, (100.0, 200.0)),
    "scores": Scores(FLOATS[:0], TIME, ("a dog", "<b>")),
}


@pytest.mark.parametrize("suffix", ["safetensors", "npz", "json"])
def test_track_files_round_trip(suffix):
    inspector.save_tracks(f"t.{suffix}", [Extraction("my.model", TRACKS, {"layer": 4}, ("resampled",))])
    (loaded,) = inspector.load_tracks(f"t.{suffix}")
    assert (loaded.model, loaded.settings, loaded.notes) == ("my.model", {"layer": 4}, ("resampled",))
    for name, track in TRACKS.items():
        assert repr(loaded.tracks[name]) == repr(track)
        np.testing.assert_array_equal(loaded.tracks[name].values, track.values, strict=True)
        np.testing.assert_array_equal(loaded.tracks[name].times, track.times)


def test_version_1_of_the_track_format_opens_and_a_later_one_is_refused():
    about = {"kind": "tokens", "dtype": "int32", "shape": [2, 1], "rate": "25/2", "start": "0"}
    model = {"settings": {}, "notes": [], "tracks": {"tokens": about | {"vocabulary": [8], "labels": None}}}
    content = {"inspector": {"version": 1, "models": {"m": model}}, "m.tokens": [[3], [7]]}
    Path("t.json").write_text(json.dumps(content))
    tokens = inspector.load_tracks("t.json")[0].tracks["tokens"]
    assert (tokens.values.tolist(), tokens.end) == ([[3], [7]], 0.16)
    Path("t.json").write_text(json.dumps(content).replace('"version": 1', f'"version": {track_files.VERSION + 1}'))
    with pytest.raises(InspectorError, match="Upgrade"):
        inspector.load_tracks("t.json")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    Path("kept").write_text("old")
    with pytest.raises(InspectorError, match=r"kept: .*No space"), atomic_path(Path("kept")) as partial:
        partial.write_text("new")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]


def test_the_cache_builds_once_and_drops_the_least_recently_used(monkeypatch, tmp_path):
    monkeypatch.setenv("INSPECTOR_CACHE", str(tmp_path))
    monkeypatch.setenv("INSPECTOR_CACHE_GB", "0.0000025")
    built = []

    def get(key):
        return cache.entry("test", key, lambda folder: built.append((folder / "x").write_bytes(bytes(1000))))

    with ThreadPoolExecutor(4) as pool:
        (first,) = set(pool.map(get, "aaaa"))
    second, _, third = get("b"), get("a"), get("c")
    assert len(built) == 3
    assert [folder.exists() for folder in (first, second, third)] == [True, False, True]


@given(st.text() | st.sampled_from(["../x", "..", "/etc/passwd", "a\\b", "<b>", "-rf", "é" * 300]))
def test_any_text_makes_one_harmless_file_name(text):
    name = file_name(text)
    assert 0 < len(name.encode()) <= 120
    assert not set(name) & set('/\\<>:"\0') and ".." not in name and name[0] not in ".-"


def test_locations():
    assert resolve("../a/x.wav", "s3://b/meta/m.jsonl") == "s3://b/a/x.wav"
    assert resolve("a b.wav", "https://host.test/m.jsonl?sig=1") == "https://host.test/a%20b.wav"
    assert shown("https://me:secret@host.test/a.wav?token=secret") == "https://host.test/a.wav"


@pytest.mark.filterwarnings("ignore:.*nturl2path")  # Python 3.14 deprecates it
def test_locations_with_the_path_rules_of_windows():
    import nturl2path

    assert resolve("file:///clips/a%20b.wav", "m.jsonl") == str(Path("/clips/a b.wav"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(locations, "url2pathname", nturl2path.url2pathname)
        patch.setattr(os, "sep", "\\")
        path = resolve("file:///C:/clips/ada/a%20b.wav", "m.jsonl")
        name = name_inside(r"C:\clips", path)
    assert (path, name) == (r"C:\clips\ada\a b.wav", "ada/a b.wav")


def test_settings_paths_are_relative_to_their_file(tmp_path):
    Path("team/weights").mkdir(parents=True)
    Path("team/i.toml").write_text(
        'media = ["clips"]\n[models.ours]\nmodel = "whisper"\ncheckpoint = "weights"\n'
        '[models.hub]\nmodel = "whisper"\ncheckpoint = "openai/whisper-tiny"\n[datasets.val]\npath = "data.bin"\n'
    )
    settings = load_settings(Path("team/i.toml"))
    assert settings.media == (str(tmp_path / "team/clips"),)
    assert settings.datasets["val"].path == str(tmp_path / "team/data.bin")
    assert settings.models["ours"].checkpoint == str(tmp_path / "team/weights")
    assert settings.models["hub"].checkpoint == "openai/whisper-tiny"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("devise = 'cpu'", "devise: no such setting"),
        ("[open", "not valid"),
        ("[datasets.a]\npad = 1", "path: field required"),
    ],
)
def test_bad_settings_are_named(text, reason):
    Path("inspector.toml").write_text(text)
    with pytest.raises(InspectorError, match=rf"inspector\.toml: .*{reason}"):
        load_settings()
