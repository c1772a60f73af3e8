"""Runs the manual's commands and code, among small files of the names that it uses."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

import inspector
from inspector.datasets.stores import registry
from inspector.settings import ASSETS, load_settings
from inspector.ui.app.server import Server
from tests.builders import SPEECH, encode, noise, store, tone_checkpoint, tone_rows, wav
from tests.conftest import ROOT, free_ports
from tests.models.conftest import CHECKPOINTS, GOLDEN

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = [
    (page, *block)
    for page in PAGES
    for block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.S)
]
SONGS = {f"music-00{number}.opus" for number in range(4)}  # enough frames for 1024 centroids
OTHER_PROGRAMS = ("pip install", "ray start", "embedding-atlas")


def blocks(language):
    found = [(page, text) for page, kind, text in BLOCKS if kind == language]
    return pytest.mark.parametrize("text", [text for _, text in found], ids=[page.stem for page, _ in found])


@pytest.fixture(autouse=True)
def _files(monkeypatch):
    """Models with a large download are given tiny checkpoints under their own names."""
    monkeypatch.setenv("INSPECTOR_MAX_UPLOAD_MB", "2000")  # or the example would set it for later tests
    monkeypatch.setattr(Server, "wait", Server.close)
    speech = inspector.open_clip(SPEECH).audio.resampled(16000)
    clips = [wav(f"recordings/{at}.wav", speech.read(16000 * at, 16000 * at + 12000 + 900 * at)) for at in range(3)]
    records = [{"id": Path(clip).stem, "path": clip} for clip in clips]
    shutil.copy(clips[0], "clip.wav")
    encode("clip.mp4", noise(8000), codec="aac", pictures=[(0, np.zeros((32, 32, 3), np.uint8))])
    for split in ("val", "train"):
        store(".", tone_rows([20, 21, 22]), records, split=split)
    Path("manifest.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    shutil.copy("manifest.jsonl", "songs.jsonl")
    shutil.copytree(ASSETS / "demo/sources", "songs", ignore=lambda _, names: set(names) - SONGS)
    Path("our_codec.py").write_text(
        (ROOT / "tests/stereo_codec.py").read_text(encoding="utf-8").replace("StereoTones", "Codec")
    )
    tone_checkpoint("codec.pt")
    shutil.copy(GOLDEN / "dac-stereo/weights.pth", "codec.pth")
    tiny = [f'{name} = {{model = "{name}", checkpoint = "{GOLDEN / path}"}}' for name, path in CHECKPOINTS.items()]
    own = ['our-dac = {model = "mel-codec"}', 'whisper = {model = "whisper", checkpoint = "openai/whisper-tiny"}']
    Path("inspector.toml").write_text("\n".join(["[models]", *tiny, *own]))


@pytest.mark.slow
@blocks("sh")
def test_commands(text, cli, request):
    if "s3://" in text:
        s3 = request.getfixturevalue("s3")
        for name in ("codec.pt", "metas_val.jsonl", "songs.jsonl"):
            s3.put(name, f"team/{name}")
        s3.put("recordings/", "team/recordings/", recursive=True)
    for line in text.splitlines():
        line = line.partition("#")[0].strip()
        if line.startswith("make "):
            subprocess.run([*line.split(), "--dry-run"], cwd=ROOT, check=True, capture_output=True)
        elif line and not line.startswith(OTHER_PROGRAMS):
            # Ray may start only in a network namespace, so tests/extract/test_ray.py runs that flag.
            command = re.sub(r" --ray \S+", "", line.partition("inspector ")[2].rstrip("'"))
            arguments = shlex.split(command.replace("7860", str(free_ports(1)[0])))
            if arguments[0] == "extract":
                shutil.rmtree("store", ignore_errors=True)
            result = cli(*arguments)
            finds_faults = arguments[0] == "audit" and arguments[1] != "store"
            assert result.returncode in (0, int(finds_faults)) and result.stdout, f"{line}\n{result.stderr}"


def check_stream(names):
    (sample,) = names["dataset"]
    assert [sample[feature].shape[-1] for feature in ("latents", "mert", "musicfm")] == [25, 25, 25]


def check_plugin(names):
    weights = {"encoder.weight": torch.ones(1280, 2, 640), "decoder.weight": torch.ones(1280, 2, 640)}
    torch.save(weights, "vae.pt")
    codec = names["StereoVae"]("vae.pt")
    assert codec.decode(codec.encode(torch.ones(2, 16000))).shape == (2, 16000)


def check_saved_tracks(names):
    assert names["first_second"].shape == (1, 24000) and names["first_second"].any()
    (saved,) = inspector.load_tracks("tracks.npz")
    np.testing.assert_array_equal(saved.tracks["tokens"].values, names["tokens"].values)
    assert Path("clip.pdf").read_bytes().startswith(b"%PDF")


def check_plain_arrays(names):
    np.testing.assert_array_equal(names["tokens"], inspector.run("clip.wav", "mel-codec").tracks["tokens"].values)


def check_client(names):
    (served,) = inspector.load_tracks(names["tracks"])
    local = inspector.run("clip.wav", "mel-codec")
    np.testing.assert_array_equal(served.tracks["tokens"].values, local.tracks["tokens"].values)
    assert inspector.open_clip(names["wav"]).duration == pytest.approx(inspector.open_dataset("demo")[3].duration)


def check_validation_hook(names):
    assert [(each["kind"], each["rows"]) for each in names["findings"]] == [("slip", [[1, 1]])]
    assert inspector.open_clip("sample.wav").duration == pytest.approx(len(names["codes"]) / 25)


CHECKS = {  # by a phrase of the example that each is for
    "FeatureDataset(": check_stream,
    "class StereoVae": check_plugin,
    "first_second =": check_saved_tracks,
    "np.load(": check_plain_arrays,
    "client.predict(": check_client,
    "inspector.audit(": check_validation_hook,
}


@pytest.mark.slow
@blocks("python")
def test_code(text):
    checks = [check for phrase, check in CHECKS.items() if phrase in text]
    assert checks, "Add a check of this example's result to CHECKS."
    names = {"samples": [{"audio": noise(48000, 2)}]}
    exec(text, names)
    for check in checks:
        check(names)


@blocks("toml")
def test_settings(text):
    Path("inspector.toml").write_text(text)
    assert load_settings().datasets["val"].codec == "mel-codec"


@blocks("json")
def test_layout_file(text):
    Path("layout.json").write_text(text)
    if '"store"' not in text:  # a preset
        Path("ids.txt").write_text("7 50001 50011 52060 54109 56158 50002")
        assert inspector.open_dataset("ids.txt", preset="layout.json")[0].codes.values.tolist() == [[1, 2, 3, 4]]
        return
    assert inspector.open_dataset(".")[0].id == "0"


CLASSES = [(page.stem, text) for page, kind, text in BLOCKS if kind == "py"]


def test_the_store_on_the_architecture_page(monkeypatch):
    names = {}
    exec(dict(CLASSES)["architecture"], names)
    monkeypatch.setattr(registry, "STORES", [names["HexStore"], *registry.STORES])
    Path("rows.hex").write_text("010203\n0a0b\n")
    assert [row.codes.values.ravel().tolist() for row in inspector.open_dataset("rows.hex")] == [[1, 2, 3], [10, 11]]


def test_the_reader_on_the_plug_ins_page(cli):
    Path("our_reader.py").write_text(dict(CLASSES)["plugins"])
    Path("train.hex").write_text("a 01020304\nb 0a0b\n")
    result = cli("info", "train.hex", "--reader", "our_reader.py:HexLines", "--json")
    assert (json.loads(result.stdout)["rows"], json.loads(result.stdout)["frame_rate"]) == (2, 50)


def test_every_block_has_a_test_and_every_link_a_target():
    assert {kind for _, kind, _ in BLOCKS} == {"sh", "python", "py", "toml", "json", "mermaid"}
    assert [page for page, _ in CLASSES] == ["architecture", "plugins"]
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / name if name else page
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert target.exists() and (not anchor or anchor in slugs), f"{page.name}: {name}#{anchor}"
