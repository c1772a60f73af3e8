"""A precision below float32 is compared with it, reported and recorded, and refused if it gives nonsense."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import inspector
from inspector import InspectorError
from tests.builders import SPEECH, noise, wav

PLUGIN = """
import torch

class Codec:
    sample_rate, frame_rate, codebook_size = 16000, 50, 1000

    def __init__(self, fault=""):
        self.fault = fault

    def encode(self, audio):
        frames = audio[0, : audio.shape[1] // 320 * 320].view(-1, 320)
        ids, vectors = (frames[:, :2].abs() * 999).long(), frames[:, :8]
        is_lower = torch.is_autocast_enabled("cpu")
        if self.fault == "samples" or (is_lower and self.fault == "embeddings"):
            vectors = torch.randn_like(vectors)
        if is_lower:
            ids[:: 1 if self.fault == "tokens" else 4, 0] += 1
            ids[::2, 1] += 1
        return {"tokens": ids, "embeddings": vectors}
"""
MODEL = "plugin.py:Codec"


@pytest.fixture(autouse=True)
def _plugin():
    Path("plugin.py").write_text(PLUGIN)
    Path("in").mkdir()
    wav("in/a.wav", noise(16000))


def made_by(folder):
    return json.loads(Path(folder, "layout.json").read_text())["made_by"]


def test_the_agreement_is_reported_and_recorded_but_not_for_float32(cli):
    report = "75.0% in the first codebook"
    result = cli("extract", "in", "-m", MODEL, "-o", "half", "--device", "cpu", "--precision", "bfloat16")
    assert result.returncode == 0 and f"62.5% of tokens are equal ({report})" in result.stderr
    assert list(made_by("half")["agreement"].values()) == [
        {
            "version": 1,
            "dtype": "bfloat16",
            "device": "cpu",
            "equal_ids": {"tokens": [0.75, 0.5]},
            "correlation": {"embeddings": 1.0},
        }
    ]
    assert report in cli("run", SPEECH, "-m", MODEL, "--device", "cpu", "--precision", "bfloat16").stderr
    assert "float32" not in cli("extract", "in", "-m", MODEL, "-o", "full", "--device", "cpu").stderr
    assert list(made_by("full")) == ["inspector", "models", "options", "files", "skipped", "warned", "rows", "seconds"]


@pytest.mark.parametrize(("fault", "figure"), [("tokens", "0.0% in the first"), ("embeddings", r"correlate -?0\.\d")])
def test_nonsense_is_refused_before_anything_is_written(cli, fault, figure):
    with pytest.raises(InspectorError, match=f"gives nonsense in bfloat16 on cpu .*{figure}.*--precision float32"):
        inspector.run(SPEECH, MODEL, options={"fault": fault}, device="cpu", dtype="bfloat16")
    Path("faulty.py").write_text(PLUGIN.replace('fault=""', f'fault="{fault}"'))
    result = cli("extract", "in", "-m", "faulty.py:Codec", "-o", "out", "--device", "cpu", "--precision", "bfloat16")
    assert result.returncode == 2 and re.search(figure, result.stderr) and not list(Path("out").glob("data*"))


def test_a_model_that_samples_is_not_blamed_on_the_precision():
    result = inspector.run(SPEECH, MODEL, options={"fault": "samples"}, device="cpu", dtype="bfloat16")
    assert "bfloat16 against float32" in result.notes[-1]


def test_tf32_is_float32_where_there_is_none(cli, tiny):
    asked, exact = (inspector.run(SPEECH, tiny["mert"], device="cpu", dtype=dtype) for dtype in ("tf32", "float32"))
    assert asked.settings["dtype"] == "float32"
    np.testing.assert_array_equal(asked.tracks["embeddings"].values, exact.tracks["embeddings"].values)
    assert cli("extract", "in", "-m", MODEL, "-o", "out", "--device", "cpu", "--dtype", "tf32").returncode == 0
    assert made_by("out")["options"]["precision"] == "tf32" and "agreement" not in made_by("out")
