"""How well the audit finds damage inside rows of real recordings, and whether it leaves clean rows alone.

MEDIA is as for `audit_accuracy`. Only rows that played no part in setting the thresholds are used: those of every
second speaker or recording.
"""

import argparse
import json
import math
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.audit_accuracy import CachingRunner, Store, encoded
from benchmarks.audit_faults import CODEBOOK_FAULTS, plant_codebook_fault, plant_damaged_second, rows_of
from inspector.audit.findings import Example
from inspector.audit.results import AuditResult
from inspector.audit.run import AuditPlan, audit
from inspector.jobs import UNWATCHED, Job
from inspector.media.clip import Clip
from inspector.models.specs import ModelSpec, resolve_model
from inspector.settings import Settings
from inspector.tracks import Extraction

KINDS = ("speech", "music", "sounds", "video")
SHORTEST_SECONDS = 2  # in a shorter row, a second is most of it, and the row is simply other audio
MOST_SECONDS_OUT, LEAST_FOUND = 0.5, 0.95
NEIGHBOURS = 2  # no shift is planted, and each damaged row is tried against its neighbours' sources


class EncodingOnce(CachingRunner):
    """The same sources are encoded again in several audits."""

    def __init__(self) -> None:
        super().__init__()
        self._encodings: dict[str, Extraction] = {}

    def extract_all(self, spec: ModelSpec, clips: Sequence[Clip], job: Job = UNWATCHED) -> list[Extraction]:
        if new := [clip for clip in clips if clip.digest not in self._encodings]:
            self._encodings |= zip((clip.digest for clip in new), super().extract_all(spec, new, job), strict=True)
        return [self._encodings[clip.digest] for clip in clips]


def held_out(store: Store, media: Path, size: int, longest: float) -> Store:
    """At most `size` rows, of the speakers or recordings at odd places in the order of their names."""
    entries = [json.loads(line) for line in (media / "manifest.jsonl").read_text().splitlines()]
    group_of = {entry["id"]: str(entry.get("speaker", entry["id"])) for entry in entries}
    groups = set(sorted(set(group_of.values()))[1::2])
    rows = [
        row
        for row, record in enumerate(store.records)
        if group_of[record["id"].rpartition("@")[0]] in groups and SHORTEST_SECONDS <= record["duration"] <= longest
    ]
    rows = sorted(store.rng.permutation(rows)[:size].tolist())
    return replace(store, rows=store.rows[rows], records=[store.records[row] for row in rows])


def places_in(result: AuditResult) -> list[Example]:
    return [place for finding in result.findings if finding.kind == "corrupt" for place in finding.examples]


def faulty_rows(result: AuditResult) -> set[int]:
    kinds = {finding.kind for finding in result.findings if finding.severity == "error"}
    return {row for kind in kinds for row in rows_of(result, kind)}


def measure(store: Store, runner: CachingRunner) -> tuple[list[str], bool]:
    def audited(rows: np.ndarray, reencode: int | None) -> AuditResult:
        plan = AuditPlan(listen=None, codec=store.codec, reach=NEIGHBOURS, reencode=reencode)
        return audit(store.opened(rows, store.records), plan, runner, UNWATCHED)

    count, rng = len(store.rows), store.rng
    false = len(faulty_rows(audited(store.rows, 0)) | faulty_rows(audited(store.rows, None)))
    found = corrupt = timed = 0
    for part in range(3):  # each row is damaged once, among twice as many sound ones
        rows = store.rows.copy()
        starts = {row: plant_damaged_second(rows[row], rng, store.frame_rate) for row in range(part, count, 3)}
        result = audited(rows, 0)
        found += len(faulty_rows(result) & starts.keys())
        false += len(faulty_rows(result) - starts.keys())
        corrupt += len(rows_of(result, "corrupt") & starts.keys())
        for row, start in starts.items():
            edges = [edge for it in places_in(result) if it.row == row for edge in (it.at, it.until or 0.0)]
            timed += bool(edges) and max(abs(edges[0] - start), abs(edges[-1] - start - 1)) <= MOST_SECONDS_OUT

    rows, chosen = store.rows.copy(), rng.permutation(count)[: count // 3].tolist()
    columns = {row: plant_codebook_fault(rows[row], CODEBOOK_FAULTS[at % 3], rng) for at, row in enumerate(chosen)}
    result = audited(rows, None)
    named = sum(place.columns == columns.get(place.row, []) for place in places_in(result))
    false += len(faulty_rows(result) - columns.keys())

    cells = [str(count), str(false), *(f"{each} of {count}" for each in (found, corrupt, timed))]
    return [*cells, f"{named} of {len(chosen)}"], not false and min(found / count, named / len(chosen)) >= LEAST_FOUND


def main(media: str, kinds: Sequence[str], codec: ModelSpec, size: int, longest: float) -> bool:
    met, runner = True, EncodingOnce()
    print("| Store | Rows | False errors | Damaged second found | As `corrupt` | Within 0.5 s | Codebooks named |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["INSPECTOR_DATA"] = scratch
        for kind in kinds:
            folder = Path(media, kind)
            store = held_out(
                encoded(folder, codec, longest if kind == "speech" else math.inf, Path(scratch)), folder, size, longest
            )
            cells, is_met = measure(store, runner)
            print(f"| {kind} | {' | '.join(cells)} |{'' if is_met else ' MISSED'}", flush=True)
            met &= is_met
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("media", metavar="MEDIA")
    parser.add_argument("kinds", nargs="*", default=KINDS, help="which of its folders")
    parser.add_argument("--codec", default="mel-codec", help="one with 2,048 entries in each codebook, such as mimi")
    parser.add_argument("--rows", type=int, default=60, help="the most rows in each store; at least 9")
    parser.add_argument("--longest", type=float, default=15, help="leave out rows of more seconds")
    given = parser.parse_args()
    codec = resolve_model(given.codec, Settings())
    sys.exit(not main(given.media, given.kinds, codec, max(given.rows, 9), given.longest))
