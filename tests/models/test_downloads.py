"""A name alone fetches its weights: here, from a stand-in for the Hub and the other hosts."""

import hashlib
import os
import random
import re
import shutil
import time
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

import huggingface_hub
import numpy as np
import pytest
import transformers

import inspector
from inspector import InspectorError
from inspector.analysis.quality import quality
from inspector.errors import Cancelled
from inspector.jobs import UNWATCHED, Job
from inspector.models.loading.download import fetch_checkpoint
from inspector.models.registry import BUILT_IN
from inspector.storage import locations, waiting
from tests.builders import SPEECH, noise, wav
from tests.models.conftest import GOLDEN, spec_of
from tests.models.mock_hub import MockHub, damage, refusal
from tests.models.test_all_models import NAMES, main_track

NOT_WEIGHTS = ("modeling_MERT.py", "MERT-v1-95M_fairseq.pt", "pretrained_fma.pt")
ONNX = GOLDEN / "s3-v2/speech_tokenizer_v2.onnx"
S3_PUBLISHED = BUILT_IN["s3-tokenizer"].published
S3_ON_HUB = "/FunAudioLLM/CosyVoice2-0.5B/resolve/main/speech_tokenizer_v2.onnx"
S3_ELSEWHERE = urlsplit(S3_PUBLISHED["v2"].location).path
MIMI_LISTING, MIMI_WEIGHTS = "/api/models/kyutai/mimi", "/kyutai/mimi/resolve/main/model.safetensors"
CONTENT = random.Random(0).randbytes(1 << 21)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with MockHub() as server:
        monkeypatch.setenv("INSPECTOR_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_XET_CACHE", str(tmp_path / "xet"))
        monkeypatch.setattr(waiting, "PAUSES", (0.01,) * 4)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        tiny_sha256 = hashlib.sha256(ONNX.read_bytes()).hexdigest()
        for name in ("dac", "s3-tokenizer"):
            moved = {
                key: replace(it, location=server.url + urlsplit(it.location).path, sha256=it.sha256 and tiny_sha256)
                for key, it in BUILT_IN[name].published.items()
            }
            monkeypatch.setitem(BUILT_IN, name, replace(BUILT_IN[name], published=moved))
        yield server
        server.shutdown()


@pytest.fixture
def mimi(hub):
    hub.files |= {"/kyutai/mimi/resolve/main/config.json": b"{}", MIMI_WEIGHTS: CONTENT}


def fetched(model, job=UNWATCHED):
    return fetch_checkpoint(spec_of(model), job)


def publish(hub, location, checkpoint):
    if "://" in location:
        hub.files[urlsplit(location).path] = checkpoint.read_bytes()
        return
    files = {file.name: file.read_bytes() for file in (checkpoint.iterdir() if checkpoint.is_dir() else [checkpoint])}
    for name, content in (files | dict.fromkeys(NOT_WEIGHTS, b"not to be fetched")).items():
        if not name.startswith("expected"):
            hub.files[f"/{location}/resolve/main/{name}"] = content


@pytest.mark.parametrize("name", NAMES)
def test_a_name_alone_downloads_once_and_says_what_it_costs(hub, cli, checkpoints, tiny, name):
    published, clip = spec_of(name).published, wav("a.wav", noise(4000))
    publish(hub, published.location, ONNX if name == "s3-tokenizer" else checkpoints[name])
    result = cli("run", clip, "-m", name, "-o", "t.npz")
    assert result.returncode == 0
    assert f"Downloading {name} (" in result.stderr and f"B, {published.licence})" in result.stderr
    downloaded, local = inspector.load_tracks("t.npz")[0], inspector.run(clip, tiny[name])
    np.testing.assert_allclose(main_track(downloaded).values, main_track(local).values, atol=1e-5)
    assert not [path for path in hub.asked if path.endswith(NOT_WEIGHTS)]
    hub.asked.clear()
    assert (cli("run", clip, "-m", name).returncode, hub.asked) == (0, [])
    assert next(each for each in inspector.list_models() if each["name"] == name)["download"].endswith("downloaded")


@pytest.mark.parametrize("revision", ["other", "refs%2Fpr%2F1", "a" * 40])
def test_a_revision_is_fetched_and_cached_apart_from_main(hub, mimi, revision):
    folder, model = f"/kyutai/mimi/resolve/{revision}", f"mimi=kyutai/mimi@{unquote(revision)}"
    hub.files |= {f"{folder}/config.json": b"{}", f"{folder}/model.safetensors": b"revised"}
    for _ in range(2):
        hub.asked.clear()
        assert (fetched("mimi") / "model.safetensors").read_bytes() == CONTENT
        assert (fetched(model) / "model.safetensors").read_bytes() == b"revised"
    assert not hub.asked
    with pytest.raises(InspectorError, match=r"answered 404.*hf download kyutai/mimi --revision nope --local-dir"):
        fetched("mimi=kyutai/mimi@nope")


def test_hf_reads_only_the_config_until_the_model_is_run(hub, checkpoints):
    shutil.copytree(checkpoints["mimi"], "whole")
    transformers.EncodecFeatureExtractor(sampling_rate=24_000).save_pretrained("whole")
    publish(hub, "team/codec", Path("whole"))
    assert spec_of("hf=team/codec").info.decodes and not [path for path in hub.asked if "safetensors" in path]
    clip = wav("a.wav", noise(16000))
    assert inspector.run(clip, "hf=team/codec").tracks["tokens"].rate == 12.5
    hub.asked.clear()
    assert (inspector.run(clip, "hf=team/codec").model, hub.asked) == ("hf-codec", [])
    with pytest.raises(InspectorError, match=r"hf=team/none: .*answered 404.*hf=FOLDER"):
        spec_of("hf=team/none")


def test_a_hub_id_of_ones_own_and_one_that_is_not_there(hub, checkpoints):
    publish(hub, "ResembleAI/chatterbox", checkpoints["s3-tokenizer"])
    assert len(inspector.run(SPEECH, "s3-tokenizer=ResembleAI/chatterbox").tracks["tokens"]) == 190
    with pytest.raises(InspectorError, match=r"answered 404.*mert=FOLDER"):
        inspector.run(SPEECH, "mert")
    with pytest.raises(InspectorError, match=r"weights_16khz\.pth: no such file.*dac=FILE"):
        inspector.run(SPEECH, "dac", options={"variant": "16khz"})


@pytest.mark.parametrize(
    ("name", "missing"),
    [
        ("wav2vec2", "vocab.json"),
        ("clap", "tokenizer.json"),
        ("pe-a-frame", "tokenizer.json"),
        ("pe-a-frame", "tokenizer_config.json"),
        ("pe-av", "tokenizer.json"),
        ("pe-av", "video_preprocessor_config.json"),
        ("whisper", "model.safetensors.index.json"),
    ],
)
def test_a_cache_that_another_program_filled_in_part_is_completed(hub, name, missing, caplog):
    repo = spec_of(name).checkpoint
    names = {"config.json", "preprocessor_config.json", "tokenizer.json", "tokenizer_config.json", missing}
    names |= {"model-00001-of-00001.safetensors" if "index" in missing else "model.safetensors"}
    for each in names:
        hub.files[f"/{repo}/resolve/main/{each}"] = each.encode()
    for each in names - {missing}:
        huggingface_hub.hf_hub_download(repo, each)

    hub.faults[f"/api/models/{repo}"] = [refusal(403)]
    assert not (fetched(name) / missing).exists() and missing in caplog.text
    hub.sent = 0
    assert (fetched(name) / missing).exists() and hub.sent == len(missing)
    hub.asked.clear()
    assert fetched(name) and not hub.asked


def test_a_file_that_the_repository_never_had_is_looked_for_once(hub):
    hub.files |= {f"/team/bare/resolve/main/{name}": name.encode() for name in ("config.json", "model.safetensors")}
    fetched("wav2vec2=team/bare")
    hub.asked.clear()
    assert fetched("wav2vec2=team/bare") and not hub.asked


@pytest.mark.parametrize(
    ("path", "fault"),
    [
        (MIMI_LISTING, refusal(429, Retry_After=1)),
        (MIMI_LISTING, refusal(429, RateLimit='"api";r=0;t=0')),
        (MIMI_LISTING, refusal(503, Retry_After=1)),
        (MIMI_WEIGHTS, refusal(503, Retry_After=1)),
    ],
)
def test_a_busy_hub_is_given_the_time_that_it_asks_for(hub, mimi, path, fault):
    steps, started, hub.faults[path] = [], time.monotonic(), [fault]
    folder = fetched("mimi", Job(lambda doing, _: steps.append(doing)))
    assert (folder / "model.safetensors").read_bytes() == CONTENT and time.monotonic() - started >= 1
    assert any(re.fullmatch("The Hub is .*; waiting 1 s to try again", step) for step in steps)


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ([refusal(503)] * 5, r"busy or down \(HTTP 503\): try again later"),
        ([refusal(429, Retry_After=3600)], r"limiting .* \(HTTP 429\): try again in 3600 s, or set HF_TOKEN"),
    ],
)
def test_a_hub_that_stays_busy_is_not_blamed_on_the_name(hub, mimi, faults, message):
    hub.faults[MIMI_LISTING] = list(faults)
    with pytest.raises(InspectorError, match=message) as raised:
        fetched("mimi")
    assert "check the name" not in str(raised.value) and not hub.faults[MIMI_LISTING]


def test_a_wait_can_be_cancelled(hub, mimi):
    hub.faults[MIMI_LISTING] = [refusal(429, Retry_After=200)]
    job = Job(lambda doing, _: "waiting" in doing and job.cancel())
    with pytest.raises(Cancelled):
        fetched("mimi", job)


def test_progress_is_at_half_when_xet_has_half(hub, mimi, monkeypatch):
    import hf_xet

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_XET", False)
    Path("content").write_bytes(CONTENT)
    hub.serve_by_xet(MIMI_WEIGHTS, hf_xet.hash_files(["content"])[0].hash)
    shares, at_half = [0], []

    def hold_back(handler, content):
        deadline = time.monotonic() + 20
        while max(shares) < 0.45 and time.monotonic() < deadline:
            time.sleep(0.05)
        time.sleep(1)  # for the first half to be written too
        at_half.append(max(shares))
        handler.send_file(content)

    hub.faults["/xorbs/1"] = [hold_back]
    folder = fetched("mimi", Job(lambda _, done: shares.append(done or 0)))
    assert (folder / "model.safetensors").read_bytes() == CONTENT
    assert (at_half, shares[-1]) == ([pytest.approx(0.5, abs=0.02)], 1)


def test_weights_that_arrive_damaged_from_the_hub_are_not_kept(hub, mimi):
    hub.faults[MIMI_WEIGHTS] = [damage]
    with pytest.raises(InspectorError, match=r"model\.safetensors arrived damaged .*SHA-256"):
        fetched("mimi")
    assert (fetched("mimi") / "model.safetensors").read_bytes() == CONTENT


def test_the_digests_are_those_of_the_s3tokenizer_package():
    import s3tokenizer

    theirs = {url: s3tokenizer._SHA256S[name] for name, url in s3tokenizer._MODELS.items()}
    assert {each.location: each.sha256 for each in S3_PUBLISHED.values()} == theirs


def test_the_hub_is_preferred_where_the_publisher_has_the_file(hub):
    hub.files |= dict.fromkeys([S3_ON_HUB, S3_ELSEWHERE], ONNX.read_bytes())
    assert fetched("s3-tokenizer").read_bytes() == ONNX.read_bytes()
    assert S3_ON_HUB in hub.asked and S3_ELSEWHERE not in hub.asked
    hub.asked.clear()
    assert fetched("s3-tokenizer") and not hub.asked


def test_another_file_of_that_name_on_the_hub_is_passed_over(hub):
    hub.files |= {S3_ON_HUB: CONTENT, S3_ELSEWHERE: ONNX.read_bytes()}
    assert fetched("s3-tokenizer").read_bytes() == ONNX.read_bytes() and S3_ON_HUB not in hub.asked


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_copy_from_the_url_is_used_as_long_as_it_is_sound(hub, is_sound):
    hub.files |= {S3_ON_HUB: ONNX.read_bytes(), S3_ELSEWHERE: ONNX.read_bytes() if is_sound else CONTENT}
    locations.fetch(hub.url + S3_ELSEWHERE)  # as the first release did
    hub.asked.clear()
    assert fetched("s3-tokenizer").read_bytes() == ONNX.read_bytes() and bool(hub.asked) != is_sound


def test_a_published_url_with_another_digest_is_refused_and_not_kept(hub):
    hub.files[S3_ELSEWHERE] = CONTENT
    with pytest.raises(InspectorError, match=r"v2\.onnx: arrived damaged or changed: its SHA-256 is not"):
        fetched("s3-tokenizer")
    assert locations.cached_copy(hub.url + S3_ELSEWHERE) is None


@pytest.mark.parametrize("combined", [None, "{}"])
def test_pe_av_reads_its_frame_count_from_either_file(combined):
    folder = Path(shutil.copytree(GOLDEN / "pe-av", "copy"))
    (folder / "processor_config.json").unlink()
    if combined:
        (folder / "processor_config.json").write_text(combined)
    assert "16 frames, squashed to 336×336" in inspector.run(folder / "clip.mp4", "pe-av=copy").notes


@pytest.mark.published
@pytest.mark.skipif(
    not os.environ.get("INSPECTOR_TEST_PUBLISHED"), reason="Set INSPECTOR_TEST_PUBLISHED=1 to download 11 GB."
)
@pytest.mark.parametrize("name", NAMES)
def test_the_published_weights(name):
    info, clip = BUILT_IN[name], inspector.open_clip(SPEECH)
    result = inspector.run(clip, name, prompts=["a woman speaking", "a jackhammer"] if info.prompted else [])
    track = result.tracks.get("tokens", main_track(result))
    assert track.end == pytest.approx(clip.duration, abs=0.1)
    if info.decodes:
        assert quality(clip.audio, inspector.decode(track, name)).stoi > 0.85
    elif info.prompted:
        assert result.tracks.get("scores", result.tracks.get("audio_scores")).ranking()[0][0] == "a woman speaking"
    else:
        assert len(np.unique(track.values, axis=0)) > len(track) / 4
