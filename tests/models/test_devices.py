"""Choosing and sharing a device. The GPUs here are stand-ins, and torch's switches are the real ones."""

import threading
from contextlib import nullcontext

import pytest
import torch
from torch.overrides import TorchFunctionMode

from inspector import InspectorError
from inspector.models import devices, tf32
from inspector.models.devices import Device, describe_device, find_device, inference
from inspector.models.layers.long_convolutions import OnTheCpu, are_refused


@pytest.fixture(autouse=True)
def _fresh_choice(monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # it asks the real device
    yield
    find_device.cache_clear()


class OldGpu(TorchFunctionMode):
    """It holds tensors, but torch has no kernels for it."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.conv1d:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        return function(*args, **{key: value for key, value in (kwargs or {}).items() if key != "device"})


class OldMac(TorchFunctionMode):
    """Refuses a long convolution, but not its second try."""

    refused = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.conv1d and args[0].shape[-1] > 65_538:
            self.refused += 1
            if self.refused % 2:
                raise NotImplementedError("Output channels > 65536 not supported at the MPS device. ")
        return function(*args, **{key: value for key, value in (kwargs or {}).items() if key != "device"})


def test_auto_tries_the_gpu_and_says_why_it_is_not_used(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    find_device.cache_clear()
    with OldGpu():
        assert find_device("auto").name == "cpu"
        with pytest.raises(InspectorError, match=r"'cuda' cannot be used .*no kernel image"):
            find_device("cuda")
    assert "no kernel image" in caplog.text and "Install a build of torch" in caplog.text


@pytest.mark.parametrize("name", ["auto", "cuda"])
def test_a_forked_worker_is_told_how_to_reach_the_gpu(monkeypatch, name):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "_is_in_bad_fork", lambda: True)
    find_device.cache_clear()
    with pytest.raises(InspectorError, match='multiprocessing_context="spawn"'):
        find_device(name)


def test_on_an_old_mac_long_convolutions_fall_back_with_a_note():
    layer, signal = torch.nn.Conv1d(1, 2, 3), torch.randn(1, 1, 70_000)
    assert not are_refused("cpu")
    find_device.cache_clear()
    with OldMac():
        assert "macOS 15.1" in find_device("mps").note
    with OldMac() as mac, inference("mps", "float32"):
        result = layer(signal)
    assert mac.refused == 2 and torch.equal(result, layer(signal))
    with OnTheCpu(), pytest.raises(NotImplementedError):
        torch.conv1d(signal.bool(), layer.weight.bool())


def is_kept_waiting(first, second):
    """Whether a second thread's context waits for the first to end."""
    entered = threading.Event()

    def enter():
        with second:
            entered.set()

    thread = threading.Thread(target=enter)
    with first:
        thread.start()
        waited = not entered.wait(0.3)
    thread.join(60)
    assert entered.is_set()
    return waited


def test_one_thread_at_a_time_runs_on_mps(monkeypatch):
    monkeypatch.setattr(devices, "_tried", Device)
    assert is_kept_waiting(inference("mps", "float32"), inference("mps", "float32"))


def test_threads_share_cuda_only_if_they_want_the_same_tf32():
    assert is_kept_waiting(inference("cuda", "float32"), inference("cuda:1", "tf32-convolutions"))
    together = threading.Barrier(2, timeout=60)

    def meet():
        with inference("cuda", "float32"):
            together.wait()

    thread = threading.Thread(target=meet)
    thread.start()
    meet()
    thread.join()


@pytest.mark.parametrize("callers_own", [False, True])
@pytest.mark.parametrize(
    ("dtype", "products", "convolutions"),
    [("float32", False, False), ("bfloat16", False, False), ("tf32-convolutions", False, True), ("tf32", True, True)],
)
def test_tf32_is_as_asked_and_then_as_it_was(request, callers_own, dtype, products, convolutions):
    request.addfinalizer(lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", False))
    torch.backends.cuda.matmul.allow_tf32 = callers_own
    before = tf32.current()
    with inference("cuda", dtype):
        assert (torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32) == (products, convolutions)
        assert [each == "tf32" for each in tf32.current()] == [products, convolutions, convolutions]
    assert tf32.current() == before and torch.backends.cuda.matmul.allow_tf32 == callers_own


def test_a_gpu_is_described_with_its_memory(monkeypatch):
    monkeypatch.setattr(devices, "_tried", Device)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "A GPU")
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (76.8e9, 80e9))
    monkeypatch.setattr(torch.mps, "driver_allocated_memory", lambda: 1.5e9)
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: 22e9)
    assert describe_device("cuda:1") == "CUDA:1 · A GPU · 3.2 of 80 GB in use"
    assert describe_device("mps") == "MPS · 1.5 of 22 GB in use"
