"""What `inspector extract` writes."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import inspector
from inspector.extract import opening
from inspector.extract.inputs import list_inputs
from inspector.jobs import UNWATCHED
from inspector.settings import LayoutOptions
from tests.builders import SPEECH, VIDEO, noise, wav
from tests.extract.conftest import SECONDS, contents, manifest, plugin, records, steady
from tests.models.conftest import GOLDEN


def run(file, model, track="tokens", **options):
    return inspector.run(file, model, options=options).tracks[track].values


def test_a_tokenizer_and_a_codec_give_the_reference_layout(cli):
    weights = GOLDEN / "s3-v2/s3gen.safetensors"
    wav("media/long.wav", noise(16000 * 245))
    shutil.copy(SPEECH, "media/speech.flac")
    models = ["-m", "mel-codec", "-m", f"s3-tokenizer={weights}"]

    assert cli("extract", "media", *models, "--max-frames", 6016, "-o", "out").returncode == 0

    assert sorted(contents("out")) == ["data.bin", "layout.json", "metas.jsonl"]
    rows = np.memmap("out/data.bin", np.uint16, "r").reshape(3, 6016, 13)
    for file, stored in {"long.wav": np.vstack(rows[:2]), "speech.flac": rows[2]}.items():
        codes, semantic = (run(f"media/{file}", model) for model in models[1::2])
        np.testing.assert_array_equal(stored[: len(codes), 1:], codes)
        np.testing.assert_array_equal(stored[: len(semantic), :1], semantic)
        assert (stored[len(codes) :] == [6561] + [2048] * 12).all()
    long = {"dataset": "media", "s3_filepath": str(Path("media/long.wav").absolute()), "clip_id": "long"}
    assert records("out/metas.jsonl")[:2] == [
        {"id": "long#0", **long, "offset": 0, "duration": 240.64},
        {"id": "long#1", **long, "offset": 240.64, "duration": 4.36},
    ]
    made_by = json.loads(Path("out/layout.json").read_text())["made_by"]["models"]
    assert [model["model"] for model in made_by] == ["s3-tokenizer", "mel-codec"]
    assert made_by[0]["sha256"] == hashlib.sha256(weights.read_bytes()).hexdigest()
    assert made_by[0]["options"]["variant"] == "v2"
    dataset = inspector.open_dataset("out")
    assert (dataset.codec, list(dataset.warnings), dataset[1].warnings) == ("mel-codec", [], ())
    np.testing.assert_array_equal(dataset[1].open_source().audio.read(), noise(16000 * 245)[:, 6016 * 640 :])


def test_a_manifest_keeps_its_fields_and_order_and_its_bad_lines_shift_nothing(cli, media):
    lines = [
        {"text": "=é\u2028", "id": "007", "path": "media/3.wav", "duration": 2, "tags": ["a"]},
        "{broken",
        {"id": 5, "path": "media/2b.wav"},
        {"id": "none", "path": None},
        {"id": "gone", "path": "media/gone.wav"},
        {"id": "loud", "path": steady("loud.wav", 3.0)},
        {"path": "media/3.wav", "offset": 0.4, "duration": 0.8},
    ]
    result = cli("extract", manifest("m.jsonl", lines), "-m", plugin("Level"), "--max-frames", 60, "-o", "out")

    assert result.returncode == 1 and "Skipped 5 of 7" in result.stderr
    errors = records("out/errors.jsonl")
    assert [error["line"] for error in errors] == [2, 3, 4, 5, 6]
    for error, reason in zip(errors, ["JSON", "web page", "no source", "no such file", "too loud"], strict=True):
        assert reason in error["error"]
    first, span = records("out/metas.jsonl")
    assert list(first.items())[:5] == list((lines[0] | {"duration": 2.1}).items())  # a rounded duration cuts nothing
    assert (span["id"], span["offset"], span["duration"]) == ("6", 0.4, 0.8)
    whole, dataset = run("media/3.wav", plugin("Level")), inspector.open_dataset("out")
    np.testing.assert_array_equal(dataset[0].tracks["semantic"].values, whole)
    np.testing.assert_array_equal(dataset[1].tracks["semantic"].values, whole[10:30])
    assert dataset[1].open_source().duration == 0.8


@pytest.mark.parametrize("flag", ["--id-field", "--offset-field", "--duration-field"])
def test_a_named_field_that_no_record_has_is_refused(cli, media, flag):
    listing = manifest("m.jsonl", ["{broken", {"path": "media/2.wav"}, {"path": "media/2.wav", "At": 0.1}])
    result = cli("extract", listing, "-m", "mel-codec", flag, "ta", "-o", "out")
    assert result.returncode == 2 and "no record has the field 'ta'" in result.stderr and not Path("out").exists()
    assert len(list_inputs(listing, LayoutOptions(**{flag[2:].replace("-", "_"): "at"}), UNWATCHED)) == 3


@pytest.mark.parametrize(("offset_field", "warning"), [(None, "whole files are encoded"), ("start", "its file's end")])
def test_segments_that_would_not_be_cut_are_warned_of(cli, media, caplog, offset_field, warning):
    listing = manifest("m.jsonl", [{"path": "media/2.wav", "start": 0.05}])
    flags = ["--offset-field", offset_field] if offset_field else []
    assert cli("extract", listing, "-m", "mel-codec", *flags, "-o", "out").returncode == 0
    assert warning in caplog.text


def test_a_record_loses_no_value_and_no_sound_in_silence(cli, media):
    lines = [
        {"copy": "media/0.wav", "s3_filepath": "s3://team/0.wav", "offset": 0.1, "duration": 0.4},
        {"copy": "media/0.wav", "offset": 0.1, "duration": 5},
        {"copy": "media/0.wav", "duration": 0.4},
        {"copy": "media/0.wav", "offset": "NA", "duration": 0.4},
    ]
    cli("extract", manifest("m.jsonl", lines), "-m", "mel-codec", "--source-field", "copy", "-o", "out")
    copied, past_the_end, whole = records("out/metas.jsonl")
    assert copied["manifest_s3_filepath"] == "s3://team/0.wav" and "extract_warnings" not in copied
    assert past_the_end["extract_warnings"] == ["The file holds only 0.40 s of this span of 5 s."]
    assert (whole["offset"], whole["duration"]) == (0, 0.5)
    assert "line 4: has an empty or NaN offset" in Path("out/errors.jsonl").read_text(encoding="utf-8")


def test_without_max_frames_rows_keep_their_length_and_each_track_opens(cli, media, monkeypatch):
    opened, open_clip = [], opening.open_clip
    monkeypatch.setattr(
        opening, "open_clip", lambda file, job, **more: opened.append(file) or open_clip(file, job, **more)
    )
    models = ["-m", "mel-codec", "-m", plugin("Fast"), "-m", plugin("Sides")]

    assert cli("extract", media, *models, "-o", "out").returncode == 1

    assert len(opened) == len(set(opened)) == 8
    assert pq.read_table("out/data.parquet")["id"].to_pylist() == list("0123456")
    for layout, model, track, rate in [
        ("out", "mel-codec", "tokens", 25),
        ("out/Fast_tokens.layout.json", plugin("Fast"), "tokens", 50),
        ("out/Sides_embeddings.layout.json", plugin("Sides"), "embeddings", 25),
    ]:
        dataset = inspector.open_dataset(layout)
        assert [row.fields["duration"] for row in dataset] == list(SECONDS) and not dataset.warnings
        for row in dataset:
            np.testing.assert_array_equal(row.codes.values, run(f"media/{row.id}.wav", model, track))
            assert row.codes.rate == rate and not row.warnings


def test_embeddings_beside_a_memmap_are_cut_at_the_same_times(cli, media):
    tracks = ["--track", "mel-codec.tokens", "--track", "mel-codec.embeddings"]
    cli("extract", "media/3.wav", "-m", "mel-codec", *tracks, "--max-frames", 20, "-o", "out")
    for layout, track in {"out": "tokens", "out/mel_codec_embeddings.layout.json": "embeddings"}.items():
        rows = list(inspector.open_dataset(layout))
        assert [(row.frames, row.fields["offset"]) for row in rows] == [(20, 0), (20, 0.8), (13, 1.6)]
        np.testing.assert_array_equal(
            np.vstack([it.codes.values for it in rows]), run("media/3.wav", "mel-codec", track)
        )


@pytest.mark.slow
def test_a_video_gives_its_pictures_or_just_its_sound(cli):
    model = f"pe-av={GOLDEN / 'pe-av'}"
    shutil.copytree(GOLDEN / "pe-av", "media", ignore=shutil.ignore_patterns("phone*"))

    assert cli("extract", "media", "-m", model, "--track", "pe-av.joint", "-o", "out").returncode == 1

    assert "silent.webm: gave nothing for pe-av.joint" in records("out/errors.jsonl")[0]["error"]
    (row,), wanted = pq.read_table("out/data.parquet").to_pylist(), inspector.run("media/clip.mp4", model)
    np.testing.assert_allclose(row["pe_av_joint"], wanted.tracks["joint"].values, atol=1e-5)
    assert row["pe_av_joint_times"] == wanted.tracks["joint"].times.tolist()
    cli("extract", VIDEO, "-m", "mel-codec", "-o", "sound")
    np.testing.assert_array_equal(inspector.open_dataset("sound")[0].codes.values, run(VIDEO, "mel-codec"))


@pytest.mark.parametrize("flags", [["--max-frames", 30], []])
def test_workers_and_shards_change_no_row(cli, media, flags):
    command = ["extract", media, "-m", "mel-codec", *flags, "-o"]
    cli(*command, "joined", "--workers", 1, "--shard-size", 99)
    cli(*command, "kept", "--workers", 3, "--shard-size", 1, "--keep-shards")
    assert len(list(Path("kept/shards").iterdir())) == 16 and not list(Path("kept").glob("data.*"))
    joined, kept = (
        [(row.fields, row.codes.values.tolist()) for row in inspector.open_dataset(it)] for it in ("joined", "kept")
    )
    assert joined == kept and len(kept) >= len(SECONDS)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["-m", plugin("Fast"), "-m", "mel-codec"], "Fast.tokens at 50 Hz, mel-codec.tokens at 25 Hz"),
        (["-m", "mel-codec", "--dtype", "uint8"], "2,048 ids, too many for uint8"),
        (["-m", "mel-codec", "--pad", 0], "pad 0 is a real id"),
        (["-m", "mel-codec", "--pad", -1, "--dtype", "uint16"], "pad -1 does not fit"),
        (["-m", "mel-codec", "--track", "mel-codec.states"], "Choose from tokens, embeddings"),
        (["-m", "mel-codec", "--track", "tokens"], "names no model"),
        (["-m", f"dac={GOLDEN}/dac-mono", "-m", "dac"], "given twice"),
    ],
)
def test_what_cannot_be_stored_is_refused_before_anything_is_written(cli, media, flags, reason):
    result = cli("extract", media, *flags, "--max-frames", 50, "-o", "out")
    assert result.returncode == 2 and reason in result.stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("scale", "reason", "fix", "id_"),
    [(4096, "is the pad", ["--pad", 9999], 2048), (2**18, "does not fit in uint16", ["--dtype", "int32"], 2**17)],
)
def test_ids_of_an_unknown_vocabulary_are_checked_before_they_are_narrowed(cli, scale, reason, fix, id_):
    steady("media/a.wav", 0.5)
    command = ["extract", "media", "-m", plugin("Undeclared"), "--set", f"Undeclared.scale={scale}", "-o", "out"]
    result = cli(*command, "--max-frames", 50)
    assert result.returncode == 2 and f"the id {id_}, which {reason}" in result.stderr
    assert cli(*command, "--max-frames", 50, *fix).returncode == 0
    assert inspector.open_dataset("out")[0].codes.values.tolist() == [[id_]] * 10


def test_the_pad_may_be_a_semantic_id_and_a_short_semantic_column_is_filled(cli):
    steady("media/a.wav", 0.5, seconds=0.41)
    cli("extract", "media", "-m", plugin("Level"), "-m", "mel-codec", "--max-frames", 12, "-o", "out")
    assert np.fromfile("out/data.bin", np.uint16)[::13].tolist() == [2048] * 11 + [5000]


def test_a_codec_is_named_only_if_its_name_loads_the_same_weights(cli):
    weights = GOLDEN / "dac-stereo/weights.pth"
    steady("media/a.wav", 0.1)
    result = cli("extract", "media", "-m", f"dac={weights}", "-o", "own")
    assert inspector.open_dataset("own").codec is None and "give --codec" in result.stderr
    Path("inspector.toml").write_text(f'[models.ours]\nmodel = "dac"\ncheckpoint = "{weights}"')
    cli("extract", "media", "-m", "ours", "-o", "named")
    assert inspector.open_dataset("named").codec == "ours"


def test_a_file_that_ends_early_is_kept_and_one_with_another_suffix_left_out_but_neither_in_silence(cli, caplog):
    wav("media/take.001", noise(999))
    file = Path(wav("media/cut.wav", noise(32000)))
    file.write_bytes(file.read_bytes()[:64000])
    result = cli("extract", "media", "-m", "mel-codec", "-o", "out")
    assert result.returncode == 0 and "1 file had a flaw" in result.stderr
    assert "Left out 1 file not named as audio or video: 'take.001'" in caplog.text
    assert "ends early" in records("out/metas.jsonl")[0]["extract_warnings"][0]


def test_centroids_make_any_embedding_model_a_tokenizer(cli):
    for number, level in enumerate((0.1, 0.5, 0.11, -0.3, 0.51)):
        wav(f"media/{number}.wav", np.full(48000, level, np.float32), 48000)
    fit = ["kmeans", "media", "-m", plugin("Sides"), "--frames", 50, "-o"]

    result = cli(*fit, "k.npy", "-k", 3)

    assert result.returncode == 0 and "from 50 frames of 5 files" in result.stdout
    np.testing.assert_allclose(np.sort(np.load("k.npy")[:, 0]), [-0.3, 0.105, 0.505], atol=0.004)
    models = ["-m", plugin("Sides"), "--set", "Sides.centroids=k.npy", "-m", "mel-codec"]
    assert cli("extract", "media", *models, "--max-frames", 25, "-o", "out").returncode == 0
    a, b, c, d, e = (np.unique(row.tracks["semantic"].values).item() for row in inspector.open_dataset("out"))
    assert (a, b) == (c, e) and len({a, b, d}) == 3
    assert "nothing is overwritten" in cli(*fit, "k.npy").stderr
    assert "5 different frames, too few for 9" in cli(*fit, "more.npy", "-k", 9).stderr
    assert not Path("more.npy").exists()


def test_centroids_never_displace_a_codec_s_own_tokens(cli):
    cli("kmeans", SPEECH, "-m", "mel-codec", "-k", 8, "-o", "k.npy")
    tracks = inspector.run(SPEECH, "mel-codec", options={"centroids": "k.npy"}).tracks
    distances = np.linalg.norm(tracks["embeddings"].values[:, None] - np.load("k.npy"), axis=2)
    np.testing.assert_array_equal(tracks["kmeans_tokens"].values[:, 0], distances.argmin(axis=1))
    np.testing.assert_array_equal(tracks["tokens"].values, run(SPEECH, "mel-codec"))
