"""Auditing a store of Mimi's codes."""

import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.audit_faults import write
from inspector.audit.run import AuditPlan, audit
from inspector.jobs import UNWATCHED
from inspector.media.spans import open_span
from inspector.models.runtime.runner import Runner
from inspector.models.specs import resolve_model
from inspector.settings import ASSETS, Settings
from tests.audit.test_scan import found, opened
from tests.models.test_pretrained import weights

MIMI = resolve_model("mimi", Settings())
CLIPS, SECONDS = 8, 1.6


def raw_store(clips, records):
    """A folder of [K, T] arrays and their metadata, with nothing to say which codec made them."""
    Path("codes").mkdir()
    for at, clip in enumerate(clips):
        np.save(f"codes/{at}.npy", clip.T)
    lines = (json.dumps(record | {"id": str(at)}) for at, record in enumerate(records))
    Path("codes/metas.jsonl").write_text("\n".join(lines))
    return "codes"


@pytest.mark.parametrize("by_flag", [True, False])
def test_a_plain_scan_takes_the_frame_rate_and_the_vocabulary_from_the_codec(cli, by_flag):
    lengths = [40, 55, 70, 85, 100]
    clips = [np.random.default_rng(frames).integers(0, 2048, (frames, 8)) for frames in lengths]
    clips[2][25, 3] = 3000
    clips[3][10:40] = clips[3][10]  # 2.4 s, which would be 1.2 s at 25 frames a second
    path = raw_store(clips, [{"duration": frames / 12.5} for frames in lengths])
    if by_flag:
        result = json.loads(cli("audit", path, "--codec", "mimi", "--json").stdout)
    else:  # as the Audit tab does, with its own choice of codec
        result = json.loads(audit(opened(path), AuditPlan(codec=MIMI), Runner(), UNWATCHED).as_json())
    findings = {each["kind"]: each for each in result["findings"]}
    assert {kind: each["rows"] for kind, each in findings.items()} == {"out-of-range": [[2, 2]], "stuck": [[3, 3]]}
    assert findings["out-of-range"]["examples"] == [{"row": 2, "at": 2.0}]
    assert result["statistics"]["longest_s"] == 8 and "duration" in result["checks_passed"]
    assert all(each["check"] != "out-of-range" for each in result["checks_skipped"])


@pytest.mark.slow
def test_listening_through_the_published_weights(tmp_path):
    weights("mimi")
    runner, sources = Runner(), [str(ASSETS / f"demo/sources/speech-{at:03}.opus") for at in range(CLIPS + 1)]
    records = [{"id": at, "path": path, "offset": 0.3} for at, path in enumerate(sources)]
    encodings = runner.extract_all(MIMI, [open_span(path, 0.3, SECONDS) for path in sources[:CLIPS]])
    rows = np.stack([each.tracks["tokens"].values for each in encodings]).astype(np.uint16)

    # Row 0 is given another clip's record, and row 4 loses its own. Only the sound tells: there are no durations.
    faulty = [records[CLIPS], *records[1:4], *records[5:CLIPS]]
    dataset = opened(write(tmp_path, rows, faulty, semantic_columns=0, frame_rate=None, codec=None))
    result = audit(dataset, AuditPlan(listen=None, codec=MIMI), runner, UNWATCHED)
    assert found(result) == {"mismatch": {0}, "orphan": {4}, "shift": {5, 6, 7}, "row-count": set()}
    assert result.codec == "mimi (kyutai/mimi)" and result.statistics.longest_s == pytest.approx(SECONDS)
