"""Plug-ins written as the first release's docs/plugins.md says. Stores record this file's hash, so never edit it."""

import numpy as np
import torch


class StereoVae(torch.nn.Module):
    """Our stereo latents at 25 Hz"""

    sample_rate = 16_000
    channels = 2
    frame_rate = 25
    context_frames = 2

    def __init__(self, checkpoint, scale=1.0):
        super().__init__()
        self.scale = scale
        self.encoder = torch.nn.Conv1d(2, 8, 640, stride=640, bias=False)
        self.decoder = torch.nn.ConvTranspose1d(8, 2, 640, stride=640, bias=False)
        self.load_state_dict(torch.load(checkpoint, map_location="cpu", weights_only=True))

    def encode(self, audio):
        audio = torch.nn.functional.pad(audio, (0, -audio.shape[1] % 640))
        return self.encoder(audio).T * self.scale

    def decode(self, latents):
        assert latents.dtype == torch.float32
        return self.decoder(latents.T / self.scale)


class Level:
    """Each frame's peak, as an id and as a float"""

    sample_rate = 24_000
    frame_rate = 25
    codebook_size = 64

    def __init__(self, checkpoint=None, steps=63):
        self.steps = steps

    def encode(self, audio):
        assert audio.dtype == torch.float32 and len(audio) == 1
        samples = np.pad(audio[0].numpy(), (0, -audio.shape[1] % 960))
        peaks = np.abs(samples).reshape(-1, 960).max(axis=1, keepdims=True)
        return {"tokens": (peaks * self.steps).astype(np.int64), "peaks": peaks}


class DecodeOnly:
    """Declares nothing. Each frame is 320 samples of its first id over 2048"""

    def __init__(self, checkpoint=None):
        pass

    def decode(self, ids):
        assert ids.dtype == torch.int64
        return (ids[:, 0] / 2048).repeat_interleave(320)[None]


class Declared(DecodeOnly):
    """Takes a device, and declares all that a decoder may"""

    sample_rate = 8000
    frame_rate = 25
    channels = 1
    context_frames = 0
    codebooks = 3
    codebook_size = 100
    accepts_fewer_codebooks = True

    def __init__(self, checkpoint=None, device=None):
        assert torch.device(device).type == "cpu"
