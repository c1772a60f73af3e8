import json
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import wavfile

import inspector
from benchmarks.audit_faults import plant_scan_faults, shifted, write
from benchmarks.store_writers import STORES
from inspector.audit.findings import CHECKS, Finding
from inspector.audit.results import save
from inspector.curate import cleaning, copying
from inspector.curate.drops import rows_with_errors
from inspector.datasets.review.review import Review
from inspector.errors import Cancelled, InspectorError
from inspector.jobs import UNWATCHED, Job
from inspector.models.runtime.runner import Runner
from tests.audit.test_scan import audited, opened, random_store

STRAY = {"duration": 1.234}


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def kept_rows(folder, count):
    return sorted(set(range(count)) - {line["row"] for line in lines(Path(folder, "dropped.jsonl"))})


@pytest.mark.parametrize("seed", range(6))
def test_kept_rows_have_their_true_records_and_a_new_audit_finds_no_error(tmp_path, cli, seed):
    rng = np.random.default_rng(seed)
    rows, records = random_store(600, seed=seed)
    truth = plant_scan_faults(rows, records, rng)
    changes = {int(first + rng.integers(100)): int(rng.choice([-3, -1, 1, 2])) for first in (50, 250, 450)}
    write(tmp_path / "a", rows, shifted(records, changes, STRAY)[0], codebook_size=2048)
    assert cli("clean", tmp_path / "a", "-o", tmp_path / "b").returncode == 0

    kept = kept_rows(tmp_path / "b", 600)
    assert (tmp_path / "b/data.bin").read_bytes() == rows[kept].tobytes()
    assert lines(tmp_path / "b/metas.jsonl") == [records[row] for row in kept]
    faulty = set().union(*(each for kind, each in truth.items() if kind != "stuck"))
    assert all(min(abs(row - edge) for edge in changes) <= 5 for row in set(range(600)) - faulty - set(kept))
    assert audited(tmp_path / "b").errors == 0
    assert (tmp_path / "a/data.bin").read_bytes() == rows.tobytes()


def test_rows_that_fit_both_sides_of_a_shift_are_dropped(tmp_path):
    rows, records = random_store(200)
    for row in range(99, 104):
        rows[row], records[row]["duration"] = rows[98], records[98]["duration"]
        rows[row, 0, 1] = row
    write(tmp_path / "a", rows, records[:100] + records[101:])
    inspector.clean(tmp_path / "a", tmp_path / "b")
    assert set(range(200)) - set(kept_rows(tmp_path / "b", 200)) == set(range(98, 104))


def test_more_shifts_than_the_audit_lists_are_mended(tmp_path):
    rows, records = random_store(3000)
    write(tmp_path / "a", rows, shifted(records, dict.fromkeys(range(40, 2960, 50), -1), STRAY)[0])
    assert inspector.clean(tmp_path / "a", tmp_path / "b")["kept"] > 2900
    assert lines(tmp_path / "b/metas.jsonl") == [records[row] for row in kept_rows(tmp_path / "b", 3000)]


def test_the_filter_asks_about_true_records_and_verdicts_and_kinds_count(tmp_path):
    rows, records = random_store(100)
    rows[10], rows[20], records[20]["duration"] = 0, rows[2], records[2]["duration"]
    path = write(tmp_path / "a", rows, records[:51] + records[52:])
    Review(opened(path)).judge(4, "bad", "someone")
    inspector.clean(path, tmp_path / "b", where="dataset=a", keep="zeros")
    assert kept_rows(tmp_path / "b", 100) == [row for row in range(0, 100, 2) if row not in (4, 20)]
    reasons = {line["row"]: line["reason"] for line in lines(tmp_path / "b/dropped.jsonl")}
    assert [reasons[row] for row in (4, 20, 51, 53)] == ["bad", "duplicate", "orphan", "where"]
    assert rows_with_errors(opened(path), UNWATCHED) == [4, 10, 20, *range(51, 100)]


def test_a_later_plain_audit_does_not_bring_leaks_back(tmp_path, cli):
    rows, records = random_store(60)
    write(tmp_path / "train", rows[:50], records[:50])
    write(tmp_path / "val", rows[47:], records[47:])
    cli("audit", tmp_path / "train", "--against", tmp_path / "val")
    assert cli("audit", tmp_path / "train").returncode == 0
    inspector.clean(tmp_path / "train", tmp_path / "clean")
    assert kept_rows(tmp_path / "clean", 50) == list(range(47))


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl"])
def test_arrays_that_are_left_behind_are_named(tmp_path, cli, name):
    codes = np.random.default_rng(0).integers(1024, size=(20, 30, 4)).tolist()
    rows = [{"codes": each, "speaker_embedding": [0.5, 0.25]} for each in codes]
    pq.write_table(pa.Table.from_pylist(rows), "a.parquet")
    Path("a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert "and not speaker_embedding" in cli("clean", tmp_path / name, "-o", tmp_path / "b").stderr


def test_refusals_write_nothing(tmp_path, cli):
    rows, records = random_store()
    path, out = write(tmp_path / "a", rows, records), tmp_path / "b"
    assert "Would keep 60 of 60" in cli("clean", path, "-o", out, "--dry-run").stdout
    assert "is not empty" in cli("clean", path, "-o", path).stderr
    assert "is no kind" in cli("clean", path, "-o", out, "--keep", "zero").stderr
    assert "every row would be dropped" in cli("clean", path, "-o", out, "--where", "dataset=c").stderr
    write(tmp_path / "a", rows, [{"id": each["id"]} for each in records[1:]])
    assert "out of date" in cli("clean", path, "-o", out).stderr
    audited(path)
    assert "could not tell where" in cli("clean", path, "-o", out).stderr
    assert not out.exists()


def test_scores_of_a_shifted_store_are_refused_with_a_way_out(tmp_path, cli):
    rows, records = random_store()
    wavfile.write(source := tmp_path / "noise.wav", 8000, np.random.default_rng(0).integers(999, size=8000, dtype="i2"))
    path = write(tmp_path / "a", rows, [each | {"s3_filepath": str(source)} for each in records[:30] + records[31:]])
    inspector.score(path, where="row<2")
    assert "score the clean store" in cli("clean", path, "--dry-run", "--where", "silence<0.5").stderr
    assert "is no field" in cli("clean", path, "--dry-run", "--where", "silense<0.5").stderr


def test_a_download_in_the_output_folder_is_not_removed(tmp_path, cli):
    path = write(tmp_path / "a", *random_store())
    (tmp_path / "b").mkdir()
    (tmp_path / "b/download.partial").write_text("mine")
    assert "is not empty" in cli("clean", path, "-o", tmp_path / "b").stderr
    assert (tmp_path / "b/download.partial").read_text() == "mine"


@pytest.mark.parametrize(
    ("later", "is_dropped"),
    [
        ({"rows_listened": 5, "rows_reencoded": 5}, True),
        ({"rows_reencoded": None}, True),
        ({"rows_listened": 5, "codec": "another"}, False),
        ({}, False),
    ],
)
def test_what_was_heard_stands_until_as_much_is_heard_again(tmp_path, later, is_dropped):
    rows, records = random_store()
    rows[3] = 0
    path = write(tmp_path / "a", rows, records)
    full = audited(path).model_copy(update={"rows_listened": 59, "rows_reencoded": 59, "codec": "mimi"})
    misheard = Finding(kind="mismatch", severity="error", rows=[(9, 9)], message="")
    for hours, changes in ((1, {"findings": [*full.findings, misheard]}), (2, later)):
        save(full.model_copy(update=changes | {"finished": full.finished + timedelta(hours=hours)}), opened(path))
    summary = inspector.clean(path, tmp_path / "b")
    assert summary["dropped"] == ({"mismatch": 1, "zeros": 1} if is_dropped else {"zeros": 1})
    assert any("--listen all" in each for each in summary["warnings"]) == ("codec" in later)


@pytest.mark.parametrize("kind", ["memmap", "npy"])
def test_a_run_that_is_cut_short_looks_unfinished_and_resumes(tmp_path, monkeypatch, kind):
    rows, records = random_store()
    rows[7] = 0
    path, out = write(tmp_path / "a", rows, records), str(tmp_path / "b")
    if kind == "npy":
        np.save(path := tmp_path / "a/data.npy", rows.transpose(0, 2, 1))
    monkeypatch.setattr(copying, "SHARD_BYTES", 10 * rows[0].nbytes)
    monkeypatch.setattr(copying, "SHARD_ROWS", 10)
    shares = []

    def stop_halfway(doing, done):
        if doing == "Copying rows" and done >= 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        cleaning.clean(opened(path), out, "", (), Runner(), Job(stop_halfway))
    with pytest.raises(InspectorError, match="not finished"):
        opened(out)
    with pytest.raises(InspectorError, match="begun with other rows"):
        inspector.clean(path, out, where="dataset=a")
    watching = Job(lambda doing, done: doing == "Copying rows" and shares.append(done))
    summary = cleaning.clean(opened(path), out, "", (), Runner(), watching)
    assert min(shares) == 0.5
    assert any("Parquet" in each for each in summary["warnings"]) == (kind == "npy")
    before, after = opened(path), opened(out)
    assert len(after) == 59
    for new, old in enumerate(kept_rows(out, 60)):
        assert np.array_equal(after.store.read(new), before.store.read(old))
        assert np.array_equal(after.frames(new), before.frames(old))
        assert after[new].id == f"clip-{old}"


@pytest.mark.slow
def test_the_demo_is_clean_by_ear_and_still_finds_its_sources(tmp_path, cli):
    (misheard,) = [each for each in inspector.audit("demo-faults", listen="all") if each["kind"] == "mismatch"]
    audited("demo-faults")  # a later scan does not undo what was heard
    assert cli("clean", "demo-faults", "-o", tmp_path / "b").returncode == 0
    dropped = {line["row"] for line in lines(tmp_path / "b/dropped.jsonl") if line["reason"] == "mismatch"}
    assert dropped == {row for first, last in misheard["rows"] for row in range(first, last + 1)}
    result = json.loads(cli("audit", tmp_path / "b", "--listen", 4, "--json").stdout)
    assert [each for each in result["findings"] if each["severity"] == "error"] == []
    assert result["rows_listened"] == 4


@pytest.mark.slow
@pytest.mark.parametrize("name", STORES)
def test_every_kind_of_store_keeps_its_codes(tmp_path, name):
    STORES[name].make(tmp_path / "a", 400_000)
    before = opened(tmp_path / "a")
    inspector.clean(before, tmp_path / "b", where="row>0 row<9", keep=list(CHECKS))
    after = opened(tmp_path / "b")
    assert len(after) == min(8, len(before) - 1)
    for row in range(len(after)):
        assert np.array_equal(after.frames(row), before.frames(row + 1))
        assert after[row].id == before[row + 1].id


@pytest.mark.slow
def test_generations_keep_their_text_and_their_preset(tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        [5, 128257, *(rng.integers(4096, size=(9, 7)) + 128266 + 4096 * np.arange(7)).ravel().tolist(), 128258]
        for _ in range(5)
    ]
    del rows[2][20]
    Path("said.jsonl").write_text(
        "".join(json.dumps({"id": at, "input_ids": row}) + "\n" for at, row in enumerate(rows))
    )
    assert inspector.clean("said.jsonl", "b", preset="orpheus")["dropped"] == {"slip": 1}
    after = opened("b")
    assert [after.store.read(row).tolist() for row in range(len(after))] == rows[:2] + rows[3:]
    assert [row.frames for row in after] == [36] * 4
    assert inspector.diff("said.jsonl", "b", preset="orpheus")["same"] == 4


@pytest.mark.slow
def test_it_writes_to_s3(tmp_path, s3):
    rows, records = random_store()
    rows[0] = 0
    inspector.clean(write(tmp_path / "a", rows, records), "s3://team/cleaned")
    assert s3.cat("team/cleaned/data.bin") == rows[1:].tobytes()
    assert opened("s3://team/cleaned")[0].id == "clip-1"
