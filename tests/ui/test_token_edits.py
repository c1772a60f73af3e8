from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector import InspectorError, Regular, Tokens
from inspector.tracks import on_finest_frames
from inspector.ui.viewer.token_edits import apply, as_text, select

TIME = Regular(Fraction(1))
PLAIN = Tokens(np.array([[0, 1, 2, 3, 4], [7, 8, 9, 7, 6]]).T, TIME, (10, 10))
STRIDES = (4, 2, 1)


def edited(action, codebooks, text="", tokens=PLAIN, span=(1, 3)):
    return apply(action, select(tokens, *span, codebooks), text, np.random.default_rng(0))[0]


@pytest.mark.parametrize(
    ("action", "codebooks", "text", "expected"),
    [
        ("repeat", [0, 1], "", [[0, 1, 2, 1, 2, 3, 4], [7, 8, 9, 8, 9, 7, 6]]),
        ("repeat", [0], "", [[0, 1, 2, 1, 2], [7, 8, 9, 7, 6]]),
        ("delete", [0, 1], "", [[0, 3, 4], [7, 7, 6]]),
        ("delete", [1], "", [[0, 1, 2, 3, 4], [7, 7, 7, 7, 6]]),
        ("retype", [0, 1], "[5, 5, 5]\r\n\r\n1 2 3", [[0, 5, 5, 5, 3, 4], [7, 1, 2, 3, 7, 6]]),
        ("retype", [1], "0 1", [[0, 1, 2, 3, 4], [7, 0, 1, 7, 6]]),
    ],
)
def test_an_edit_gives_these_ids(action, codebooks, text, expected):
    assert edited(action, codebooks, text).values.T.tolist() == expected


@pytest.mark.parametrize(
    ("codebooks", "text", "said"),
    [
        ([0, 1], "1 2", "1 line for 2 codebooks"),
        ([0, 1], "1 2\n3", "Codebook 1 has 1 id, and needs 2"),
        ([1], "1 2 3", "Codebook 1 has 3 ids, and needs 2"),
        ([1], "1 2.5", "“2.5”, which is not an id"),
        ([2], "1 2", "from 0 to 1"),
    ],
)
def test_text_that_does_not_fit_is_refused(codebooks, text, said):
    with pytest.raises(InspectorError, match=said):
        edited("retype", codebooks, text)


def test_a_shuffle_keeps_frames_whole_and_random_ids_fill_the_vocabulary():
    tokens = Tokens(np.arange(200).repeat(2).reshape(-1, 2), TIME, (200, 4))
    shuffled = edited("shuffle", [0, 1], tokens=tokens, span=(0, 200)).values
    assert sorted(shuffled.tolist()) == tokens.values.tolist() != shuffled.tolist()
    assert set(edited("randomise", [1], tokens=tokens, span=(0, 200)).values[:, 1]) == {0, 1, 2, 3}


@given(
    st.sampled_from(["repeat", "delete", "shuffle", "randomise"]),
    st.sets(st.integers(0, 2), min_size=1),
    st.integers(0, 15),
    st.integers(1, 8),
    st.integers(29, 32),
)
def test_an_edit_keeps_slow_ids_whole_and_leaves_the_rest_alone(action, codebooks, start, length, frames):
    values = on_finest_frames([np.arange(32 // stride) for stride in STRIDES], STRIDES)[:frames]
    tokens, before = Tokens(values, TIME, (32,) * 3, strides=STRIDES), values.copy()
    cells = select(tokens, start, start + length, list(codebooks))
    after, _ = apply(action, cells, "", np.random.default_rng(0))
    for column, stride in enumerate(STRIDES):
        assert np.array_equal(after.codebook(column).repeat(stride)[: len(after)], after.values[:, column])
        assert column in codebooks or np.array_equal(after.values[:, column], before[:, column])
    assert np.array_equal(after.values[: cells.first], before[: cells.first]) and np.array_equal(values, before)
    to_the_end = select(tokens, start, frames, list(codebooks))
    assert np.array_equal(apply("retype", to_the_end, as_text(to_the_end), None)[0].values, before)
