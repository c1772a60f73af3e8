"""Datasets with no codes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import inspector
from inspector import InspectorError
from inspector.datasets.review.review import Review
from inspector.datasets.search.selection import select
from tests.builders import tone, wav


def manifest(records, name="manifest.jsonl"):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


@pytest.fixture
def clips():
    return [wav(f"set/wavs/{name}.wav", tone(200 * (at + 1), 0.5 * (at + 1))) for at, name in enumerate("abc")]


def test_a_manifest_opens_and_says_what_it_is(clips, cli):
    name = manifest([{"id": f"r{at}", "path": clip, "channel_ids": [0, 1, 2, 3]} for at, clip in enumerate(clips)])
    dataset = inspector.open_dataset(name, codec="mimi")
    rows = [(row.id, row.tracks, row.frames, row.duration) for row in dataset]
    assert rows == [("r0", {}, 0, 0.5), ("r1", {}, 0, 1), ("r2", {}, 0, 1.5)]
    assert dataset.warnings == ()
    assert list(select(dataset, "length>0.7 sort:-length", Review(dataset)).rows) == [2, 1]
    with pytest.raises(InspectorError, match="has no codes"):
        select(dataset, "frames>1", Review(dataset))
    about = inspector.info(name)
    assert (about["kind"], about["rows"], about["columns"], about["basis"]) == ("dataset", 3, None, {})
    assert "3 rows, a manifest, with no codes" in cli("info", name).stdout
    refused = cli("decode", name, "-o", "out")
    assert refused.returncode == 2 and "no codes to decode" in refused.stderr and "inspector extract" in refused.stderr
    with pytest.raises(InspectorError, match="no codes to decode"):
        inspector.decode(dataset[0], "mel-codec")


def test_a_folder_lists_every_file_with_what_its_metadata_says(clips):
    Path("set/metadata.csv").write_text("file_name,text\nwavs/c.wav,three\nwavs/a.wav,one\nwavs/gone.wav,four\n")
    dataset = inspector.open_dataset("set")
    rows = [(row.id, row.fields.get("text"), row.open_source().duration) for row in dataset]
    assert rows == [("wavs/a", "one", 0.5), ("wavs/b", None, 1), ("wavs/c", "three", 1.5)]
    assert "1 of its records name no file here" in dataset.warnings[0]
    assert len(inspector.open_dataset("set/metadata.csv")) == 3


def test_a_kaldi_folder_opens_by_its_list(clips):
    Path("data").mkdir()
    Path("data/wav.scp").write_text(f"talk {Path(clips[2]).absolute()}\n")
    Path("data/segments").write_text("u1 talk 0 0.5\nu2 talk 0.5 1.5\n")
    assert [(row.id, row.open_source().duration) for row in inspector.open_dataset("data")] == [("u1", 0.5), ("u2", 1)]


def test_codes_beside_audio_still_open_as_a_store(clips):
    manifest([{"key": "a", "code": [1, 2], "path": clips[0]}], "short.jsonl")
    assert inspector.open_dataset("short.jsonl")[0].frames == 2
    for part in (1, 2):
        manifest([{"key": "a", "code": [1, 2, 3, 4, 5]}], f"set/part_{part}_of_2")
    assert [row.frames for row in inspector.open_dataset("set")] == [5, 5]
    np.save("set/wavs/a.npy", np.arange(7))
    assert inspector.open_dataset("set/wavs")[0].frames == 7


def test_a_table_with_no_sources_names_the_flag(clips):
    name = manifest([{"id": "a", "where": clips[0]}])
    with pytest.raises(InspectorError, match="--source-field"):
        inspector.open_dataset(name)
    assert inspector.open_dataset(name, source_field="where")[0].duration == 0.5


def test_a_verdict_follows_its_clip_and_passes_to_no_other(clips):
    review = Review(inspector.open_dataset("set"))
    review.judge(0, "good", "kim")
    review.judge(1, "bad", "kim")
    Path(clips[0]).unlink()
    review = Review(inspector.open_dataset("set"))
    assert review.verdicts() == {0: "bad"}
    assert [entry.id for entry in review.orphans] == ["wavs/a"]


def test_the_audit_finds_each_fault_of_a_manifest(clips, cli):
    a, b, c = clips
    shutil.copy(a, "copy.wav")
    Path("words.wav").write_text("not sound")
    Path("cut.wav").write_bytes(Path(c).read_bytes()[:9000])
    records = [
        {"id": "0", "path": a, "duration": 0.5},
        {"id": "1", "path": b, "duration": 2.5},
        {"id": "2", "path": "gone.wav"},
        {"id": "3", "path": "words.wav"},
        {"id": "4", "path": "cut.wav"},
        {"id": "5", "path": "copy.wav"},
        {"id": "6", "path": c, "offset": 0.1, "duration": 0.5},
        {"id": "6", "path": c, "offset": 1.2, "duration": 0.8},
        {"id": "8", "path": c, "duration": 1},  # rounded down
        {"id": "9"},
    ]
    done = cli("audit", manifest(records), "--json", "--report", "report.html")
    found = {each["kind"]: each["rows"] for each in json.loads(done.stdout)["findings"]}
    assert done.returncode == 1
    assert found == {
        "duration": [[1, 1], [7, 7]],
        "source-missing": [[2, 4], [9, 9]],
        "duplicate": [[0, 0], [5, 5]],
        "metadata": [[6, 7]],
    }
    page = Path("report.html").read_text(encoding="utf-8")
    assert "<audio" in page and "Decoded row" not in page


def test_a_clean_folder_passes_only_the_checks_that_ran_and_a_leak_is_found(clips, cli):
    done = cli("audit", "set", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["checks_passed"]) == (0, ["duplicate", "metadata", "source-missing"])
    assert result["statistics"]["hours"] == pytest.approx(3 / 3600)
    leaked = json.loads(cli("audit", "set", "--json", "--against", manifest([{"path": clips[1]}])).stdout)
    assert [(each["kind"], each["rows"]) for each in leaked["findings"]] == [("duplicate", [[1, 1]])]
