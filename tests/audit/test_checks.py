"""A check passes only if it recorded that it ran."""

import json
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from benchmarks.audit_faults import write
from inspector.audit import run
from inspector.audit.findings import CHECKS, GENERATION_CHECKS, Kind
from inspector.audit.report import write_report
from inspector.audit.results import folder_of, saved
from inspector.audit.rows.faults import note_duplicates
from inspector.jobs import UNWATCHED
from inspector.models.runtime.runner import Runner
from inspector.ui.audit.state import AuditView
from tests.audit.test_pairing import gap
from tests.audit.test_scan import audited, opened, random_store


def shown(path):
    """The latest result as the page gets it, and the report's list of checks."""
    dataset = opened(path)
    write_report(Path("out.html"), saved(dataset)[0], dataset, None, Runner(), UNWATCHED)
    checks = Path("out.html").read_text().partition("<h2>Checks")[2]
    return AuditView(dataset=dataset).describe("", [])["result"], checks


def test_every_kind_of_finding_has_a_title():
    assert set(get_args(Kind)) == CHECKS.keys()


def test_a_check_that_leaves_no_word_is_not_passed(cli, tmp_path, monkeypatch):
    write(tmp_path, *random_store())
    assert {"duplicate", "orphan"} <= set(audited(tmp_path).checks_passed)
    monkeypatch.setattr(run, "ROW_CHECKS", [check for check in run.ROW_CHECKS if check is not note_duplicates])
    gaps, _, passed = cli("audit", tmp_path).stdout.partition("Passed")
    assert "Not checked: duplicate" in gaps and "duplicate" not in passed and "zeros" in passed
    page, report = shown(tmp_path)
    assert "duplicate" not in page["checks_passed"] + page["checks_run"]
    assert "Not checked: duplicate" in report and "duplicate" not in report.partition("Passed")[2]


@pytest.mark.slow
def test_checks_with_nothing_to_look_at_say_so(tmp_path):
    rows, records = random_store()
    blank = audited(write(tmp_path / "blank", rows * 0, records, semantic_size=4096))
    for check in ("out-of-range", "interior-pad", "ragged", "stuck", "duplicate"):
        assert "holds any codes" in gap(blank, check).reason and check not in blank.checks_run

    (tmp_path / "clips").mkdir()
    for at in range(4):
        np.save(tmp_path / f"clips/{at}.npy", np.random.default_rng(at).integers(0, 64, (2, 50 + at)))
    clips = audited(tmp_path / "clips", layout={"codebook_size": 64})
    assert "fixed size" in gap(clips, "truncated").reason and "no pad" in gap(clips, "interior-pad").reason
    assert "out-of-range" in clips.checks_passed

    for result in (blank, clips):
        assert {*result.checks_run, *(each.check for each in result.checks_skipped)} == CHECKS.keys() - set(
            GENERATION_CHECKS
        )
        assert all(each.reason != "It did not run." for each in result.checks_skipped)


def test_a_result_with_no_such_record_opens_whole_and_confirms_no_check(tmp_path):
    released = json.loads(audited(write(tmp_path, *random_store())).as_json())
    del released["checks_run"]
    released["checks_passed"].remove("orphan")
    (path,) = folder_of(opened(tmp_path)).glob("*.json")
    path.write_text(json.dumps(released))

    assert json.loads(saved(opened(tmp_path))[0].as_json()) == released
    page, report = shown(tmp_path)
    headings = [heading for heading, _ in page["gaps"]]
    assert page["checks_passed"] == [] and "Not checked: orphan" in headings
    assert headings[-1] == f"Not confirmed: {', '.join(released['checks_passed'])}"
    assert headings[-1] in report and "<dd>None</dd>" in report
