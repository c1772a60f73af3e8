"""Before macOS 15.1, MPS refuses a convolution with more than 65,536 output steps. Those run on the CPU."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

MOST_STEPS = 65_536
CONVOLUTIONS = (torch.conv1d, torch.conv2d, torch.conv_transpose1d, torch.conv_transpose2d)


def are_refused(device: str) -> bool:
    try:
        torch.conv1d(torch.zeros(1, 1, MOST_STEPS + 8, device=device), torch.zeros(1, 1, 3, device=device))
    except NotImplementedError:
        return True
    return False


class OnTheCpu(TorchFunctionMode):
    """Within this, on this thread, a convolution that is refused for its length is tried again on the CPU."""

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        try:
            return function(*args, **kwargs)
        except NotImplementedError as error:
            if function not in CONVOLUTIONS or str(MOST_STEPS) not in str(error):
                raise
        result = function(*map(_on_cpu, args), **{name: _on_cpu(value) for name, value in kwargs.items()})
        return result.to(args[0].device)


def _on_cpu(value: Any) -> Any:
    return value.cpu().float() if isinstance(value, torch.Tensor) else value
