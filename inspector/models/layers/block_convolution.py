"""A 7-tap convolution with a third of the multiplications, which on a CPU take most of DAC's time.

Blocks of 16 steps go through a DFT and give 10 outputs each. With three real products for each complex one, that is
23 matrix products in place of 70. The DFT is orthogonal, so the result is as exact as the direct sum.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

TAPS, BLOCK = 7, 16
OUTPUTS = BLOCK - TAPS + 1
NARROWEST = 192  # channels; with fewer, the transforms cost what they save
VALUES_AT_ONCE = 1 << 16  # of each of the 23 products, so that they stay in the cache


def _transforms() -> list[torch.Tensor]:
    """For the signal [23, BLOCK], the taps [23, TAPS] and the outputs [23, OUTPUTS]."""
    rows = []
    for frequency in range(BLOCK // 2 + 1):
        angles = 2 * np.pi * frequency * np.arange(BLOCK) / BLOCK
        cos, sin = np.cos(angles), np.sin(angles)
        if frequency in (0, BLOCK // 2):
            rows.append((cos, cos, cos))
        else:
            rows += [(cos, cos - sin, 2 * cos), (sin, cos + sin, 2 * sin), (cos + sin, sin, 2 * (cos - sin))]
    signal, taps, outputs = torch.tensor(np.array(rows), dtype=torch.float32).unbind(1)
    return [signal.contiguous(), taps[:, :TAPS], outputs[:, :OUTPUTS] / BLOCK]


_OF_SIGNAL, _OF_TAPS, _TO_OUTPUTS = _transforms()


class BlockConvolution(nn.Module):
    """Stands in for a padded Conv2d of kernel (1, 7) on channels-last [B, C, 1, N]."""

    spectra: torch.Tensor

    def __init__(self, direct: nn.Conv2d) -> None:
        super().__init__()
        assert direct.bias is not None
        self.dilation, self.bias = direct.dilation[1], direct.bias
        self.register_buffer("spectra", torch.einsum("pt,oit->pio", _OF_TAPS, direct.weight[:, :, 0]).contiguous())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        first, *others = (self._convolve(each.T) for each in x[:, :, 0])
        return (torch.stack([first, *others]) if others else first[None]).unsqueeze(1).permute(0, 3, 1, 2)

    def _convolve(self, x: torch.Tensor) -> torch.Tensor:
        """[N, C] to [N, C]. With dilation d, each d steps in a row belong to d separate signals."""
        steps, width = x.shape
        dilation = self.dilation
        edge = TAPS // 2 * dilation
        padded = functional.pad(x, (0, 0, edge, edge + -steps % (OUTPUTS * dilation)))
        blocks = padded.view(-1, dilation * width).unfold(0, BLOCK, OUTPUTS).mT  # [blocks, BLOCK, d * C]
        result = x.new_empty(len(blocks), OUTPUTS, dilation * width)
        size = max(VALUES_AT_ONCE // width, 256) // dilation
        for some, outputs in zip(blocks.split(size), result.split(size), strict=True):
            spectra = (_OF_SIGNAL @ some).transpose(0, 1).reshape(len(_OF_SIGNAL), -1, width)
            products = torch.bmm(spectra, self.spectra)
            products[0] += BLOCK * self.bias  # the mean
            torch.matmul(_TO_OUTPUTS.T, products.view(len(products), len(some), -1).transpose(0, 1), out=outputs)
        return result.view(-1, width)[:steps]


def speed_up(network: nn.Module) -> None:
    for parent in [each for each in network.modules() if isinstance(each, nn.Sequential)]:
        for index, layer in enumerate(parent):
            if type(layer) is not nn.Conv2d or layer.kernel_size != (1, TAPS):
                continue
            if layer.in_channels == layer.out_channels >= NARROWEST:
                parent[index] = BlockConvolution(layer)
