"""The speech tokenizers on clips of mixed length, against one batch padded to its longest clip."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import s3tokenizer
import torch
from transformers import WhisperFeatureExtractor

from benchmarks.checkpoints import golden, random_weights, timed
from benchmarks.report import ratio
from inspector.media.clip import Clip, open_clip
from inspector.models.runtime.runner import Runner
from inspector.models.specs import resolve_model
from inspector.settings import ASSETS, Compute, Settings

SECONDS = (1.5, 2.5, 3, 4, 5, 7, 10, 16)  # skewed, as utterances are


def mixed_clips() -> list[Clip]:
    audio = open_clip(str(ASSETS / "demo/sources/music-012.opus")).audio.mean().resampled(16000)
    cuts = [
        audio.cut(20 * 16000 * index, audio.sample_at(20 * index + seconds)) for index, seconds in enumerate(SECONDS)
    ]
    return [Clip(str(index), str(index), cut, None) for index, cut in enumerate(cuts)]


def padded_s3(network: torch.nn.Module, waves: list[np.ndarray]) -> torch.Tensor:
    mels = [s3tokenizer.log_mel_spectrogram(torch.from_numpy(wave)) for wave in waves]
    return network.quantize(*s3tokenizer.padding(mels))[0]


def padded_whisper_vq(network: torch.nn.Module, waves: list[np.ndarray]) -> torch.Tensor:
    form = {"padding": "longest", "pad_to_multiple_of": 1280, "sampling_rate": 16000, "return_tensors": "pt"}
    mel = WhisperFeatureExtractor(feature_size=128)(waves, **form)["input_features"]
    states = network(mel, torch.tensor([len(wave) for wave in waves]))
    return torch.cdist(states, network.codebook.weight[None]).argmin(dim=2)


def measure(name: str, folder: Path) -> bool:
    runner, spec, clips = Runner(Compute(device="cpu")), resolve_model(f"{name}={folder}", Settings()), mixed_clips()
    runner.extract_all(spec, clips[:1])
    network, loop = runner.model(spec).network, padded_s3 if name == "s3-tokenizer" else padded_whisper_vq
    baseline, wanted = timed(lambda: loop(network, [clip.audio.read()[0] for clip in clips]))
    ours, results = timed(lambda: runner.extract_all(spec, clips))
    ids = [result.tracks["tokens"].values[:, 0] for result in results]
    same = np.concatenate([mine == theirs[: len(mine)].numpy() for mine, theirs in zip(ids, wanted, strict=True)])
    assert same.mean() > 0.99 and len(np.unique(np.concatenate(ids))) > 1, same.mean()
    return ratio(f"`{name}`, against a padded batch", baseline, ours, 2)


def main() -> bool:
    with tempfile.TemporaryDirectory() as temporary:
        s3, whisper = Path(temporary, "s3"), Path(temporary, "whisper")
        random_weights(golden("s3-v2/full-size-keys.json")["chatterbox"], s3 / "s3gen.safetensors")
        random_weights(golden("whisper-vq/full-size-keys.json"), whisper / "model.safetensors")
        (whisper / "config.json").write_text(json.dumps(golden("whisper-vq/full-size-config.json")))
        return all([measure("s3-tokenizer", s3), measure("whisper-vq", whisper)])


if __name__ == "__main__":
    sys.exit(not main())
