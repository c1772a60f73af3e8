import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import inspector
from inspector.analysis.loudness import loudness
from tests.builders import SPEECH, VIDEO, random_rows, store, tone, wav


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_help_and_info_import_neither_torch_nor_gradio():
    script = f"""
import sys
from inspector.cli import main
assert [main(["--help"]), main(["info", "demo", {str(SPEECH)!r}]), main(["models"])] == [0, 0, 0]
assert not {{"torch", "gradio"}} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert "6016 (inferred)" in result.stdout and "22.05 kHz mono" in result.stdout


def test_info_reports_every_path_and_exits_1_if_one_failed(cli):
    result = cli("info", wav("a.wav", np.zeros((2, 8000))), "gone.wav", VIDEO, "demo", "--json")
    sound, gone, video, dataset = json_lines(result.stdout)
    assert result.returncode == 1
    assert sound == {
        **{"path": "a.wav", "kind": "media", "duration_s": 0.5, "sample_rate": 16000, "channels": 2},
        **{"has_audio": True, "has_video": False, "width": None, "height": None, "video_frames": None},
        "warnings": ["The audio is silent: every sample is zero."],
    }
    assert gone == {"path": "gone.wav", "error": "gone.wav: no such file. Check the path."}
    assert video["has_video"] and video["video_frames"] > 1 and video["width"] > video["height"]
    expected = {"kind": "dataset", "rows": 48, "max_frames": 6016, "columns": 13, "dtype": "uint16", "pad": 2048}
    assert dataset.items() >= (expected | {"metadata_rows": 48, "warnings": []}).items()


def test_models_lists_the_built_ins_and_the_teams_own(cli):
    Path("inspector.toml").write_text('[models.early]\nmodel = "whisper"\noptions = { layer = 2 }\n')
    models = {each["name"]: each for each in json_lines(cli("models", "--json").stdout)}
    assert {"mel-codec", "whisper", "wav2vec2", "dinov2"} < models.keys()
    assert models["early"]["options"] == {"layer": 2, "centroids": None}
    assert models["early"]["checkpoint"] == "openai/whisper-base"
    assert (models["mel-codec"]["download"], models["mel-codec"]["decodes"]) == ("no download", True)
    assert list(models.values()) == inspector.list_models()


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_run_saves_tracks_and_a_figure(cli, suffix, magic):
    result = cli(
        "run", wav("$x^$ 録音.wav", tone(440)), "-m", "mel-codec", "-o", "t.safetensors", "--plot", f"p.{suffix}"
    )
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, "mel-codec.tokens [25, 12] at 25 Hz")
    assert "resampled from 16 kHz to 24 kHz" in result.stderr
    saved = safetensors.numpy.load_file("t.safetensors")
    assert (saved["mel-codec.tokens"].shape, saved["mel-codec.embeddings"].shape) == ((25, 12), (25, 70))
    assert saved["mel-codec.tokens.times"][-1].tolist() == pytest.approx([0.96, 1])
    assert Path(f"p.{suffix}").read_bytes().startswith(magic)


def test_a_figure_has_a_labelled_lane_for_each_track_over_the_span_asked_for():
    clip = inspector.open_clip(VIDEO)
    result = inspector.run(clip, "mel-codec")
    lanes = inspector.plot(clip, [result], start=1, end=2).axes
    assert [axes.get_ylabel().split()[0] for axes in lanes] == ["Video", "Waveform", "Source", "mel-codec", "mel-codec"]
    assert {axes.get_xlim() for axes in lanes} == {(1, 2)}
    assert [int(text.get_text()) for text in lanes[3].texts] == result.tracks["tokens"].values[25:50].T.ravel().tolist()


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["run", SPEECH, "-m", "wisper"], "wisper: no such model. Choose from mel-codec"),
        (["run", SPEECH, "-m", "whisper", "--set", "whisper.layers=2"], "has no option 'layers'"),
        (["run", SPEECH, "-m", "whisper", "--set", "whisper.layer=two"], "is not a whole number"),
        (["run", SPEECH, "-m", "whisper", "--set", "wav2vec2.layer=2"], "not in use"),
        (["run", SPEECH, "-m", "whisper=./nowhere"], "no such file"),
        (["run", SPEECH, "-m", "mel-codec", "-o", "t.txt"], "t.txt: unknown track format"),
        (["run", SPEECH, "-m", "mel-codec", "-o", SPEECH / "t.npz"], "cannot be written"),
        (["run", "gone.wav", "-m", "mel-codec"], "gone.wav: no such file"),
        (["decode", "demo", "--rows", "5-2", "-o", "out"], "not a row or a rising range"),
        (["decode", "demo", "--rows", "48", "-o", "out"], "Choose from 0 to 47"),
        (["decode", "demo", "--codec", "whisper", "-o", "out"], "is not a codec"),
        (["decode", "demo", "--columns", "0", "-o", "out"], "columns"),
        (["serve", "--host", "192.0.2.1"], "--auth USER:PASSWORD, or --no-auth"),
        (["serve", "--auth", "someone"], "INSPECTOR_PASSWORD"),
        (["serve", "gone.bin"], "gone.bin: no such file"),
        (["serve", "--device", "abacus"], "'abacus' cannot be used"),
    ],
)
def test_a_command_that_cannot_run_says_why_and_exits_2(cli, tmp_path, arguments, reason):
    result = cli(*arguments)
    assert result.returncode == 2 and reason in result.stderr
    assert not list(tmp_path.iterdir())


def test_decode_writes_pairs_at_each_kind_of_level(cli):
    def pair(mode):
        assert cli("decode", "demo", "--rows", "4", "--normalize", mode, "-o", mode).returncode == 0
        return [inspector.open_clip(f"{mode}/4-speech-002-{kind}.wav").audio for kind in ("source", "decoded")]

    source, decoded = (loudness(audio.read(), audio.sample_rate) for audio in pair("loudness"))
    assert decoded == pytest.approx(source, abs=0.1)
    assert [np.abs(audio.read()).max() for audio in pair("peak")] == pytest.approx([0.891] * 2, abs=0.001)
    row = inspector.open_dataset("demo")[4]
    np.testing.assert_allclose(pair("none")[1].read(), inspector.decode(row, "mel-codec").read(), atol=1e-5)


def test_decode_goes_on_past_bad_rows_and_ids_stay_text(cli, tmp_path):
    rows = random_rows([20, 0, 22, 23, 24, 25])
    rows[2, 3, 4] = 5000
    rows[5, :25, 1:] = inspector.run(wav("quiet.wav", np.zeros(16000)), "mel-codec").tracks["tokens"].values
    records = [
        {"id": "../x", "s3_filepath": "quiet.wav"},
        {"id": "e"},
        {"id": "r"},
        {"id": "<b>\x1b[2J"},
        "{",
        {"id": 7},
    ]
    path = Path(store(".", rows, records))
    before = path.read_bytes()

    result = cli("decode", path, "--codec", "mel-codec", "-o", "out/deep")

    written = sorted(str(file.relative_to("out")) for file in Path("out").rglob("*.wav"))
    names = ["0-__x-decoded", "0-__x-source", "3-_b_2J-decoded", "4-no-id-decoded", "5-7-decoded"]
    assert (result.returncode, written) == (1, [f"deep/{name}.wav" for name in names])
    for message in (
        "Row 1: The row is empty",
        "holds 5000",
        "line 5: is not valid JSON",
        "Row 5: the decoded audio is silent",
    ):
        assert message in result.stderr
    assert path.read_bytes() == before


def test_decode_never_guesses_the_codec_or_the_metadata(cli):
    path = store(".", random_rows([20] * 14))
    result = cli("decode", path, "-o", "out")
    assert result.returncode == 2 and "Name one with --codec" in result.stderr
    assert len(cli("decode", path, "--codec", "mel-codec", "-o", "out").stdout.splitlines()) == 12
    for name in ("a.jsonl", "b.jsonl"):
        Path(name).write_text("{}\n")
    result = cli("decode", path, "--codec", "mel-codec", "-o", "out")
    assert result.returncode == 2 and "a.jsonl, b.jsonl" in result.stderr
