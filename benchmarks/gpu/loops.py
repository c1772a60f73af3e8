"""The plain loops: one process that loads a batch in file order, runs the network on the device, and saves."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
import s3tokenizer
import soxr
import torch
import torchaudio
import transformers
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from inspector.models.builtin.dac_network import as_signal

Waves = list[torch.Tensor]  # each [N], on the device


@dataclass(frozen=True)
class Loop:
    network: Callable[[Waves], Sequence[torch.Tensor]]  # gives each clip's track, [T] or [T, K]
    rate: int
    files_at_once: int = 1
    resamples_on_device: bool = False  # with torchaudio, where that is the model's own resampler

    def load(self, file: Path, device: str) -> torch.Tensor:
        with av.open(str(file)) as container:
            stream, planar = container.streams.audio[0], av.AudioResampler("fltp")
            blocks = [each.to_ndarray() for frame in container.decode(stream) for each in planar.resample(frame)]
            samples, rate = np.hstack(blocks).mean(axis=0), stream.codec_context.sample_rate
        if self.resamples_on_device:
            return torchaudio.functional.resample(torch.from_numpy(samples).to(device), rate, self.rate)
        return torch.from_numpy(samples if rate == self.rate else soxr.resample(samples, rate, self.rate)).to(device)

    def run(self, files: Sequence[Path], output: Path, device: str) -> None:
        for first in range(0, len(files), self.files_at_once):
            batch = files[first : first + self.files_at_once]
            for file, track in zip(batch, self.network([self.load(it, device) for it in batch]), strict=True):
                np.save(output / f"{file.stem}.npy", (track.float() if track.is_floating_point() else track).cpu())


def s3(network: Any, checkpoint: Path, device: str) -> Loop:
    def run(waves: Waves) -> list[torch.Tensor]:
        mels = [s3tokenizer.log_mel_spectrogram(wave) for wave in waves]
        lengths = torch.tensor([mel.shape[1] for mel in mels], device=device)
        ids, counts = network.quantize(pad_sequence([mel.T for mel in mels], batch_first=True).mT, lengths)
        return [each[:count] for each, count in zip(ids.cpu(), counts.tolist(), strict=True)]

    return Loop(run, 16_000, 32)


def whisper_vq(network: Any, checkpoint: Path, device: str) -> Loop:
    def run(waves: Waves) -> list[torch.Tensor]:
        mels = [s3tokenizer.log_mel_spectrogram(functional.pad(wave, (0, -len(wave) % 1280))).T for wave in waves]
        states = network(pad_sequence(mels, batch_first=True).mT, torch.tensor(list(map(len, waves)), device=device))
        ids = torch.cdist(states.float(), network.codebook.weight[None]).argmin(dim=2).cpu()
        return [each[: math.ceil(len(wave) / 1280)] for each, wave in zip(ids, waves, strict=True)]

    return Loop(run, 16_000, 32, resamples_on_device=True)


def mimi(network: Any, checkpoint: Path, device: str) -> Loop:
    def run(waves: Waves) -> list[torch.Tensor]:
        codes = network.encode(pad_sequence(waves, batch_first=True)[:, None], num_quantizers=8).audio_codes.cpu()
        return [each.T[: math.ceil(len(wave) / 1920)] for each, wave in zip(codes, waves, strict=True)]

    return Loop(run, 24_000, 8)  # its convolutions take 20 MB for each second


def dac(network: Any, checkpoint: Path, device: str) -> Loop:
    theirs = transformers.DacModel.from_pretrained(checkpoint).to(device).eval()

    def run(waves: Waves) -> list[torch.Tensor]:
        padded = [functional.pad(wave, (0, -len(wave) % 512)) for wave in waves]
        return [theirs.encode(wave[None, None]).audio_codes[0].T for wave in padded]

    return Loop(run, 44_100)


def dac_vae(network: Any, checkpoint: Path, device: str) -> Loop:
    def run(waves: Waves) -> list[torch.Tensor]:
        moments = [network.quantizer.in_proj(network.encoder(as_signal(wave[None, None]))) for wave in waves]
        return [each[0, :, 0].chunk(2)[0].T for each in moments]

    return Loop(run, 48_000)


def mert(network: Any, checkpoint: Path, device: str) -> Loop:
    def run(waves: Waves) -> list[torch.Tensor]:
        tracks = []
        for wave in waves:  # in Inspector's windows of 5 s, which each read 80 more samples
            size = min(len(wave), 120_000)
            windows = functional.pad(wave, (0, 80)).unfold(0, size + 80, size)
            states = network(functional.layer_norm(windows, windows.shape[1:], eps=1e-7)).last_hidden_state
            tracks.append(states.flatten(0, 1)[:-1])
        return tracks

    return Loop(run, 24_000)


def musicfm(network: Any, checkpoint: Path, device: str) -> Loop:
    stats = json.loads((checkpoint / "msd_stats.json").read_bytes())

    def run(waves: Waves) -> list[torch.Tensor]:
        mels = [network.mel(wave.view(-1, min(len(wave), 720_000))) for wave in waves]  # in windows of 30 s
        mels = [(mel - stats["melspec_2048_mean"]) / stats["melspec_2048_std"] for mel in mels]
        return [network.states(mel, 7)[7].flatten(0, 1) for mel in mels]

    return Loop(run, 24_000)
