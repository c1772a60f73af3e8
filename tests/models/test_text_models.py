import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from scipy.special import expit

import inspector
from inspector import InspectorError
from inspector.jobs import Job
from inspector.models.builtin import perception
from inspector.models.runtime.runner import Runner
from tests.builders import SPEECH, VIDEO, encode, noise, wav
from tests.models.conftest import GOLDEN, PROMPTS, close, expected, spec_of, tracks_of

EVENTS = GOLDEN / "pe-a-frame/events.flac"
PE_AV_TRACKS = {
    "audio": "audio_embeds",
    "video": "video_embeds",
    "joint": "audio_video_embeds",
    "embeddings": "audio_hidden",
    "video_states": "video_hidden",
    "audio_scores": "scores_audio_text",
    "video_scores": "scores_video_text",
    "joint_scores": "scores_audio_video_text",
    "agreement": "scores_audio_video",
}


def check_pe_av(tracks, case, tolerance, score_tolerance):
    wanted = {name: expected("pe-av").get(f"{case}.{key}") for name, key in PE_AV_TRACKS.items()}
    assert tracks.keys() == {name for name, values in wanted.items() if values is not None}
    for name, track in tracks.items():
        values = wanted[name].reshape(-1, wanted[name].shape[-1])
        close(track.values, values, score_tolerance if "scores" in PE_AV_TRACKS[name] else tolerance)


@pytest.mark.parametrize(
    ("case", "file", "tolerances"),
    [
        ("clip16", "clip.mp4", (1e-4, 1e-3)),
        ("clipall", "clip.mp4", (1e-4, 1e-3)),
        ("phone16", "phone.mp4", (1e-2, 5e-2)),
        ("silent16", "silent.webm", (1e-2, 5e-2)),
        ("silentall", "silent.webm", (1e-2, 5e-2)),
    ],
)
def test_pe_av_matches_upstream(case, file, tolerances, monkeypatch, device):
    monkeypatch.setattr(perception, "CODEC_CHUNK", 20)
    config = Path(shutil.copytree(GOLDEN / "pe-av", "model")) / "processor_config.json"
    if case.endswith("all"):
        config.write_text(config.read_text().replace('"num_frames": 16', '"num_frames": null'))
    check_pe_av(tracks_of(f"model/{file}", "pe-av=model", PROMPTS, device=device), case, *tolerances)


def test_pe_av_from_precomputed_features(tiny):
    codec, frames = (expected("pe-av")[f"clipall.{name}"][0] for name in ("codec_features", "pe_features"))
    result = inspector.run_on_features(tiny["pe-av"], codec=codec, frames=frames, prompts=PROMPTS, device="cpu")
    check_pe_av(result.tracks, "clip16", 1e-4, 1e-3)
    with pytest.raises(InspectorError, match="NaN or infinity"):
        inspector.run_on_features(tiny["pe-av"], codec=np.full((5, 8), 1e39))
    assert inspector.run_on_features(tiny["pe-av"], codec=codec).tracks.keys() == {"embeddings", "audio"}
    with pytest.raises(InspectorError, match=r"codec: is \[8, 51\]. Give finite values \[T, 8\]"):
        inspector.run_on_features(tiny["pe-av"], codec=codec.T)


def test_pe_av_windows_cover_a_clip_evenly(tiny):
    tracks = inspector.run(GOLDEN / "pe-av/clip.mp4", tiny["pe-av"], options={"window": 1}, prompts=["rain"]).tracks
    close(tracks["joint_scores"].times[:, 0], [0, 0.68, 1.36], 1e-9)
    assert (len(tracks["embeddings"]), len(tracks["video_states"])) == (51, 48)


@pytest.mark.parametrize(("sound", "pictures"), [(3, 1), (1, 3)])
def test_pe_av_pairs_only_the_time_that_both_streams_have(tiny, sound, pictures):
    frames = [(index / 10, np.full((16, 16, 3), index, np.uint8)) for index in range(10 * pictures)]
    tracks = inspector.run(encode("a.mkv", noise(16000 * sound), codec="flac", pictures=frames), tiny["pe-av"]).tracks
    ends = [tracks[name].end for name in ("joint", "audio", "embeddings", "video", "video_states")]
    assert ends == pytest.approx([1, sound, sound, pictures, pictures], abs=0.11)


def test_pe_a_frame_matches_upstream(tiny, device):
    wanted = expected("pe-a-frame")
    tracks = tracks_of(EVENTS, tiny["pe-a-frame"], PROMPTS, device=device)
    close(tracks["embeddings"].values, wanted["audio_embeds"][0], 1e-4)
    close(tracks["scores"].values.T, expit(wanted["logits"][0]), 2.5e-5)
    for index, spans in enumerate(tracks["scores"].spans().values()):
        close(spans, wanted[f"spans.{index}"], 1e-6)
    short = wav("a.wav", inspector.open_clip(EVENTS).audio.read(48_000, 48_600), 48000)
    scores = tracks_of(short, tiny["pe-a-frame"], PROMPTS, device=device)["scores"]
    close(scores.values.T, expit(wanted["short.logits"][0]), 2.5e-5)


def test_clap_matches_transformers_in_windows_of_ten_seconds(tiny, checkpoints, device):
    samples, folder = noise(48000 * 13)[0] * np.linspace(0, 1, 48000 * 13, dtype=np.float32), checkpoints["clap"]
    tracks = tracks_of(wav("a.wav", samples, 48000), tiny["clap"], PROMPTS, device=device)
    features = transformers.ClapFeatureExtractor.from_pretrained(folder)
    mel = features([samples[:480_000], samples[480_000:]], sampling_rate=48000, return_tensors="pt")
    text = transformers.AutoTokenizer.from_pretrained(folder)(PROMPTS, padding=True, return_tensors="pt")
    with torch.inference_mode():
        output = transformers.ClapModel.from_pretrained(folder)(
            text["input_ids"], mel["input_features"].float(), attention_mask=text["attention_mask"]
        )
    close(tracks["scores"].values, (output.audio_embeds @ output.text_embeds.T).numpy(), 1e-5)
    close(tracks["scores"].times, [[0, 10], [10, 13]], 0)


def test_new_prompts_do_not_run_the_clip_again(tiny):
    runner, spec, clip = Runner(), spec_of(tiny["pe-a-frame"]), inspector.open_clip(SPEECH)
    runner.extract(spec, clip, prompts=["one"])
    steps = []
    job = Job(lambda doing, _: steps.append(doing))
    scores = runner.extract(spec, clip, job, [" two ", "", "two"]).tracks["scores"]
    assert (steps, scores.prompts) == (["Scoring prompts with pe-a-frame"], ("two",))


def test_the_command_ranks_prompts_lists_spans_and_saves_both(cli, tiny):
    texts = [word for prompt in PROMPTS for word in ("--text", prompt)]
    result = cli(
        "run", EVENTS, "-m", tiny["pe-a-frame"], "-m", tiny["pe-av"], *texts, "-o", "t.json", "--plot", "p.png"
    )
    frames, whole = inspector.load_tracks("t.json")
    start, end = expected("pe-a-frame")["spans.2"][0]
    best, score = whole.tracks["audio_scores"].ranking()[0]
    assert result.returncode == 0 and f"  rain: {start:.2f}-{end:.2f} s, " in result.stdout
    assert f"Hz\n  {score:7.3f}  {best}\n" in result.stdout and score == whole.tracks["audio_scores"].values.max()
    assert frames.tracks["scores"].threshold == 0.3
    assert "none of these models takes prompts" in cli("run", VIDEO, "-m", "mel-codec", *texts).stderr
