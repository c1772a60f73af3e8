import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soxr

import inspector
from inspector.analysis import recording
from inspector.analysis.transcripts import character_error_rate, compared
from inspector.audit.journal import unfinished
from inspector.datasets.review.exports import row_lines
from inspector.datasets.review.review import Review
from inspector.datasets.search.charts import Charts
from inspector.datasets.search.columns import column_named
from inspector.datasets.search.scores import saved_scores
from inspector.datasets.search.selection import select
from inspector.errors import Cancelled
from inspector.jobs import UNWATCHED, Job
from inspector.models.runtime.runner import Runner
from inspector.scoring import measures, run
from inspector.scoring.plan import ScorePlan, fewer_codebooks
from inspector.scoring.report import mean_of
from tests.builders import noise, tone, wav

RATE = 16000
FIRST_IN = {"clipped": "-clipping", "low-passed": "bandwidth_hz", "silent": "-silence", "mistranscribed": "-cer"}


def manifest(records):
    Path("clips.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records), encoding="utf-8")
    return "clips.jsonl"


def noises(count, **fields):
    clips = [wav(f"clips/{at}.wav", noise(8000, seed=at) / (at + 1)) for at in range(count)]
    return manifest({"id": f"c{at}", "path": clip, **fields} for at, clip in enumerate(clips))


def picked(location, text):
    dataset = inspector.open_dataset(location)
    return list(select(dataset, text, Review(dataset)).rows)


def planted(seed, count):
    """A manifest of the demo's speech, with each fault in one row. Returns it, and the row of each fault."""
    speech = [row for row in inspector.open_dataset("demo") if row.fields["dataset"] == "speech"]
    rng = np.random.default_rng(seed)
    speech = [speech[at] for at in rng.permutation(len(speech))]
    faults = dict(zip(FIRST_IN, rng.permutation(count).tolist(), strict=False))
    records = []
    for at, row in enumerate(speech[:count]):
        samples, text = row.open_source().audio.resampled(RATE).read(), row.fields["text"]
        samples *= 0.5 / np.abs(samples).max()
        if at == faults["clipped"]:
            samples = samples.clip(-0.2, 0.2)  # far under full scale
        elif at == faults["low-passed"]:
            samples = soxr.resample(soxr.resample(samples.T, RATE, 8000), 8000, RATE).T
        elif at == faults["silent"]:
            samples = np.pad(samples, [(0, 0), (0, samples.shape[1])])
        elif at == faults["mistranscribed"]:
            text = next(it.fields["text"] for it in speech[count:] if it.fields["text"] != text)
        records.append({"id": row.id, "path": wav(f"clips/{at}.wav", samples), "text": text})
    return manifest(records), faults


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "asr"), [(1, "facebook/wav2vec2-base-960h"), (2, "openai/whisper-tiny")])
def test_planted_faults_come_first_in_their_columns(cli, seed, asr):
    location, faults = planted(seed, 6)
    assert cli("score", location, "--asr", asr, "-o", "scores.parquet").returncode == 0
    assert {fault: picked(location, f"sort:{order}")[0] for fault, order in FIRST_IN.items()} == faults
    lines = pq.read_table("scores.parquet").to_pylist()
    assert 3600 < lines[faults["low-passed"]]["bandwidth_hz"] < 4100
    assert np.median([line["cer"] for line in lines]) < 0.1 and lines[faults["mistranscribed"]]["cer"] > 0.5

    inspector.score(location)  # with no recogniser, it leaves what was heard
    assert picked(location, "cer>0.5") == [faults["mistranscribed"]]


def test_the_measures_of_known_signals():
    def audio(samples, rate=48000):
        return inspector.open_clip(np.atleast_2d(samples), sample_rate=rate).audio

    sine = np.ravel(tone(997, 2, 48000, amplitude=0.1))
    assert recording.loudness_lufs(audio(sine)) == pytest.approx(-23.0, abs=0.1)  # as ITU-R BS.1770 defines it
    assert recording.loudness_lufs(audio([sine, sine])) == pytest.approx(-20.0, abs=0.1)
    assert recording.clipping(audio(sine)) == 0
    assert recording.clipping(audio(sine.clip(-0.05, 0.05))) == pytest.approx(2 / 3, abs=0.01)
    assert recording.silence(audio(np.r_[sine, sine * 0, sine * 0, sine * 0])) == pytest.approx(0.75)
    assert recording.bandwidth(audio(noise(48000))) == 24000
    assert recording.bandwidth(audio(noise(16000), 16000).resampled(48000)) == pytest.approx(8000, rel=0.03)
    nothing = measures.source_measures(audio(np.zeros(100)), "")
    assert list(nothing.values()) == [0, 1, None, -70, None]


def test_texts_are_compared_without_case_or_punctuation():
    assert character_error_rate("It's well-known, Éva!", "ITS WELL KNOWN E\u0301VA") == 0
    assert character_error_rate("abcd", "abxd") == 0.25
    assert character_error_rate("abcd", "") == 1
    assert character_error_rate("...", "words") is None
    ours, theirs = compared("A red fox ran.", "a fox ran")
    assert ours == [("a", False), ("red", True), ("fox ran", False)] and theirs == [("a", False), ("fox ran", False)]
    assert compared("", "hello") == ([], [("hello", True)])


def test_scores_are_columns_until_the_data_changes():
    location = noises(4, text="abcd", pred_text="abxd", cer="theirs")
    table = inspector.score(location, where="row=1-3")
    assert table["row"].to_pylist() == [1, 2, 3] and table["cer"].to_pylist() == [0.25] * 3
    assert table["chars_per_second"].to_pylist() == [8] * 3
    assert picked(location, "sort:loudness_lufs") == [3, 2, 1, 0]  # a row with no value is last
    assert picked(location, "sort:-loudness_lufs") == [1, 2, 3, 0]
    assert picked(location, "cer=0.25 meta.cer=theirs") == [1, 2, 3]

    dataset = inspector.open_dataset(location)
    review = Review(dataset)
    everything = select(dataset, "", review)
    spread = Charts(everything, len(dataset), against_all=True).of(column_named("silence", dataset, review, UNWATCHED))
    assert (np.sum(spread.bins), spread.missing) == (3, 1)
    lines = list(row_lines(dataset, everything, review, UNWATCHED))
    assert [(it["cer"], it["meta.cer"], it["heard"]) for it in lines[:2]] == [
        (None, "theirs", None),
        (0.25, "theirs", "abxd"),
    ]

    inspector.score(location, where="row=0")
    assert picked(location, "sort:-loudness_lufs") == [0, 1, 2, 3]
    noises(3)
    with pytest.raises(inspector.InspectorError, match="has not been measured on this data as it is now"):
        picked(location, "silence<1")


def test_a_damaged_or_later_file_of_scores_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECTOR_DATA", str(tmp_path / "data"))
    dataset = inspector.open_dataset(noises(1))
    inspector.score(dataset)
    (path,) = tmp_path.glob("data/scores/*/*.parquet")
    for version, names in [("1", ["silence"]), ("2", [])]:
        pq.write_table(pa.table({"silence": [0.5]}, metadata={"inspector_scores": version, "made_by": "{}"}), path)
        assert saved_scores(dataset).names == names
    path.write_bytes(b"PAR1")
    assert saved_scores(dataset).names == []


def test_a_cancelled_run_resumes(monkeypatch):
    dataset = inspector.open_dataset(noises(12))
    job = Job(lambda doing, done: job.cancel() if doing == run.DOING and done >= 0.5 else None)
    with pytest.raises(Cancelled):
        run.score(dataset, ScorePlan(), Runner(), job)
    assert not saved_scores(dataset).names and not unfinished(dataset)  # it is no unfinished audit

    read, open_source = [], run.open_source
    monkeypatch.setattr(run, "open_source", lambda row, job: read.append(row.index) or open_source(row, job))
    resumed = inspector.score(dataset)
    assert read and min(read) >= 6
    assert resumed.equals(inspector.score(dataset))


def test_a_row_that_cannot_be_scored_is_named_and_the_rest_are_kept(cli):
    location = noises(3)
    Path("clips/1.wav").write_text("not audio")
    result = cli("score", location, "-o", "scores.parquet")
    assert result.returncode == 1 and "Row 1: " in result.stderr and "1.wav" in result.stderr
    assert pq.read_table("scores.parquet")["silence"].to_pylist() == [0, None, 0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "out.csv"], "End its name in .parquet"),
        (["-o", "theirs.parquet"], "does not hold scores"),
        (["--report", "r.html", "--by", "speaker"], "is no field"),
        (["--asr", "mimi"], "is not a speech recogniser"),
        (["-m", "whisper"], "does not both encode and decode"),
        (["--where", "id=none"], "has no row that fits"),
    ],
)
def test_refusals(cli, flags, message):
    pq.write_table(pa.table({"id": ["a"]}), "theirs.parquet")
    result = cli("score", noises(1), *flags)
    assert result.returncode == 2 and message in result.stderr


@pytest.mark.slow
def test_stored_codes_and_a_codec_are_measured_and_reported(cli):
    speech = inspector.open_clip(str(inspector.open_dataset("demo")[0].source.location)).audio.resampled(RATE)
    clips = [wav(f"clips/{at}.wav", speech.between(1.5 * at, 1.5 * at + 1.5).read()) for at in range(4)]
    location = manifest({"id": f"<i>{at}", "path": clip, "half": f"<b>{at // 2}"} for at, clip in enumerate(clips))
    assert cli("extract", location, "-m", "mel-codec", "-o", "store").returncode == 0
    result = cli("score", "store", "-m", "mel-codec", "-o", "scores.parquet", "--report", "report.html")
    assert result.returncode == 0, result.stderr

    table = pq.read_table("scores.parquet").to_pydict()
    assert table["mel-codec.bitrate"] == [12 * 11 * 25] * 4 and min(table["mel-codec.stoi"]) > 0.6
    for measure in ("mel_distance", "stoi", "si_sdr"):
        assert table[f"mel-codec.{measure}"] == pytest.approx(table[f"mel-codec-reencoded.{measure}"], rel=0.02)
    page = Path("report.html").read_text(encoding="utf-8")
    worst = int(np.argmax(table["mel-codec.mel_distance"]))
    assert page.split("The worst clips of mel-codec<")[1].split("<h4>")[1].startswith(f"Row {worst} · &lt;i&gt;")
    assert f"{np.mean(table['mel-codec.stoi']):.3f} <small>±" in page
    assert all(f"<td>{count}\n    <td>{count * 0.275:.2f}" in page for count in (2, 4, 8, 12))
    assert "By half" in page and "&lt;b&gt;1" in page and "<i>" not in page and page.count("<audio") == 12


def test_intervals_and_numbers_of_codebooks():
    mean = mean_of(np.array([1.0, 2.0, 3.0]))
    assert (mean.value, mean.margin) == pytest.approx((2, 4.303 / 3**0.5), abs=1e-3)
    assert [fewer_codebooks(most) for most in (None, 1, 8, 9)] == [[], [], [1, 2, 4], [1, 2, 4, 8]]
