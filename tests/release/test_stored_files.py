"""What the first release stored opens whole, with the values that it gave."""

import json
import shutil
import wave
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import inspector
from tests.release.project import EXTRACTIONS, MAP, SAMPLES, checksums, read_json, read_lines
from tests.release.readings import assert_nearly_same, differences, read_dataset, read_track

LAYOUTS = [store["layout"] for store in read_lines(SAMPLES / "expected/stores.jsonl")]


def test_the_samples_are_as_the_release_wrote_them():
    assert checksums(SAMPLES) == read_json(SAMPLES.with_name("checksums.json"))


@pytest.mark.parametrize("suffix", ["safetensors", "npz", "json"])
def test_a_track_file_opens(suffix):
    today = {
        result.model: {
            "settings": result.settings,
            "notes": list(result.notes),
            "tracks": {name: read_track(track) for name, track in result.tracks.items()},
        }
        for result in inspector.load_tracks(SAMPLES / f"tracks/tracks.{suffix}")
    }
    assert not differences(read_json(SAMPLES / "expected/tracks.json"), today)


def test_a_new_track_file_keeps_the_released_keys():
    inspector.save_tracks("tracks.json", inspector.load_tracks(SAMPLES / "tracks/tracks.json"))
    released = read_json(SAMPLES / "tracks/tracks.json")
    del released["inspector"]["version"]
    assert not differences(released, read_json("tracks.json"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_store_opens_by_its_layout_file(project, layout):
    (released,) = [store for store in read_lines("expected/stores.jsonl") if store.pop("layout") == layout]
    assert not differences(released, read_dataset(layout))


@pytest.mark.parametrize("name", ["stated", "../stores/stated/codes.layout.json"])
def test_every_stated_convention_is_applied(project, monkeypatch, name):
    monkeypatch.chdir("settings")
    row = inspector.open_dataset(name)[1]
    np.testing.assert_array_equal(row.tracks["acoustic"].values, 10 + np.arange(7)[:, None] + np.arange(3))
    assert (row.id, row.duration) == ("y", pytest.approx(7 / 12.5))
    whole = inspector.open_clip(project / "media/second.flac").audio
    np.testing.assert_allclose(row.open_source().audio.read(), whole.read(24_000, 33_600), atol=1e-4)


def test_settings_name_models_and_set_limits(project, monkeypatch):
    monkeypatch.chdir("settings")
    named = {model["name"]: model for model in inspector.list_models()}["whisper-early"]
    assert (named["checkpoint"], named["options"]["layer"]) == ("openai/whisper-tiny", 2)
    tracks = inspector.run("../media/first.flac", "coarse").tracks
    np.testing.assert_array_equal(tracks["tokens"].values, np.floor(tracks["peaks"].values * 7))
    with wave.open("long.wav", "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(2 * 8000 * 40))
    with pytest.raises(inspector.InspectorError, match=r"0\.01 hours"):
        inspector.open_clip("long.wav")


def test_mel_codec_gives_the_released_codes():
    (released,) = inspector.load_tracks(SAMPLES / "tracks/mel-codec.safetensors")
    today = inspector.run(SAMPLES / "media/first.flac", "mel-codec")
    for name, track in released.tracks.items():
        assert_nearly_same(today.tracks[name].values, track.values)


@pytest.mark.parametrize("codebooks", [12, 4])
def test_mel_codec_decodes_released_codes_to_the_same_sound(codebooks):
    def spectrogram(audio):
        """Rounding moves the phase that the decoder makes up, so only magnitudes are compared."""
        return np.abs(np.fft.rfft(audio.read().reshape(-1, 960) * np.hanning(960)))

    tokens = inspector.load_tracks(SAMPLES / "tracks/mel-codec.safetensors")[0].tracks["tokens"]
    decoded = inspector.decode(tokens.frames(10, 20).first_columns(codebooks), "mel-codec")
    released = inspector.open_clip(SAMPLES / f"expected/decoded-{codebooks}.wav").audio
    assert (decoded.sample_rate, decoded.num_samples) == (released.sample_rate, released.num_samples)
    error = np.linalg.norm(spectrogram(decoded) - spectrogram(released))
    assert error < 0.02 * np.linalg.norm(spectrogram(released))


def test_centroids_give_the_released_tokens(project):
    tracks = inspector.run("media/first.flac", "mel-codec", options={"centroids": "centroids.npy"}).tracks
    released = np.array(read_json("expected/centroids.json")["kmeans_tokens"])
    assert_nearly_same(tracks["kmeans_tokens"].values[:, 0], released, share=0.9)


@pytest.mark.parametrize("name", ["memmap", "parquet", "memmap-shards", "parquet-shards"])
def test_a_new_extraction_keeps_the_released_files_and_fields(project, cli, name):
    released = Path("stores", name)
    cli(*EXTRACTIONS[name], "-o", "today")
    for path in (path for path in released.rglob("*") if path.is_file()):
        today = "today" / path.relative_to(released)
        if path.name == "errors.jsonl":  # a message may be reworded
            (error,) = read_lines(path)
            assert not differences([error | {"error": read_lines(today)[0]["error"]}], read_lines(today))
        elif path.suffix == ".jsonl":
            assert not differences(read_lines(path), read_lines(today))
        elif path.suffix == ".json":
            layout = read_json(path)
            del layout["inspector_layout"], layout["made_by"]["inspector"]
            assert not differences(layout, read_json(today))
        elif path.suffix == ".parquet":
            assert set(pq.read_schema(path)) <= set(pq.read_schema(today))
        else:
            assert_nearly_same(np.fromfile(today, "<u2"), np.fromfile(path, "<u2"))


def test_a_new_map_replaces_a_released_one_and_keeps_its_columns(project, cli):
    shutil.copy("map.parquet", "released.parquet")
    assert cli(*MAP, "-o", "map.parquet").returncode == 0
    released, today = pq.read_table("released.parquet"), pq.read_table("map.parquet")
    assert set(released.schema) <= set(today.schema)
    about, about_today = (json.loads(table.schema.metadata[b"inspector_map"]) for table in (released, today))
    assert about.keys() <= about_today.keys() and about_today["projection"] == "pca"
    for name in ("row", "id", "text", "meta_row", "start", "end"):
        assert today[name].to_pylist() == released[name].to_pylist()
    np.testing.assert_allclose(today["embedding"].to_pylist(), released["embedding"].to_pylist(), atol=1e-4)
