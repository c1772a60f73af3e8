"""Where models run."""

import functools
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

from inspector.errors import InspectorError, cause
from inspector.settings import FloatType


@functools.cache
def resolve_device(name: str) -> str:
    """A torch device that works. "auto" is CUDA or MPS when present, and otherwise the CPU."""
    # SciPy looks into torch while it loads, and fails if another thread has only half imported torch. This is
    # where torch is first imported, so SciPy is made to finish first.
    import scipy.signal  # noqa: F401
    import torch

    torch.backends.cudnn.allow_tf32 = False  # on by default for convolutions, and enough to change ids
    if name == "auto":
        if torch.cuda.is_available():
            return "cuda"
        return "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.zeros(1, device=name).cpu()
    except Exception as error:
        raise InspectorError(
            f"Device {name!r} cannot be used ({cause(error)}). Choose auto, cpu, cuda, cuda:N or mps."
        ) from None
    return name


def describe_device(name: str) -> str:
    device = resolve_device(name)
    if "cuda" not in device:
        return device.upper()
    import torch

    return f"{device.upper()} · {torch.cuda.get_device_name(device)}"


@contextmanager
def inference(device: str, dtype: FloatType) -> Iterator[None]:
    """Weights stay in float32. Another `dtype` is used for the operations that torch knows to be safe in it."""
    import torch

    lower = None if dtype == "float32" else getattr(torch, dtype)
    with torch.inference_mode(), torch.autocast(torch.device(device).type, lower, enabled=lower is not None):
        yield


def cpu_cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_bytes(device: str) -> int:
    if device.startswith("cuda"):
        import torch

        return torch.cuda.get_device_properties(device).total_memory
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 16 * 10**9


def is_out_of_memory(error: BaseException) -> bool:
    """CUDA, MPS and the CPU each say it in their own way."""
    text = str(error).lower()
    return isinstance(error, MemoryError) or "out of memory" in text or "can't allocate memory" in text


def release_memory() -> None:
    import torch

    gc.collect()
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
