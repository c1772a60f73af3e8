import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import inspector
from inspector import InspectorError, open_dataset
from inspector.datasets.metadata.formats import lines as text_lines
from inspector.settings import ASSETS
from tests.builders import PAD, noise, random_rows, store, wav

LENGTHS = [50, 61, 72, 83, 94]
RECORDS = [{"id": f"é{index}", "s3_filepath": None} for index in range(5)]


def test_only_trailing_pad_frames_are_trimmed():
    rows = random_rows(LENGTHS)
    rows[0, 49, 0] = PAD  # a real semantic id
    rows[1, 20:30, 1:] = PAD  # a hole
    rows[2, 71, 5:] = PAD  # a ragged last frame
    dataset = open_dataset(store(".", rows, RECORDS))
    for row, stored, length in zip(dataset, rows, LENGTHS, strict=True):
        np.testing.assert_array_equal(row.tracks["semantic"].values, stored[:length, :1])
        np.testing.assert_array_equal(row.tracks["acoustic"].values, stored[:length, 1:])
    assert "out of range" not in " ".join(dataset[0].warnings)
    assert "120 ids out of range (frame 20, codebook 0 holds 2048" in dataset[1].warnings[0]


def test_each_bad_row_says_what_is_wrong_and_the_rest_are_fine():
    rows = random_rows([0, 6016, 72, 83, 94, 30, 40, 50])
    rows[1], rows[2, :72] = 0, rows[2, 0]
    rows[3, 7, 4] = 3000
    source = {"s3_filepath": "a.wav"}
    records = [source] * 4 + [{"s3_filepath": None}, source | {"offset": "soon"}, source]
    first_warnings = [" ".join(row.warnings) for row in open_dataset(store(".", rows, records))]
    expected = ["is empty", "never written", "silent", "frame 7, codebook 3 holds 3000", "line 5: names no source"]
    for warning, part in zip(first_warnings, [*expected, 'offset "soon"', "", "has no record"], strict=True):
        assert part in warning and bool(part) == bool(warning)


def test_a_malformed_line_keeps_its_place_and_a_blank_one_has_none():
    dataset = open_dataset(store(".", random_rows(LENGTHS), [RECORDS[0], "", '{"id": "cut', "  ", "[1]", *RECORDS[3:]]))
    assert [row.id for row in dataset] == ["é0", None, None, "é3", "é4"]
    assert "line 3: is not valid JSON" in dataset[1].warnings[0]
    assert "line 5: is not a JSON object" in dataset[2].warnings[0]
    assert dataset.warnings == (
        f"{dataset.metadata.name}: malformed lines 3, 5. Each keeps its place, so no row is shifted.",
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\n\r\n"])
def test_metadata_as_people_save_it(encoding, newline, monkeypatch):
    monkeypatch.setattr(text_lines, "BLOCK_BYTES", (20, 50))
    path = store(".", random_rows(LENGTHS))
    lines = [json.dumps({"ID": f"é\u2028{index}"}, ensure_ascii=False) for index in range(5)]
    Path("metas_val.jsonl").write_bytes(newline.join(lines).encode(encoding))
    dataset = open_dataset(path)
    assert ([row.id for row in dataset], dataset.warnings) == ([f"é\u2028{index}" for index in range(5)], ())


def test_metadata_is_found_by_its_split_and_never_guessed():
    rows = random_rows(LENGTHS)
    val, train = store(".", rows), store(".", rows, RECORDS, split="train")
    assert open_dataset(train).metadata.name == "metas_train.jsonl"
    assert open_dataset(val).metadata is None
    for name in ("val_a.jsonl", "val_b.jsonl"):
        Path(name).write_text("{}\n" * 5)
    assert "several metadata files fit (val_a.jsonl, val_b.jsonl)" in open_dataset(val).warnings[0]
    assert open_dataset(val, meta="val_b.jsonl").warnings == ()
    with pytest.raises(InspectorError, match="several stores"):
        open_dataset(".")


def test_another_shards_metadata_is_never_taken_and_a_loose_match_is_said():
    path = store(".", random_rows(LENGTHS), split="val_0")
    Path("metas_val_1.jsonl").write_text("{}\n" * 5)
    assert open_dataset(path).metadata is None
    Path("clips.jsonl").write_text("{}\n" * 5)
    assert "clips.jsonl: was taken as the only metadata" in open_dataset(path).warnings[0]


def test_a_source_is_relative_to_the_metadata_and_cut_to_the_row():
    samples = noise(16000 * 8)
    wav("meta/audio/a.wav", samples)
    records = [
        {"clip": "audio/a.wav", "from": 1.5, "duration": "2"},
        {"clip": "audio/a.wav"},
        {"clip": "audio/a.wav", "from": 9},
    ]
    store("meta", random_rows([1]), records)
    path = store("codes", random_rows(LENGTHS, 100))
    dataset = open_dataset(path, meta="meta/metas_val.jsonl", source_field="clip", offset_field="from")
    np.testing.assert_array_equal(dataset[0].open_source().audio.read(), samples[:, 24000:56000])
    assert dataset[1].open_source().audio.duration == 4  # all that 100 frames can hold
    assert "The source lasts 8.0 s" in dataset[1].open_source().warnings[0]
    with pytest.raises(InspectorError, match=r"ends at 8\.00 s"):
        dataset[2].open_source()


def test_version_1_of_the_layout_file_opens_by_any_of_its_paths():
    store("set", random_rows(LENGTHS), RECORDS)
    layout = {
        "inspector_layout": 1,
        "store": "data_val.bin",
        "frame_rate": 12.5,
        "codec": "mel-codec",
        "codec_version": 1,
    }
    Path("set/layout.json").write_text(json.dumps(layout))
    for path in ("set", "set/layout.json", "set/data_val.bin"):
        dataset = open_dataset(path)
        assert (dataset.codec, dataset[0].duration, dataset[0].id) == ("mel-codec", 4, "é0")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"inspector_layout": 2}, "format version 2"),
        ({"codec": "run_me.py:Codec"}, "may not"),
        ({"codec": "mel-codec", "codec_version": 7}, "version 7 of mel-codec"),
        ({"columns": 0}, "columns"),
    ],
)
def test_a_bad_layout_file_is_refused(change, reason):
    store(".", random_rows(LENGTHS))
    Path("layout.json").write_text(json.dumps({"inspector_layout": 1, "store": "data_val.bin"} | change))
    with pytest.raises(InspectorError, match=rf"layout\.json: .*{reason}"):
        open_dataset(".")


def test_other_files_are_not_taken_for_stores():
    wav("a.wav", noise(1000))
    Path("empty.bin").touch()
    for path, reason in [("a.wav", "a WAV file"), ("empty.bin", "empty"), ("none.bin", "no such file")]:
        with pytest.raises(InspectorError, match=reason):
            open_dataset(path)


def test_an_open_dataset_outlives_the_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("INSPECTOR_CACHE", str(tmp_path / "cache"))
    demo = open_dataset("demo")
    before = demo[40].frames, demo.lengths().tolist(), demo.fields().numbers("duration").tolist()
    shutil.rmtree("cache")
    assert (demo[40].frames, demo.lengths().tolist(), demo.fields().numbers("duration").tolist()) == before
    assert not demo.is_stale


def test_the_demo_has_the_reference_layout_and_belongs_to_its_sources():
    demo = open_dataset("demo")
    assert (demo.layout.max_frames, demo.layout.columns, demo.layout.pad, demo.warnings) == (6016, 13, PAD, ())
    assert len(demo) >= 40 and {row.fields["dataset"] for row in demo} == {"speech", "music", "sounds"}
    for row in demo:
        assert row.duration == pytest.approx(min(row.fields["duration"], 240.64), abs=0.041)
    # The stored codes were made with bitstream version 1, so this also fails if the bitstream changes.
    again = inspector.run(demo[3].open_source(), "mel-codec").tracks["tokens"]
    assert (again.values == demo[3].codes.values).mean() > 0.97
    assert sum(file.stat().st_size for file in ASSETS.rglob("*")) < 5e6
