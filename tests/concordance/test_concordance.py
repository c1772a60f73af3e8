import json
import re
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector import InspectorError
from inspector.concordance import search as module
from inspector.concordance.patterns import EDGE, parse_pattern
from inspector.concordance.search import Concordance, Hit
from inspector.errors import Cancelled
from inspector.jobs import Job
from tests.builders import PAD, random_rows, store

LABELS = ("", " ", "A", "C", "L", "T")
FRAMES = {"_": 0, " ": 1, "A": 2, "C": 3, "L": 4, "T": 5}


def search(dataset, query, column=0):
    found = Concordance(dataset, column, query)
    found.search()
    return found


def letters(*rows):
    """Each character is a frame, and an underscore the blank."""
    ids = np.array([[FRAMES[it] for it in row] + [PAD] * (30 - len(row)) for row in rows])
    layout = {"max_frames": 30, "columns": 1, "semantic_columns": 1, "semantic_labels": LABELS, "pad": PAD}
    return inspector.open_dataset(store(".", ids, [{}] * len(rows)), **layout)


@given(st.lists(st.integers(0, 2), max_size=30), st.lists(st.integers(0, 2), min_size=1, max_size=4))
def test_ids_are_found_as_by_a_plain_scan_and_a_neighbours_count_is_that_of_the_longer_search(column, ids):
    expected = set()
    for first in (at for at in range(len(column)) if column[at : at + len(ids)] == ids):
        stop = first + len(ids)
        while first and column[first - 1] == ids[0]:
            first -= 1
        while stop < len(column) and column[stop] == ids[-1]:
            stop += 1
        expected.add((first, stop))

    def find(*parts):
        return parse_pattern(" ".join(map(str, parts)), None, 3).find(np.array([EDGE, *column, EDGE]))

    found = find(*ids)
    assert [tuple(each) for each in (found.frames - 1).tolist()] == sorted(expected)
    assert all(len(find(it, *ids).frames) == found.before.count(it) for it in filter(None, found.before))
    assert all(len(find(*ids, it).frames) == found.after.count(it) for it in filter(None, found.after))


@given(st.text("_ AC", max_size=40), st.text("AC", min_size=1, max_size=2))
def test_words_and_their_neighbours_are_those_of_the_spelled_text(frames, word):
    words = ["", *"".join(it for it, _ in groupby(frames)).replace("_", "").split(), ""]
    found = parse_pattern(word.lower(), LABELS, 6).find(np.array([EDGE, *map(FRAMES.get, frames), EDGE]))
    expected = [(words[at - 1], words[at + 1]) for at, each in enumerate(words) if each == word]
    assert list(zip(found.before, found.after, strict=True)) == expected


def test_words_are_whole_unless_starred_and_never_cross_rows():
    dataset = letters("_A_ CC_AAT_ _ AL_L", "TAL CAT AT C", "AT CATT_T")
    assert search(dataset, "cat").hits == [Hit(0, 4, 10), Hit(1, 4, 7)]
    assert search(dataset, " cat  all").hits == [Hit(0, 4, 18)]
    assert [hit.row for hit in search(dataset, "cat*").hits] == [0, 1, 2]
    assert [hit.row for hit in search(dataset, "*at").hits] == [0, 1, 2, 1]  # each row's first, and then the rest
    counts = search(dataset, "cat*").counts()
    assert (counts.occurrences, counts.rows, counts.rows_searched, counts.share) == (3, 3, 3, 13 / 39)
    assert {(it.name, it.count, it.query) for it in counts.after} == {("␣", 2, "cat *"), ("T", 1, "catT*")}
    assert [search(dataset, it.query).counts().occurrences for it in counts.after] == [2, 1]
    assert search(dataset, "3").counts().after[0].name == "2 “A”"
    assert "0 (blank)" in [it.name for it in search(dataset, "3").counts().after]


def test_counts_go_on_past_the_hits_that_are_kept_and_leave_out_padding_and_offsets(monkeypatch):
    monkeypatch.setattr(module, "MOST_HITS", 25)
    monkeypatch.setattr(module, "BLOCK_FRAMES", 100)
    rows = random_rows([40, 0, 60] * 10, max_frames=64, columns=3, size=8)
    rows[..., 2] += 100 * (rows[..., 2] != PAD)
    layout = {"max_frames": 64, "columns": 3, "semantic_columns": 1, "pad": PAD, "offsets": [0, 100]}
    dataset = inspector.open_dataset(store(".", rows), **layout)
    found, held = search(dataset, "5", column=2), rows[..., 2] == 105
    starts = held & ~np.pad(held, [(0, 0), (1, 0)])[:, :-1]
    assert (found.counts().occurrences, found.counts().rows) == (starts.sum(), held.any(axis=1).sum())
    assert found.counts().share == held.sum() / 1000
    assert len(set(found.hits)) == 25 and all(starts[hit.row, hit.first] for hit in found.hits)
    assert not search(dataset, str(PAD), column=1).hits


def test_hits_come_while_the_search_goes_on_and_outlast_a_cancel(monkeypatch):
    monkeypatch.setattr(module, "BLOCK_FRAMES", 1)
    found = Concordance(letters(*["CAT CAT"] * 50), 0, "cat")
    job = Job(lambda *_: len(found.hits) == 3 and job.cancel())
    with pytest.raises(Cancelled):
        found.search(job)
    assert (found.counts().rows_searched, len(found.hits)) == (4, 8)


def test_a_row_that_cannot_be_read_is_counted_and_passed_over():
    lines = [json.dumps({"id": name, "codes": [1, 7, 3, 4, 5]}) for name in "ab"]
    Path("tokens.jsonl").write_text("\n{broken\n".join(lines))
    found = search(inspector.open_dataset("tokens.jsonl"), "7, 3")
    assert (found.hits, found.counts().rows_unreadable) == ([Hit(0, 1, 3), Hit(2, 1, 3)], 1)


def test_phonemes_are_parted_by_spaces():
    found = parse_pattern("k AE", ("", "A", "AE", "K"), 4).find(np.array([EDGE, 3, 1, 3, 3, 0, 2, EDGE]))
    assert found.frames.tolist() == [[3, 7]]


@pytest.mark.parametrize(
    ("query", "labels", "message"),
    [
        (" ", None, "is empty"),
        ("1 " * 200, None, "too long"),
        ("cat", None, "only ids from 0 to 5"),
        ("dog", LABELS, "no token stands for 'd'. Use the labels A, C, L, T."),
        ("**", LABELS, "has no letters"),
    ],
)
def test_a_bad_query_says_what_to_type(query, labels, message):
    with pytest.raises(InspectorError, match=re.escape(message)):
        parse_pattern(query, labels, 6)


def test_the_words_that_are_spoken_in_the_demo_are_found():
    demo = inspector.open_dataset("demo")
    speech = [demo[row] for row in range(len(demo)) if demo[row].fields["dataset"] == "speech"]
    spoken = [(row.index, word) for row in speech for word in re.findall("[a-z']+", row.fields["text"].lower())]
    found = {word: {hit.row for hit in search(demo, word).hits} for word in {word for _, word in spoken}}
    assert found["please"] == {4, 41}
    assert sum(row in found[word] for row, word in spoken) > 0.9 * len(spoken)  # wav2vec2 misspells the rest
