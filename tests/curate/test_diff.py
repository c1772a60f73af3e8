import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import inspector
from benchmarks.audit_faults import PAD, write
from inspector.curate import diffing
from inspector.errors import Cancelled
from inspector.jobs import UNWATCHED, Job
from tests.audit.test_scan import opened, random_store

COUNTS = ("added", "removed", "resized", "changed", "same")


def frames_of(row):
    return row[row[:, 1] != PAD]


@pytest.fixture
def two(tmp_path):
    """B lacks rows 0 and 1, has three more, and is in another order. Row 5 is shorter, and rows 10 to 19 differ."""
    rows, records = random_store(63, lengths=(12, 250), frames=256)
    later, rng = rows.copy(), np.random.default_rng(1)
    later[5, 8:, 1:] = PAD
    for row in range(10, 20):
        later[row, rng.choice(12, row - 9, replace=False), 1 + row % 3] ^= 1
    order = [*range(30, 63), *rng.permutation(np.arange(2, 30))]
    a = write(tmp_path / "a", rows[:60], records[:60], made_by={"options": {"precision": "float32"}, "rows": 1})
    made_by = {"options": {"precision": "<b>bfloat16"}, "rows": 1}
    return a, write(tmp_path / "b", later[order], [records[at] for at in order], made_by=made_by), rows, later


def test_rows_are_joined_by_id_and_counted_exactly(two, cli, tmp_path):
    a, b, rows, later = two
    result = json.loads(cli("diff", a, b, "--json").stdout)
    assert [result[key] for key in COUNTS] == [3, 2, 1, 10, 47]
    equal = np.concatenate([(rows[at] == later[at])[: len(frames_of(later[at]))] for at in range(2, 60)])
    assert result["agreement"] == pytest.approx(equal.mean(axis=0).tolist(), abs=1e-12)
    assert result["made_by"] == {"options.precision": ["float32", "<b>bfloat16"]}
    assert {each["id"] for each in result["most_changed"]} == {f"clip-{at}" for at in (5, *range(10, 20))}
    assert result["most_changed"][0]["agreement"] == 8 / len(frames_of(rows[5]))
    assert [each["id"] for each in result["first_removed"]] == ["clip-0", "clip-1"]
    assert inspector.diff(a, b) == result
    shown = cli("diff", a, b, "--report", tmp_path / "diff.html")
    assert "3 added, 2 removed, 1 resized, 10 changed, 47 the same" in shown.stdout
    page = (tmp_path / "diff.html").read_text(encoding="utf-8")
    assert page.count("<audio") == 12 and "&lt;b&gt;bfloat16" in page


def test_the_same_ids_in_another_layout_are_the_same(tmp_path):
    rows, records = random_store()
    cells = [(frames_of(row)[:, 1:4].T.astype(int) + 100).tolist() for row in rows]
    cells[3] = None
    pq.write_table(pa.table({"id": [each["id"] for each in records], "codes": cells}), tmp_path / "b.parquet")
    other = inspector.open_dataset(tmp_path / "b.parquet", offsets=100, semantic_columns=0, axes="codebook-major")
    result = inspector.diff(write(tmp_path / "a", rows, records), other)
    assert [result[key] for key in (*COUNTS, "unreadable")] == [0, 0, 0, 0, 59, 1]
    assert (result["columns"], result["agreement"]) == ([1, 2, 3], [1, 1, 1])
    assert "only 3 of its 5 columns" in result["warnings"][0]


@pytest.mark.parametrize(
    ("record", "joined_by"),
    [
        (lambda at: {"id": at // 2}, "id"),
        (lambda at: {"path": "a.wav", "offset": at / 2}, "source"),
        (lambda at: {"text": "no name"}, "position"),
    ],
)
def test_rows_without_ids_of_their_own_still_meet(tmp_path, record, joined_by):
    rows, records = random_store()[0], [record(at) for at in range(60)]
    result = inspector.diff(write(tmp_path / "a", rows, records), write(tmp_path / "b", rows[:55], records[:55]))
    assert (result["joined_by"], [result[key] for key in COUNTS]) == (joined_by, [0, 5, 0, 0, 55])


def test_it_resumes(two, monkeypatch):
    monkeypatch.setattr(diffing, "JOURNAL_SECONDS", 0)
    a, b, steps = opened(two[0]), opened(two[1]), []
    whole = diffing.diff(a, b, UNWATCHED)

    def stop(doing, done):
        if doing == "Comparing rows" and done > 0.2:
            raise Cancelled

    with pytest.raises(Cancelled):
        diffing.diff(a, b, Job(stop))
    assert diffing.diff(a, b, Job(lambda doing, _: steps.append(doing))) == whole
    assert "resumed after" in steps[-1]
