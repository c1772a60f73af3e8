import base64
import io
import json
import re
from functools import partial
from pathlib import Path

import av
import numpy as np
import pytest

from benchmarks.audit_faults import PAD, padded, rows_of, shift_error, shifted, write
from inspector.analysis.matching import resemblance, signature
from inspector.audit.pairing.audio_match import SourceMatcher
from inspector.audit.pairing.baselines import judge_row
from inspector.datasets.row_audio import decoded_row
from inspector.errors import Cancelled
from inspector.jobs import UNWATCHED, Job
from inspector.media.spans import open_span
from inspector.models.runtime.runner import Runner
from inspector.models.specs import resolve_model
from inspector.settings import ASSETS, Settings
from tests.audit.test_scan import audited, found, opened, random_store
from tests.builders import encode, noise, tape, tone, wav

CODEC = resolve_model("mel-codec", Settings())
STRAY = {"duration": 1.234, "s3_filepath": None}
CLIPS, SECONDS = 24, 0.8

# Its ids are the samples themselves, in stereo, so that a test can put any audio in a store.
PCM_CODEC = """
class Pcm:
    sample_rate, frame_rate, channels = 8000, 25, 2

    def decode(self, codes):
        return (codes.reshape(-1, 2).T / 1024 - 1).float()
"""


@pytest.mark.parametrize(
    "changes", [{300: -1}, {0: 1}, {40: 2, 500: -5, 2600: -1}, {2040: -1, 2060: 1}, {700: 400}, {700: -400, 2000: 400}]
)
def test_shifts_are_located_by_length(tmp_path, changes):
    rows, records = random_store(3000, lengths=(5, 30), frames=32)
    records, truth = shifted(records, changes, STRAY)
    write(tmp_path, rows, records)
    result = audited(tmp_path)
    assert shift_error(result, truth) <= 1
    assert found(result).keys() - {"row-count"} == ({"shift", "orphan"} if min(changes.values()) < 0 else {"shift"})


def test_blocks_in_another_order_and_metadata_that_ends_early(tmp_path):
    rows, records = random_store(400)
    rotated = audited(write(tmp_path / "a", rows, records[50:] + records[:50])).findings
    assert [(each.rows, each.offset) for each in rotated] == [([(0, 49)], 350), ([(50, 399)], -50)]
    short = audited(write(tmp_path / "b", rows, records[:100] + records[101:300])).findings
    rows_by_kind = {each.kind: each.rows for each in short}
    assert rows_by_kind == {"shift": [(101, 299)], "orphan": [(100, 100), (300, 399)], "row-count": [(300, 399)]}


def test_a_sample_still_finds_the_first_shifted_row(cli, tmp_path):
    rows, records = random_store(3000)
    del records[1210]
    done = cli("audit", write(tmp_path, rows, records), "--sample", 60, "--json")
    shift = json.loads(done.stdout)["findings"][0]
    assert (done.returncode, shift["kind"], shift["offset"], shift["rows"]) == (1, "shift", -1, [[1211, 2999]])
    assert shift["message"].startswith("From row 1,211 on, row i matches record i-1: a record is probably missing")


def test_durations_that_fit_no_shift(tmp_path):
    rows, records = random_store(300)
    (finding,) = audited(write(tmp_path / "a", rows, random_store(300, seed=1)[1])).findings
    assert finding.kind == "duration" and "another run or split" in finding.message
    (finding,) = audited(write(tmp_path / "b", rows, records, frame_rate=75)).findings
    assert finding.severity == "error" and re.search(
        r"at 2(5|4\.9)[.\d]* frames a second, not at the 75", finding.message
    )
    rounded = [each | {"duration": round(each["duration"])} for each in records]
    assert not audited(write(tmp_path / "c", rows, rounded)).findings
    alike = audited(write(tmp_path / "d", *random_store(lengths=(100, 100))))
    assert not alike.findings and "shift" not in alike.checks_passed


def test_durations_in_milliseconds_do_not_inflate_the_hours(tmp_path):
    rows, records = random_store()
    result = audited(write(tmp_path, rows, [each | {"duration": 1000 * each["duration"]} for each in records]))
    (finding,) = result.findings
    assert "1,000 times" in finding.message and "milliseconds" in finding.message
    assert result.statistics.hours == pytest.approx((rows[:, :, 1] != PAD).sum() / 25 / 3600)


def gap(result, check):
    assert check not in result.checks_passed
    return next(each for each in result.checks_skipped if each.check == check)


def test_shift_does_not_pass_where_records_have_no_duration(tmp_path):
    rows, records = random_store()
    del records[5]["duration"]
    assert "shift" in audited(write(tmp_path / "one", rows, records)).checks_passed
    records[20:] = [{"id": each["id"]} for each in records[20:]]
    skipped = gap(audited(write(tmp_path / "most", rows, shifted(records, {30: -1, 50: 1}, {})[0])), "shift")
    assert skipped.partly and "from row 20 on" in skipped.reason


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    """Short rows of speech, and records with no more than an id and a source. Every third is cut from a longer one."""
    folder, clips, records = tmp_path_factory.mktemp("speech"), [], []
    for at in range(CLIPS):
        source = open_span(str(ASSETS / f"demo/sources/speech-{at:03}.opus"), 0, 1.9).audio.resampled(16000)
        clip = open_span(wav(folder / "clip.wav", source.read(12_345, 12_345 + int(SECONDS * 16000))))
        clips.append(Runner().extract_all(CODEC, [clip])[0].tracks["tokens"].values)
        samples = (clip.audio if at % 3 else source).read()
        records.append({"id": at, "s3_filepath": wav(folder / f"{at}.wav", samples * 0.05)})
    return padded(clips, 32), records


def listened(folder, rows, records, listen=None, **more):
    return audited(write(folder, rows, records), listen=listen, codec=CODEC, **more)


def test_listening_finds_wrong_audio_and_lost_sources(tmp_path, speech):
    rows, records = speech[0].copy(), list(speech[1])
    rows[[3, 10]] = rows[[10, 3]]
    records[5], records[6] = {"id": 5, "s3_filepath": "gone.wav"}, {"id": 6, "s3_filepath": None}
    result = listened(tmp_path, rows, records)
    assert found(result) == {"mismatch": {3, 10}, "source-missing": {5}}
    assert "Row 3 is the source of record 10" in result.findings[0].message and result.rows_listened == CLIPS - 2
    assert any("s3_filepath is empty" in each.reason for each in result.checks_skipped)


def verdicts_in_the_viewer(folder):
    """For each row: its verdict with no baseline, and what the line under it says."""
    dataset = opened(folder)
    audio_of = partial(decoded_row, dataset, Runner().decoder(CODEC))
    matcher = SourceMatcher(dataset, audio_of, UNWATCHED)
    rows = range(len(dataset))
    raw = [matcher.compare(row, row).verdict for row in rows]
    return raw, [judge_row(dataset, CODEC, row, audio_of, UNWATCHED).verdict for row in rows]


def test_the_viewer_and_the_audit_agree_on_which_rows_are_their_sources(tmp_path, speech):
    """With one codebook the codec is poor, so some right rows only resemble their sources."""
    rows = speech[0][:12, :, :2].copy()
    rows[5] = speech[0][20, :, :2]
    write(tmp_path, rows, speech[1][:12])
    raw, before = verdicts_in_the_viewer(tmp_path)
    wrong = rows_of(audited(tmp_path, listen=None, codec=CODEC), "mismatch")
    assert 5 in wrong and any(verdict == "similar" and row not in wrong for row, verdict in enumerate(raw))
    after = verdicts_in_the_viewer(tmp_path)[1]
    assert {row for row, verdict in enumerate(after) if verdict in ("similar", "different")} == wrong
    # Before any audit, a sample of the rows sets the bar.
    assert before[5] != "same" and ("similar", "same") in zip(raw, before, strict=True)


def test_a_row_of_a_few_frames_and_the_right_length_is_a_warning_and_no_error(tmp_path, speech):
    sources = [open_span(record["s3_filepath"], 0.2, 0.28) for record in speech[1][:12]]
    clips = [each.tracks["tokens"].values for each in Runner().extract_all(CODEC, sources)]
    records = [{"id": at, "path": wav(tmp_path / f"{at}.wav", it.audio.read())} for at, it in enumerate(sources[:10])]
    clips[2], clips[7] = clips[10], clips[11][:4]  # both are other audio, and the second has another length too
    result = listened(tmp_path, padded(clips[:10], 32), records)
    error, warning = (each for each in result.findings if each.kind == "mismatch")
    assert (error.severity, error.rows, warning.severity, warning.rows) == ("error", [(7, 7)], "warning", [(2, 2)])
    assert "too short to be sure" in warning.message and result.rows_listened == 10
    raw, shown = verdicts_in_the_viewer(tmp_path)
    assert (raw[2], shown[2]) == ("different", "featureless")


@pytest.mark.parametrize("changes", [{9: -1}, {5: 2, 15: -2}])
def test_shifts_are_located_by_ear_among_null_sources(tmp_path, speech, changes):
    records = [each | {"s3_filepath": None} if at % 5 == 3 else each for at, each in enumerate(speech[1])]
    records, truth = shifted(records, changes, {"s3_filepath": None})
    result = listened(tmp_path, speech[0], records, 4)
    assert shift_error(result, truth) <= 1 and not rows_of(result, "mismatch")


def test_rows_that_fit_their_own_records_are_not_shifted_onto_cleaner_copies(tmp_path, speech):
    order = [*range(8), *range(4, 8), *range(8, 12)]
    records = [speech[1][at] | {"id": number} for number, at in enumerate(order)]
    for record in records[8:12]:
        clean = open_span(record["s3_filepath"]).audio.read()
        record["s3_filepath"] = wav(tmp_path / f"{record['id']}.wav", clean + noise(clean.shape[1]) * clean.std() * 1.5)
    assert found(listened(tmp_path, speech[0][order], records)).keys() == {"duplicate"}


def test_a_short_shift_at_the_end_is_believed_if_it_explains_the_count(tmp_path, speech):
    records = [*speech[1][:8], speech[1][9], {"id": 10, "s3_filepath": None}, speech[1][11]]
    result = listened(tmp_path, speech[0][:12], records, 4)
    assert found(result) == {"shift": {9, 10, 11}, "orphan": {8}, "row-count": set()}


def test_a_chosen_row_that_turns_out_to_have_no_record_is_not_a_pass(tmp_path, speech):
    result = listened(tmp_path, speech[0][:8], speech[1][1:8], 1)
    assert found(result)["shift"] == set(range(1, 8)) and result.rows_listened == 1
    assert gap(result, "mismatch").partly and gap(result, "source-missing").partly


def test_when_nearly_every_row_fails_there_is_one_finding(tmp_path, speech):
    rows, records = speech
    result = listened(tmp_path, rows[:, :, [0, *range(12, 0, -1)]], records, 6, reach=2)
    (finding,) = result.findings
    assert not gap(result, "shift").partly
    assert (finding.kind, finding.rows) == ("mismatch", [(0, CLIPS - 1)])
    assert "another run or split" in finding.message and "column order" in finding.message


def test_shift_does_not_pass_where_there_is_nothing_to_hear(tmp_path, speech):
    rows, records = speech[0][:8], speech[1][:8]
    nulls = records[:3] + [each | {"s3_filepath": None} for each in records[3:]]
    nulls[7] = records[7] | {"offset": "soon"}
    result = listened(tmp_path / "a", rows, nulls)
    assert "from row 3 on" in gap(result, "shift").reason and "offset" in gap(result, "mismatch").reason
    lost = [each | {"s3_filepath": "gone.wav"} for each in records]
    assert "No row could be compared" in gap(listened(tmp_path / "b", rows, lost), "shift").reason


def test_listening_goes_on_from_where_it_stopped(tmp_path, speech, monkeypatch):
    write(tmp_path, speech[0][:6], speech[1][:6])
    job = Job(lambda doing, done: doing == "Listening" and done > 0.5 and job.cancel())
    with pytest.raises(Cancelled):
        audited(tmp_path, job, listen=None, codec=CODEC)
    decoded, decode = [], SourceMatcher._decode
    monkeypatch.setattr(SourceMatcher, "_decode", lambda self, row: decoded.append(row) or decode(self, row))
    assert audited(tmp_path, listen=None, codec=CODEC).rows_listened == 6 and not {0, 1, 2} & set(decoded)


def test_listening_with_no_codec_is_not_a_pass(cli, tmp_path, speech):
    done = cli("audit", write(tmp_path, *speech, codec=None), "--listen", "all")
    assert done.returncode == 0 and "--codec" in done.stderr
    assert "Not checked: mismatch" in done.stdout and "mismatch" not in done.stdout.partition("Passed")[2]


def test_swapped_and_collapsed_stereo(cli, tmp_path):
    music = open_span(str(ASSETS / "examples/music.ogg"), 0, 5).audio.resampled(8000).read().reshape(2, 5, -1)
    sources = [np.stack([music[0, at], 0.6 * music[1, at] + 0.4 * music[1, at - 1]]) for at in range(5)]
    stored = [sources[0], sources[1][::-1], sources[2].mean(axis=0)[None].repeat(2, 0), sources[3][[0, 0]], sources[4]]
    clips = [((each.T / np.abs(each).max() + 1) * 1023.5).round().reshape(25, -1) for each in stored]
    records = [{"id": at, "path": wav(tmp_path / f"{at}.wav", each, 8000)} for at, each in enumerate(sources)]
    Path("pcm.py").write_text(PCM_CODEC)
    write(tmp_path, padded(clips, 30), records, codebook_size=PAD)
    done = cli("audit", tmp_path, "--listen", "all", "--codec", "pcm.py:Pcm", "--json")
    errors = [each for each in json.loads(done.stdout)["findings"] if each["kind"] != "codebook"]
    assert [(each["kind"], each["rows"]) for each in errors] == [("channels", [[1, 1]]), ("channels", [[2, 3]])]
    assert "swapped" in errors[0]["message"] and "mixed down" in errors[1]["message"]
    done = cli("audit", tmp_path, "--listen", 2, "--codec", "pcm.py:Pcm")
    assert "Partly checked: mismatch, source-missing, corrupt, channels" in done.stdout


def test_resemblance_survives_gain_rate_loss_and_delay_but_not_other_audio(tmp_path):
    audio = open_span(str(ASSETS / "examples/speech.flac"), 0, 4).audio.resampled(16000)
    piece = signature(audio.cut(16_000, 32_000))
    late = np.pad(audio.resampled(8000).read() * 0.02, [(0, 0), (400, 0)])
    lossy = signature(open_span(encode(tmp_path / "a.mp3", late, 8000, codec="mp3")).audio)
    match = resemblance(piece, lossy)
    assert match.verdict == "same" and match.start == pytest.approx(1.05, abs=0.02)
    assert resemblance(piece, signature(audio.cut(36_000, 64_000))).verdict == "different"
    assert resemblance(signature(tape(tone(500))), signature(tape(tone(500, 2)))).verdict == "same"
    assert resemblance(signature(tape(tone(500))), signature(tape(tone(1500, 2)))).verdict == "different"
    silence = signature(tape(np.zeros(16000, np.float32)))
    assert resemblance(silence, silence).verdict == "featureless"
    assert resemblance(silence, signature(tape(noise(32000)))).verdict == "different"


def test_the_report_holds_its_sounds_and_keeps_text_as_text(cli, tmp_path, speech):
    rows, records = speech[0][:6].copy(), [each | {"dataset": "<script>a</script>"} for each in speech[1][:6]]
    rows[1], records[1]["id"] = speech[0][7], "<img src=x>"
    assert cli("audit", write(tmp_path, rows, records), "--listen", "all", "--report", "out.html").returncode == 1
    page = Path("out.html").read_text()
    assert "&lt;img src=x&gt;" in page and "<script" not in page and "Not checked: channels" in page
    assert all(url.startswith("data:") for url in re.findall(r'(?:src|href)="([^"]*)"', page))
    sounds = [av.open(io.BytesIO(base64.b64decode(each))) for each in re.findall(r'audio/flac;base64,([^"]*)', page)]
    assert [sum(frame.samples for frame in it.decode(audio=0)) / 24_000 for it in sounds] == pytest.approx(
        [SECONDS] * 2, abs=0.03
    )


def test_the_first_demo_is_clean_and_the_second_has_its_faults():
    assert not audited("demo").findings
    planted = {"zeros": {5}, "empty": {11}, "out-of-range": {14}, "duration": {16}, "interior-pad": {18}}
    planted |= {"stuck": {20}, "ragged": {21}, "duplicate": {3, 27}, "metadata": {3, 27}, "shift": set(range(35, 43))}
    planted |= {"orphan": {34}}
    assert found(audited("demo-faults")) == planted
