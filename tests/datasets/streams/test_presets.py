"""Each row is built here the way that its project builds it, with the project's own numbers."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import inspector
from inspector import InspectorError
from inspector.datasets.streams.pasted import open_tokens, suggested_preset
from inspector.settings import LayoutOptions

T = 40


def codes(columns, size, frames=T):
    return np.random.default_rng(columns).integers(0, size, (frames, columns))


def opened(tokens, **options):
    return open_tokens(tokens, LayoutOptions(**options))


def orpheus():
    coarse, middle, fine = (codes(1, 4096, frames)[:, 0] for frames in (T, 2 * T, 4 * T))
    audio = []
    for t in range(T):
        frame = [coarse[t], middle[2 * t], *fine[4 * t : 4 * t + 2], middle[2 * t + 1], *fine[4 * t + 2 : 4 * t + 4]]
        audio += [int(128266 + 4096 * slot + code) for slot, code in enumerate(frame)]
    row = [128259, 9906, 1917, 128009, 128260, 128261, 128257, *audio, 128258, 128262]
    return np.array(row), np.stack([coarse.repeat(4), middle.repeat(2), fine], axis=1)


def llasa():
    speech = codes(1, 65536)
    return np.r_[128258, 9906, 128259, 128260, speech[:, 0] + 128264, 128261, [128009] * 9], speech


def yue():
    stems = codes(2, 1024)
    segments = [np.r_[518, 29, 32001, 32016, half.ravel() + 45334, 32002] for half in np.split(stems, 2)]
    return np.concatenate([*segments, [32000]]), stems[:, :1]


def csm():
    speech = codes(32, 2048)
    text = np.c_[np.zeros((3, 32), int), [128000, 9906, 128001]]
    return np.r_[text, np.c_[speech, np.zeros(T, int)], np.zeros((1, 33), int)], speech


def moshi():
    speakers = codes(16, 2048)
    return np.c_[np.resize([3, 3, 9000], T), speakers].T, speakers[:, :8]


def delayed(speech, delays, before, after, end=None, lead=0):
    rows = np.full((lead + T + max(delays) + (end is not None), len(delays)), after)
    for k, delay in enumerate(delays):
        column = [before] * (lead + delay) + speech[:, k].tolist() + [end] * (end is not None)
        rows[: len(column), k] = column
    return rows


def parler():
    return delayed(codes(9, 1024), range(9), 1025, 1024, end=1024).T, codes(9, 1024)


def dia():
    return delayed(codes(9, 1024), [0, *range(8, 16)], 1026, 1025, end=1024, lead=1), codes(9, 1024)


def musicgen():
    return delayed(codes(4, 2048), range(4), 2048, 2048, lead=1).T, codes(4, 2048)


PROJECTS = [orpheus, llasa, yue, csm, moshi, parler, dia, musicgen]


@pytest.mark.parametrize("project", PROJECTS)
def test_a_preset_reads_its_projects_rows_and_is_only_suggested(project):
    stored, expected = project()
    row = opened(str(stored.tolist()), preset=project.__name__)[0]
    np.testing.assert_array_equal(row.codes.values, expected)
    assert row.faults == () and row.warnings == ()

    plain = opened(stored)
    assert suggested_preset(plain) == project.__name__
    assert f"give --preset {project.__name__}" in plain.warnings[0]
    assert sum(track.values.size for track in plain[0].tracks.values()) == stored.size


@pytest.mark.parametrize("shape", [(T,), (T, 4), (8, T), (9, T), (T, 33), (17, T)])
def test_plain_codes_suggest_no_preset(shape):
    assert suggested_preset(opened(np.random.default_rng(0).integers(0, 1024, shape))) is None


@pytest.mark.parametrize("project", [orpheus, llasa, csm, moshi, parler])
@pytest.mark.parametrize("form", ["npy", "batch.npy", "pt", "jsonl", "parquet"])
def test_a_preset_applies_to_any_store(project, form):
    stored, expected = project()
    path = f"tokens.{form}"
    if form.endswith("npy"):
        np.save(path, stored if form == "npy" else stored[None])
    elif form == "pt":
        torch.save(torch.tensor(stored)[None], path)
    elif form == "jsonl":
        Path(path).write_text(json.dumps({"tokens": stored.tolist()}), encoding="utf-8")
    else:
        pq.write_table(pa.table({"input_ids": [stored.tolist()]}), path)
    dataset = inspector.open_dataset(path, preset=project.__name__)
    assert dataset.lengths().tolist() == [len(expected)]
    np.testing.assert_array_equal(dataset[0].codes.values, expected)


@pytest.mark.parametrize(("project", "pad"), [(orpheus, 128263), (llasa, 128009)])
def test_a_memmap_of_padded_rows_opens_and_keeps_its_preset_in_a_layout_file(project, pad, cli):
    stored, expected = project()
    np.tile(np.r_[stored, [pad] * (512 - len(stored))], (5, 1)).astype(np.int32).tofile("ids.memmap")
    result = cli(
        "info", "ids.memmap", "--preset", project.__name__, "--max-frames", 512, "--save-layout", "layout.json"
    )
    assert result.returncode == 0, result.stderr
    dataset = inspector.open_dataset("layout.json")
    assert len(dataset) == 5
    np.testing.assert_array_equal(dataset[4].codes.values, expected)


def test_orpheus_has_three_rates_and_reads_its_token_strings():
    stored, expected = orpheus()
    strings = "".join(f"<custom_token_{each - 128256}>" for each in stored[4:])
    row = opened(f"<custom_token_3><|begin_of_text|>tara: Hello<|eot_id|>{strings}", preset="orpheus")[0]
    np.testing.assert_array_equal(row.codes.values, expected)
    assert (row.codes.strides, row.duration, row.text) == ((4, 2, 1), pytest.approx(T * 2048 / 24000), "tara: Hello")
    assert suggested_preset(opened(strings)) == "orpheus"


def test_words_among_token_strings_are_a_stray():
    text = "<|SPEECH_GENERATION_START|>" + "<|s_5|>" * 100 + " um <|s_6|><|SPEECH_GENERATION_END|>"
    row = opened(text, preset="llasa").row(0, on_invalid="resync")
    assert [fault.message for fault in row.faults] == ["id 101, at 2.0 s: the text 'um' stands among the audio"]
    assert row.codes.values[:, 0].tolist() == [5] * 100 + [6]


def test_words_may_come_first_or_hold_an_angle_bracket():
    assert opened("Say 1 < 2: <|s_5|><|s_6|>", preset="llasa")[0].text == "Say 1 < 2:"


@pytest.mark.parametrize("batched", [False, True])
def test_flags_alone_read_a_saved_tensor(batched):
    stored, expected = llasa()
    stored = stored[None] if batched else stored
    np.save("row.npy", stored)
    torch.save(torch.tensor(stored), "row.pt")
    for path in ("row.npy", "row.pt"):
        dataset = inspector.open_dataset(path, offsets=[128264, 128264], start_id=128260, end_id=128261)
        np.testing.assert_array_equal(dataset[0].codes.values, expected.reshape(-1, 2))


def test_the_wrong_preset_is_named_as_the_cause():
    assert "no audio, whose ids would begin at 128266" in opened(list(range(70)), preset="orpheus")[0].warnings[0]
    with pytest.raises(InspectorError, match="has none of the preset's token strings"):
        opened("<|s_1|><|s_2|>", preset="orpheus")


def test_each_stream_is_read_alone():
    np.testing.assert_array_equal(opened(yue()[0], preset="yue", stream=1)[0].codes.values, codes(2, 1024)[:, 1:])
    np.testing.assert_array_equal(opened(moshi()[0], preset="moshi", stream=1)[0].codes.values, codes(16, 2048)[:, 8:])
    assert "has 2 streams, and this is 0" in opened(moshi()[0], preset="moshi").warnings[0]
    with pytest.raises(InspectorError, match=r"has no stream 2\. Choose from 0 to 1"):
        opened(moshi()[0], preset="moshi", stream=2)


def test_a_models_output_may_lack_the_text_column_or_the_other_speaker():
    for preset, stored in [("csm", csm()[1]), ("moshi", moshi()[1].T), ("moshi", moshi()[0][:9])]:
        expected = (csm if preset == "csm" else moshi)()[1]
        np.testing.assert_array_equal(opened(stored, preset=preset)[0].codes.values, expected)


def test_codes_whose_delays_are_undone_already_get_a_warning():
    assert "give --delays 0" in opened(codes(4, 2048).T, preset="musicgen").warnings[0]
    dataset = opened(codes(4, 2048).T, preset="musicgen", delays=0)
    assert not dataset.warnings
    np.testing.assert_array_equal(dataset[0].codes.values, codes(4, 2048))


def test_text_before_and_beside_the_audio_is_shown_as_words(cli):
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast

    words = {f"w{number}": number for number in range(10_000)}
    PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.WordLevel(words, "w0"))).save_pretrained("tok")
    assert opened(orpheus()[0], preset="orpheus", tokenizer="tok")[0].text == "w9906 w1917"
    assert opened(csm()[0], preset="csm", tokenizer="tok")[0].fields == {"text": "w9906"}
    beside = opened(moshi()[0], preset="moshi", tokenizer="tok")[0].tracks["semantic"]
    assert beside.labels[beside.values[2, 0]] == "w9000"
    np.save("row.npy", llasa()[0])
    assert "w9906" in cli("info", "row.npy", "--preset", "llasa", "--tokenizer", "tok").stdout
    Path("empty").mkdir()
    with pytest.raises(InspectorError, match="--tokenizer empty: cannot be loaded"):
        opened(llasa()[0], preset="llasa", tokenizer="empty")


def test_a_teams_preset_may_extend_a_shipped_one_and_flags_win():
    Path("ours.json").write_text('{"inspector_layout": 1, "preset": "llasa", "frame_rate": 25}', encoding="utf-8")
    assert opened(llasa()[0], preset="ours.json")[0].duration == T / 25
    assert opened(llasa()[0], preset="ours.json", frame_rate=10)[0].duration == T / 10


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ({"tokenizer": "some/model"}, "names a tokenizer"),
        ({"codec": "codec.py:Codec"}, "names a plug-in"),
        ({"preset": "other.json"}, "may name only"),
        ({"slots": [0, 0, 1, 1, 1]}, "Make each count divide the largest"),
        ({"slots": [0, 1, 1], "columns": 4}, "4 ids a frame, but 3 slots"),
        ({"columns": 3, "streams": 2}, "do not divide into 2 streams"),
    ],
)
def test_a_faulty_preset_is_refused(lines, cause):
    Path("ours.json").write_text(json.dumps({"inspector_layout": 1} | lines), encoding="utf-8")
    with pytest.raises(InspectorError, match=cause):
        opened([1, 2, 3], preset="ours.json")
    with pytest.raises(InspectorError, match=r"is no preset and no file\. Choose from csm, "):
        opened([1, 2, 3], preset="orfeus")
