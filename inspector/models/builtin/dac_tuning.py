"""DAC's network as each device runs it fastest. It is built in the CPU's form, which works in place and in parts."""

from typing import Any, NamedTuple

import torch
from torch import nn

from inspector.models.builtin.dac_network import Block, Residual, Snake
from inspector.models.layers.block_convolution import speed_up
from inspector.models.layers.fused import Fused
from inspector.settings import FloatType


class GpuForm(NamedTuple):
    encoder_layout: torch.memory_format
    decoder_layout: torch.memory_format
    fuses: bool


def gpu_form(device: str, dtype: FloatType) -> GpuForm | None:
    """Channels-last convolutions are fast on tensor cores, and slow in true float32."""
    if device == "cpu":
        return None
    plain, last = torch.contiguous_format, torch.channels_last
    if not device.startswith("cuda"):
        return GpuForm(plain, plain, fuses=False)
    has_tf32 = torch.cuda.get_device_capability(device) >= (8, 0)
    is_half = dtype in ("bfloat16", "float16")
    encoder = last if is_half or (has_tf32 and dtype == "tf32") else plain
    return GpuForm(encoder, last if is_half or has_tf32 else plain, fuses=True)  # listening uses TF32 unasked


def tune(network: Any, device: str, dtype: FloatType) -> None:
    form = gpu_form(device, dtype)
    if form is None:
        network.to(memory_format=torch.channels_last)
        if dtype == "float32":
            speed_up(network)
        return
    # A resumed job must give the same ids, so the encoder takes only a kernel that changes no bit.
    _convert(network.encoder, form.encoder_layout, form.fuses, exact=True)
    _convert(network.decoder.model, form.decoder_layout, form.fuses, exact=False)


def _convert(half: Any, layout: torch.memory_format, fuses: bool, exact: bool) -> None:
    for parent in [each for each in half.modules() if isinstance(each, nn.Sequential)]:
        for index, layer in enumerate(parent):
            if isinstance(layer, Snake):
                parent[index] = WholeSnake(layer.alpha, fuses, exact)
            elif isinstance(layer, Residual):
                layer.__class__ = _Skip  # type: ignore[assignment]
    half.to(memory_format=layout)
    # A convolution's output is channels-last if its input is, whatever its weights are.
    half.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous(memory_format=layout))


def snake(x: torch.Tensor, alpha: torch.Tensor, inverse: torch.Tensor) -> torch.Tensor:
    return torch.addcmul(x, (x * alpha).sin().square(), inverse).to(x.dtype)


FUSED_SNAKE = Fused(snake)


class WholeSnake(nn.Module):
    """Takes a whole signal at once, as each part would cost a GPU several launches."""

    inverse: torch.Tensor

    def __init__(self, alpha: nn.Parameter, fuses: bool, exact: bool) -> None:
        super().__init__()
        self.alpha, self._fuses, self._exact = alpha, fuses, exact
        self.register_buffer("inverse", 1 / (alpha + 1e-9))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self._fuses:
            return snake(x, self.alpha, self.inverse)
        # As matrices, so that one kernel serves every layer, length and batch.
        batch, width, _, steps = x.shape
        factors = self.alpha, self.inverse
        if x.is_contiguous(memory_format=torch.channels_last):
            rows = x.permute(0, 2, 3, 1).reshape(-1, width)
            result = FUSED_SNAKE(rows, *(each.view(1, width).clone() for each in factors), exact=self._exact)
            return result.view(batch, 1, steps, width).permute(0, 3, 1, 2)
        columns = [each.view(width, 1).repeat(batch, 1) for each in factors]
        return FUSED_SNAKE(x.reshape(-1, steps), *columns, exact=self._exact).view_as(x)


class _Skip(Block):
    """A residual unit that need not copy its input, as `WholeSnake` leaves that as it is."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.block(x).add_(x)
