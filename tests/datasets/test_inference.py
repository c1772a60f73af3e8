"""A headerless store's layout, from its bytes alone."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector import InspectorError, open_dataset
from inspector.datasets.layout.shapes import Shape
from tests.builders import PAD, random_rows, store


def shape_of(dataset):
    layout = dataset.layout
    return len(dataset), layout.max_frames, layout.columns, layout.semantic_columns, layout.dtype, layout.pad


@given(
    st.sampled_from([200, 750, 1024]),
    st.sampled_from([(2, 0), (4, 0), (5, 1), (8, 0), (9, 1), (10, 2), (13, 1), (32, 0)]),
    st.sampled_from(
        [("uint16", 1024), ("uint16", 65535), ("int16", -100), ("int32", 1024), ("int32", -1), ("int64", 1024)]
    ),
    st.integers(0, 1000),
)
def test_shape_type_and_pad_are_inferred(max_frames, columns, form, seed):
    (columns, semantic), (dtype, pad) = columns, form
    lengths = np.random.default_rng(seed).integers(10, max_frames + 30, 24).clip(max=max_frames)
    rows = random_rows(lengths, max_frames, columns, semantic, pad, size=1024, seed=seed)
    dataset = open_dataset(store(".", rows, dtype=dtype))
    assert shape_of(dataset) == (24, max_frames, columns, semantic, dtype, pad)
    assert [row.frames for row in dataset] == lengths.tolist()


@pytest.mark.parametrize("semantic_pad", [0, PAD, 4000])
@pytest.mark.parametrize(
    "lengths",
    [
        [100],
        [6016],
        [6016] * 3,
        [6016, 50],
        [0, 0, 70],
        [250] * 8,
        [6016, 80] * 2,
        [26, 52, 104, 208, 520],
        [9, 700, 33, 6015, 81],
    ],
)
def test_the_reference_layout_is_found_whatever_its_rows(lengths, semantic_pad):
    dataset = open_dataset(store(".", random_rows(lengths, semantic_pad=semantic_pad)))
    assert shape_of(dataset) == (len(lengths), 6016, 13, 1, "uint16", PAD)
    assert [row.frames for row in dataset] == lengths


def test_rows_that_were_never_written_or_are_stuck_do_not_mislead():
    rows = random_rows([100, 200, 300, 400, 500, 600, 700, 6016, 800], 6016, 5)
    rows[[1, 2]], rows[7] = 0, 7
    assert shape_of(open_dataset(store(".", rows))) == (9, 6016, 5, 1, "uint16", PAD)


def test_the_record_count_never_decides_the_shape():
    dataset = open_dataset(store(".", random_rows([50, 61, 72, 83, 94, 105]), [{"id": i} for i in range(12)]))
    assert len(dataset) == 6
    assert "has 12 records, but the store has 6 rows" in dataset.warnings[0]


def test_what_is_stated_wins_and_is_marked_so():
    path = store(".", random_rows([50, 61, 72, 83, 94, 105]))
    dataset = open_dataset(path, max_frames=3008, columns=13, semantic_columns=2)
    assert shape_of(dataset) == (12, 3008, 13, 2, "uint16", PAD)
    assert (dataset.basis["max_frames"], dataset.basis["pad"], dataset.basis["frame_rate"]) == (
        "stated",
        "inferred",
        "assumed",
    )


def test_a_guess_is_called_one_and_no_guess_is_an_error():
    assert "too few rows are padded" in open_dataset(store("full", random_rows([6016]))).warnings[0]
    unpadded = store("other", random_rows([100] * 7, 100, 4, 0))
    with pytest.raises(InspectorError, match="Give --max-frames and --columns"):
        open_dataset(unpadded)
    assert len(open_dataset(unpadded, max_frames=100, columns=4)) == 7


@pytest.mark.parametrize("lengths", [[50, 60], [50, 61, 72, 83, 94, 105]])
def test_a_cut_file_keeps_its_whole_rows(lengths):
    path = Path(store(".", random_rows(lengths)))
    path.write_bytes(path.read_bytes()[:-1001])
    dataset = open_dataset(path)
    assert [row.frames for row in dataset] == lengths[:-1]
    assert "155,415 bytes left after" in dataset.warnings[0]


@pytest.mark.parametrize(
    ("stated", "reason"),
    [
        ({"max_frames": 99999, "columns": 13}, "less than one row"),
        ({"columns": 7}, "7 columns do not divide"),
        ({"pad": 70000}, "does not fit in uint16"),
        ({"semantic_columns": 14}, "14 semantic columns among 13"),
        ({"dtype": "complex64"}, "dtype"),
        ({"columns": 10**20}, "columns"),
        ({"frame_rate": 1e-5}, "frame_rate"),
        ({"colums": 3}, "no such setting"),
    ],
)
def test_an_impossible_layout_is_refused(stated, reason):
    with pytest.raises(InspectorError, match=reason):
        open_dataset(store(".", random_rows([50, 61, 72, 83, 94, 105])), **stated)


@pytest.mark.parametrize("lengths", [[250] * 12, [25 * seconds for seconds in range(3, 19)]])
def test_columns_that_the_bytes_do_not_show_are_asked_for(lengths):
    path = store(".", random_rows(lengths, 500, 8, 0))
    with pytest.raises(InspectorError, match=r"4,000 values, .* Give --columns"):
        open_dataset(path)
    assert [row.frames for row in open_dataset(path, columns=8)] == lengths


def test_full_rows_between_the_padded_ones_are_not_taken_for_their_first_half():
    assert len(open_dataset(store(".", random_rows([6016, 70, 6016, 81, 6016, 92, 6016, 103, 6016, 9, 6016, 8])))) == 12


def test_a_stated_number_that_the_bytes_contradict_is_warned_of():
    path = store(".", random_rows([50, 61, 72, 83, 94, 105]), [{}] * 6)
    assert open_dataset(path, pad=2048, columns=13).warnings == ()
    assert "pad is given as 1024, but the bytes suggest 2048" in " ".join(open_dataset(path, pad=1024).warnings)


def true_store(seed):
    """A store of a random layout: its rows as [n, T, K], their lengths, and how they are written."""
    rng = np.random.default_rng(seed)
    frames, columns = rng.choice([100, 128, 500, 750, 1000]), rng.choice([1, 1, 2, 4, 8, 9, 12, 16])
    step, least = rng.choice([1, 1, 2, 4, 25]), rng.choice([0.05, 0.6])
    lengths = rng.integers(least * frames, 1.2 * frames, rng.choice([3, 6, 9, 30])) // step * step
    lengths = lengths.clip(step, frames)
    dtype, base = [("uint16", 0), ("int16", 0), ("int32", 0), ("int32", 300_000), ("int64", 9**7)][rng.integers(5)]
    rows = rng.integers(0, 1024, (len(lengths), frames, columns))
    if rng.random() < 0.5:  # as a real codec's, each codebook has its favourite ids
        rows = np.stack([rng.permutation(1024)[rows[..., k] ** 3 >> 20] for k in range(columns)], axis=2)
    rows += base
    rows[np.arange(frames) >= lengths[:, None]] = -100 if dtype == "int16" else base + 1024
    axes = "codebook-major" if columns > 1 and rng.random() < 0.3 else "time-major"
    path = store(".", rows if axes == "time-major" else rows.mT, dtype=dtype)
    return path, Shape(frames, columns, axes, ()), dtype, lengths


@pytest.mark.parametrize("seeds", [range(first, first + 100) for first in (0, 100, 200)])
def test_a_shape_is_right_or_is_doubted_beside_the_right_one(seeds):
    opened = 0
    for seed in seeds:
        path, truth, dtype, lengths = true_store(seed)
        try:
            dataset = open_dataset(path)
        except InspectorError as error:
            assert "Give --" in str(error), seed
            continue
        opened += 1
        layout, warnings = dataset.layout, " ".join(dataset.warnings)
        keys = [key for key in ("max_frames", "columns", "axes") if getattr(layout, key) != getattr(truth, key)]
        is_padded = (lengths < truth.max_frames - 8).sum() >= 4
        assert layout.dtype == dtype or dataset.basis["dtype"] == "assumed", seed
        if keys:
            assert "assumed" in (dataset.basis["max_frames"], dataset.basis["axes"]), seed
            assert str(truth) in warnings or (not is_padded and "Check it" in warnings) or "may be" in warnings, seed
        elif layout.dtype == dtype and is_padded:
            assert dataset.lengths().tolist() == lengths.tolist(), seed
    assert opened > 70


@pytest.mark.parametrize(
    ("frames", "columns", "step", "rate", "wrong"),
    [(1000, 1, 2, 50, "500 × 2"), (750, 1, 25, 25, "30 × 25"), (1000, 8, 2, 75, "500 × 16")],
)
def test_durations_decide_between_shapes_that_fit_the_bytes(frames, columns, step, rate, wrong):
    lengths = [step * count for count in (3, 7, 10, 11, 16, 19, 21, 22, 26, 29)]
    rows = random_rows(lengths, frames, columns, 0)
    alone = open_dataset(store("alone", rows))
    assert alone.basis["columns"] == "assumed"
    assert wrong in alone.warnings[0] and f"{frames} × {columns}" in alone.warnings[0]
    path = store("timed", rows, [{"duration": length / rate} for length in lengths])
    dataset = open_dataset(path, frame_rate=rate)
    assert (shape_of(dataset)[1:3], dataset.basis["columns"], dataset.warnings) == ((frames, columns), "inferred", ())


def test_the_codec_settles_a_few_padded_rows_of_mimi():
    lengths = [20, 34, 41, 55, 55, 63, 70, 70, 88]
    path = store(".", random_rows(lengths, 100, 8, 0), [{"duration": length / 12.5} for length in lengths])
    assert "100 × 8" in open_dataset(path).warnings[0] and "too few" not in open_dataset(path).warnings[0]
    dataset = open_dataset(path, codec="mimi")
    assert (dataset.layout.shape, dataset.warnings, dataset.lengths().tolist()) == ("100 × 8 uint16", (), lengths)


def test_the_record_count_decides_whether_rows_between_padded_ones_are_full():
    lengths = [101, 30, 101, 41, 101, 52, 101, 63, 101, 75]
    rows = random_rows(lengths, 101, 1, 0)
    assert "also fit 101 × 1" in open_dataset(store("alone", rows)).warnings[0]
    dataset = open_dataset(store("counted", rows, [{}] * 10))
    assert (dataset.lengths().tolist(), dataset.basis["max_frames"], dataset.warnings) == (lengths, "inferred", ())


@pytest.mark.parametrize(("base", "size"), [(300_000, 4096), (0, 2_000_000), (2**30, 60_000)])
def test_large_ids_are_not_read_as_pairs_of_small_ones(base, size):
    lengths = [50, 61, 72, 83, 94, 105]
    dataset = open_dataset(store(".", random_rows(lengths, 128, 1, 0, size, size=size) + base, dtype="int32"))
    assert (dataset.layout.shape, dataset.lengths().tolist()) == ("128 × 1 int32", lengths)
