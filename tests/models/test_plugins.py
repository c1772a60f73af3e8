"""A team's own codec, and its files on a real S3 server or a web server."""

import functools
import http.server
import json
import re
import threading
from pathlib import Path

import numpy as np
import pytest
import torch

import inspector
from inspector import InspectorError, open_clip, open_dataset
from inspector.models.plugins.discovery import installed_plugins
from tests.builders import PLUGIN, noise, random_rows, store, strongest_hertz, tone, tone_checkpoint, tone_rows, wav
from tests.conftest import ROOT


@pytest.fixture
def row():
    return open_dataset(store(".", random_rows([400])))[0]


def test_a_decode_only_stereo_codec_with_everything_on_s3(s3, cli):
    source = np.stack([tone(500, 2, 44100, 0.5), tone(1500, 2, 44100, 0.25)])
    s3.put(tone_checkpoint("codec.pt"), "team/codec.pt")
    s3.put(wav("a.wav", source, 44100), "team/audio/a b.wav")
    records = [{"id": "a", "s3_filepath": "s3://team/audio/a b.wav"}, {"id": "b", "s3_filepath": "s3://team/gone.wav"}]
    s3.pipe("team/metas.jsonl", "".join(json.dumps(record) + "\n" for record in records).encode())
    path, codec = store("codes", tone_rows([50, 30])), f"{PLUGIN}=s3://team/codec.pt"

    result = cli("decode", path, "--meta", "s3://team/metas.jsonl", "--codec", codec, "-o", "out")

    assert result.returncode == 1
    assert "Decoding with StereoTones (s3://team/codec.pt)" in result.stderr
    assert "s3://team/gone.wav: no such file" in result.stderr
    assert sorted(file.name for file in Path("out").iterdir()) == [
        "0-a-decoded.wav",
        "0-a-source.wav",
        "1-b-decoded.wav",
    ]
    decoded = open_clip("out/0-a-decoded.wav").audio
    assert (decoded.sample_rate, decoded.num_samples) == (48000, 96000)
    assert [strongest_hertz(channel, 48000) for channel in decoded.read()] == [500, 1500]
    assert np.abs(decoded.read()).max(axis=1) == pytest.approx([0.5, 0.25], abs=0.01)  # matched to the source
    np.testing.assert_array_equal(open_clip("out/0-a-source.wav").audio.read(), source)


def test_a_file_on_s3_is_fetched_again_when_it_changes(s3):
    for seconds in (1, 2):
        s3.put(wav("a.wav", tone(440, seconds)), "team/changing.wav")
        assert open_clip("s3://team/changing.wav").duration == seconds


def test_a_web_file_is_cached_and_its_token_is_never_shown(tmp_path):
    requests = []

    class Files(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.command)

    wav("a.wav", tone(440))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Files, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert open_clip(f"{url}/a.wav").digest == open_clip(f"{url}/a.wav").digest == open_clip("a.wav").digest
        assert requests.count("GET") == 1
        with pytest.raises(InspectorError, match=r"b\.wav: no such file"):
            open_clip(f"{url}/b.wav?token=secret")
        server.shutdown()
    assert open_clip(f"{url}/a.wav").duration == 1
    with pytest.raises(InspectorError, match=r"c\.wav: cannot be reached") as error:
        open_clip(f"{url}/c.wav?token=secret")
    assert "secret" not in str(error.value)


def test_declared_context_makes_windows_exact_and_none_means_whole_rows(row):
    codec = f"{PLUGIN}={tone_checkpoint('codec.pt')}"
    whole, windowed, seamed = (inspector.decode(row, codec, options={"context_frames": n}) for n in (None, 1, 0))
    for audio in (whole, windowed, seamed):
        audio.read(8 * 48000, 9 * 48000)
    assert (whole.decoded_spans(), windowed.decoded_spans()) == ([(0, 16)], [(8, 10)])
    np.testing.assert_allclose(windowed.read(), whole.read(), atol=1e-5)
    assert np.abs(seamed.read() - whole.read()).max() > 0.01


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import nothing_like_it", "cannot be imported .*nothing_like_it"),
        ("raise SystemExit", "cannot be imported .*SystemExit"),
        ("class Other: pass", "has no class Codec"),
        ("class Codec: pass", "no method decode"),
        ("class Codec:\n def __init__(self, path): pass\n def decode(self, c): pass", "cannot be built"),
        ("class Codec:\n def __init__(self): 1 / 0\n def decode(self, c): pass", "cannot be loaded .*ZeroDivision"),
        ("class Codec:\n def decode(self, c): return c @ c", "decode failed on a torch tensor"),
        ("class Codec:\n def decode(self, c): return c[:, :2].repeat(99, 1).float()", r"shaped \[channels, N\]"),
        ("class Codec:\n def decode(self, c): return c[:, 0].repeat(99) / 0", "NaN or infinity"),
        ("class Codec:\n codebooks = 9\n def decode(self, c): pass", "12 codebooks, but Codec takes 9"),
    ],
)
def test_a_faulty_plugin_is_explained(row, code, reason):
    Path("codec.py").write_text(code)
    with pytest.raises(InspectorError, match=reason):
        inspector.decode(row, "codec.py:Codec").read()


def test_remote_code_is_never_run(row):
    with pytest.raises(InspectorError, match="remote code is never run"):
        inspector.decode(row, "http://127.0.0.1:9/codec.py:Codec")


@pytest.fixture
def documented():
    """The example in the docs, and weights that make it lossless."""
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.S)[1]
    Path("our_vae.py").write_text(example)
    identity = torch.eye(1280)[..., None].reshape(1280, 2, 640)
    torch.save({"encoder.weight": identity, "decoder.weight": identity}, "vae.pt")
    return "our_vae.py:StereoVae=vae.pt"


def test_the_documented_plugin_encodes_and_decodes_stereo_of_any_length(documented):
    samples = noise(16000 * 65 + 99, 2)
    result = inspector.run(wav("a.wav", samples), documented, options={"scale": 0.4})
    latents = result.tracks["embeddings"]
    assert (latents.values.shape, latents.rate) == ((1626, 1280), 25)
    assert np.abs(latents.values).max() == pytest.approx(0.12, rel=0.01)
    decoded = inspector.decode(latents, documented, options={"scale": 0.4})
    np.testing.assert_allclose(decoded.read(0, samples.shape[1]), samples, atol=1e-5)


def test_a_plugin_named_in_the_settings_or_by_an_entry_point_is_listed_and_runs(documented, cli, monkeypatch, caplog):
    Path("inspector.toml").write_text('[models.ours]\nmodel = "our_vae.py:StereoVae"\ncheckpoint = "vae.pt"\n')
    Path("team-1.0.dist-info").mkdir()
    Path("team-1.0.dist-info/METADATA").write_text("Name: team\nVersion: 1.0\n")
    Path("team-1.0.dist-info/entry_points.txt").write_text(
        "[inspector.models]\nvae = our_vae:StereoVae\nbroken = gone:X\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr("inspector.models.specs.installed_plugins", functools.cache(installed_plugins.__wrapped__))
    listed = {each["name"]: each["gives"] for each in inspector.list_models()}
    assert listed["ours"] == listed["vae"] == "Our stereo latents at 25 Hz" and "broken" not in listed
    assert "gone:X cannot be loaded" in caplog.text
    result = cli("run", wav("a.wav", tone(440)), "-m", "ours", "-m", "vae=vae.pt")
    assert result.stdout == "ours.embeddings [25, 1280] at 25 Hz\nvae.embeddings [25, 1280] at 25 Hz\n"
    assert "mono, copied to 2 channels" in result.stderr


def test_a_plugin_may_give_several_tracks_and_is_told_when_they_are_the_wrong_way_round():
    Path("p.py").write_text(
        "class Both:\n sample_rate, frame_rate, codebook_size = 8000, 12.5, 2\n"
        " def encode(self, audio):\n  x = audio.reshape(-1, 640)\n"
        "  return {'tokens': (x[:, 0] > 0).long(), 'states': x}\n"
        "class Turned(Both):\n def encode(self, audio): return audio.reshape(640, -1)"
    )
    samples = noise(8000 * 80)
    tracks = inspector.run(wav("a.wav", samples, 8000), "p.py:Both").tracks
    np.testing.assert_array_equal(tracks["tokens"].values[:, 0], samples[0, ::640] > 0)
    assert (tracks["tokens"].vocabulary, tracks["states"].values.shape) == ((2,), (1000, 640))
    with pytest.raises(InspectorError, match=r"Return \[T, K\]"):
        inspector.run("a.wav", "p.py:Turned")
