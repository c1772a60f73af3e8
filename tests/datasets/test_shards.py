"""Audio inside containers. The real writers made the files in shards/: see write_shards.py."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import inspector
from inspector import InspectorError
from inspector.jobs import UNWATCHED
from inspector.media.spans import open_span
from inspector.settings import LayoutOptions, Settings
from inspector.storage.cache import cache_root
from inspector.storage.containers import parquet
from inspector.storage.containers.members import open_file
from inspector.storage.files import File
from inspector.ui.workspace import Workspace
from tests.builders import encode, noise, strongest_hertz, tone, wav
from tests.storage.test_containers import write_tar

SHARDS = Path(__file__).with_name("shards")
CASES = SHARDS.with_name("cases")
TEXTS = ["one", "two", "three", "four"]


def hertz(row):
    audio = row.open_source().audio
    return round(strongest_hertz(audio.read()[0], audio.sample_rate), -2)


def sound(frequency, seconds=0.2):
    return Path(wav("scratch.wav", tone(frequency, seconds))).read_bytes()


@pytest.mark.parametrize(
    ("name", "clips"),
    [
        *((name, range(4)) for name in ("hub", "hub/data", "saved", "cosyvoice", "cosyvoice/data.list")),
        *((name, range(4)) for name in ("webdataset", "shar")),
        ("hub/data/train-00001-of-00002.parquet", [2, 3]),
        ("saved/train", [1, 2, 3]),
        ("saved/dev", [0]),
        ("saved/train/data-00001-of-00002.arrow", [3]),
        ("cosyvoice/parquet_000000001.tar", [2, 3]),
        ("webdataset/EN-000001.tar", [2, 3]),
        ("shar/cuts.000001.jsonl.gz", [2, 3]),
        ("shar/recording.000000.tar", [0, 1]),
    ],
)
def test_each_row_has_its_own_audio_and_text(name, clips):
    dataset = inspector.open_dataset(SHARDS / name)
    assert [(row.fields["text"], hertz(row)) for row in dataset] == [(TEXTS[it], 300 * (it + 1)) for it in clips]
    assert [round(row.open_source().duration, 2) for row in dataset] == [round(0.3 + 0.1 * it, 2) for it in clips]
    assert inspector.info(SHARDS / name)["rows"] == len(clips)


def test_splits_in_one_folder_are_told_apart():
    dataset = inspector.open_dataset(SHARDS / "saved")
    assert [row.fields["split"] for row in dataset] == ["dev", "train", "train", "train"]
    assert "several splits (dev, train)" in dataset.warnings[0]


@pytest.mark.parametrize("name", ["hub", "saved", "cosyvoice/data.list", "webdataset", "shar"])
def test_a_store_that_was_extracted_from_shards_plays_against_them(cli, name):
    assert cli("extract", SHARDS / name, "-m", "mel-codec", "-o", "out").returncode == 0
    rows = [(row.fields["text"], hertz(row), round(row.duration, 1)) for row in inspector.open_dataset("out")]
    assert rows == [("one", 300, 0.3), ("two", 600, 0.4), ("three", 900, 0.5), ("four", 1200, 0.6)]
    assert max(map(len, Path("out/metas.jsonl").read_bytes().splitlines())) < 1000  # no audio went into a record


@pytest.mark.parametrize(
    ("name", "texts"),
    [("parquet-audio-bytes/train.parquet", ["one", "two"]), ("webdataset-tar/shard-000.tar", ["a tone"])],
)
def test_the_cases_are_extracted(cli, name, texts):
    assert cli("extract", CASES / name, "-m", "mel-codec", "-o", "out").returncode == 0
    assert [row.fields["text"] for row in inspector.open_dataset("out") if row.open_source().peak > 0.1] == texts


def test_the_other_commands_take_shards_and_members(cli):
    assert cli("map", SHARDS / "shar", "-m", "mel-codec", "-o", "map.parquet", "--projection", "pca").returncode == 0
    assert pq.read_table("map.parquet")["text"].to_pylist() == TEXTS
    audited = json.loads(cli("audit", SHARDS / "webdataset", "--json").stdout)
    assert audited["checks_passed"] == ["duplicate", "duration", "metadata", "source-missing"]
    member = f"{SHARDS}/shar/recording.000001.tar#member=talk.2.flac"
    assert inspector.info(member)["duration_s"] == 0.5
    assert cli("run", member, "-m", "mel-codec", "-o", "tracks.npz").returncode == 0
    assert cli("extract", member, "-m", "mel-codec", "-o", "one").returncode == 0
    whole = inspector.open_clip(member).audio.read()
    np.testing.assert_array_equal(open_span(member, 0.1, 0.2).audio.read(), whole[:, 800:2400])


def test_a_manifest_may_name_members_and_spans_of_them():
    Path("set").mkdir()
    write_tar("set/a.tar", {"x/a.wav": Path(wav("a.wav", np.hstack([tone(400, 2), tone(800, 2)]))).read_bytes()})
    Path("set/list.jsonl").write_text(json.dumps({"path": "a.tar#member=x/a.wav", "offset": 2.5, "duration": 1}))
    assert hertz(inspector.open_dataset("set/list.jsonl")[0]) == 800


def test_codes_beside_audio_in_one_table_play_against_it():
    rows = {"utt": ["a", "b"], "wav": ["/gone/a.wav"] * 2, "audio_data": [sound(400), sound(800)]}
    pq.write_table(pa.table(rows | {"speech_token": [[1, 2, 3], [4, 5]]}), "parquet_0.tar")
    assert [(row.frames, hertz(row)) for row in inspector.open_dataset("parquet_0.tar")] == [(3, 400), (2, 800)]
    assert [row.frames for row in inspector.open_dataset("parquet_0.tar", codes_field="none")] == [0, 0]


@pytest.mark.parametrize("form", ["parquet", "arrow"])
def test_a_cell_may_hold_bytes_a_path_samples_or_nothing(form):
    wav("beside.wav", tone(500))
    audio = [{"bytes": sound(400), "path": "beside.wav"}, {"bytes": None, "path": "beside.wav"}, None]
    columns = {
        "image": [{"bytes": b"not sound", "path": None}] * 3,
        "audio": audio,
        "clean": [{"array": tone(700, 0.2).ravel().tolist(), "sampling_rate": 16000}] * 3,
    }
    table = pa.table(columns)
    with (pq.ParquetWriter if form == "parquet" else pa.ipc.new_stream)(f"a.{form}", table.schema) as writer:
        writer.write_table(table)
    first, second, third = inspector.open_dataset(f"a.{form}")
    assert (hertz(first), hertz(second), third.source) == (400, 500, None)
    assert hertz(inspector.open_dataset(f"a.{form}", source_field="clean")[2]) == 700


def test_no_clip_of_an_odd_tar_is_lost_or_taken_for_another():
    members = [
        *[("k.wav", sound(300)), ("k.json", b'{"text": "first"}'), ("k.wav", sound(400)), ("k.txt", b"second\n")],
        *[("p.clean.wav", sound(500)), ("p.noisy.wav", sound(600)), ("p.json", b'{"text": "pair"}')],
        *[("bad.wav", sound(700)), ("bad.json", b"{"), ("lost.json", b'{"text": "lost"}')],
    ]
    *rows, lost = inspector.open_dataset(write_tar("a.tar", members))
    assert [(row.id, hertz(row)) for row in rows] == [
        *[("k", 300), ("k", 400), ("p.clean", 500), ("p.noisy", 600), ("bad", 700)]
    ]
    assert [row.fields.get("text") for row in rows] == ["first", "second", "pair", "pair", None]
    assert "bad.json" in rows[4].fields["unreadable"]
    assert lost.source is None and "has no audio for lost" in lost.warnings[0]


def test_a_video_member_keeps_its_pictures_and_leaves_no_copy():
    encode("a.mp4", noise(8000), codec="aac", pictures=[(0, np.full((32, 32, 3), 200, np.uint8))])
    write_tar("a.tar", {"a.mp4": Path("a.mp4").read_bytes()})
    clip = inspector.open_clip("a.tar#member=a.mp4")
    assert next(iter(clip.video.frames(np.array([0]), (32, 32)))).mean() == pytest.approx(200, abs=3)
    copy = clip.video.path
    del clip
    assert copy.is_relative_to(cache_root()) and not copy.exists()


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "none"},
        {"compression": "snappy"},
        {"compression": "zstd", "data_page_version": "2.0", "use_dictionary": False, "write_batch_size": 2},
        {"compression": "gzip", "row_group_size": 3, "write_statistics": False},
        {"compression": "lz4"},
        {"compression": "snappy", "dictionary_pagesize_limit": 1000, "write_batch_size": 2, "data_page_size": 1000},
        {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"},
        {"use_dictionary": False, "column_encoding": "DELTA_LENGTH_BYTE_ARRAY", "compression": "brotli"},
    ],
    ids=str,
)
def test_a_parquet_cell_is_read_exactly_however_it_was_written(options):
    rng = np.random.default_rng(0)
    cells = [b"RIFF" + rng.integers(3, size=size, dtype=np.uint8).tobytes() for size in rng.integers(9000, size=8)]
    cells += [cells[1], None, b"", cells[0][:100], cells[6]]
    pq.write_table(pa.table({"audio": cells}), "a.parquet", **options)
    for row, cell in enumerate(cells):
        if cell is None:
            with pytest.raises(InspectorError, match="is null"):
                open_file(f"a.parquet#row={row}&column=audio")
        else:
            assert open_file(f"a.parquet#row={row}&column=audio").read(0, 1 << 20) == cell


@pytest.mark.parametrize("compression", ["none", pytest.param("snappy", marks=pytest.mark.slow)])
def test_little_more_than_a_cell_is_read_of_a_large_page_and_no_audio_is_cached(compression, monkeypatch):
    monkeypatch.setattr(parquet, "SMALL_PAGE_BYTES", 1000)
    monkeypatch.setenv("INSPECTOR_CACHE", "cache")
    rng = np.random.default_rng(0)
    cells = [
        rng.bytes(30_000) + bytes(9000) + rng.integers(4, size=20_000, dtype=np.uint8).tobytes() for _ in range(40)
    ]
    pq.write_table(pa.table({"audio": cells}), "a.parquet", compression=compression)
    inspector.open_dataset("a.parquet").fields()
    open_file("a.parquet#row=0&column=audio")
    sizes, read = [], File.read
    monkeypatch.setattr(File, "read", lambda file, start, stop: sizes.append(stop - start) or read(file, start, stop))
    monkeypatch.setattr(pq, "ParquetFile", None)
    assert [open_file(f"a.parquet#row={row}&column=audio").read(0, 1 << 20) for row in range(40)] == cells
    assert max(sizes) <= 2 * 65_600
    assert sum(file.stat().st_size for file in Path("cache").rglob("*") if file.is_file()) < 20_000


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("a.tar#member=b.wav", "a.tar#member=b.wav: the tar has no such member"),
        ("a.tar#member=a.wav", "a.tar#member=a.wav: this is text, not audio or video"),
        ("a.tar#row=0&column=audio", "a.tar: is not a whole Parquet file"),
        ("a.parquet#row=1&column=audio", "no such row"),
        ("a.parquet#row=0&column=text", "no such audio column"),
        ("gone.tar#member=a.wav", "gone.tar: no such file"),
    ],
)
def test_a_member_that_cannot_be_read_is_named(location, message):
    write_tar("a.tar", {"a.wav": b"words"})
    pq.write_table(pa.table({"audio": [b"x"], "text": ["x"]}), "a.parquet")
    with pytest.raises(InspectorError, match=message):
        inspector.open_clip(location)


def test_a_compressed_tar_is_refused_with_the_cause(cli):
    shutil.make_archive("a", "gztar", SHARDS / "webdataset")
    for command in (["info"], ["extract", "-m", "mel-codec", "-o", "out"]):
        assert "is a compressed tar" in cli(*command, "a.tar.gz").stderr


def test_a_visitor_reaches_only_containers_under_the_operators_folders():
    shutil.copytree(SHARDS / "shar", "offered/shar")
    shutil.copytree(SHARDS / "webdataset", "private")
    Path("offered/link.tar").symlink_to(Path("private/EN-000000.tar").absolute())
    Path("offered/data.list").write_text("../private/EN-000000.tar\n")
    Path("offered/shar/recording.000001.tar").unlink()
    Path("offered/shar/recording.000001.tar").symlink_to(Path("private/EN-000000.tar").absolute())
    workspace = Workspace(Settings(), media=["offered"], shared=True)
    member = workspace.clip_location("offered/shar/recording.000000.tar#member=talk.1.flac")
    assert next(workspace.inspect(member, None, [], [], UNWATCHED)).duration == 0.4
    for choice in ("private/EN-000000.tar#member=x/../../offered/a", "offered/link.tar#member=EN_0.mp3"):
        with pytest.raises(InspectorError, match="outside the folders"):
            workspace.clip_location(choice)
    assert len(workspace.open_dataset("offered/shar/cuts.000000.jsonl.gz", LayoutOptions(), UNWATCHED)) == 2
    for choice in ("link.tar", "data.list", "shar", "shar/cuts.000001.jsonl.gz"):
        with pytest.raises(InspectorError, match="outside the folders"):
            workspace.open_dataset(f"offered/{choice}", LayoutOptions(), UNWATCHED)


@pytest.mark.slow
def test_shards_on_s3_are_read_in_place(s3, cli):
    s3.put(f"{SHARDS}/", "team/held/", recursive=True)
    for name in ("hub", "saved", "shar"):
        assert [hertz(row) for row in inspector.open_dataset(f"s3://team/held/{name}")] == [300, 600, 900, 1200]
    assert cli("extract", "s3://team/held/webdataset/EN-000001.tar", "-m", "mel-codec", "-o", "out").returncode == 0
    assert [hertz(row) for row in inspector.open_dataset("out")] == [900, 1200]
