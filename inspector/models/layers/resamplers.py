"""The resamplers that models were published with. Another one changes some of their ids."""

import functools

import av
import numpy as np
import torch
import torchaudio


def torchaudio_resampler(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    return _sinc_filter(rate, new_rate)(torch.from_numpy(samples)).numpy()


def ffmpeg_resampler(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """For mono."""
    frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout="mono")
    frame.sample_rate = rate
    resampler = av.AudioResampler("fltp", "mono", new_rate)
    blocks = [each.to_ndarray() for each in resampler.resample(frame) + resampler.resample(None)]
    return np.hstack(blocks) if blocks else samples[:, :0]


@functools.lru_cache(8)
def _sinc_filter(rate: int, new_rate: int) -> torch.nn.Module:
    return torchaudio.transforms.Resample(rate, new_rate)
