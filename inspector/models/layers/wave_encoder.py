"""The convolutions at the front of wav2vec 2.0 and HuBERT, in blocks that stay in a CPU's cache.

Their group norm looks at the whole clip. It follows a linear layer, so its mean and variance follow from those of
the input, and it can be folded into that layer's weights. All else is local.
"""

import math
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from inspector.settings import FloatType

BLOCK_FRAMES = 200


class BlockEncoder(nn.Module):
    def __init__(self, layers: Any) -> None:
        super().__init__()
        self.conv_layers = layers
        self._hop = self._reach = 1  # samples
        for layer in layers:
            self._reach += (layer.conv.kernel_size[0] - 1) * self._hop
            self._hop *= layer.conv.stride[0]
            layer.conv.weight.data = layer.conv.weight.mT.contiguous().mT  # channels last

    def forward(self, waves: torch.Tensor) -> torch.Tensor:
        """[B, N] to [B, C, T]."""
        return torch.stack([self._encode(wave) for wave in waves]).mT

    def _encode(self, wave: torch.Tensor) -> torch.Tensor:
        first, *others = self.conv_layers
        weight, bias = self._normalised(wave)
        frames = (len(wave) - self._reach) // self._hop + 1
        step = math.ceil(frames / math.ceil(frames / BLOCK_FRAMES)) * self._hop
        blocks = []
        for start in range(0, frames * self._hop, step):
            windows = self._windows(wave[start : start + step + self._reach - self._hop])
            x = first.activation(functional.linear(windows, weight, bias))[None, None].permute(0, 3, 1, 2)
            for layer in others:  # [1, C, 1, T]
                conv = layer.conv
                x = layer.activation(functional.conv2d(x, conv.weight[:, :, None], conv.bias, (1, conv.stride[0])))
            blocks.append(x[0, :, 0].T)
        return torch.cat(blocks)

    def _windows(self, wave: torch.Tensor) -> torch.Tensor:
        conv = self.conv_layers[0].conv
        return wave.unfold(0, conv.kernel_size[0], conv.stride[0])

    def _normalised(self, wave: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The first layer's weights and bias, with this clip's norm folded in."""
        weight, norm = self.conv_layers[0].conv.weight[:, 0].double(), self.conv_layers[0].layer_norm
        windows = self._windows(wave).double()
        mean = windows.mean(dim=0)
        covariance = (windows - mean).T @ (windows - mean) / len(windows)
        weight = weight * (norm.weight / (((weight @ covariance) * weight).sum(dim=1) + norm.eps).sqrt())[:, None]
        return weight.float(), (norm.bias - weight @ mean).float()


def encode_in_blocks(network: Any, device: str, dtype: FloatType) -> None:
    if (device, dtype, network.config.feat_extract_norm) == ("cpu", "float32", "group"):
        network.feature_extractor = BlockEncoder(network.feature_extractor.conv_layers)
