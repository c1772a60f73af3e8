"""Every kind of store gives the same rows."""

import gzip
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector import InspectorError, open_dataset
from inspector.datasets.stores import parquet, registry
from inspector.datasets.stores.base import Store
from tests.builders import SPEECH, noise, random_rows, store, wav

LENGTHS = [50, 61, 72, 83, 94, 37, 45]
PADDED = random_rows(LENGTHS, 128, 4, 0, pad=1024, size=1024)
CLIPS = [row[:length] for row, length in zip(PADDED, LENGTHS, strict=True)]
IDS = [f"clip{number}" for number in (1, 2, 3, 9, 10, 11, 100)]


def save_each(save, suffix):
    Path("codes").mkdir(exist_ok=True)
    for id_, clip in zip(IDS, CLIPS, strict=True):
        save(f"codes/{id_}{suffix}", clip)
    return "codes"


def as_parquet(path="codes.parquet", clips=CLIPS, ids=IDS):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    audio = [{"bytes": b"RIFF", "path": f"{id_}.wav"} for id_ in ids]
    table = pa.table({"utt": ids, "speech_token": [clip.T.tolist() for clip in clips], "audio": audio})
    pq.write_table(table, path, row_group_size=3)
    return path


def as_shards():
    as_parquet("set/data/train-0-of-2.parquet", CLIPS[:4], IDS[:4])
    as_parquet("set/data/train-1-of-2.parquet", CLIPS[4:], IDS[4:])
    return "set"


def as_raw_shards():
    for number, rows in enumerate(np.split(PADDED, [2, 2, 6])):
        store("set/shards", rows, split=number)
    layout = {"inspector_layout": 1, "store": "shards", "max_frames": 128, "columns": 4, "dtype": "uint16"}
    Path("set/layout.json").write_text(json.dumps(layout))
    return "set"


def as_lines(path, write=Path.write_bytes):
    lines = [json.dumps({"key": id_, "code": clip.T.tolist()}) for id_, clip in zip(IDS, CLIPS, strict=True)]
    write(Path(path), "\n".join(lines).encode())
    return path


def as_line_shards():
    lines = Path(as_lines("part_1_of_2")).read_text().splitlines(keepends=True)
    Path("part_1_of_2").write_text("".join(lines[:3])), Path("part_2_of_2").write_text("".join(lines[3:]))
    return "."


def as_npy(array):
    np.save("codes.npy", array)
    return "codes.npy"


FORMS = {
    "raw": lambda: store(".", PADDED),
    "raw by codebook": lambda: store(".", PADDED.mT, dtype="int32"),
    "raw shards": as_raw_shards,
    "npy": lambda: as_npy(PADDED.astype("int16")),
    "npy by codebook, big-endian": lambda: as_npy(np.ascontiguousarray(PADDED.mT).astype(">u2")),
    "npy in its folder": lambda: as_npy(PADDED) and ".",
    "npy clips": lambda: save_each(np.save, ".npy"),
    "npz clips": lambda: save_each(lambda path, clip: np.savez(path, codes=clip.T, speaker=[1, 2]), ".npz"),
    "pt clips": lambda: save_each(lambda path, clip: torch.save(torch.tensor(clip.T[None]), path), ".qnt.pt"),
    "parquet named tar": lambda: as_parquet("codes.tar"),
    "parquet shards": as_shards,
    "lines with no suffix": lambda: as_lines("part_1_of_8"),
    "lines in shards": as_line_shards,
    "lines in their folder": lambda: as_lines("tokens.jsonl") and ".",
    "gzipped lines": lambda: as_lines("tokens.jsonl.gz", lambda path, data: path.write_bytes(gzip.compress(data))),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_opens_with_no_options(form, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_VALUES", 600)
    path = FORMS[form]()
    dataset = open_dataset(path)
    assert dataset.lengths().tolist() == LENGTHS
    for index in (5, 0, 6, 2, 1, 3, 4):
        np.testing.assert_array_equal(dataset[index].tracks["acoustic"].values, CLIPS[index])
    assert [row.id for row in dataset] == (IDS if dataset.store.manifest else [None] * 7)
    assert inspector.info(path)["rows"] == 7


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint32", "uint64"])
@pytest.mark.parametrize("axes", ["time-major", "codebook-major"])
def test_any_integer_type_in_either_order(dtype, axes):
    rows = random_rows(LENGTHS, 128, 4, 0, pad=100, size=100)
    dataset = open_dataset(store(".", rows if axes == "time-major" else rows.mT, dtype=dtype), dtype=dtype)
    assert (dataset.layout.axes, [row.frames for row in dataset]) == (axes, LENGTHS)
    np.testing.assert_array_equal(dataset[3].codes.values, rows[3, :83])


def test_the_reference_layout_by_codebook_and_repeated_clips_by_time_are_told_apart():
    layout = open_dataset(store("a", random_rows(LENGTHS).mT)).layout
    assert (layout.axes, layout.max_frames, layout.columns, layout.semantic_columns) == ("codebook-major", 6016, 13, 1)
    layout = open_dataset(store("b", random_rows(np.repeat(LENGTHS, 4), 128, 8, 0))).layout
    assert (layout.axes, layout.max_frames, layout.columns) == ("time-major", 128, 8)


@given(st.lists(st.integers(0, 15), min_size=4, max_size=4), st.integers(0, 50_000), st.booleans())
def test_delays_offsets_and_markers_are_undone(delays, base, padded):
    offsets, (start, end, pad) = [base + 1024 * k for k in range(4)], (60_001, 60_002, 60_003)
    rows = np.full((7, 128, 4), pad)
    for row, clip in zip(rows, CLIPS, strict=True):
        for k, delay in enumerate(delays):
            stored = [start] * (delay + 1) + [*clip[:, k] + offsets[k]] + [end]
            row[: len(stored), k] = stored
    path = (
        store(".", rows) if padded else as_parquet(clips=[row[: n + 17] for row, n in zip(rows, LENGTHS, strict=True)])
    )
    shape = {"max_frames": 128, "columns": 4, "pad": pad, "dtype": "uint16"} if padded else {}
    dataset = open_dataset(path, delays=delays, offsets=offsets, start_id=start, end_id=end, **shape)
    assert dataset.lengths().tolist() == LENGTHS
    np.testing.assert_array_equal(dataset[2].codes.values, CLIPS[2])


def test_codes_are_found_among_text_tokens_in_a_flat_list():
    offsets = [128266 + 4096 * slot for slot in range(4)]
    lists = [[5, 77, 901, 128257, *(clip + offsets).ravel().tolist(), 128258, 128263] for clip in CLIPS]
    pq.write_table(pa.table({"input_ids": [*lists, lists[0] + lists[1]]}), "a.parquet")
    dataset = open_dataset("a.parquet", start_id=128257, end_id=128258, offsets=",".join(map(str, offsets)))
    np.testing.assert_array_equal(dataset[4].codes.values, CLIPS[4])
    np.testing.assert_array_equal(dataset[7].codes.values, np.concatenate(CLIPS[:2]))


@pytest.mark.parametrize("form", ["raw", "npy", "clips"])
def test_latents_decode_as_they_do_from_the_codec(form, cli):
    latents = inspector.run(SPEECH, "mel-codec").tracks["embeddings"]
    clips = [latents.values[:length] for length in LENGTHS]
    rows = np.stack([np.pad(clip, [(0, 128 - len(clip)), (0, 0)]) for clip in clips])
    flags = []
    if form == "raw":
        path, flags = store(".", rows, dtype="float32"), ["--dtype", "float32", "--columns", 70]
        with pytest.raises(InspectorError, match=r"holds float32 values.* Give --columns"):
            open_dataset(path)
    elif form == "npy":
        path = as_npy(rows)
    else:
        path = "."
        for number, clip in enumerate(clips):
            np.save(f"{number}.npy", clip.T)
    result = cli("decode", path, *flags, "--codec", "mel-codec", "--rows", 1, "--normalize", "none", "-o", "out")
    assert result.returncode == 0, result.stderr
    expected = inspector.decode(latents.frames(0, 61), "mel-codec").read()
    np.testing.assert_array_equal(inspector.open_clip(result.stdout.strip()).audio.read(), expected)


def test_named_rows_find_their_records_in_any_order():
    path = save_each(np.save, ".npy")
    lines = [f"audio/{id_}.wav,said in {id_}\n" for id_ in reversed(IDS[1:])]
    Path("codes/metadata.csv").write_text("file_name,text\n" + "".join(lines))
    dataset = open_dataset(path)
    assert [row.fields.get("text") for row in dataset] == [None, *(f"said in {id_}" for id_ in IDS[1:])]
    assert "has no record for clip1" in dataset[0].warnings[0]
    assert dataset[1].source.location == "codes/audio/clip2.wav"

    Path("other.jsonl").write_text("".join(f'{{"id": "x{number}"}}\n' for number in range(7)))
    dataset = open_dataset(path, meta="other.jsonl")
    assert (dataset[2].id, "paired by position" in dataset.warnings[0]) == ("x2", True)


def test_a_name_that_rows_share_pairs_none_of_them_and_a_narrow_codebook_is_still_one():
    for folder, clip in zip("abc", CLIPS, strict=False):
        Path(folder).mkdir()
        np.save(f"{folder}/000.npy", clip // [1, 1, 1, 8])
    Path("metadata.csv").write_text("file_name,text\naudio/b/000.wav,of b\n")
    dataset = open_dataset(".")
    assert ([row.fields.get("text") for row in dataset], dataset.layout.semantic_columns) == ([None, "of b", None], 0)


def test_a_clip_finds_the_audio_and_the_transcript_beside_it():
    path = save_each(np.save, ".npy")
    wav("codes/clip2.wav", noise(16000))
    Path("codes/clip2.lab").write_text("hello\n")
    row = open_dataset(path)[1]
    assert (row.fields["text"], row.open_source().duration) == ("hello", 1)


class HexStore(Store):
    kind = "hex lines"
    suffixes = (".hex",)

    def __init__(self, files, stated, job):
        super().__init__(files, stated, job)
        self._lines = files[0].read(0, files[0].size).split()[1:]
        self.rows = len(self._lines)
        self.infer_from_rows(stated)

    @classmethod
    def recognizes(cls, file):
        return file.read(0, 4) == b"HEX\n"

    def read(self, row):
        return np.frombuffer(bytes.fromhex(self._lines[row].decode()), np.uint8)


def test_a_new_kind_of_store_needs_only_its_class_and_a_place_in_the_list(monkeypatch):
    monkeypatch.setattr(registry, "STORES", [HexStore, *registry.STORES])
    Path("set").mkdir()
    Path("set/train.hex").write_text("HEX\n010203\n0a0b\n")
    Path("set/train.csv").write_text("id\na\nb\n")
    assert [(row.id, row.codes.values.ravel().tolist()) for row in open_dataset("set")] == [
        ("a", [1, 2, 3]),
        ("b", [10, 11]),
    ]
    assert inspector.info("set/train.hex")["store"] == "hex lines"


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_a_pickle_is_never_run_and_a_bad_clip_spoils_only_itself():
    path = save_each(np.save, ".npy")
    np.save("codes/clip2.npy", np.array([Trap()]))
    Path("codes/clip3.npy").write_bytes(pickle.dumps(Trap()))
    np.save("codes/clip9.npy", CLIPS[3][:, :3])
    Path("codes/clip10.npy").write_bytes(Path("codes/clip10.npy").read_bytes()[:200])
    torch.save({"codes": Trap()}, "codes/clip200.pt")
    dataset = open_dataset(path)
    for row, reason in [(1, "never loaded"), (2, "never loaded"), (3, r"is \[83, 3\]"), (4, "cannot be"), (7, "never")]:
        with pytest.raises(InspectorError, match=rf"codes/clip\d+\.\w+: .*{reason}"):
            dataset[row]
    assert (dataset.lengths().tolist(), Path("ran").exists()) == ([50, 0, 0, 0, 0, 37, 45, 0], False)


def test_what_cannot_be_read_says_how_to_name_it():
    pq.write_table(pa.table({"a": [[1]], "b": [[2, 3]]}), "two.parquet")
    pq.write_table(pa.table({"id": ["a"]}), "none.parquet")
    Path("cut.parquet").write_bytes(Path("two.parquet").read_bytes()[:-20])
    as_parquet("splits/train.parquet"), as_parquet("splits/test.parquet")
    Path("half").mkdir(), Path("half/UNFINISHED").write_text("Run it again.")
    for path, reason in [
        ("two.parquet", "has the arrays a, b. Name one of them with --codes-field"),
        ("none.parquet", "give it with --meta"),
        ("cut.parquet", "not a whole Parquet file"),
        ("splits", "different stores"),
        ("half", "not finished. Run it again"),
        (store("half", PADDED), "not finished"),
    ]:
        with pytest.raises(InspectorError, match=reason):
            open_dataset(path)
    assert open_dataset("two.parquet", codes_field="b")[0].codes.values.tolist() == [[2], [3]]


@given(st.integers(0, 127), st.binary(min_size=1, max_size=4), st.integers(8, 9000))
def test_a_damaged_npy_header_opens_or_is_refused(at, damage, size):
    data = bytearray(Path(as_npy(PADDED.astype("int16"))).read_bytes())
    data[at : at + len(damage)] = damage
    Path("codes.npy").write_bytes(data[:size])
    try:
        assert open_dataset("codes.npy")[0].frames <= size
    except InspectorError as error:
        assert str(error).startswith("codes.npy: ")


def test_the_holes_of_a_sparse_store_are_not_read(monkeypatch):
    path = store(".", random_rows(LENGTHS))
    with Path(path).open("r+b") as file:
        file.seek(99_999 * 6016 * 13 * 2)
        file.write(random_rows([70]).astype("uint16").tobytes())
    dataset, read = open_dataset(path), []
    read_rows = dataset.store.read_rows
    monkeypatch.setattr(dataset.store, "read_rows", lambda a, b: read.append(b - a) or read_rows(a, b))
    assert dataset.lengths()[[0, 6, 7, 50_000, 99_999]].tolist() == [50, 45, 6016, 6016, 70]
    assert sum(read) < 100
