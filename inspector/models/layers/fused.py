"""An elementwise function as one kernel. It is compiled on a thread, and no caller ever waits for that."""

import logging
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch

from inspector.errors import cause

log = logging.getLogger(__name__)

# Compiling takes seconds of CPU. It starts after this many values, which is about six minutes of DAC's audio.
WORTH_COMPILING = 3e10
TRIAL_SHAPE = (4099, 257)
TRIAL_TOLERANCE = 1e-5  # or, in a half type, one step of it

Function = Callable[..., torch.Tensor]

_COMPILING = threading.Lock()
_MAY_COMPILE = ContextVar("may_compile", default=True)


class _Form(NamedTuple):
    """What a kernel is compiled for. It takes any size along the axes that are not broadcast."""

    device: torch.device
    dtypes: tuple[torch.dtype, ...]
    broadcast: tuple[tuple[bool, ...], ...]
    autocast: tuple[torch.dtype, bool]
    threads: int

    @classmethod
    def of(cls, tensors: Sequence[torch.Tensor]) -> "_Form":
        device = tensors[0].device
        return cls(
            device,
            tuple(each.dtype for each in tensors),
            tuple(tuple(size == 1 for size in each.shape) for each in tensors),
            (torch.get_autocast_dtype(device.type), torch.is_autocast_enabled(device.type)),
            torch.get_num_threads(),
        )

    def trial_inputs(self) -> list[torch.Tensor]:
        generator, inputs = torch.Generator().manual_seed(0), []
        for dtype, axes in zip(self.dtypes, self.broadcast, strict=True):
            shape = [1 if is_broadcast else size for is_broadcast, size in zip(axes, TRIAL_SHAPE, strict=True)]
            inputs.append(torch.randn(shape, generator=generator).to(self.device, dtype))
        return inputs


class _Kernel(NamedTuple):
    run: Function
    is_exact: bool  # on the trial, it gave the same bits as the plain function


class Fused:
    """For a function of contiguous matrices, in inference mode. The plain function runs whenever a kernel cannot."""

    def __init__(self, plain: Function, backend: Any = "inductor") -> None:
        self._plain, self._backend = plain, backend
        self._values_seen = Counter[_Form]()
        self._compilers: dict[_Form, threading.Thread] = {}
        self._kernels: dict[_Form, _Kernel] = {}
        self._lock = threading.Lock()

    def __call__(self, *tensors: torch.Tensor, exact: bool) -> torch.Tensor:
        """With `exact`, the result must not depend on whether the kernel is ready yet."""
        form = _Form.of(tensors)
        kernel = self._kernels.get(form)
        if kernel is None:
            if _MAY_COMPILE.get():
                self._count(form, tensors[0].numel())
        elif kernel.is_exact or not exact:
            try:
                return kernel.run(*tensors)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:
                self._kernels.pop(form, None)
                log.warning(f"A compiled kernel failed ({cause(error)}), so the slower plain one runs.")
        return self._plain(*tensors)

    def wait(self) -> list[bool]:
        """Waits for the compiling that has begun. Returns whether each kernel in use is exact."""
        for compiler in list(self._compilers.values()):
            compiler.join()
        return [kernel.is_exact for kernel in self._kernels.values()]

    def _count(self, form: _Form, values: int) -> None:
        with self._lock:
            self._values_seen[form] += values
            if self._values_seen[form] >= WORTH_COMPILING and form not in self._compilers:
                # Not a daemon: a thread that is inside torch when Python ends can abort the process.
                self._compilers[form] = threading.Thread(target=self._compile, args=[form], daemon=False)
                self._compilers[form].start()

    def _compile(self, form: _Form) -> None:
        try:
            with _COMPILING, _giving_way(), torch.inference_mode(), torch.autocast(form.device.type, *form.autocast):
                inputs = form.trial_inputs()
                # With one thread, Inductor starts no worker processes.
                options: Any = {"compile_threads": 1} if self._backend == "inductor" else None
                compiled = torch.compile(
                    self._plain, backend=self._backend, fullgraph=True, dynamic=True, options=options
                )
                result, wanted = compiled(*inputs), self._plain(*inputs)
                tolerance = max(TRIAL_TOLERANCE, torch.finfo(wanted.dtype).eps)
                torch.testing.assert_close(result, wanted, rtol=tolerance, atol=tolerance)
                # `compiled` would compile again, on its caller's thread, for inputs that the kernel does not fit.
                # This runs the plain function for those.
                self._kernels[form] = _Kernel(torch._dynamo.run(self._plain), torch.equal(result, wanted))
        except Exception as error:
            if threading.main_thread().is_alive():
                log.warning(f"A kernel cannot be compiled ({cause(error)}), so the slower plain one runs.")


@contextmanager
def never_compiling() -> Iterator[None]:
    """For calls from a training loop, on this thread.

    When torch has compiled, it puts the process's random state and TF32 switch back to what they were when it began.
    A loop that ran meanwhile would draw the same numbers again, and could lose its TF32.
    """
    before = _MAY_COMPILE.set(False)
    try:
        yield
    finally:
        _MAY_COMPILE.reset(before)


@contextmanager
def _giving_way() -> Iterator[None]:
    """Each torch call lets go of the GIL, and would wait 5 ms to get it back from the compiler."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
