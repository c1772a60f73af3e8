import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector.datasets.streams.pasted import open_tokens
from inspector.datasets.streams.silence import SilencedAudio
from inspector.settings import LayoutOptions
from tests.mimi_store import mimi_codes

START, END, BASE = 50_001, 50_002, 50_010
PROMPT = [464, 2068, 7586, START]


def layout(columns):
    offsets = [BASE + 2048 * k for k in range(columns)]
    return {"offsets": offsets, "start_id": START, "end_id": END, "codebook_size": 2048, "frame_rate": 12.5}


def flat(codes):
    return (codes + layout(codes.shape[1])["offsets"]).ravel().tolist()


def row_of(ids, columns, on_invalid):
    return open_tokens(ids, LayoutOptions(**layout(columns))).row(0, on_invalid=on_invalid)


def broken(audio, fault, at, slot):
    """The kind of finding, and the ids with that fault at position `at`."""
    foreign = BASE + 2048 * slot + 7
    kind, new, lost = {
        "dropped": ("slip", [], 1),
        "two dropped": ("slip", [], 2),
        "added": ("slip", [foreign], 0),
        "doubled": ("slip", [audio[at - 1]], 0),
        "text": ("stray", [318, 257], 0),
        "text in place": ("stray", [318], 1),
        "start id": ("stray", [START], 0),
        "end id": ("stray", [END], 0),
    }[fault]
    return kind, [*audio[:at], *new, *audio[at + lost :]]


FAULTS = ["dropped", "two dropped", "added", "doubled", "text", "text in place", "start id", "end id"]


@pytest.mark.parametrize("fault", FAULTS)
@given(columns=st.integers(4, 12), data=st.data())
def test_one_fault_is_placed_and_every_other_frame_is_recovered(fault, columns, data):
    codes = np.random.default_rng(0).integers(0, 2048, (12, columns))
    at = data.draw(st.integers(1, codes.size - 4))
    kind, audio = broken(flat(codes), fault, at, data.draw(st.integers(0, columns - 1)))
    row = row_of([*PROMPT, *audio, END], columns, "resync")
    assert [each.kind for each in row.faults] == [kind]
    assert abs(row.faults[0].frame - at // columns) <= 1
    differing = np.flatnonzero((row.codes.values != codes).any(axis=1))
    assert set(differing) <= {(at - 1) // columns, at // columns, (at + 1) // columns}
    if "dropped" in fault or fault == "text in place":
        np.testing.assert_array_equal(np.flatnonzero(row.silent_frames), differing)
    elif fault != "added":  # of two ids for one slot, either may be the right one
        assert not len(differing)


@given(st.lists(st.sampled_from([5, START, END, BASE, BASE + 2048, BASE + 4096, 99_999]), min_size=1, max_size=40))
def test_any_ids_give_a_row_whose_bad_frames_are_all_explained(ids):
    for on_invalid in ("silence", "resync"):
        row = row_of(ids, 3, on_invalid)
        assert row.faults or not row.silent_frames.any()
        assert all(0 <= fault.frame <= row.frames + len(ids) // 3 for fault in row.faults)


def test_a_row_plays_up_to_an_early_end_id_unless_more_is_asked_for():
    codes = np.arange(40).reshape(10, 4)
    ids = [START, *flat(codes[:6]), END, *flat(codes[6:]), END]
    row = row_of(ids, 4, "stop")
    row.check_playable()
    assert row.frames == 6 and row.warnings == (f"id 25, at 0.5 s: the end id {END} stands among the audio.",)
    np.testing.assert_array_equal(row_of(ids, 4, "resync").codes.values, codes)


def test_silence_mutes_only_the_bad_frames_of_an_ordinary_store():
    dataset = inspector.open_dataset("demo-faults")
    row = next(row for row in dataset if row.faults)
    with pytest.raises(inspector.InspectorError, match=rf"frame {row.faults[0].frame}, at .* holds \d+"):
        row.check_playable()
    spec, runner = inspector.api._prepare("mel-codec", None, None, None)
    samples = SilencedAudio(runner.decoder(spec), row.codes, row.name).read()
    np.testing.assert_array_equal(~samples.reshape(row.frames, -1).any(axis=1), row.silent_frames)


@pytest.mark.slow
@pytest.mark.parametrize("stated_by", ["preset", "flags"])
def test_faults_planted_in_mimis_speech_are_placed_and_mended(stated_by, cli):
    rng = np.random.default_rng(15)
    clips = mimi_codes()
    rows = []  # the ids, the clean codes, and the planted kind, frame and tolerance in frames
    for fault in [*FAULTS, "loop", "no end", "cut", "clean"] * 4:
        codes = np.concatenate([clips[index] for index in rng.permutation(len(clips))[:3]])
        codes = codes[rng.integers(10) :]
        audio, at = flat(codes), int(rng.integers(8, codes.size - 16))
        if fault == "clean":
            ids, planted = [*audio, END], None
        elif fault == "loop":
            first, period = int(rng.integers(5, 30)), int(rng.integers(13, 50))
            ids = [*audio[: 8 * first], *audio[8 * first : 8 * (first + period)] * 3, END]
            planted = "stuck", first, period
        elif fault in ("no end", "cut"):
            ids = audio if fault == "no end" else audio[: at // 8 * 8 + 3]
            planted = "unfinished", len(ids) // 8, 1
        else:
            kind, ids = broken(audio, fault, at, int(rng.integers(8)))
            ids, planted = [*ids, END], (kind, at // 8, 1)
        rows.append(([*PROMPT, *ids], codes, planted))
    Path("out.jsonl").write_text("\n".join(json.dumps({"input_ids": ids}) for ids, *_ in rows), encoding="utf-8")
    options = {key: layout(8)[key] for key in ("offsets", "start_id", "end_id")} | {"codec": "mimi"}
    if stated_by == "preset":
        Path("ours.json").write_text(json.dumps({"inspector_layout": 1} | options), encoding="utf-8")
        options = {"preset": "ours.json"}
    flags = [f"--{key.replace('_', '-')}={str(value).strip('[]')}" for key, value in options.items()]

    findings = json.loads(cli("audit", "out.jsonl", *flags, "--json").stdout)["findings"]
    found = sorted((it["row"], finding["kind"], it["at"]) for finding in findings for it in finding["examples"])
    planted = [(index, *plant) for index, (*_, plant) in enumerate(rows) if plant]
    assert [each[:2] for each in found] == [each[:2] for each in planted]
    dataset = inspector.open_dataset("out.jsonl", **options)
    for (index, kind, at), (*_, frame, tolerance) in zip(found, planted, strict=True):
        assert abs(at * 12.5 - frame) <= tolerance + 1e-9
        if kind in ("slip", "stray"):
            mended = dataset.row(index, on_invalid="resync").codes.values
            np.testing.assert_array_equal(mended[frame + 2 :], rows[index][1][frame + 2 :])
