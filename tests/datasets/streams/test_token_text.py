import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import inspector
from inspector import InspectorError
from inspector.datasets.streams.pasted import EXAMPLES
from inspector.datasets.streams.token_text import looks_like_tokens, parse_tokens, tokens_as_text

IDS = st.integers(-2, 200_000)
FLAT = arrays(np.int64, st.integers(1, 60), elements=IDS)
TABLES = arrays(np.int64, st.tuples(st.integers(2, 9), st.integers(2, 30)), elements=IDS)
PRINTERS = {
    "python": lambda ids: str(ids.tolist()),
    "json": lambda ids: json.dumps(ids.tolist(), indent=2),
    "batch of one": lambda ids: str(ids[None].tolist()),
    "assigned": lambda ids: f"ids = {ids.tolist()}\r\n",
    "numpy": str,
    "numpy's repr": lambda ids: repr(ids.astype(np.int32)),
    "numpy's scalars": lambda ids: str(list(ids)),
    "tensor": lambda ids: str(torch.tensor(ids, dtype=torch.int32)[None]),
    "on a GPU": lambda ids: str(torch.tensor(ids)).removesuffix(")") + ", device='cuda:0')",
    "tensors in a list": lambda ids: str(list(torch.tensor(ids))),
    "floats": lambda ids: str(ids.astype(float).tolist()),
    "lines": lambda ids: tokens_as_text(np.atleast_2d(ids)),
}


@given(FLAT | TABLES, st.sampled_from(list(PRINTERS)))
def test_every_way_of_printing_ids_is_read_back(ids, printer):
    np.testing.assert_array_equal(parse_tokens(PRINTERS[printer](ids), "paste").ids, ids)


@pytest.mark.parametrize("printer", PRINTERS)
def test_a_file_of_printed_ids_is_recognised(printer):
    ids = np.arange(1000, 1240).reshape(4, 60)
    assert looks_like_tokens(PRINTERS[printer](ids))
    np.testing.assert_array_equal(parse_tokens(PRINTERS[printer](ids), "paste").ids, ids)


@given(st.lists(st.integers(0, 65535), min_size=1), st.sampled_from(["", " ", "\n", "', '"]))
def test_token_strings_are_numbered_by_the_preset(numbers, between):
    text = between.join(f"<|s_{number}|>" for number in numbers)
    assert parse_tokens(text, "paste").ids.tolist() == numbers
    assert parse_tokens(text, "paste", {"<|s_N|>": 100}).ids.tolist() == [100 + number for number in numbers]


@given(st.text() | st.text("0123456789-.,[]() \n<>|s_e"))
def test_any_text_gives_ids_or_a_message(text):
    try:
        ids = parse_tokens(text, "paste").ids
    except InspectorError as error:
        assert str(error).startswith("paste: ")
    else:
        assert ids.dtype == np.int64 and ids.size and ids.ndim in (1, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no ids"),
        (str(torch.arange(5000)), r"left out in printing\. Print ids.tolist"),
        ("[1, 2, 3", "brackets do not pair"),
        ("[[1, 2, 3], [4, 5]]", "differ in length"),
        ("[1, 2.5]", "not ids"),
        ("1 2 3-4", "not a list of whole numbers"),
        (f"[1, {10**30}]", "not ids"),
        ("1 2 oops 4", "has 'o' among its numbers"),
        (str(np.zeros((2, 3, 4), int).tolist()), "is a batch"),
        ("torch.Size([1, 300])", "has 't' among its numbers"),
        ("[" * 100_000, "brackets do not pair"),
        ("<|s_1|><custom_token_2>", "mixes"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(InspectorError, match=cause):
        parse_tokens(text, "paste")


def test_a_list_that_was_wrapped_evenly_is_no_table():
    text = tokens_as_text(np.arange(140).reshape(14, 10))
    assert parse_tokens(text, "paste", columns=7).ids.shape == (140,)


def test_text_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setenv("INSPECTOR_MAX_TOKEN_TEXT_MB", "0.001")
    Path("ids.txt").write_text("12 " * 1000, encoding="utf-8")
    with pytest.raises(InspectorError, match=r"ids.txt: is over the limit of 0.001 MB"):
        inspector.open_dataset("ids.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_token_text_is_one_row_and_takes_no_metadata_beside_it(encoding, cli):
    ids = np.arange(1200).reshape(12, 100)
    Path("ids.txt").write_text(str(ids.tolist()), encoding=encoding)
    Path("metas.jsonl").write_text('{"id": "another"}\n', encoding="utf-8")
    report = json.loads(cli("info", "ids.txt", "--json").stdout)
    assert (report["store"], report["rows"], report["columns"], report["warnings"]) == ("token text", 1, 12, [])
    np.testing.assert_array_equal(inspector.open_dataset("ids.txt")[0].codes.values, ids.T)


@pytest.mark.parametrize("prompt", ["", "<custom_token_3><|begin_of_text|>tara: Hello<|eot_id|>", "S1:<|eot_id|>"])
def test_a_file_of_token_strings_with_bars_is_no_list_of_clips(prompt):
    Path("ids.txt").write_text(f"{prompt}<|SPEECH_GENERATION_START|><|s_5|><|s_6|><|s_7|>", encoding="utf-8")
    assert inspector.open_dataset("ids.txt", preset="llasa")[0].codes.values.tolist() == [[5], [6], [7]]


def test_standard_input_is_a_dataset_for_info_decode_and_audit(cli, monkeypatch):
    def piped(*arguments):
        monkeypatch.setattr(sys, "stdin", io.StringIO(EXAMPLES[0].text))
        return cli(*arguments, "-", "--preset", "demo")

    assert "id 604, at 2.0 s: slot 3 was expected and slot 4 came; one id is missing" in piped("info").stderr
    assert [each["kind"] for each in json.loads(piped("audit", "--json").stdout)["findings"]] == ["slip"]
    stopped = piped("decode", "-o", "out")
    assert stopped.returncode == 1 and "one id is missing. To hear it all the same" in stopped.stderr
    assert "out of range" not in stopped.stderr and not stopped.stdout

    clean = inspector.decode(inspector.open_dataset("demo-clean")[0], "mel-codec")
    for mode, heard in [("silence", False), ("resync", True)]:
        result = piped("decode", "-o", mode, "--on-invalid", mode, "--normalize", "none")
        assert result.returncode == 0, result.stderr
        samples = inspector.open_clip(result.stdout.strip()).audio.read()[0]
        np.testing.assert_allclose(samples[:12_000], clean.read()[0, :12_000], atol=1e-4)
        assert not samples[50 * 960 : 51 * 960].any()
        assert samples[51 * 960 :].any() == heard


@pytest.mark.parametrize(
    ("name", "kinds"), [("clean", []), ("slip", ["slip"]), ("stray", ["stray"]), ("loop", ["unfinished", "stuck"])]
)
def test_each_example_has_the_fault_that_it_is_named_for(name, kinds, cli):
    assert name in [example.name for example in EXAMPLES]
    result = json.loads(cli("audit", f"demo-{name}", "--json").stdout)
    assert [finding["kind"] for finding in result["findings"]] == kinds
