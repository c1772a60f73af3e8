import json
import os
import signal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import inspector
from benchmarks.audit_faults import PAD, SCAN_FAULTS, padded, plant_scan_faults, rows_of, write
from inspector.audit.journal import journal_folder, unfinished
from inspector.audit.results import saved
from inspector.audit.rows import kernel, scan
from inspector.audit.rows.aligning import Aligner
from inspector.audit.run import AuditPlan, audit
from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.layout import Layout
from inspector.datasets.stores.locate import locate
from inspector.datasets.stores.packed import Packed
from inspector.errors import Cancelled
from inspector.jobs import UNWATCHED, Job
from inspector.models.runtime.runner import Runner
from inspector.settings import LayoutOptions, Settings
from tests.builders import store
from tests.conftest import ROOT


def random_store(count=60, lengths=(12, 110), frames=128, seed=0):
    """Rows, and their records."""
    rng = np.random.default_rng(seed)
    seconds = rng.uniform(lengths[0] / 25, lengths[1] / 25, count).round(3)
    rows = padded([rng.integers(0, PAD, (int(np.ceil(each * 25)), 4)) for each in seconds], frames)
    return rows, [{"id": f"clip-{at}", "dataset": "ab"[at % 2], "duration": each} for at, each in enumerate(seconds)]


def opened(path, **layout):
    return Dataset(locate(str(path), Settings()).overridden_by(LayoutOptions(**layout)))


def audited(path, job=UNWATCHED, layout=None, **plan):
    return audit(opened(path, **layout or {}), AuditPlan(**plan), Runner(), job)


def found(result):
    return {finding.kind: rows_of(result, finding.kind) for finding in result.findings}


@pytest.mark.parametrize("seed", range(3))
def test_every_planted_fault_is_found_at_its_exact_rows(tmp_path, seed):
    rows, records = random_store(seed=seed)
    truth = plant_scan_faults(rows, records, np.random.default_rng(seed))
    result = audited(write(tmp_path, rows, records))
    assert found(result) == truth
    assert [each.kind for each in result.findings if each.severity == "warning"] == ["stuck"]
    assert result.findings[-1].kind == "stuck"


def test_a_clean_store_passes_and_says_what_was_not_checked(cli, tmp_path):
    rows, records = random_store()
    rows[7, :, 1:], records[7]["duration"] = np.random.default_rng(1).integers(0, PAD, (128, 4)), 60  # cut when full
    done = cli("audit", write(tmp_path, rows, records), "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["rows"], result["findings"]) == (0, 60, [])
    skipped = {each["check"]: each for each in result["checks_skipped"]}
    assert "--listen" in skipped["mismatch"]["reason"] and not skipped["mismatch"]["partly"]
    assert "unknown for semantic." in skipped["out-of-range"]["reason"] and skipped["out-of-range"]["partly"]
    assert not skipped.keys() & set(result["checks_passed"]) and "zeros" in result["checks_passed"]

    real = rows[:, :, 1] != PAD
    assert result["statistics"]["hours"] == pytest.approx(real.sum() / 25 / 3600)
    assert result["by_dataset"]["b"]["padding"] == pytest.approx(1 - real[1::2].mean())
    shares = np.unique(rows[1::2, :, 3][real[1::2]], return_counts=True)[1] / real[1::2].sum()
    use = result["by_dataset"]["b"]["codebooks"][3]
    assert (use["used"], use["perplexity"]) == (len(shares), pytest.approx(np.exp(-shares @ np.log(shares))))


def test_errors_set_the_exit_status_and_warnings_do_not(cli, tmp_path):
    rows, records = random_store(lengths=(80, 110))
    rows[3, 10:70] = rows[3, 10]
    done = cli("audit", write(tmp_path, rows, records))
    assert done.returncode == 0 and "WARNING stuck, row 3" in done.stdout and "Not checked: mismatch" in done.stdout
    rows[20:40] = 0
    write(tmp_path, rows, records[:-2])
    with (tmp_path / "data.bin").open("ab") as file:
        file.write(bytes(100))
    done = cli("audit", tmp_path, "--json")
    findings = {each["kind"]: each["rows"] for each in json.loads(done.stdout)["findings"]}
    assert done.returncode == 1
    assert findings.pop("orphan") == findings.pop("row-count") == [[58, 59]]
    assert findings == {"truncated": [[60, 60]], "zeros": [[20, 39]], "stuck": [[3, 3]]}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--listen", "many"], "is not a number of rows"),
        (["--rows", "0-60"], "there is no row 60"),
        (["--against", "."], "cannot be compared with itself"),
        (["--report", "data.bin"], "is not an HTML file"),
        (["--listen", "3", "--codec", "whisper"], "is not a codec"),
    ],
)
def test_bad_flags_are_refused(cli, tmp_path, flags, message):
    done = cli("audit", write(tmp_path, *random_store()), *flags)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_a_file_that_was_only_allocated_is_zeros_and_not_empty(tmp_path):
    assert found(audited(store(tmp_path, np.zeros((3, 6016, 13))))) == {"zeros": {0, 1, 2}}


def test_a_column_of_unknown_vocabulary_is_not_checked(tmp_path):
    rows, records = random_store()
    rows[4, 3, 0], rows[9, 3, 2] = 60_000, 60_000
    write(tmp_path, rows, records)
    assert found(audited(tmp_path)) == {"out-of-range": {9}}
    assert found(audited(tmp_path, layout={"semantic_size": 4096}))["out-of-range"] == {4, 9}


def test_codebooks_are_judged_against_the_amount_of_data(tmp_path):
    rows, records = random_store()
    real = rows[:, :, 1] != PAD
    rows[real, 2], rows[real, 4] = 7, rows[real, 4] % 64
    result = audited(write(tmp_path, rows, records))
    assert [(each.severity, each.columns) for each in result.findings] == [("error", [2]), ("warning", [4])]
    few = audited(tmp_path, rows="0-1")
    assert not few.findings and "codebook" not in few.checks_passed


def test_a_pause_excuses_no_duplicate_leak_or_collapse_but_silence_does(tmp_path):
    rows, records = random_store(8, lengths=(300, 400), frames=512)
    rows[:, 10:70] = rows[:, 10:11]
    rows[1], records[1]["duration"] = rows[0], records[0]["duration"]
    rows[rows[:, :, 1] != PAD, 2] = 7
    other = opened(write(tmp_path / "other", rows[4:5], records[4:5]))
    result = audited(write(tmp_path / "paused", rows, records), against=other)
    errors = [(each.kind, each.rows) for each in result.findings if each.severity == "error"]
    assert errors == [("codebook", [(0, 7)]), ("duplicate", [(0, 1)]), ("duplicate", [(4, 4)])]
    rows[:, 2:298] = rows[:, 2:3]
    rows[:, 300:] = rows[:, -1:]
    result = audited(write(tmp_path / "silent", rows, [{"id": at} for at in range(8)]))
    assert not result.errors and found(result).keys() == {"codebook", "duplicate", "stuck"}


def test_rows_and_sample_read_only_part(tmp_path):
    rows, records = random_store()
    rows[[2, *range(30, 60)]] = 0
    write(tmp_path, rows, records)
    assert found(audited(tmp_path, rows="1-4,31")) == {"zeros": {2, 31}}
    result = audited(tmp_path, rows="20-59", sample=8)
    assert (result.rows, result.rows_checked, len(rows_of(result, "zeros"))) == (60, 8, 6)
    assert "52 rows not read" in " ".join(each.reason for each in result.checks_skipped)


def store_of_kind(kind, folder, rows):
    """The acoustic columns of `rows` in another form, and what has to be stated about it."""
    codes = rows[:, :, 1:].astype(np.int64)
    clips = [Layout(columns=4, semantic_columns=0).frames(row, "") for row in codes]
    layout = {"semantic_columns": 0, "codebook_size": PAD, "pad": PAD}
    folder.mkdir()
    if kind == "codebook-major":
        np.save(folder / "codes.npy", (codes + 10_000 * codes.any(axis=(1, 2), keepdims=True)).mT.astype(">u2"))
        return folder / "codes.npy", layout | {"pad": PAD + 10_000, "offsets": (10_000,)}
    if kind == "delayed":
        late = [np.pad(codes[:, :, k], [(0, 0), (k, 3 - k)], constant_values=PAD) for k in range(4)]
        np.save(folder / "codes.npy", np.stack(late, axis=2))
        return folder / "codes.npy", layout | {"delays": (0, 1, 2, 3)}
    if kind == "parquet":
        table = pa.table({"codes": [clip.tolist() for clip in clips]})
        pq.write_table(table, folder / "codes.parquet", row_group_size=16)
        return folder / "codes.parquet", layout | {"axes": "time-major"}
    if kind == "lines":
        lines = [json.dumps({"key": str(at), "code": clip.tolist()}) for at, clip in enumerate(clips)]
        (folder / "tokens.jsonl").write_text("\n".join(lines))
        return folder / "tokens.jsonl", layout | {"axes": "time-major"}
    for at, clip in enumerate(clips):
        np.save(folder / f"{at:03}.npy", clip.T)
    return folder, layout


@pytest.mark.parametrize("kind", ["codebook-major", "delayed", "parquet", "lines", "folder"])
def test_every_kind_of_store_gives_the_same_faults_and_leaks(tmp_path, kind):
    rows, records = random_store()
    truth = plant_scan_faults(rows, records, np.random.default_rng(0))
    path, layout = store_of_kind(kind, tmp_path / "store", rows)
    assert found(audited(path, layout=layout)) == {key: truth[key] for key in SCAN_FAULTS[:7]}

    clean = sorted(set(range(60)).difference(*truth.values()))
    other = write(tmp_path / "other", rows[clean[3:6], :, 1:], records[:3], semantic_columns=0)
    leak = next(each for each in audited(path, layout=layout, against=opened(other)).findings if "leak" in each.message)
    assert leak.kind == "duplicate" and {row for a, b in leak.rows for row in range(a, b + 1)} == set(clean[3:6])


def test_a_store_on_s3(cli, s3, tmp_path):
    rows, records = random_store()
    truth = plant_scan_faults(rows, records, np.random.default_rng(0))
    s3.put(write(tmp_path / "store", rows, records), "team/audited", recursive=True)
    assert found(audited("s3://team/audited")) == truth


def test_latents_and_a_row_that_cannot_be_read(tmp_path):
    clips = [np.random.default_rng(at).normal(size=(60 + at, 8)).astype(np.float32) for at in range(8)]
    clips[1][5, 2], clips[2][:], clips[3][:55], clips[5] = np.nan, 0, clips[3][0], clips[4]
    for at, clip in enumerate(clips):
        np.save(tmp_path / f"{at}.npy", clip)
    (tmp_path / "7.npy").write_bytes(b"\x93NUMPY")
    wanted = {"unreadable": {7}, "zeros": {2}, "out-of-range": {1}, "duplicate": {4, 5}, "stuck": {3}}
    assert found(audited(tmp_path)) == wanted


@given(st.integers(0, 150), st.integers(1, 12), st.integers(40, 60))
def test_a_cycle_is_stuck_from_two_seconds_on_wherever_it_lies(start, period, frames):
    row = np.arange(420).reshape(-1, 2)
    row[start : start + frames] = row[start + np.arange(frames) % period]
    rules = scan.rules_of(Layout(columns=2, semantic_columns=0))
    assert kernel.stuck_span(row, 210, rules) == ((start, start + frames, period) if frames >= 50 else (0, 0, 0))


def test_a_cancelled_audit_goes_on_unless_the_store_has_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "JOURNAL_SECONDS", 0)
    rows, records = random_store()
    plant_scan_faults(rows, records, np.random.default_rng(0))
    unbroken = audited(write(tmp_path, rows, records))

    def stopped():
        job = Job(lambda doing, done: doing.startswith("Scanning") and done > 0.4 and job.cancel())
        with pytest.raises(Cancelled):
            audited(tmp_path, job)
        assert unfinished(opened(tmp_path))

    def finished():
        steps = []
        result = audited(tmp_path, Job(lambda doing, done: doing.startswith("Scanning") and steps.append(done)))
        assert not unfinished(opened(tmp_path))
        return steps[0], result

    stopped()
    start, resumed = finished()
    assert start > 0.4 and (resumed.findings, resumed.by_dataset) == (unbroken.findings, unbroken.by_dataset)
    assert saved(opened(tmp_path)) == [resumed]
    stopped()
    write(tmp_path, *random_store(count=61))
    start, other = finished()
    assert (start, other.findings) == (0, [])


def test_a_killed_audit_resumes(cli, tmp_path):
    rows, records = random_store()
    plant_scan_faults(rows, records, np.random.default_rng(0))
    unbroken = audited(write(tmp_path, rows, records))
    dies_midway = (
        "import os, sys; from inspector.audit import journal; from inspector.cli import main\n"
        "keep = journal.ScanJournal.keep\n"
        "journal.ScanJournal.keep = lambda *it: (keep(*it), os.kill(os.getpid(), 9))\n"
        "main(['audit', sys.argv[1]])"
    )
    killed = subprocess.run([sys.executable, "-c", dies_midway, tmp_path], env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert killed.returncode == -signal.SIGKILL
    (facts,) = unfinished(opened(tmp_path))[0].glob("*.facts")
    facts.write_bytes(facts.read_bytes() + b"half a row")
    steps = []
    resumed = audited(tmp_path, Job(lambda doing, _: steps.append(doing)))
    assert any("resumed after" in step for step in steps)
    assert (resumed.findings, resumed.statistics) == (unbroken.findings, unbroken.statistics)


def test_the_same_rows_are_not_audited_twice_at_once(cli, tmp_path):
    with journal_folder(opened(write(tmp_path, *random_store())), [range(60)], None):
        done = cli("audit", tmp_path)
    assert done.returncode == 2 and "being audited already" in done.stderr


@given(st.integers(0, 10**6), st.sampled_from(["time-major", "codebook-major"]), st.booleans(), st.booleans())
def test_rows_in_blocks_are_judged_as_they_are_one_by_one(seed, axes, delayed, marked):
    rng = np.random.default_rng(seed)
    cells = [
        rng.choice([5, 9, 70, 98, 99], (length, 3), p=[0.5, 0.46, 0.02, 0.01, 0.01]) for length in range(0, 600, 37)
    ]
    cells = [(cell if axes == "time-major" else cell.T).tolist() for cell in cells]
    cells += [None, [], [[1, 2, 3], [4]], [[1, None, 3]] * 3, [[1, 2]] * 4, [None] * 3, cells[5]]
    pq.write_table(pa.table({"codes": cells}), f"{seed}.parquet", row_group_size=5)
    layout = {"axes": axes, "columns": 3, "semantic_columns": 0, "codebook_size": 64, "offsets": (2,)}
    layout |= ({"delays": (0, 2, 1)} if delayed else {}) | ({"start_id": 98, "end_id": 99} if marked else {})
    dataset = opened(f"{seed}.parquet", **layout)
    in_blocks = scan.scan(dataset, np.arange(len(cells)), UNWATCHED)
    assert sum(Aligner(dataset.layout).plain_rows(each).sum() for each in dataset.store.packed(0, len(cells))) > 15
    dataset.store.packed = lambda first, stop: [Packed.irregular(stop - first)]
    singly = scan.scan(dataset, np.arange(len(cells)), UNWATCHED)
    assert in_blocks.summaries.tolist() == singly.summaries.tolist()
    np.testing.assert_array_equal(in_blocks.counts, singly.counts)


def test_both_ways_to_the_hash_agree():
    row = np.random.default_rng(0).integers(-5, 3000, (700, 3))
    sums, counts, start = np.zeros((3, 3), np.uint64), np.zeros((2, 1024), np.uint32), np.uint64(700)
    kernel._weigh(row.ravel(), kernel.weights_for(3), np.zeros(3 * kernel.LANE_FRAMES, np.uint64), sums)
    quick = kernel._hash(sums, 1, 700, 7, start), kernel._count(row.ravel(), 1, 3, 7, 2000, counts[0])
    assert quick == kernel._count_and_hash(row, 1, 700, 7, 2000, counts[1], start)
    np.testing.assert_array_equal(*counts)


def test_the_audit_and_the_row_name_a_codebook_alike():
    dataset = inspector.open_dataset("demo-faults")
    found = {finding["kind"]: finding["message"] for finding in inspector.audit(dataset)}
    place = "codebook 3 holds 40000"
    assert place in found["out-of-range"] and place in dataset[14].faults[0].message
    assert "codebook 8 ends after" in found["ragged"] and "frame 20, codebook 0" in found["interior-pad"]
