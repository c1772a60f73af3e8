"""The way from files to a GPU, walked on a CPU: processes, batches, shards and several devices."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import torch

import inspector
from inspector.extract import parts, resume, workers
from inspector.media.audio import AudioBuffer
from inspector.models.builtin.s3_tokenizer import S3Tokenizer
from inspector.models.runtime import batching, cores, feed
from inspector.models.runtime.group import ModelGroup
from tests.builders import noise, wav
from tests.conftest import ROOT
from tests.extract.conftest import contents, records
from tests.extract.test_resuming import stopped

S3 = f"s3-tokenizer={ROOT / 'tests/golden/s3-v2/s3gen.safetensors'}"
MEL = ["extract", "media", "-m", "mel-codec", "--track", "mel-codec.embeddings", "--workers", 1, "-o"]
# Says that its processes are up, and is then killed.
KILLED = """
import os, signal, sys
from inspector.models.runtime import cores
cores.START_SECONDS = cores.START_SHARE = 0
pool = cores.Cores(processes=2)
pool.measured(int, None)
print(pool.in_a_process(os.getpid).result(), *pool.scratch, flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(batching, "is_accelerator", lambda _: True)


@pytest.fixture
def pools(monkeypatch):
    """Processes start after the first file, and are waited for. Gives the ids of each pool's."""
    started, start = [], cores.Cores._start

    def start_and_wait(self, needs):
        start(self, needs)
        self._started.result()
        started.append(list(self._pool._processes))

    for name, value in {"START_SECONDS": 0, "START_SHARE": 0, "cpu_cores": lambda: 2}.items():
        monkeypatch.setattr(cores, name, value)
    monkeypatch.setattr(cores.Cores, "_start", start_and_wait)
    return started


def is_running(process):
    status = subprocess.run(["ps", "-o", "stat=", "-p", str(process)], capture_output=True).stdout.strip()
    return bool(status) and not status.startswith(b"Z")


@pytest.mark.slow
def test_processes_write_the_bytes_that_threads_do_and_leave_nothing_behind(cli, media, monkeypatch, request):
    wav("media/8.wav", noise(16000 * 200))  # too long for memory
    Path("media/9.wav").write_bytes(Path("media/0.wav").read_bytes()[:4000])
    assert AudioBuffer.IN_MEMORY_BYTES < 200 * 24000 * 4
    monkeypatch.setattr(cores, "START_SECONDS", 1e9)
    cli(*MEL, "threads")
    pools, sent, received = request.getfixturevalue("pools"), [], feed.received
    monkeypatch.setattr(feed, "received", lambda clip: sent.append(clip) or received(clip))
    monkeypatch.setattr(feed, "THREADS", 1)

    assert cli(*MEL, "processes").returncode == 1

    assert len(sent) >= 8 and contents("processes") == contents("threads")
    assert "ends early" in records("processes/metas.jsonl")[-1]["extract_warnings"][0]
    assert len(pools[0]) == 2 and not any(map(is_running, pools[0]))
    assert not list(Path(os.environ["INSPECTOR_CACHE"]).glob("inspector-*"))


@pytest.mark.slow
@pytest.mark.parametrize("shards", ["webdataset", "hub"])
def test_processes_read_audio_inside_containers(cli, monkeypatch, request, shards):
    command = ["extract", ROOT / "tests/datasets/shards" / shards, "-m", "mel-codec", "-o"]
    cli(*command, "threads")
    request.getfixturevalue("pools")
    sent, received = [], feed.received
    monkeypatch.setattr(feed, "received", lambda clip: sent.append(clip) or received(clip))
    monkeypatch.setattr(feed, "THREADS", 1)
    assert cli(*command, "processes").returncode == 0
    assert sent and contents("processes") == contents("threads")


@pytest.mark.slow
def test_a_process_that_dies_stops_the_job_and_blames_no_file(cli, media, pools, monkeypatch):
    send = cores.Cores.in_a_process
    monkeypatch.setattr(cores.Cores, "in_a_process", lambda self, *_: send(self, os._exit, 1))
    result = cli(*MEL, "out")
    assert result.returncode == 2 and "decodes audio has died" in result.stderr
    assert not Path("out/errors.jsonl").exists() and not any(map(is_running, pools[0]))


@pytest.mark.slow
def test_the_processes_of_a_killed_job_end_and_tidy_up():
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    # They share its output, so this returns only when all of them have ended.
    result = subprocess.run([sys.executable, "-c", KILLED], env=environment, capture_output=True, timeout=120)
    process, *folders = result.stdout.decode().split()
    assert result.returncode == -signal.SIGKILL and len(folders) == 2
    while is_running(process):
        time.sleep(0.05)
    assert not any(Path(folder).exists() for folder in folders)


def test_a_small_job_starts_no_process(cli, media, monkeypatch):
    monkeypatch.setattr(cores.Cores, "_start", lambda *_: pytest.fail("started"))
    monkeypatch.setattr(cores.time, "thread_time", iter(step / 1000 for step in range(999)).__next__)
    assert cli(*MEL, "out").returncode == 1


def test_batches_stay_inside_a_shard_so_a_resumed_job_has_the_same_bytes(cli, media, monkeypatch, as_on_a_gpu):
    batches, run = [], S3Tokenizer.run
    monkeypatch.setattr(
        S3Tokenizer, "run", lambda self, some: batches.append([len(it.data) for it in some]) or run(self, some)
    )
    command = ["extract", media, "-m", S3, "--track", "s3-tokenizer.embeddings", "--shard-size", 4, "-o"]
    cli(*command, "unbroken")
    unbroken = batches[1:]  # after the trial clip
    stopped(cli, monkeypatch, *command, "out")
    batches.clear()
    cli(*command, "out")
    assert contents("out") == contents("unbroken")
    assert max(map(len, batches)) > 1 and batches[1:] == unbroken[-len(batches[1:]) :]


def test_the_next_shard_runs_while_one_is_written(cli, media, monkeypatch, as_on_a_gpu):
    runs, run, write = threading.Semaphore(0), ModelGroup.run, parts.write_receipt
    monkeypatch.setattr(ModelGroup, "run", lambda *arguments: runs.release() or run(*arguments))

    def write_after_both_have_run(folder, shard, receipt):
        assert shard or (runs.acquire(timeout=60) and runs.acquire(timeout=60))
        write(folder, shard, receipt)

    monkeypatch.setattr(parts, "write_receipt", write_after_both_have_run)
    assert cli(*MEL, "out", "--shard-size", 4).returncode == 1


def test_every_gpu_that_works_gets_a_worker_and_a_shard(cli, media, monkeypatch, as_on_a_gpu):
    def resolve(name):
        if name == "cuda:2":
            raise inspector.InspectorError("Out of order.")
        return name

    used, make = [], parts.make_parts

    class OnNamedDevice(ModelGroup):
        devices = frozenset({"cuda"})

        def __init__(self, specs, compute, job):
            super().__init__(specs, compute, job)
            self.device = compute.device

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(workers, "resolve_device", resolve)
    monkeypatch.setattr(workers, "ModelGroup", OnNamedDevice)
    monkeypatch.setattr(workers, "make_parts", lambda *given: used.append(given[3].device) or make(*given))
    cli("extract", media, "-m", "mel-codec", "--keep-shards", "-o", "out")
    assert sorted(used) == ["auto", "cuda:1", "cuda:3"]
    assert len(list(Path("out/shards").glob("*.parquet"))) == 3 and len(inspector.open_dataset("out")) == 7


@pytest.mark.parametrize(
    ("files", "seconds", "gpus", "size"),
    [(1200, 7, 0, 35), (1200, 7, 1, 600), (1200, 7, 8, 150), (900, 240, 1, 30), (10**5, 1, 1, 1000)],
)
def test_a_gpu_gets_shards_of_about_an_hour(files, seconds, gpus, size):
    entry = resume.Entry(0, "a", {}, resume.SourceSpan("a.wav", 0, seconds))
    assert resume._shard_size([entry] * files, gpus) == size
