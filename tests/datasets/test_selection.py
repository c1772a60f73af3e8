import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector import InspectorError, audit, open_dataset
from inspector.datasets.metadata import metadata
from inspector.datasets.metadata.formats import lines
from inspector.datasets.ranges import parse_ranges
from inspector.datasets.review.review import Review
from inspector.datasets.search import fields
from inspector.datasets.search.query import Condition, parse_query
from inspector.datasets.search.selection import select
from inspector.jobs import UNWATCHED
from tests.builders import random_rows, store

HOSTILE = "x'); DROP TABLE records; --"
RECORDS = [
    {
        "id": "007",
        "dataset": "podcasts",
        "duration": 31,
        "text": "A Dog barks",
        "length": "long",
        "big": 1234567890123456780,
    },
    {
        "id": "7",
        "Dataset": "Podcasts",
        "duration": "9.5",
        "text": "100% rain_",
        "who": {"age": 40},
        "big": 1234567890123456781,
    },
    {"id": "b", "dataset": "music", "duration": 100.0, "genres": ["rock", "pop"], "day": "2024-03-01"},
    '{"id": "cut',
    {
        "id": "b",
        "dataset": HOSTILE,
        "duration": None,
        'a "b"/~c': 1,
        "genres": ["post-rock", 7],
        "big": float("nan"),
        "day": "2023-12-31",
    },
]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:  # so that later fields are in later parts
        patch.setattr(lines, "BLOCK_BYTES", (50, 50))
        patch.setattr(metadata, "PAGE_BYTES", 1)
        patch.setattr(fields, "PART_BYTES", 1)
        opened = open_dataset(store(tmp_path_factory.mktemp("a[1]"), random_rows([50, 25, 100, 75, 10, 60]), RECORDS))
        opened.fields()
    return opened


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("", [0, 1, 2, 3, 4, 5]),
        ("dataset=podcasts duration>30", [0]),
        ("DURATION >= 9.5", [0, 1, 2]),
        ("duration=100", [2]),
        ("duration=null", [3, 4, 5]),
        ("dataset=music,podcasts id!=7", [0, 2]),
        ("id=007", [0]),
        ("dog", [0]),
        ('"a dog" 00', [0]),
        ("text~%", [1]),
        ("text!~_ row<3", [0, 2]),
        ("genres=rock", [2]),
        ("genres=7 id='b'", [4]),
        ("big=1234567890123456781", [1]),
        ("big>0", [0, 1]),
        ("who.age>30", [1]),
        ("day<2024-01-01", [4]),
        (f'dataset="{HOSTILE}"', [4]),
        (r'"a \"b\"/~c"=1', [4]),
        ("length>=2.4 frames<100", [3, 5]),
        ("meta.length=long", [0]),
        ("row=4-5,1", [1, 4, 5]),
        ("sort:-duration", [2, 0, 1, 3, 4, 5]),
        ("sort:length row>0", [4, 1, 5, 3, 2]),
        ("sort:dataset dataset~s", [2, 0, 1, 4]),
    ],
)
def test_filters(dataset, text, rows):
    assert list(select(dataset, text, Review(dataset)).rows) == rows


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("speaker=ann", "'speaker', which is no field. Choose from id, dataset"),
        ("duration>soon", "Give a number"),
        ("duration>", "is not whole"),
        ("duration=>3", "is not whole"),
        ('text="dog', "quote that is not closed"),
        ("verdict=fine", "good, bad, unsure or none"),
        ("row=9", "there is no row 9"),
        ("id=a OR id=b", "must fit every term"),
        ("sample:0", "is not a count"),
        ("by:dataset", "no sample"),
    ],
)
def test_a_bad_filter_says_what_is_wrong(dataset, text, reason):
    with pytest.raises(InspectorError, match=reason):
        select(dataset, text, Review(dataset))


def test_fields_as_columns(dataset):
    columns = dataset.fields(UNWATCHED)
    np.testing.assert_array_equal(columns.numbers("duration"), [31, 9.5, 100, np.nan, np.nan])
    labels, codes = columns.categories("id", 1)
    assert (labels, codes.tolist()) == (["b"], [-1, -1, 0, -1, 0])
    assert ([each.tolist() for each in columns.repeats("id")], columns.malformed().tolist()) == ([[2, 4]], [3])


def test_a_sample_is_repeatable_and_a_stratified_one_has_every_group():
    records = [{"kind": "rare" if number % 100 == 7 else f"common{number % 2}"} for number in range(300)]
    dataset = open_dataset(store(".", random_rows([3] * 300, 8), records), max_frames=8, columns=13)

    def draw(text):
        return select(dataset, text, Review(dataset)).rows.tolist()

    assert draw("sample:20 seed:1") == draw("sample:20 seed:1") != draw("sample:20 seed:2")
    assert len(set(draw("sample:20"))) == 20 and sorted(draw("sample:999 row<5")) == [0, 1, 2, 3, 4]
    kinds = [records[row]["kind"] for row in draw("sample:23 by:kind")]
    assert [kinds.count(kind) for kind in ("rare", "common0", "common1")] == [3, 10, 10]


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")))
def test_any_text_can_be_quoted(text):
    quoted = '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    assert parse_query(f"{quoted} = {quoted},b").conditions == (Condition(text, "=", (text, "b")),)


@given(
    st.lists(st.sampled_from([*'=<>~!", -:\\*$.', "id", "row", "who", "sort:", "sample:", "by:", "3", "1e999", "é"]))
)
def test_any_filter_gives_rows_or_a_message(dataset, parts):
    try:
        assert set(select(dataset, "".join(parts), Review(dataset)).rows) <= set(range(6))
    except InspectorError as error:
        assert str(error).startswith("The filter")


@given(st.text("0123456789-, ²", max_size=8))
def test_any_row_range_is_inside_the_store_or_refused(text):
    try:
        assert all(0 <= each.start < each.stop <= 50 for each in parse_ranges(text, 50, "--rows"))
    except InspectorError as error:
        assert str(error).startswith("--rows")


def test_findings_are_columns_while_their_audit_is_of_the_present_data():
    rows = random_rows([50, 50, 50, 0])
    rows[1, 20:] = 0
    path = store(".", rows)

    def found(text):
        dataset = open_dataset(path)
        return list(select(dataset, text, Review(dataset)).rows)

    with pytest.raises(InspectorError, match="has no audit"):
        found("finding=none")
    audit(path)
    assert found("finding=none") == [0, 2]
    assert found("finding=zeros,empty") == found("finding!=none") == [1, 3]
    assert found("finding.empty=error") == [3]
    assert found("sort:finding.empty") == [3, 0, 1, 2]
    assert found("finding=stuck") == found("finding.stuck=warning") == []
    for slip in ("finding!=zero", "finding.zero=error", "finding.zeros=bad"):
        with pytest.raises(InspectorError, match=r"Choose from .*(zeros|error)"):
            found(slip)
    store(".", rows[::-1])
    with pytest.raises(InspectorError, match="has no audit"):
        found("finding=zeros")
    store(".", rows, [{"finding": text} for text in ("cough", "none", "none", "wheeze")])
    audit(path)
    assert (found("finding=cough"), found("finding.zeros=error")) == ([0], [1])
