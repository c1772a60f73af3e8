import csv
import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

from inspector import InspectorError, open_dataset
from inspector.analysis.proportions import chance_of_guessing, estimate_rate
from inspector.datasets.review import exports
from inspector.datasets.review.review import Review
from inspector.datasets.search.charts import Charts
from inspector.datasets.search.columns import column_named
from inspector.datasets.search.selection import select
from inspector.datasets.search.statistics import count_verdicts
from inspector.jobs import UNWATCHED
from inspector.storage.cache import data_root
from inspector.ui.viewer.blind_test import BlindTest
from tests.builders import noise, random_rows, store, tape

ROWS = random_rows(range(10, 30), 32)
RECORDS = [{"id": f"clip{row}", "kind": "rare" if row < 2 else "common"} for row in range(20)]


def review_of(path):
    return Review(open_dataset(path, max_frames=32, columns=13))


def test_verdicts_follow_their_clips_and_no_others():
    review = review_of(store("a", ROWS, RECORDS))
    review.judge(3, "bad", "first", ["noise", " "], "hiss")
    review.judge(15, "good", "first")
    shutil.move("a", "b")
    assert review_of("b").verdicts() == {3: "bad", 15: "good"}
    assert review_of(store("other", random_rows(range(10, 30), 32, seed=1), RECORDS)).verdicts() == {}

    rows = ROWS[::-1].copy()
    rows[16, 0, 1] += 1
    again = review_of(store("b", rows[2:], RECORDS[::-1][2:]))
    ((row, (entry,)), (other, (same,))) = again.entries().items()
    assert (row, entry.tags, entry.note, again.has_changed(row, entry)) == (14, ("noise",), "hiss", True)
    assert (other, again.has_changed(other, same)) == (2, False)


def test_verdicts_outlast_new_metadata_and_are_never_moved_to_a_like_name():
    path = store(".", ROWS)
    review_of(path).judge(2, "unsure", "first")
    records = [{"path": f"song{row // 2}/vocals.wav", "offset": row % 2} for row in range(20)]
    review = review_of(store(".", ROWS, records))
    review.judge(16, "bad", "first")
    review.judge(14, "bad", "first")
    review = review_of(store(".", np.delete(ROWS, [14, 15], axis=0), records[:14] + records[16:]))
    assert (review.verdicts(), [entry.id for entry in review.orphans]) == (
        {2: "unsure", 14: "bad"},
        ["song7/vocals.wav"],
    )
    dataset = review._dataset
    kept = list(exports.keep_list(dataset, select(dataset, "path~song8", review), review, UNWATCHED))
    assert kept == ["song8/vocals.wav\t1.0"]
    assert [line["row"] for line in exports.verdict_lines(dataset, review, UNWATCHED)] == [2, 14, None]


def test_a_verdict_in_a_copy_with_other_codes_replaces_none_in_the_original():
    other = ROWS.copy()
    other[15, 0, 1] += 1
    review_of(store("a", ROWS, RECORDS)).judge(15, "bad", "first")
    review_of(store("b", other, RECORDS)).judge(15, "good", "first")
    assert [review_of(path).verdicts() for path in "ab"] == [{15: "bad"}, {15: "good"}]


def test_reviewers_keep_their_own_verdicts_and_the_worst_counts():
    path = store(".", ROWS, RECORDS)

    def judge_all(name):
        review = review_of(path)
        for row in range(10):
            review.judge(row, "bad" if (name, row) == ("c", 4) else "good", name)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(judge_all, "abcd"))
    review = review_of(path)
    assert [len(entries) for entries in review.entries().values()] == [4] * 10
    assert list(select(review._dataset, "verdict=bad reviewer=a", review).rows) == [4]
    review_of(path).judge(4, None, "c")
    assert review.verdicts()[4] == "good"


def keep_list_of(review, text=""):
    return list(exports.keep_list(review._dataset, select(review._dataset, text, review), review, UNWATCHED))


def test_the_keep_list_drops_a_repeated_id_that_is_bad_in_any_row():
    records = [{"id": "twin" if row in (13, 15) else f"clip{row}"} for row in range(20)]
    review = review_of(store(".", ROWS, records))
    review.judge(13, "bad", "first")
    review.judge(15, "good", "first")
    assert len(keep_list_of(review)) == 18 and keep_list_of(review, "verdict=good") == []

    # The good twin moves into the bad one's row.
    review = review_of(store(".", ROWS[2:], records[2:]))
    assert review.verdicts() == {11: "bad", 13: "good"} and "twin" not in keep_list_of(review)

    # With other rows and other codes, nothing tells which twin was the bad one.
    review = review_of(store(".", random_rows(range(10, 29), 32, seed=1), records[1:]))
    assert "twin" not in keep_list_of(review) and [entry.verdict for entry in review.orphans] == ["bad", "good"]


def test_a_note_needs_no_verdict_and_counts_as_none():
    path = store(".", ROWS, RECORDS)
    review = review_of(path)
    review.amend(1, "first", tags=["noise"])
    review.amend(1, "first", note="hiss")
    review.judge(2, None, "first", ["noise"], "a null verdict takes these back too")
    review.amend(3, "first", note="deleted")
    review.amend(3, "first", note=" ")
    review = review_of(path)
    dataset = review._dataset
    (line,) = exports.verdict_lines(dataset, review, UNWATCHED)
    assert [line[key] for key in ("row", "verdict", "tags", "note")] == [1, None, ("noise",), "hiss"]
    assert review.verdicts() == {} and list(select(dataset, "tag=noise verdict=none", review).rows) == [1]


def test_a_new_note_does_not_pass_for_a_verdict_on_new_codes():
    review_of(store(".", ROWS, RECORDS)).judge(15, "good", "first")
    other = ROWS.copy()
    other[15, 0, 1] += 1
    review = review_of(store(".", other, RECORDS))
    for change, is_stale in [({"note": "hum"}, True), ({"verdict": "good"}, False)]:
        review.amend(15, "first", **change)
        (entry,) = review.entries()[15]
        assert (entry.verdict, entry.note, review.has_changed(15, entry)) == ("good", "hum", is_stale)


def test_a_verdict_survives_a_kill():
    path = store(".", ROWS, RECORDS)
    script = (
        "import os, inspector; from inspector.datasets.review.review import Review;"
        f"Review(inspector.open_dataset({path!r})).judge(2, 'unsure', 'first'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert review_of(path).verdicts() == {2: "unsure"}


def test_version_1_of_the_verdicts_file_opens_and_a_later_one_is_left_alone():
    path = store(".", ROWS, RECORDS)
    with sqlite3.connect(data_root() / "verdicts.sqlite") as database:
        database.executescript(Path(__file__).with_name("verdicts_v1.sql").read_text())
    review = review_of(path)
    (entry,) = review.entries()[3]
    assert (entry.verdict, entry.tags, entry.reviewer, review.has_changed(3, entry)) == ("bad", ("é",), "first", False)
    database.execute("PRAGMA user_version = 2")
    with pytest.raises(InspectorError, match=r"verdicts\.sqlite: has format version 2"):
        review.judge(0, "good", "first")


def test_rates_and_p_values_equal_scipys():
    for hits, trials in [(0, 10), (3, 50), (12, 12)]:
        ours, theirs = estimate_rate(*np.array([[hits], [trials], [1000]])), binomtest(hits, trials)
        assert (ours.low, ours.high) == pytest.approx(theirs.proportion_ci(method="wilson"), abs=1e-6)
        assert chance_of_guessing(hits, trials) == pytest.approx(binomtest(hits, trials, alternative="greater").pvalue)


def test_only_a_sample_has_a_bad_rate_and_groups_count_by_their_size():
    dataset = open_dataset(store(".", ROWS, RECORDS))
    review, verdicts = Review(dataset), {row: "bad" if row < 2 else "good" for row in range(20)}
    assert count_verdicts(verdicts, select(dataset, "kind=rare", review)).bad_rate is None
    counted = count_verdicts(verdicts, select(dataset, "sample:4 by:kind", review))
    assert (counted.counts["bad"], counted.counts["good"], counted.bad_rate.rate) == (2, 2, pytest.approx(0.1))

    charts = Charts(select(dataset, "row>0", review), len(dataset), against_all=False)
    kinds, frames = (charts.of(column_named(name, dataset, review, UNWATCHED)) for name in ("kind", "frames"))
    assert (kinds.labels, kinds.bars) == (["common", "rare"], [[18, 0], [1, 0]])
    assert (frames.axis.edges, frames.bins) == (list(range(11, 31)), [[1, 0]] * 19)


def test_exports_keep_every_field_and_text_stays_text():
    texts = ["=cmd()", "+1", "-x", "@a", "007", "12-01-02", "1e5", "plain, with\na break"]
    records = [{"id": text, "row": "theirs", "n": -1.5} for text in texts] + [{"late": 10**18}]
    dataset = open_dataset(store(".", ROWS[:9], records))
    review = Review(dataset)
    review.judge(1, "bad", "first")
    selection = select(dataset, "sort:-row", review)
    exports.write_jsonl(Path("a.jsonl"), exports.row_lines(dataset, selection, review, UNWATCHED))
    exports.write_csv(Path("a.csv"), exports.row_lines(dataset, selection, review, UNWATCHED))
    second = json.loads(Path("a.jsonl").read_text().splitlines()[1])
    assert second == {"row": 1, "id": "+1", "meta.row": "theirs", "n": -1.5, "verdict": "bad", "inspector_export": 1}
    lines = list(csv.DictReader(Path("a.csv").read_text(encoding="utf-8-sig").splitlines(keepends=True)))
    assert [line["id"] for line in lines[:8]] == [f"'{text}" for text in texts[:7]] + texts[7:]
    assert (lines[0]["n"], lines[8]["late"]) == ("-1.5", f"'{10**18}")
    kept = list(exports.keep_list(dataset, selection, review, UNWATCHED))
    assert kept == [texts[0], *texts[2:7], json.dumps(texts[7]), "8"]


def test_a_corrected_layout_is_saved_and_moves_with_its_store(cli):
    path = store("a", ROWS + 5000, RECORDS, dtype="int32")
    flags = ["--offsets", 5000, "--pad", 7048, "--semantic-columns", 1, "--frame-rate", 50, "--codec", "mel-codec"]
    assert cli("info", path, *flags, "--save-layout", "a/layout.json").returncode == 0
    shutil.move("a", "b")
    dataset = open_dataset("b")
    assert (dataset.codec, dataset[5].id, dataset[5].duration) == ("mel-codec", "clip5", 0.3)
    np.testing.assert_array_equal(dataset[5].codes.values, ROWS[5, :15, 1:])


def test_the_versions_of_a_blind_test_differ_in_nothing_but_their_sound():
    source = noise(48000)
    late_and_quiet = tape(np.pad(source, [(0, 0), (80, 0)]) / 4).mixed(np.ones((2, 1)))
    test = BlindTest(tape(source), late_and_quiet, (0.5, 2), 30, 16000)
    a, b, x = (test.second(0, name, 0) for name in "abx")
    assert a.shape == (2, 16000) and np.abs(a - b).max() < 1e-4 and not (x == a).all() and not (x == b).all()
    assert [test.answer(trial, "a") for trial in range(29)] == [None] * 29
    with pytest.raises(InspectorError, match="not the one to answer"):
        test.answer(3, "b")
    assert 0 < test.answer(29, "a")["right"] < 30
