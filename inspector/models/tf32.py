"""Torch's switches for TF32. They hold for the whole process, so threads that want different settings take turns."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch


class Switches(NamedTuple):
    """Torch's words for each: "tf32", "ieee", or "none" to follow a wider setting."""

    products: str
    convolutions: str
    recurrent: str


def current() -> Switches:
    cudnn = torch.backends.cudnn
    return Switches(torch.backends.cuda.matmul.fp32_precision, cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision)  # type: ignore[attr-defined]


def _set(wanted: Switches) -> None:
    """Torch has an old and a new form of each switch, and refuses to read the old one unless the two agree."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    if (matmul.fp32_precision == "tf32") != (wanted.products == "tf32"):
        matmul.allow_tf32 = wanted.products == "tf32"
        matmul.fp32_precision = wanted.products
    cudnn.allow_tf32 = wanted.convolutions == "tf32"
    cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision = wanted.convolutions, wanted.recurrent  # type: ignore[attr-defined]


class _Turns:
    def __init__(self) -> None:
        self._queue = threading.Lock()  # held by the next in line, so that newcomers cannot starve it
        self._emptied = threading.Condition()
        self._users = 0
        self._found = self._in_force = current()

    @contextmanager
    def take(self, wanted: Switches) -> Iterator[None]:
        with self._queue, self._emptied:
            self._emptied.wait_for(lambda: not self._users or self._in_force == wanted)
            if not self._users:
                self._found, self._in_force = current(), wanted
                _set(wanted)
            self._users += 1
        try:
            yield
        finally:
            with self._emptied:
                self._users -= 1
                if not self._users:
                    _set(self._found)  # the caller may be training a model of its own in this process
                    self._emptied.notify_all()


_TURNS = _Turns()


@contextmanager
def allowed(products: bool, convolutions: bool) -> Iterator[None]:
    """Torch's default allows TF32 in convolutions, which is enough to change ids."""
    cudnn = "tf32" if convolutions else "ieee"
    with _TURNS.take(Switches("tf32" if products else "ieee", cudnn, cudnn)):
        yield
