"""Rows that lost their records."""

import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.audit_faults import PAD, padded, rows_of, write
from tests.audit.test_pairing import CLIPS, gap, listened, speech  # noqa: F401
from tests.audit.test_scan import audited, found, random_store

# The rows whose records are deleted, and the rows before whose records another is inserted. Both count from the end
# if they are negative, and None inserts after the last record.
EDITS = {
    "first": ([0], []),
    "second": ([1], []),
    "middle": ([11], []),
    "third from last": ([-3], []),
    "next to last": ([-2], []),
    "last": ([-1], []),
    "run": ([9, 10, 11], []),
    "run at the start": ([0, 1, 2], []),
    "run at the end": ([-3, -2, -1], []),
    "run before the last": ([-4, -3, -2], []),
    "apart": ([4, 15], []),
    "one row apart": ([9, 11], []),
    "two and three rows apart": ([6, 9, 13], []),
    "both ends": ([0, -1], []),
    "deleted, then inserted": ([5], [14]),
    "deleted, then inserted soon": ([5], [8]),
    "deleted, then appended": ([12], [None]),
    "inserted, then deleted": ([14], [5]),
    "inserted first": ([], [0]),
    "inserted": ([], [11]),
    "inserted before the last": ([], [-1]),
    "appended": ([], [None]),
}


def edited(records, deleted, inserted, stray):
    """The records after the edits, the rows that lost theirs, and the offset of each row whose record moved."""
    count, result, offsets = len(records), [], {}
    deleted, inserted = {row % count for row in deleted}, [count if row is None else row % count for row in inserted]
    for row in range(count + 1):
        result += [stray | {"id": f"stray-{row}"}] * (row in inserted)
        if row < count and row not in deleted:
            offsets[row] = len(result) - row
            result.append(records[row])
    return result, deleted, {row: offset for row, offset in offsets.items() if offset}


def random_edits(seed, count):
    """Up to three runs of deletions, and up to two insertions, often close together or near an end."""
    rng = np.random.default_rng(seed)
    near = rng.choice([0, count - 6, rng.integers(count - 6)])
    places = [int(near + rng.integers(6) if rng.random() < 0.5 else rng.integers(count)) for _ in range(5)]
    runs = (range(first, min(count, first + rng.choice([1, 1, 2, 4]))) for first in places[: rng.integers(4)])
    return [row for run in runs for row in run], places[3 : 3 + rng.integers(3)]


def distinct_store(count=40):
    """No two rows are close in length, so that the durations tell every row from every other."""
    rng = np.random.default_rng(0)
    frames = 10 + 4 * rng.permutation(count)
    rows = padded([rng.integers(0, PAD, (each, 2)) for each in frames], 20 + 4 * count)
    return rows, [{"id": f"clip-{at}", "duration": int(each) / 25} for at, each in enumerate(frames)]


def audited_after(edits, way, folder, speech_store):
    if way == "length":
        rows, records = distinct_store()
        records, lost, offsets = edited(records, *edits, {"duration": 0.1})
        return audited(write(folder, rows, records)), lost, offsets
    rows, records = speech_store[0][:-1], speech_store[1]
    records, lost, offsets = edited(records[:-1], *edits, records[-1])
    return listened(folder, rows, records), lost, offsets


def offsets_of(result):
    shifts = [each for each in result.findings if each.kind == "shift"]
    return {row: each.offset for each in shifts for first, last in each.rows for row in range(first, last + 1)}


@pytest.mark.slow
@pytest.mark.parametrize("way", ["length", "ear"])
@pytest.mark.parametrize("edits", EDITS.values(), ids=EDITS)
def test_lost_and_shifted_rows_are_reported_exactly(tmp_path, speech, edits, way):  # noqa: F811
    result, lost, offsets = audited_after(edits, way, tmp_path, speech)
    assert (rows_of(result, "orphan"), offsets_of(result)) == (lost, offsets)
    assert rows_of(result, "row-count") <= lost and found(result).keys() <= {"orphan", "shift", "row-count"}
    assert not any("cannot be told" in each.message for each in result.findings)


@pytest.mark.slow
@pytest.mark.parametrize(("way", "count", "seeds"), [("length", 40, 60), ("ear", CLIPS - 1, 15)])
def test_a_row_is_in_a_finding_just_if_its_record_is_wrong_or_absent(tmp_path, speech, way, count, seeds):  # noqa: F811
    for seed in range(seeds):
        edits = random_edits(seed, count)
        result, lost, offsets = audited_after(edits, way, tmp_path / str(seed), speech)
        assert set().union(*found(result).values()) == lost | offsets.keys(), (seed, edits)
        assert rows_of(result, "row-count") <= lost, (seed, edits)


@pytest.mark.parametrize("row", [0, 1210, 2990, 2998, 2999])
def test_a_sample_finds_the_row(tmp_path, row):
    rows, records = random_store(3000)
    del records[row]
    result = audited(write(tmp_path, rows, records), sample=40)
    assert rows_of(result, "orphan") == {row} and rows_of(result, "row-count") <= {row}


@pytest.mark.parametrize("row", [0, 7, CLIPS - 2, CLIPS - 1])
def test_listening_to_a_few_rows_finds_the_row(tmp_path, speech, row):  # noqa: F811
    result = listened(tmp_path, speech[0], speech[1][:row] + speech[1][row + 1 :], 3)
    assert rows_of(result, "orphan") == {row} and rows_of(result, "shift") == set(range(row + 1, CLIPS))


def test_listening_settles_what_equal_lengths_leave_open(tmp_path, speech):  # noqa: F811
    frames = [20 if 9 <= row <= 12 else 8 + 3 * (row % 4) for row in range(CLIPS)]
    rows = padded([row[:length, 1:] for row, length in zip(speech[0], frames, strict=True)], 32)
    records = [each | {"duration": length / 25} for each, length in zip(speech[1], frames, strict=True)]
    del records[9]
    (orphan,) = (each for each in audited(write(tmp_path / "a", rows, records)).findings if each.kind == "orphan")
    assert 9 <= orphan.rows[0][0] <= 12 and "cannot be told from the rows beside it" in orphan.message
    (orphan,) = (each for each in listened(tmp_path / "b", rows, records, 4).findings if each.kind == "orphan")
    assert orphan.rows == [(9, 9)] and "cannot be told" not in orphan.message


def test_no_row_is_blamed_if_nothing_shows_which_lost_its_record(tmp_path):
    rows, records = random_store()
    result = audited(write(tmp_path, rows, [{"id": each["id"]} for each in records[:22] + records[23:]]))
    assert found(result) == {"row-count": set()} and "nothing shows which" in gap(result, "orphan").reason


@pytest.mark.parametrize("order", [[11, 10, 12], [11, 12, 10], [12, 10, 11]])
def test_records_that_changed_places_are_not_called_lost(tmp_path, order):
    rows, records = distinct_store()
    records[10:13] = [records[at] for at in order]
    moved = {row for row, record in enumerate(order, 10) if row != record}
    assert found(audited(write(tmp_path, rows, records))) == {"duration": moved}


@pytest.mark.parametrize("lost", [[], [0], [3], [7], [2, 3, 6]])
def test_a_row_that_no_record_names_is_an_orphan(tmp_path, lost):
    rows, records = distinct_store(8)
    (tmp_path / "codes").mkdir()
    for row, record in zip(rows, records, strict=True):
        np.save(tmp_path / "codes" / f"{record['id']}.npy", row[row[:, 1] != PAD, 1:].T.astype(np.int64))
    kept = [{"id": "stray"}, *(each for row, each in enumerate(records) if row not in lost)]
    Path("meta.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in reversed(kept)))
    result = audited(tmp_path / "codes", layout={"meta": "meta.jsonl", "frame_rate": 25})
    assert found(result) == ({"orphan": set(lost)} if lost else {})
    assert ("orphan" in result.checks_passed) == (not lost) and "by name" in gap(result, "row-count").reason


def test_the_summary_the_json_and_the_report_name_the_row(cli, tmp_path):
    rows, records = distinct_store()
    del records[22]
    done = cli("audit", write(tmp_path, rows, records), "--report", "out.html")
    assert done.returncode == 1 and "ERROR orphan, row 22\n" in done.stdout and "ERROR row-count\n" in done.stdout
    page = Path("out.html").read_text()
    assert "Rows with no record" in page and ">Row 22<" in page and "should come after line 22 of metas.jsonl" in page
    findings = {each["kind"]: each for each in json.loads(cli("audit", tmp_path, "--json").stdout)["findings"]}
    assert findings["orphan"]["rows"] == [[22, 22]] and findings["orphan"]["examples"] == [{"row": 22, "at": 0}]
