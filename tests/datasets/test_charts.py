"""The charts' and the overview's numbers, against plain Python on the same records."""

import math
import re
import statistics
from bisect import bisect_right
from collections import Counter
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector import open_dataset
from inspector.datasets.review.review import Review
from inspector.datasets.search import charts, overview
from inspector.datasets.search.axes import Axis, axis_for
from inspector.datasets.search.charts import Bars, Charts, Histogram
from inspector.datasets.search.columns import column_named
from inspector.datasets.search.selection import select
from inspector.jobs import UNWATCHED
from tests.builders import random_rows, store

INF, NAN = math.inf, math.nan


class Data:
    def __init__(self, records):
        self.dataset = open_dataset(
            store("set", random_rows([10] * len(records), 16), records), max_frames=16, columns=13
        )
        self.review = Review(self.dataset)
        self.column = partial(column_named, dataset=self.dataset, review=self.review, job=UNWATCHED)
        self.select = partial(select, self.dataset, review=self.review)

    def charts(self, text="", stack=None, against_all=True):
        return Charts(self.select(text), len(self.dataset), against_all, stack and self.column(stack))

    def overview(self, text="", read_all=False):
        selected = self.select(text).mask(len(self.dataset))
        return overview.text_overview(self.dataset.fields(), "text", selected, read_all, UNWATCHED)


def varied_records():
    rng = np.random.default_rng(0)
    kinds = rng.choice(["speech", "music", "noise", None], 300, p=[0.5, 0.3, 0.15, 0.05])
    return [
        {"kind": kind, "snr": round(rng.normal(10, 5), 1) if row % 7 else None, "pitch": rng.uniform(80, 400)}
        for row, kind in enumerate(kinds)
    ]


def bin_of(axis, value):
    if axis.is_discrete and value > axis.edges[-1]:
        return len(axis) - 1
    return bisect_right(axis.edges, value) - 1 + axis.has_below


def series_of(record, labels):
    """For the filter pitch>200."""
    if record["pitch"] <= 200:
        return len(labels) + 1
    return labels.index(record["kind"]) if record["kind"] else len(labels)


def test_a_stacked_histogram_counts_each_row_once_and_a_bin_is_a_filter():
    records = varied_records()
    data = Data(records)
    drawn = data.charts("pitch>200 sort:snr", stack="kind")
    chart = drawn.of(data.column("snr"))
    assert drawn.labels == ["speech", "music", "noise"]
    wanted = Counter((bin_of(chart.axis, it["snr"]), series_of(it, drawn.labels)) for it in records if it["snr"])
    assert {at: count for at, count in np.ndenumerate(chart.bins) if count} == wanted
    assert chart.missing == sum(it["snr"] is None and it["pitch"] > 200 for it in records)
    assert dict(enumerate(drawn.totals)) == Counter(series_of(it, drawn.labels) for it in records)
    for low, high, tally in zip(chart.axis.edges, chart.axis.edges[1:], chart.bins, strict=False):
        assert len(data.select(f"snr>={low} snr<{high}")) == sum(tally)

    alone = data.charts("pitch>200", against_all=False).of(data.column("pitch"))
    assert alone.axis.edges[0] == 200
    assert np.sum(alone.bins, axis=0).tolist() == [sum(it["pitch"] > 200 for it in records), 0]


def test_a_scatter_has_a_point_for_each_row_or_else_counts_them_in_cells(monkeypatch):
    records = varied_records()
    data = Data(records)
    drawn = data.charts("pitch>200", stack="kind")
    columns = [data.column(name).numbers() for name in ("snr", "pitch")]
    scatter = drawn.scatter(*columns)
    across, up = scatter.axes
    wanted = [
        (bin_of(across, it["snr"]), bin_of(up, it["pitch"]), series_of(it, drawn.labels), row)
        for row, it in enumerate(records)
        if it["snr"] is not None
    ]
    assert [(int(x), int(y), series, row) for x, y, series, row in scatter.points] == wanted
    assert scatter.missing == sum(it["snr"] is None and it["pitch"] > 200 for it in records)

    monkeypatch.setattr(charts, "MOST_POINTS", 10)
    cells = drawn.scatter(*columns).cells
    assert {(x, y): rows for x, y, _, _, rows in cells} == Counter(point[:2] for point in wanted)
    selected = Counter(point[:2] for point in wanted if point[2] <= len(drawn.labels))
    assert {(x, y): rows for x, y, _, rows, _ in cells if rows} == selected


def test_bars_count_what_a_click_on_them_finds():
    names = ["Ann", "ann", "ANN", "bo", "bo", None, *"cdefghijk"]
    data = Data([{"who": name} for name in names])
    data.review.judge(0, "bad", "first", ["hiss", "cut"])
    data.review.judge(1, "good", "first", ["Hiss"])
    data.review.judge(2, "bad", "first", ["hum"])
    who, tags, verdicts = (data.charts().of(data.column(name)) for name in ("who", "tag", "verdict"))
    assert who == Bars(["Ann", "bo", *"cdefgh"], [[3, 0], [2, 0], *[[1, 0]] * 6], missing=1, other=3, nothing="")
    assert tags == Bars(["Hiss", "cut", "hum"], [[2, 0], [1, 0], [1, 0]], missing=12, other=0, nothing="none")
    assert (verdicts.labels, verdicts.bars) == (["bad", "good"], [[2, 0], [1, 0]])
    for name, chart in {"who": who, "tag": tags, "verdict": verdicts}.items():
        found = [len(data.select(f'{name}="{label}"')) for label in [*chart.labels, chart.nothing]]
        assert found == [*(tally[0] for tally in chart.bars), chart.missing]
    assert "k" in data.charts("who=k").of(data.column("who")).labels  # a rare value shows once it is selected


def discrete(edges, counts, missing=0, other=0, **outliers):
    return Histogram(Axis(edges, is_discrete=True, **outliers), [[count, 0] for count in counts], missing, other)


def labelled(labels, counts, missing=0):
    return Bars(labels, [[count, 0] for count in counts], missing, 0, "")


ODD_FIELDS = {
    "constant": ([16000] * 4, discrete([16000], [4])),
    "constant fraction": ([0.1, 0.1, None], discrete([0.1], [2], missing=1)),
    "one row": ([-2.5], discrete([-2.5], [1])),
    "a few rates": ([16000, 44100, 16000, 48000], discrete([16000, 44100, 48000], [2, 1, 1])),
    "all null": ([None] * 3, labelled([], [], missing=3)),
    "all NaN": ([NAN] * 3, Histogram(None, [], 0, 3)),
    "half NaN": ([1, NAN, 2, NAN], discrete([1, 2], [1, 1], other=2)),
    "infinities": ([-INF, 3, 3, INF, INF], discrete([3], [1, 2, 2], has_below=True, has_above=True)),
    "only infinities": ([-INF, -INF], discrete([0], [2, 0], has_below=True)),
    "booleans": ([True, False, True], labelled(["true", "false"], [2, 1])),
    "huge integers": ([10**18 + 1, 10**18 + 2, 10**18 + 1], labelled([f"{10**18 + 1}", f"{10**18 + 2}"], [2, 1])),
    "leading zeros": (["007", "7", "007"], labelled(["007", "7"], [2, 1])),
}


@pytest.mark.parametrize(("values", "wanted"), ODD_FIELDS.values(), ids=ODD_FIELDS)
def test_a_field_with_no_spread_is_not_given_one(values, wanted):
    data = Data([{"id": f"c{row}", "x": value} for row, value in enumerate(values)])
    assert data.charts().of(data.column("x")) == wanted
    nothing_selected = data.charts("id=none", stack="x", against_all=False)
    assert nothing_selected.of(data.column("x")) in (Histogram(None, [], 0, 0), labelled([], []))


@given(st.lists(st.floats() | st.integers(-(10**19), 10**19) | st.integers(0, 40), min_size=1, max_size=60))
def test_any_numbers_fall_in_the_bins_that_their_edges_say(numbers):
    values = np.array(numbers, float)
    axis = axis_for(values, 40)
    if axis is None:
        assert np.isnan(values).all()
        return
    assert len(axis) <= 44 and axis.edges == sorted(set(axis.edges)) and np.isfinite(axis.edges).all()
    assert axis.bins(values).tolist() == [len(axis) if math.isnan(it) else bin_of(axis, it) for it in values]
    assert all(0 <= bin_of(axis, it) < len(axis) for it in values if not math.isnan(it))


def test_one_far_value_does_not_squeeze_the_others_into_one_bin():
    values = np.r_[np.arange(200) / 10, 1e9]
    axis = axis_for(values, 40)
    assert (axis.edges, axis.has_above) == (list(range(21)), True)
    assert np.bincount(axis.bins(values)).tolist() == [10] * 20 + [1]


def test_lengths_leave_out_the_rows_that_have_none():
    known = [3.5, 1.25, 60, 7]
    assert overview.lengths_of(np.array([*known, NAN, INF])) == overview.Lengths(
        4, sum(known), min(known), statistics.median(known), max(known)
    )
    assert overview.lengths_of(np.array([NAN])) is None


@pytest.mark.parametrize(("field", "seconds"), [(None, 600), ("secs", 2), ("span_ms", 1.5), ("absent", NAN)])
def test_stated_lengths_come_from_the_duration_field_that_the_layout_names(field, seconds):
    path = store("set", random_rows([10], 16), [{"duration": 600, "secs": 2, "span_ms": 1500}])
    dataset = open_dataset(path, max_frames=16, columns=13, duration_field=field)
    np.testing.assert_equal(overview.stated_seconds(dataset, UNWATCHED), [seconds])


def test_the_rarest_words_leave_out_a_urls_password_and_signature():
    read = Data([{"text": "https://ada:hunter2@host/a.wav?Signature=f00d"}]).overview()
    assert {word for word, _ in read.rarest} == {"https", "host", "a", "wav", "signature"}
    assert not {"2", "0"} & {each.text for each in read.alphabet}


def test_the_alphabet_and_the_rarest_words_are_counted_and_each_finds_its_rows(monkeypatch):
    monkeypatch.setattr(overview, "ROWS_AT_ONCE", 3)
    monkeypatch.setattr(overview, "MOST_UNMERGED", 5)
    cyrillic = "\N{CYRILLIC SMALL LETTER A}"
    texts = [*["The cat sat on the mat, all day."] * 6, "A catalogue isn't", f"c{cyrillic}t\u200b", "", None, "unread"]
    data = Data([{"text": text} for text in texts])
    read = data.overview("row<10")
    whole = "\n".join(filter(None, texts[:10]))
    words = Counter(re.findall(r"[\w']+", whole.lower()))
    assert {each.text: each.count for each in read.alphabet} == Counter(whole.replace("\n", ""))
    assert read.rarest == sorted(words.items(), key=lambda pair: pair[::-1])
    assert (read.rows_read, read.empty, read.words, read.vocabulary, read.said_once) == (10, 2, 52, 11, 4)
    odd = {each.text: each.oddity for each in read.alphabet if each.oddity}
    assert odd == {cyrillic: "from another script", "\u200b": "invisible"}
    found = [list(data.select(term).rows) for term in ("text~=cat", "text~=isn't", "text~~A", "text~~U+200B")]
    assert found == [[0, 1, 2, 3, 4, 5], [6], [6], [7]]

    monkeypatch.setattr(overview, "SAMPLED_ROWS", 4)
    assert (data.overview("row<6").rows_read, data.overview("row<6").words) == (4, 32)
    assert data.overview("row<10", read_all=True) == read


def test_a_word_is_found_in_just_the_rows_where_it_is_counted():
    rng = np.random.default_rng(0)
    pieces = ["a", "B", "é", "e\u0301", "1", "'", " ", " ", ".", "-", "犬", "の", "ー"]
    data = Data([{"text": "".join(rng.choice(pieces, 6))} for _ in range(30)])
    words = [{word for word, _ in data.overview(f"row={row}").rarest} for row in range(30)]
    for word in [*sorted(set().union(*words), key=lambda word: (len(word), word))[:15], "a b", "a.", "."]:
        assert list(data.select(f'text~="{word}"').rows) == [row for row in range(30) if word in words[row]]
