"""Manifests as the common toolkits write them name the right sound."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from inspector import InspectorError, open_dataset
from inspector.datasets.metadata.metadata import Metadata
from inspector.extract.inputs import list_inputs
from inspector.jobs import UNWATCHED
from inspector.settings import LayoutOptions
from tests.builders import random_rows, store, strongest_hertz, tone, wav

LHOTSE = Path(__file__).parent / "lhotse"


@pytest.fixture(autouse=True)
def corpus():
    """Each file is a second long. `talk` rises from 440 to 880 Hz halfway, and `call` has a tone on each side."""
    Path("audio").mkdir()
    wav("audio/a.wav", tone(300, 1, 8000), 8000)
    wav("audio/b.wav", tone(600, 1, 8000), 8000)
    wav("audio/talk.wav", np.r_[tone(440, 0.5, 8000), tone(880, 0.5, 8000)], 8000)
    wav("audio/call.wav", np.stack([tone(500, 1, 8000), 0.5 * tone(1200, 1, 8000)]), 8000)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text if isinstance(text, str) else "\n".join(map(json.dumps, text)), encoding="utf-8")
    return name


def heard(source):
    audio = source.open().audio
    return round(strongest_hertz(audio.mean().read()[0], audio.sample_rate)), audio.duration


def sounds(name, **options):
    """Each record's pitch and seconds, or what is wrong with it."""
    entries = list_inputs(str(name), LayoutOptions(**options), UNWATCHED)
    return [heard(entry.source) if entry.source else entry.fault for entry in entries]


def fields(name, text):
    return [record.fault or record.fields for record in Metadata(write(name, text))]


A_AND_B = {
    "train.tsv": "audio\na.wav\t8000\nb.wav\t8000\n",
    "list.txt": "audio/a.wav|7|A low tone.\naudio/b.wav|9|A high tone.\n",
    "paths.txt": "# two clips\naudio/a.wav\naudio/b.wav\n",
    "keyed.json": json.dumps({"a": {"wav": "audio/a.wav"}, "b": {"wav": "audio/b.wav"}}, indent=2),
    "one-line.json": json.dumps({"a": {"wav": "{data_root}/audio/a.wav"}, "b": {"wav": "{data_root}/audio/b.wav"}}),
    "wrapped.json": json.dumps({"data": [{"wav": "audio/a.wav"}, {"wav": "audio/b.wav"}]}, indent=1),
    "repeated.json": '{"a": {"wav": "audio/a.wav"}, "a": {"wav": "audio/b.wav"}}',
    "commented.jsonl": '# made today\n{"path": "audio/a.wav"}\n// and\n{"path": "audio/b.wav"}',
    "commented.csv": "# path, and so on\n" * 50 + "wav_filename,n\naudio/a.wav,1\n# and\naudio/b.wav,2\n",
    "numbered.csv": "#,file\n1,audio/a.wav\n2,audio/b.wav\n",
    "coqui.csv": "audio_file|text|speaker_name\naudio/a.wav|low|x\naudio/b.wav|high|y\n",
    "egs/train/data.jsonl": [{"path": "audio/a.wav"}, {"path": "audio/b.wav"}],
    "data/train/wav.scp": "# a comment\na audio/a.wav\nb audio/b.wav\n",
}


@pytest.mark.parametrize("name", A_AND_B)
def test_each_kind_of_manifest_finds_its_clips(name):
    assert sounds(write(name, A_AND_B[name])) == [(300, 1), (600, 1)]


HALVES = {
    "a.csv": "path,start,end\naudio/talk.wav,0,0.5\naudio/talk.wav,0.5,1\n",
    "b.tsv": "path\tbegin_time\tend_time\naudio/talk.wav\t0,00\t0,50\naudio/talk.wav\t0,50\t1,00\n",
    "c.csv": 'path,offset,duration\naudio/talk.wav,0,"0,5"\naudio/talk.wav,"0,5","0,5"\n',
    "d.csv": "path,start_ms,end_ms\naudio/talk.wav,0,500\naudio/talk.wav,500,1000\n",
    "e.csv": "path,start,end\naudio/talk.wav,0:00,0:00.5\naudio/talk.wav,00:00:00.5,00:00:01\n",
    "samples.csv": "ID,duration,wav,start,stop\nx,0.5,audio/talk.wav,0,4000\ny,0.5,audio/talk.wav,4000,8000\n",
    "part.json": json.dumps(
        {at: {"wav": {"file": "audio/talk.wav", "start": at, "stop": at + 4000}, "length": 0.5} for at in (0, 4000)}
    ),
}


@pytest.mark.parametrize("name", HALVES)
def test_a_start_and_an_end_name_a_span(name):
    assert sounds(write(name, HALVES[name])) == [(440, 0.5), (880, 0.5)]


def test_a_start_that_is_not_in_the_file_is_ignored():
    dated = write("a.jsonl", [{"path": "audio/a.wav", "start": "2020-01-02 10:00", "end": "2020-01-02 10:01"}])
    cut = write("b.jsonl", [{"path": "audio/a.wav", "start": 60, "end": 61}])
    assert sounds(dated) == sounds(cut, offset_field="offset") == [(300, 1)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "path,offset,duration\naudio/a.wav,,0.5"),
        ("b.csv", "path,duration,offset\naudio/a.wav,0.5"),
        ("c.csv", "path,start,end\naudio/a.wav,NaN,0.5"),
        ("d.jsonl", '{"path": "audio/a.wav", "offset": NaN}'),
        ("e.jsonl", '{"path": "audio/a.wav", "offset": null}'),
    ],
)
def test_an_empty_offset_is_reported(name, text):
    assert "has an empty or NaN" in sounds(write(name, text))[0]


def test_lhotses_cuts_and_recordings():
    shutil.copytree(LHOTSE, "manifests")
    assert sounds("manifests/cuts.jsonl") == [(440, 0.5), (880, 0.5), (1200, 0.5), (600, 0.5)]
    assert sounds("manifests/cuts.jsonl", offset_field="start")[1] == (880, 0.5)
    assert Metadata("manifests/cuts.jsonl")[0].fields.items() >= {"text": '"Low"', "speaker": "007"}.items()
    talk, call, pair = sounds("manifests/recordings.jsonl")
    assert (talk[1], call) == (1, (500, 1)) and "no one file holds" in pair
    faster, mixed, resampled = sounds("manifests/changed.jsonl")
    assert "transform Speed" in faster and "MixedCut" in mixed and resampled == (880, 0.5)


@pytest.mark.parametrize("path", ["clip.files.0.at", "clip.files[0].at", "clip.files[].at", "Clip.files.at"])
def test_a_dotted_path_reaches_a_nested_field(path):
    name = write("m.jsonl", [{"clip": {"files": [{"at": "audio/talk.wav"}], "from": 0.5}}])
    assert sounds(name, source_field=path, offset_field="clip.from") == [(880, 0.5)]
    found = open_dataset(store("codes", random_rows([5])), meta=name).fields()
    assert found.containing(found.find(path), "talk").tolist() == [True]


def test_channels_and_spans_reach_the_store_that_is_extracted(cli):
    records = [{"path": "call.wav", "channel": channel} for channel in (0, 1, "right", "BBC News", 2)]
    records.append({"path": "/old/talk.wav", "start": 0.5, "end": 1})
    flags = ["--root", "audio", "--rewrite", "/old/=audio/"]
    assert cli("extract", write("lists/m.jsonl", records), "-m", "mel-codec", "-o", "out", *flags).returncode == 1
    assert "has no channel 2, only 0 to 1" in Path("out/errors.jsonl").read_text(encoding="utf-8")
    left, right, named, both, half = rows = list(open_dataset("out"))
    assert [heard(row.source)[0] for row in rows] == [500, 1200, 1200, 500, 880]
    assert [row.open_source().audio.channels for row in (left, both)] == [1, 2]
    assert np.array_equal(right.codes.values, named.codes.values)
    assert not np.array_equal(left.codes.values, right.codes.values)
    assert half.duration == pytest.approx(0.5, abs=0.05) and Path(half.source.location).is_absolute()


def test_the_parts_of_a_long_span_each_name_their_own_seconds(cli):
    name = write("m.csv", "path,start,stop,duration\naudio/talk.wav,800,7200,0.8")
    assert cli("extract", name, "-m", "mel-codec", "--max-frames", 10, "-o", "out").returncode == 0
    sources = [row.source for row in open_dataset("out")]
    ends = [source.offset + source.duration for source in sources]
    assert len(sources) > 1 and [source.offset for source in sources] + [0.9] == pytest.approx([0.1, *ends])


def test_clips_are_found_under_clips_and_a_missing_one_has_no_stand_in():
    shutil.copytree("audio", "voice/clips")
    assert sounds(write("voice/validated.tsv", "client_id\tpath\np\ta.wav\nq\tb.wav")) == [(300, 1), (600, 1)]
    shutil.copytree("audio", "train/audio")
    Path("train/audio/b.wav").unlink()
    with pytest.raises(InspectorError, match=r"train/audio/b\.wav: no such file"):
        sounds(write("train/m.csv", "path\naudio/b.wav"))


def test_the_root_replaces_fairseqs_and_is_saved_with_a_layout(cli):
    name = write("lists/train.tsv", "/their/machine\na.wav\t8000\n")
    assert sounds(name, root="audio") == sounds(name, rewrite="/their/machine=audio") == [(300, 1)]
    path = store("codes", random_rows([5]))
    cli("info", path, "--meta", name, "--root", "audio", "--save-layout", "codes/my.layout.json")
    assert heard(open_dataset("codes/my.layout.json")[0].source) == (300, 1)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('a.wav|"Yes."', {"text": '"Yes."'}),
        ('a.wav|p225|"Yes," he said.', {"speaker": "p225", "text": '"Yes," he said.'}),
        ('Our clips||\n||\n"a.wav"|"7"|"Yes."\n||', {"speaker": 7, "text": "Yes."}),
        ("a.wav|7|42", {"speaker": 7, "text": "42"}),
        ("a.wav|Yes, he said.|007", {"speaker": "007", "text": "Yes, he said."}),
        ("a.wav|派蒙|ZH|今天天气很好", {"speaker": "派蒙", "language": "ZH", "text": "今天天气很好"}),
        ("a.wav|In 1 go|In one go", {"text": "In 1 go", "normalized_text": "In one go"}),
    ],
)
def test_the_cells_of_a_file_list(line, expected):
    assert fields("list.txt", line) == [{"path": "a.wav", **expected}]


def test_audiosets_header_is_its_last_comment():
    text = "# Made on a Monday\n# clips=1, segments=1, labels=2, marks=4\n# YTID, start_seconds, end_seconds, labels\n"
    assert fields("m.csv", text + 'aaa, 0.000, 0.800, "/x/1,/x/2"\n') == [
        {"YTID": "aaa", "start_seconds": 0, "end_seconds": 0.8, "labels": "/x/1,/x/2"}
    ]


def test_values_come_through_as_written():
    assert fields("a.tsv", 'sentence\tduration\tnote\n"Yes."\t1,50\t1,5\n"No, sir."\t2\t007\n') == [
        {"sentence": '"Yes."', "duration": 1.5, "note": "1,5"},
        {"sentence": '"No, sir."', "duration": 2, "note": "007"},
    ]
    assert fields("excel.tsv", 'id\ttext\na\t"No, sir."\n')[0]["text"] == "No, sir."
    assert fields("b.csv", ";id;score\n0;a;1,10\n") == [{"column_1": 0, "id": "a", "score": "1,10"}]
    assert open_dataset(store("codes", random_rows([5])), meta="b.csv").fields().numbers("score").tolist() == [1.1]


def test_one_line_of_json_may_be_longer_than_a_record(monkeypatch):
    monkeypatch.setenv("INSPECTOR_MAX_LINE_MB", "0.001")
    assert len(fields("m.json", json.dumps({f"u{at}": {"text": "word " * 100} for at in range(1000)}))) == 1000


def test_a_json_beside_each_clip_adds_its_fields():
    write("audio/a.json", '{"key": "C minor", "genre": "drone", "duration": 9, "path": "/theirs/a.wav"}')
    write("audio/b.json", "{")
    first, second = fields("egs/data.jsonl", [{"path": f"audio/{name}.wav", "duration": 1} for name in "ab"])
    own = {"path": "audio/a.wav", "duration": 1}
    assert first == own | {"json_key": "C minor", "genre": "drone", "json_path": "/theirs/a.wav"}
    assert "b.json: is not valid JSON" in second["json_fault"]
    for rows in (open_dataset("audio"), list_inputs("audio", LayoutOptions(), UNWATCHED)):
        assert (rows[0].id, rows[0].fields["genre"], heard(rows[0].source)) == ("a", "drone", (300, 1))
