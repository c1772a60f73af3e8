"""Where models run."""

import functools
import gc
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Literal

from inspector.errors import InspectorError, cause
from inspector.settings import FloatType

log = logging.getLogger(__name__)

# What users may ask for, and TF32 with matrix products left in float32, which is torch's own default.
Arithmetic = FloatType | Literal["tf32-convolutions"]

_MPS_LOCK = threading.RLock()


@dataclass(frozen=True)
class Device:
    name: str  # as torch knows it
    note: str | None = None  # of a fallback
    refuses_long_convolutions: bool = False


@functools.cache
def find_device(name: str) -> Device:
    """A device that works. "auto" is CUDA or MPS if a trial on it passes, and otherwise the CPU."""
    # SciPy looks into torch while it loads, and fails if another thread has only half imported torch. This is
    # where torch is first imported, so SciPy is made to finish first.
    import scipy.signal  # noqa: F401
    import torch

    chosen = name
    if name == "auto":
        chosen = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = _tried(chosen)
    except Exception as error:
        if "forked subprocess" in str(error):  # falling back would leave a training job on the CPU
            raise InspectorError(
                "CUDA cannot be used in a process that was forked. Give the DataLoader num_workers=0 or "
                'multiprocessing_context="spawn", or choose device="cpu".'
            ) from None
        if name != "auto":
            raise InspectorError(
                f"Device {name!r} cannot be used ({cause(error)}). Choose auto, cpu, cuda, cuda:N or mps."
            ) from None
        advice = "Free its memory" if is_out_of_memory(error) else "Install a build of torch that supports it"
        device = Device("cpu", f"The GPU cannot be used ({cause(error)}), so models run on the CPU. {advice}.")
    if device.note:
        _warn_once(device.note)
    return device


_warn_once = functools.cache(log.warning)


def resolve_device(name: str) -> str:
    return find_device(name).name


def _tried(name: str) -> Device:
    """A torch that was built for newer GPUs still sees an old one, and fails only when a kernel runs on it."""
    import torch

    from inspector.models.layers import long_convolutions

    if name == "cpu":
        return Device(name)
    with sole_use(name):
        signal = torch.ones(1, 8, 8, device=name)
        torch.conv1d(signal @ signal, signal).cpu()
        if name.startswith("mps") and long_convolutions.are_refused(name):
            note = "Long convolutions run on the CPU, as MPS refuses them here. Update to macOS 15.1 or later."
            return Device(name, note, refuses_long_convolutions=True)
    return Device(name)


def describe_device(name: str) -> str:
    """With a GPU's memory in use: on CUDA by all processes, and on MPS by this one."""
    device = resolve_device(name)
    import torch

    if device.startswith("cuda"):
        free, total = torch.cuda.mem_get_info(device)
        return f"{device.upper()} · {torch.cuda.get_device_name(device)} · {_in_use(total - free, total)}"
    if device.startswith("mps"):
        return f"MPS · {_in_use(torch.mps.driver_allocated_memory(), torch.mps.recommended_max_memory())}"
    return device.upper()


def _in_use(used: int, total: int) -> str:
    return f"{used / 1e9:.1f} of {total / 1e9:.0f} GB in use"


def usable_dtype(device: str, dtype: FloatType) -> FloatType:
    if dtype == "tf32" and not device.startswith("cuda"):
        _warn_once(f"Only CUDA has tf32, so models run in float32 on {device}.")
        return "float32"
    return dtype


def sole_use(device: str) -> AbstractContextManager[object]:
    """Hold this for any work on a device. Two threads on MPS at once abort the process."""
    return _MPS_LOCK if device.startswith("mps") else nullcontext()


@contextmanager
def inference(device: str, dtype: Arithmetic) -> Iterator[None]:
    """Weights stay in float32. A half `dtype` is used for the operations that torch knows to be safe in it."""
    import torch

    from inspector.models import tf32
    from inspector.models.layers.long_convolutions import OnTheCpu

    kind = torch.device(device).type
    half = getattr(torch, dtype) if dtype in ("bfloat16", "float16") else None
    with sole_use(device), ExitStack() as modes:
        if kind == "cuda":
            modes.enter_context(tf32.allowed(products=dtype == "tf32", convolutions=dtype.startswith("tf32")))
        if kind == "mps" and find_device(device).refuses_long_convolutions:
            modes.enter_context(OnTheCpu())
        with torch.inference_mode(), torch.autocast(kind, half, enabled=half is not None):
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
        with sole_use("mps"):
            torch.mps.empty_cache()
