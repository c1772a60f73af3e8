"""Linear layers through oneDNN. Torch's default on x86 is MKL, which runs at under half that speed on AMD's CPUs."""

import torch
from torch import nn

FEWEST_WEIGHTS = 1 << 16  # below this, the call costs what it saves


class _Linear(nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if input.dtype != torch.float32 or torch.is_grad_enabled() or not input.numel():
            return super().forward(input)
        return torch.ops.mkldnn._linear_pointwise(input.contiguous(), self.weight, self.bias, "none", [], "")


def use_onednn(model: object) -> None:
    """Switches the large linear layers of a model's networks to oneDNN. They must be in float32 on the CPU."""
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (is_x86 and torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")):
        return
    for network in vars(model).values():
        for layer in network.modules() if isinstance(network, nn.Module) else ():
            if type(layer) is nn.Linear and layer.weight.numel() >= FEWEST_WEIGHTS:
                layer.__class__ = _Linear
