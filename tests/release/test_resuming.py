"""Work that the first release left unfinished ends as an unbroken run does."""

import json
from pathlib import Path

import pytest

import inspector
from tests.release.project import EXTRACTIONS, UNFINISHED_AUDIT, read_lines
from tests.release.readings import assert_nearly_same, differences


# Mimi's published weights stand for the models with options. Its deep codebooks are the first to feel rounding.
@pytest.mark.parametrize(("name", "share"), [("memmap", 0.98), ("mimi", 0.9)])
def test_an_unfinished_extraction_resumes(project, cli, name, share):
    resumed = Path("unfinished", name)
    with pytest.raises(inspector.InspectorError, match="has not finished"):
        inspector.open_dataset(resumed)
    cli(*EXTRACTIONS[name], "-o", "unbroken")
    Path("media/first.flac").unlink()  # only the finished shard reads it, so doing that again would lose two rows

    result = cli(*EXTRACTIONS[name], "-o", resumed)

    assert result.returncode == 1, result.stderr  # one input never existed
    assert sorted(path.name for path in resumed.iterdir()) == sorted(path.name for path in Path("unbroken").iterdir())
    assert not differences(read_lines(resumed / "metas.jsonl"), read_lines("unbroken/metas.jsonl"))
    assert [error["id"] for error in read_lines(resumed / "errors.jsonl")] == ["missing"]
    for layout in resumed.glob("*layout.json"):
        for other in (Path("unbroken"), Path("stores", name)):
            rows, others = inspector.open_dataset(layout), inspector.open_dataset(other / layout.name)
            for row, expected in zip(rows, others, strict=True):
                assert row.id == expected.id
                for track in expected.tracks:
                    assert_nearly_same(row.tracks[track].values, expected.tracks[track].values, share)


def test_an_unfinished_audit_ends_with_the_result_of_a_new_one(project, cli, monkeypatch):
    """Newer checks may set the journal aside, but must never misread it."""
    resumed = json.loads(cli(*UNFINISHED_AUDIT).stdout)
    monkeypatch.setenv("INSPECTOR_DATA", "empty")
    new = json.loads(cli(*UNFINISHED_AUDIT).stdout)
    del resumed["finished"], new["finished"]
    assert resumed == new and resumed["rows_listened"] > 0
