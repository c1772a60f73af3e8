"""Between NumPy and torch."""

from collections.abc import Sequence

import numpy as np
import torch

from inspector.models.windows import padded


def to_numpy(tensor: torch.Tensor) -> np.ndarray:
    return (tensor.float() if tensor.is_floating_point() else tensor.int()).cpu().numpy()


def stacked(arrays: Sequence[np.ndarray], device: str) -> torch.Tensor:
    """Arrays [..., N] as a batch, with zeros on the right of the shorter ones."""
    longest = max(array.shape[-1] for array in arrays)
    return torch.from_numpy(np.stack([padded(array, longest) for array in arrays])).to(device)


def nearest(vectors: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """[T, 1]: the row that is nearest to each of [T, D]. In float32, as close calls decide ids."""
    if vectors.is_cuda and torch.backends.cuda.matmul.fp32_precision == "tf32":
        rows = rows.double()  # which TF32 leaves alone
    with torch.autocast(vectors.device.type, enabled=False):
        distances = torch.addmm(rows.square().sum(dim=1), vectors.to(rows.dtype), rows.T, alpha=-2)
    return distances.argmin(dim=1, keepdim=True)
