"""The convolutions of DAC and DAC-VAE, under Descript's names.

Signals are [B, C, 1, N] and channels-last: on a CPU, 2-D kernels in that layout are much faster than 1-D ones.
`dac_tuning` converts the network for a GPU.
"""

import math
from dataclasses import dataclass

import torch
from torch import nn

from inspector.models.loading.weights import Weights

SNAKE_VALUES = 1 << 20


@dataclass(frozen=True)
class Sizes:
    channels: int
    encoder_width: int
    encoder_strides: tuple[int, ...]
    latent: int
    decoder_width: int
    decoder_strides: tuple[int, ...]

    @classmethod
    def of(cls, weights: Weights) -> "Sizes":
        blocks = range(1, weights.count(r"encoder\.block\.(\d+)\.block\."))
        width, channels = weights["encoder.block.0.weight"].shape[:2]
        decoder_width, latent = weights["decoder.model.0.weight"].shape[:2]
        down = tuple(weights[f"encoder.block.{i}.block.4.weight"].shape[-1] // 2 for i in blocks)
        up = tuple(weights[f"decoder.model.{i}.block.1.weight"].shape[-1] // 2 for i in blocks)
        return cls(channels, width, down, latent, decoder_width, up)

    @property
    def hop(self) -> int:
        return math.prod(self.encoder_strides)

    @property
    def lost_samples(self) -> int:
        """Each odd stride decodes to one step too few."""
        strides = self.decoder_strides
        return sum(math.prod(strides[i + 1 :]) for i, stride in enumerate(strides) if stride % 2)

    @property
    def context_frames(self) -> int:
        """The receptive field on each side, which is the same for encoding."""
        reach, steps_a_frame = 3.0, 1
        for stride in self.decoder_strides:
            # The upsampling reaches one step, and the three dilated units 3 * (1 + 3 + 9) of the finer steps.
            reach += 1 / steps_a_frame + 39 / (steps_a_frame * stride)
            steps_a_frame *= stride
        return math.ceil(reach + 3 / steps_a_frame)


def folded(weights: Weights) -> Weights:
    """Weight norm multiplied out, and each kernel given its height of 1."""
    names = {"parametrizations.weight.original0": "weight_g", "parametrizations.weight.original1": "weight_v"}
    for old, new in names.items():
        weights = weights.holding({key.replace(old, new): tensor for key, tensor in weights.items()})
    tensors = dict(weights.without(r".*\.weight_[gv]$"))
    for name in {key[:-2] for key in weights.keys() - tensors.keys()}:
        length, direction = weights[f"{name}_g"].float(), weights[f"{name}_v"].float()
        tensors[name] = length * direction / direction.norm(dim=(1, 2), keepdim=True)
    return weights.holding({key: it.unsqueeze(2) if it.ndim == 3 else it for key, it in tensors.items()})


def as_signal(tensor: torch.Tensor) -> torch.Tensor:
    """[B, C, N] to [B, C, 1, N]."""
    return tensor.unsqueeze(2).contiguous(memory_format=torch.channels_last)


def convolution(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, (1, kernel), padding=(0, kernel // 2 * dilation), dilation=(1, dilation))


def resampling(kind: type[nn.Conv2d | nn.ConvTranspose2d], inputs: int, outputs: int, stride: int) -> nn.Module:
    return kind(inputs, outputs, (1, 2 * stride), (1, stride), (0, math.ceil(stride / 2)))


class Snake(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.alpha = nn.Parameter(torch.ones(1, width, 1, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Works in place and in parts, because allocating a whole signal takes longer than computing the sines."""
        inverse = 1 / (self.alpha + 1e-9)
        for part in x.split(max(1, SNAKE_VALUES // x.shape[1]), dim=3):
            part.addcmul_((part * self.alpha).sin_().square_(), inverse)
        return x


class Block(nn.Module):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.block = nn.Sequential(*layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.block(x)


class Residual(Block):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.block(x.clone()).add_(x)


def residual_units(width: int) -> list[nn.Module]:
    return [
        Residual(Snake(width), convolution(width, width, 7, dilation), Snake(width), convolution(width, width, 1))
        for dilation in (1, 3, 9)
    ]


def encoder(sizes: Sizes) -> nn.Module:
    width = sizes.encoder_width
    layers: list[nn.Module] = [convolution(sizes.channels, width, 7)]
    for stride in sizes.encoder_strides:
        layers.append(Block(*residual_units(width), Snake(width), resampling(nn.Conv2d, width, 2 * width, stride)))
        width *= 2
    return Block(*layers, Snake(width), convolution(width, sizes.latent, 3))


def decoder(sizes: Sizes) -> nn.Sequential:
    width = sizes.decoder_width
    layers: list[nn.Module] = [convolution(sizes.latent, width, 7)]
    for stride in sizes.decoder_strides:
        upsampling = resampling(nn.ConvTranspose2d, width, width // 2, stride)
        layers.append(Block(Snake(width), upsampling, *residual_units(width // 2)))
        width //= 2
    return nn.Sequential(*layers, Snake(width), convolution(width, sizes.channels, 7), nn.Tanh())


def network(sizes: Sizes, **parts: nn.Module) -> nn.ModuleDict:
    return nn.ModuleDict({"encoder": encoder(sizes), "decoder": nn.ModuleDict({"model": decoder(sizes)}), **parts})
