"""The stores that public projects write, and a team's own reader."""

import gzip
import pickle
import shutil
import struct
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from numpy.lib import format as npy
from safetensors.numpy import load_file

import inspector
from benchmarks.store_writers import write_megatron
from inspector import InspectorError, open_dataset
from inspector.audit.rows.scan import scan
from inspector.datasets.stores import base, plugins, registry
from inspector.datasets.stores.parquet import ParquetStore
from inspector.jobs import UNWATCHED
from inspector.settings import NamedDataset
from tests.audit.test_scan import audited, found
from tests.builders import noise, random_rows, store, wav
from tests.conftest import ROOT
from tests.datasets import write_store_files as written
from tests.datasets.test_stores import CLIPS, IDS, LENGTHS, PADDED, Trap

FILES = Path(__file__).parent / "store_files"
DAC = ROOT / "tests/golden/dac-mono"
SCHEMA = pa.schema({"codes": pa.list_(pa.int64())})


def codes_of(dataset):
    return [row.codes.values.tolist() for row in dataset]


@pytest.mark.parametrize("dtype", ["uint16", "int32", "int64"])
@pytest.mark.parametrize("named", ["set/text_document.bin", "set/text_document.idx", "set"])
def test_megatron_rows_are_those_of_its_index(dtype, named):
    write_megatron(Path("set/text_document"), [clip.ravel() for clip in CLIPS], dtype)
    assert (inspector.info(named)["store"], inspector.info(named)["dtype"]) == ("Megatron", dtype)
    assert codes_of(open_dataset(named, columns=4)) == [clip.tolist() for clip in CLIPS]


def test_the_index_that_fairseq_writes_lists_no_documents():
    Path("a.bin").write_bytes(struct.pack("<5H", 1, 2, 3, 4, 5))
    Path("a.idx").write_bytes(b"MMIDIDX\0\0" + struct.pack("<QBQ2i2q", 1, 8, 2, 3, 2, 0, 6))
    assert codes_of(open_dataset("a.bin")) == [[[1], [2], [3]], [[4], [5]]]


def test_a_megatron_pair_that_is_not_whole_says_so():
    write_megatron(Path("a"), [clip.ravel() for clip in CLIPS], "uint16")
    Path("a.bin").write_bytes(Path("a.bin").read_bytes()[:-10])
    assert "but its index describes" in open_dataset("a.bin").warnings[0]
    assert found(audited("a.bin"))["unreadable"] == {6}
    Path("a.idx").write_bytes(Path("a.idx").read_bytes()[:50])
    with pytest.raises(InspectorError, match=r"a\.idx: is a Megatron index that was cut short"):
        open_dataset("a.bin")
    Path("a.bin").unlink()
    with pytest.raises(InspectorError, match=r"a\.idx: is a Megatron index, and needs its \.bin"):
        inspector.info("a.idx")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", " \r\n").encode("utf-8-sig") + b"\r\n",
        lambda text: text.strip().encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_km_file_has_a_row_for_each_line_however_it_was_saved(saved):
    Path("train.km").write_bytes(saved("5 5 71\n\n8 x 9\n300 2\n"))
    dataset = open_dataset("train.km")
    assert (dataset.lengths().tolist(), dataset[3].codes.values.tolist()) == ([3, 0, 0, 2], [[300], [2]])
    with pytest.raises(InspectorError, match=r"row 2 \(line 3\): is not whole numbers"):
        dataset[2]


def test_km_shards_are_joined_in_order():
    for number in (0, 2, 10):
        Path(f"train_{number}_11.km").write_text(f"{number} 7\n")
    assert [row[0] for row in codes_of(open_dataset("."))] == [[0], [2], [10]]
    assert open_dataset(FILES / "train.km").lengths().tolist() == [14, 14]


def test_cosyvoice_tokens_are_rows_with_their_ids_and_sources():
    Path("data").mkdir()
    for name in ("utt2speech_token.pt", "wav.scp"):
        shutil.copy(FILES / "cosyvoice" / name, "data")
    torch.save({"u0": [0.5, 0.25]}, "data/utt2embedding.pt")
    for path in ("data", "data/utt2speech_token.pt"):
        rows = list(open_dataset(path))
        assert [(row.id, Path(row.source.location).name) for row in rows] == [(f"u{n}", f"u{n}.wav") for n in range(3)]
    assert found(audited("data"))["empty"] == {1}


@pytest.mark.parametrize("form", ["lists", "tensors", "npz"])
def test_a_dictionary_of_clips(form):
    clips = dict(zip(IDS, CLIPS, strict=True))
    if form == "npz":
        np.savez("all.npz", **clips)
    else:
        torch.save({k: v.tolist() if form == "lists" else torch.tensor(v.T[None]) for k, v in clips.items()}, "all.pt")
    for path in (next(Path().glob("all.*")), "."):
        dataset = open_dataset(path)
        assert ([row.id for row in dataset], codes_of(dataset)) == (IDS, [clip.tolist() for clip in CLIPS])


def test_the_fields_of_one_clip_are_not_taken_for_clips():
    torch.save({"codes": CLIPS[0].tolist(), "speaker": [3, 4]}, "one.pt")
    assert codes_of(open_dataset("one.pt")) == [CLIPS[0].tolist()]
    torch.save({"semantic": torch.zeros(9, dtype=int), "acoustic": torch.zeros(9, dtype=int)}, "two.pt")
    with pytest.raises(InspectorError, match="Name one of them with --codes-field"):
        open_dataset("two.pt")


def test_a_dac_file_decodes_as_it_does_upstream():
    expected = load_file(DAC / "expected.safetensors")
    for name in ("whole", "two_channel"):
        dataset = open_dataset(DAC / f"{name}.dac")
        channels = np.atleast_2d(expected[f"dacfile_{name}"])
        assert len(dataset) == len(channels) and not any("windows" in each for each in dataset.warnings)
        for row, theirs in zip(dataset, channels, strict=True):
            ours = inspector.decode(row.codes, f"dac={DAC / 'weights.pth'}").read()[0, : len(theirs)]
            np.testing.assert_allclose(ours * (ours @ theirs) / (ours @ ours), theirs, atol=1e-4)


def test_a_folder_of_dac_files_and_one_that_would_run_code():
    Path("set").mkdir()
    for file in (*DAC.glob("*.dac"), FILES / "clip.dac"):
        shutil.copy(file, "set")
    wav("set/whole.wav", noise(800))
    with Path("set/zz.dac").open("wb") as file:
        npy.write_array_header_1_0(file, {"descr": "|O", "fortran_order": False, "shape": ()})
        pickle.dump({"codes": Trap()}, file)
    dataset = open_dataset("set")
    assert [dataset.record(row).fields["id"] for row in range(6)] == [
        *("chunked", "clip", "two_channel-0", "two_channel-1", "whole", "zz")
    ]
    assert dataset[4].source.location == "set/whole.wav"
    assert "chunked.dac: was encoded in overlapping windows" in " ".join(dataset.warnings)
    with pytest.raises(InspectorError, match=r"zz\.dac: .* never loaded"):
        dataset[5]
    assert not Path("ran").exists()
    assert open_dataset("set/clip.dac")[0].codes.values.shape == (20, 9)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("form", ["T K", "K T", "1 K T", "1 1 K T", "T"])
def test_one_clip_on_its_own(form, order):
    clip = CLIPS[3][:, :1] if form == "T" else CLIPS[3]
    array = {"T K": clip, "K T": clip.T, "1 K T": clip.T[None], "1 1 K T": clip.T[None, None], "T": clip[:, 0]}[form]
    np.save("a.npy", np.array(array, order=order))
    np.save("b.npy", CLIPS[0])
    assert codes_of(open_dataset("a.npy")) == codes_of(open_dataset("a.npy", columns=clip.shape[1])) == [clip.tolist()]


def test_a_clip_of_features_says_how_it_was_read():
    dataset = open_dataset(FILES / "features.npy")
    assert (len(dataset), dataset[0].codes.values.shape) == (1, (70, 96))
    assert "is read as one clip of 70 frames × 96" in dataset.warnings[0]
    assert open_dataset(FILES / "features.npy", columns=70)[0].codes.values.shape == (96, 70)


def test_rows_of_one_column_are_not_taken_for_one_clip():
    np.save("padded.npy", PADDED[:, :, 0])
    assert open_dataset("padded.npy").lengths().tolist() == LENGTHS
    np.save("full.npy", PADDED[:, :30, 0])
    Path("rows.csv").write_text("id\n" + "\n".join(IDS))
    assert len(open_dataset("full.npy", meta="rows.csv")) == len(open_dataset("full.npy", max_frames=30)) == 7


READER = """
class Hex:
    suffixes = (".hex",)
    layout = {"frame_rate": 50, "columns": 2}

    def __init__(self, path):
        self.lines = [line.split() for line in open(path)]

    def __len__(self):
        return len(self.lines)

    def __getitem__(self, row):
        name, digits = self.lines[row]
        return {"id": name, "path": f"{name}.wav", "codes": list(bytes.fromhex(digits))}
"""


def test_a_reader_is_named_as_a_codec_is(cli):
    Path("ours.py").write_text(READER)
    Path("set").mkdir()
    Path("set/train.hex").write_text("a 01020304\nb xyz\nc 0a0b\n")
    dataset = open_dataset("set/train.hex", reader="ours.py:Hex")
    row = dataset[2]
    assert (row.id, row.source.location, row.codes.values.tolist(), row.duration) == (
        "c",
        "set/c.wav",
        [[10, 11]],
        0.02,
    )
    with pytest.raises(InspectorError, match=r"train\.hex, row 1: Hex cannot read it \(.*hexadecimal"):
        dataset[1]
    assert open_dataset("set/train.hex", reader="ours.py:Hex", columns=1)[0].frames == 4
    assert "unreadable, row 1" in cli("audit", "set/train.hex", "--reader", "ours.py:Hex").stdout
    Path("set/inspector.toml").write_text('[datasets.ours]\npath = "train.hex"\nreader = "../ours.py:Hex"')
    assert '"rows": 3' in cli("info", "ours", "--config", "set/inspector.toml", "--json").stdout
    for reader, reason in [("hex", "not an installed reader"), ("ours.py:No", "has no class No")]:
        with pytest.raises(InspectorError, match=reason):
            open_dataset("set/train.hex", reader=reader)


def test_a_reader_is_given_a_folder_as_it_was_named():
    Path("ours.py").write_text(READER.replace("open(path)", "open(path + '/list')"))
    store("set", PADDED, split="a"), store("set", PADDED, split="b"), wav("set/a.wav", noise(800))
    Path("set/list").write_text("a 0102\n")
    assert open_dataset("set", reader="ours.py:Hex")[0].source.location == "set/a.wav"


def test_a_layout_file_cannot_name_code_to_run():
    Path("ours.py").write_text("import os; os.mkdir('ran')")
    Path("train.hex").write_text("a 0102\n")
    Path("layout.json").write_text('{"inspector_layout": 1, "store": "train.hex", "reader": "ours.py:Hex"}')
    with pytest.raises(InspectorError, match="which a layout file may not"):
        open_dataset("train.hex")
    assert not Path("ran").exists()


def test_an_installed_reader_opens_its_suffix_with_no_flag(monkeypatch, request):
    Path("site/hexes-1.dist-info").mkdir(parents=True)
    Path("site/hexes.py").write_text(READER)
    Path("site/hexes-1.dist-info/METADATA").write_text("Name: hexes\nVersion: 1\n")
    Path("site/hexes-1.dist-info/entry_points.txt").write_text("[inspector.readers]\nhex = hexes:Hex\nbad = no:No\n")
    monkeypatch.syspath_prepend(Path("site").absolute())
    plugins.installed_readers.cache_clear()
    request.addfinalizer(plugins.installed_readers.cache_clear)
    Path("set").mkdir(), Path("nothing").mkdir()
    Path("set/train.hex").write_text("a 0102\n")
    assert inspector.info("set")["store"] == inspector.info("set/train.hex")["store"] == "hex"
    with pytest.raises(InspectorError, match=r"holds no store \(.*Megatron.*; hex\)"):
        registry.open_store(NamedDataset(path="nothing"), UNWATCHED)


def test_a_large_store_is_measured_only_when_asked(monkeypatch):
    monkeypatch.setattr(base, "LARGE_BYTES", 200_000)
    small, large = (open_dataset(store(f"{n}", random_rows([50] * n))) for n in (1, 2))
    started = []
    for dataset in (small, large):
        monkeypatch.setattr(dataset._lengths, "start", lambda dataset=dataset: started.append(len(dataset)))
        dataset.start_indexing()
    assert started == [1]


def test_the_first_row_of_many_shards_opens_few_of_them(monkeypatch):
    for number in range(60):
        pq.write_table(pa.table({"codes": [[number, 1]] * (number % 3)}, SCHEMA), f"train-{number}.parquet")
    opened, part_sizes = set(), ParquetStore.part_sizes
    monkeypatch.setattr(ParquetStore, "part_sizes", lambda *it: opened.add(it[1].location) or part_sizes(*it))
    dataset = open_dataset(".")
    assert dataset[0].codes.values.tolist() == [[1], [1]] and len(opened) < 20
    assert (dataset[59].codes.values[0, 0], len(dataset), len(opened)) == (59, 60, 60)
    opened.clear()
    assert (len(open_dataset(".")), opened) == (60, set())


@pytest.mark.parametrize("name", ["saved", "saved/train", "arrays", "arrays.parquet", "tars", "tensors.tar.gz"])
def test_what_datasets_and_webdataset_write(name):
    dataset = open_dataset(FILES / name)
    assert [row.id for row in dataset] == written.IDS
    assert codes_of(dataset) == [clip.tolist() for clip in written.CLIPS]
    assert scan(dataset, np.arange(5), UNWATCHED).summaries["frames"].tolist() == written.LENGTHS
    if name in ("saved", "tars"):
        assert [row.open_source().audio.num_samples for row in dataset] == [100 * n for n in written.LENGTHS]


def test_a_tars_members_are_chosen_by_name():
    row = open_dataset(FILES / "tars/train-001.tar", codes_field="stoks")[1]
    assert (row.fields["text"], row.codes.values.tolist()) == ("in clip4", written.CLIPS[4][::3, :1].tolist())
