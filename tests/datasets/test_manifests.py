"""Metadata as people save it gives the rows of a clean file, or names the line and the cause."""

import csv
import gzip
import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector import InspectorError, open_dataset
from inspector.datasets.metadata import metadata
from inspector.datasets.metadata.formats import lines
from inspector.datasets.metadata.metadata import Metadata
from inspector.storage.cache import cache_root
from tests.builders import SPEECH, random_rows, store

RECORDS = [
    {"id": "007", "path": "a.wav", "duration": 1.5, "text": 'He said "no", twice; then left'},
    {"id": "12-01-02", "path": "é b.wav", "duration": 2, "text": "two\nlines"},
    {"id": "1e5", "path": None, "duration": None, "text": "42"},
]
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)


def table(delimiter=",", records=RECORDS, **form):
    text = io.StringIO()
    writer = csv.DictWriter(text, records[0], delimiter=delimiter, **{"lineterminator": "\n", **form})
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def read(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(Metadata(name))


def parquet_bytes():
    pq.write_table(pa.Table.from_pylist([record | {"wave": [0.5], "bytes": b"x"} for record in RECORDS]), "made")
    return Path("made").read_bytes()


FORMS = {
    "a[1].jsonl": lambda: JSONL,
    "manifest.json": lambda: "\ufeff" + JSONL.replace("}\n", "}\r\n\r\n\ufeff"),
    "m.jsonl.gz": lambda: gzip.compress(JSONL.encode()),
    "array.json": lambda: json.dumps(RECORDS, indent=2),
    "m.csv": table,
    "excel.csv": lambda: "\ufeffsep=;\r\n" + table(";", lineterminator="\r\n").replace("1.5", "1,5") + ";;;\r\n",
    "titled.csv": lambda: "Clips, by hand\n\n" + table(quoting=csv.QUOTE_ALL),
    "m.tsv": lambda: table("\t").encode("utf-16"),
    "windows.csv": lambda: table().encode("cp1252"),
    "windows.jsonl": lambda: JSONL.replace("\\u00e9", "é").encode("cp1252"),
    "unmarked.tsv": lambda: table("\t").encode("utf-16-be"),
    "m.csv.gz": lambda: gzip.compress(table().encode()),
    "m.parquet": parquet_bytes,
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_same_records(name):
    assert [(record.fields, record.fault) for record in read(name, FORMS[name]())] == [(each, None) for each in RECORDS]


@given(st.lists(st.text('ab ,;"\n|é', min_size=1).map(lambda text: f"x{text}y"), min_size=1), st.sampled_from(",;\t"))
def test_any_text_survives_a_table(texts, delimiter):
    records = [{"id": f"r{number}", "text": text, "n": number} for number, text in enumerate(texts)]
    name = f"{abs(hash((*texts, delimiter)))}.csv"
    assert [record.fields for record in read(name, table(delimiter, records))] == records


def test_a_bad_line_of_a_table_keeps_its_place():
    records = read("m.csv", b'id,text\na,"never closed\nb,fine\n\nc,one,too many\nd,caf\xe9\ne,"fine, too"\n')
    assert [record.fields.get("id") for record in records] == [None, "b", None, "d", "e"]
    assert [(record.line, record.fault) for record in records if record.fault] == [
        (2, "has a quote that is not closed where its cell ends"),
        (5, "has 3 cells under a header of 2"),
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp1252") for text in ("café", "Grüße aus Köln", "el niño está aquí", "São João", "it\u2019s €5")),
        *((text, "cp1252") for text in ("très", "déjà vu", "naïve")),
        ("今日はとても良い天気です", "cp932"),
        ("今天天气很好", "gb18030"),
    ],
)
def test_a_windows_code_page_is_read_and_named(text, encoding):
    path = store("codes", random_rows([5, 6]))
    Path("m.tsv").write_bytes(f"id\ttext\na\t{text}\nb\t{text}\n".encode(encoding))
    dataset = open_dataset(path, meta="m.tsv")
    assert [row.fields["text"] for row in dataset] == [text, text]
    assert any(f"is read as {encoding}" in warning for warning in dataset.warnings)


def test_extract_says_that_it_guessed_a_code_page(cli):
    Path("m.csv").write_bytes(f"path,text\n{SPEECH},café\n".encode("cp1252"))
    result = cli("extract", "m.csv", "--model", "mel-codec", "-o", "out")
    assert result.returncode == 0 and "cp1252" in result.stderr
    assert open_dataset("out")[0].fields["text"] == "café"


@given(st.text(min_size=1), st.sampled_from(["", "<meta charset='cp1251'>", "+AGE-", "~{ab~}"]))
def test_valid_utf8_is_never_taken_for_another_encoding(text, decoy):
    record = {"id": decoy, "text": text}
    name = f"{abs(hash((text, decoy)))}.jsonl"
    assert [each.fields for each in read(name, json.dumps(record, ensure_ascii=False))] == [record]


def test_after_a_long_ascii_start_utf8_is_read_and_other_bytes_name_their_line():
    start = b"id,text\n" + (b"a," + b"word " * 200 + b"\n") * 300
    *_, good, bad = read("m.csv", start + "b,café\n".encode() + b"c,caf\xe9\n")
    assert (good.fields["text"], bad.line, bad.fault) == ("café", 303, "is not UTF-8 text")


def test_quotes_in_a_tsv_that_was_never_quoted_are_text():
    records = read("m.tsv", 'path\tsentence\na.mp3\t"Hello, he said\nb.mp3\tand left"\nc.mp3\t"Why" is a word\n')
    assert [record.fields["sentence"] for record in records] == ['"Hello, he said', 'and left"', '"Why" is a word']


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("m.csv", "a.wav,1.5\nb.wav,2\n", "line 1 is not a header"),
        ("m.json", '{\n "id": "a"\n}\n', "is not JSON lines: line 1"),
        ("m.jsonl.gz", gzip.compress(JSONL.encode())[:-20], "cannot be read"),
        ("m.csv", "id,text\na,café\n".encode() + b"b,caf\xe9\n", "is UTF-8 except on line 3"),
        ("m.jsonl", b"\1\0\0\2" * 9, "is not text"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(name, content, reason):
    with pytest.raises(InspectorError, match=f"{name}: {reason}"):
        read(name, content)


def test_the_conventions_name_their_sources():
    path = store("codes", random_rows([5, 6]))

    def sources(name, text):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
        rows = list(open_dataset(path, meta=name))
        return [(row.id, row.source.location, row.source.offset) if row.source else row.warnings[0] for row in rows]

    nemo = '{"audio_filepath": "a.wav", "duration": 1, "offset": 2.5}\n{"Audio_FilePath": "/b.wav"}'
    assert sources("nemo/train.json", nemo) == [(None, "nemo/a.wav", 2.5), (None, "/b.wav", 0)]
    assert sources("hf/metadata.csv", "Mix_File_Name\nx/a.wav\nb.wav")[0] == (None, "hf/x/a.wav", 0)
    assert sources("lj/metadata.csv", 'LJ001-01|"One|one\nLJ001-02|Two|two')[0] == (
        "LJ001-01",
        "lj/wavs/LJ001-01.wav",
        0,
    )
    first, second = sources("kaldi/wav.scp", "001 a b.wav\n002\ttouch ran |\n")
    assert first == ("001", "kaldi/a b.wav", 0) and "line 2: gives a shell command" in second
    Path("kaldi/segments").write_text("u1 001 0.5 2\nu2 001 2 -1\n")
    Path("kaldi/text").write_text("u2 the second\n")
    dataset = open_dataset(path, meta="kaldi/wav.scp")
    assert (dataset[0].source.duration, dataset[1].source.offset, dataset[1].fields["text"]) == (1.5, 2, "the second")
    assert not Path("ran").exists()


def test_sources_that_have_moved_are_rewritten_by_their_longest_prefix():
    path = store(".", random_rows([5, 6]), [{"path": "/old/a.wav"}, {"path": "/old/music/b.wav"}])
    dataset = open_dataset(path, rewrite=["/old/=s3://new/", "/old/music/=here/"])
    assert [row.source.location for row in dataset] == ["s3://new/a.wav", "here/b.wav"]


def test_the_first_records_do_not_wait_for_the_index_which_is_kept_and_renewed(monkeypatch, tmp_path):
    monkeypatch.setenv("INSPECTOR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(lines, "BLOCK_BYTES", (100, 1000))
    monkeypatch.setattr(metadata, "PAGE_BYTES", 300)
    Path("m.jsonl").write_text("".join(f'{{"id": {number}}}\n\n' for number in range(500)))
    with monkeypatch.context() as patch:
        patch.setattr(metadata.ParquetIndex, "start", lambda _: None)
        assert Metadata("m.jsonl")[3].fields == {"id": 3}
    assert (Metadata("m.jsonl")[499].line, [each.fields["id"] for each in Metadata("m.jsonl")]) == (999, [*range(500)])

    (index,) = cache_root().glob("entries/records-*/records.parquet")
    with monkeypatch.context() as patch:
        patch.setattr(metadata, "_write_index", None)
        assert len(Metadata("m.jsonl")) == 500
    index.write_bytes(b"damaged")
    assert Metadata("m.jsonl")[400].fields == {"id": 400}
    Path("m.jsonl").write_text('{"id": "new"}\n' * 300)
    assert (len(Metadata("m.jsonl")), Metadata("m.jsonl")[299].fields) == (300, {"id": "new"})
