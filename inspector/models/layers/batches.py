"""Clips of unequal length as one tensor."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch


def host_batch(arrays: Sequence[np.ndarray], length: int, device: str) -> torch.Tensor:
    """Arrays [..., N] as [B, ..., length], with zeros on the right. For CUDA it is pinned, so its copy is quick."""
    shape = (len(arrays), *arrays[0].shape[:-1], length)
    batch = None
    if device.startswith("cuda"):
        with suppress(RuntimeError), torch.cuda.device(device):  # the system may refuse to pin more
            batch = torch.empty(shape, dtype=torch.float32, pin_memory=True)
    if batch is None:
        batch = torch.empty(shape, dtype=torch.float32)
    for row, array in zip(batch.numpy(), arrays, strict=True):
        row[..., : array.shape[-1]] = array
        row[..., array.shape[-1] :] = 0
    return batch


def on_device(batch: torch.Tensor, device: str) -> torch.Tensor:
    return batch.to(device, non_blocking=device.startswith("cuda"))


def is_padding(lengths: torch.Tensor, length: int) -> torch.Tensor:
    """[B] to [B, 1, length]."""
    return torch.arange(length, device=lengths.device) >= lengths[:, None, None]
