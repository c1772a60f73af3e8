"""Past a limit, the refusal is clear, and takes little time and memory."""

import os
import struct
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from inspector import InspectorError, open_clip
from inspector.datasets.metadata.metadata import Metadata
from inspector.limits import Limit
from inspector.settings import load_settings
from inspector.ui.viewer.scene_task import SceneTask
from tests.builders import encode, noise, wav

CAPPED = """
import resource, sys
from inspector.cli import main
from inspector import describe
resource.setrlimit(resource.RLIMIT_FSIZE, (50 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
main(sys.argv[1:])
assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 500_000 * (1024 if sys.platform == "darwin" else 1)
"""


def silent_wav(path, rate, channels, size):
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, channels, rate, rate * channels, channels, 8)
    Path(path).write_bytes(
        struct.pack("<4sI4s", b"RIFF", size + 36, b"WAVE") + form + struct.pack("<4sI", b"data", size)
    )
    os.truncate(path, size + 44)
    return path


@pytest.mark.slow
def test_files_far_past_the_limits_are_refused_under_a_cap_on_time_memory_and_disk():
    picture = np.zeros((16, 16, 3), np.uint8)
    Path("huge.gif").write_bytes(
        b"GIF89a" + struct.pack("<HH", 9000, 9000) + b"\0\0\0,\0\0\0\0\1\0\1\0\x80\0\0\0\0\0\0\2\2D\1\0;"
    )
    files = {
        silent_wav("long.wav", 8000, 1, 8000 * 3600 * 50): "12 hours",
        encode("gap.mkv", pictures=[(0, picture), (100 * 3600, picture)]): "12 hours",
        "huge.gif": "40 megapixels",
    }
    result = subprocess.run([sys.executable, "-c", CAPPED, "info", *files], capture_output=True, text=True, check=True)
    for line, (name, limit) in zip(result.stderr.splitlines(), files.items(), strict=True):
        assert line.startswith(f"error: {name}: is over the limit of {limit} (max_")


def test_a_limit_is_set_in_the_settings_and_holds_where_no_header_tells(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    path = encode("a.aac", noise(16000 * 20), codec="aac", container="adts")
    assert open_clip(path).duration > 19
    Path("inspector.toml").write_text("max_decoded_gb = 0.001")
    load_settings()
    for each in (path, wav("a.wav", noise(16000 * 20))):
        with pytest.raises(InspectorError, match=r"is over the limit of 0\.001 GB of decoded sound \(max_decoded_gb"):
            open_clip(each)
    Path("inspector.toml").write_text("max_prompts = 'many'")
    with pytest.raises(InspectorError, match="max_prompts is 'many'"):
        load_settings()


@pytest.mark.parametrize("name", ["m.jsonl", "m.csv"])
def test_a_line_past_the_limit_keeps_its_place(name, monkeypatch):
    monkeypatch.setenv(Limit.LINE.variable, "0.01")
    form = '{{"id": "{}"}}\n' if name == "m.jsonl" else "{}\n"
    Path(name).write_text("id\n" * (name == "m.csv") + "".join(map(form.format, ["a", "é" * 400_000, "c"])))
    assert [record.fault or record.fields["id"] for record in Metadata(name)] == ["a", Limit.LINE.excess, "c"]


def test_a_record_past_the_limit_of_nesting_keeps_its_place():
    Path("m.jsonl").write_text("".join(f'{{"id": {"[" * depth}{"]" * depth}}}\n' for depth in (63, 64, 100_000, 1)))
    assert [bool(record.fault) for record in Metadata("m.jsonl")] == [False, True, True, False]
    assert "64 levels of nesting" in Metadata("m.jsonl")[1].fault


def test_a_job_past_the_queues_limit_is_told_so_at_once(monkeypatch):
    monkeypatch.setenv(Limit.QUEUE.variable, "2")
    release, started = threading.Event(), threading.Semaphore(0)

    def slow(_):
        started.release()
        release.wait()
        return iter(())

    first = [SceneTask("Slow", slow) for _ in range(2)]
    assert started.acquire(timeout=30) and started.acquire(timeout=30)
    refused = SceneTask("Slow", slow)
    while (state := refused.state("", 0)).progress:
        pass
    release.set()
    assert "The server is busy" in state.error and [each.state("", 0).error for each in first] == [None, None]


@pytest.mark.slow
def test_decode_says_once_that_it_has_no_room_and_leaves_no_file(cli):
    arguments = ["decode", "demo", "--rows", "0", "-o"]
    assert cli(*arguments, "first").returncode == 0  # fills the cache, so that only the output is cut short
    script = CAPPED.replace("50 << 20", "1000")
    result = subprocess.run([sys.executable, "-B", "-c", script, *arguments, "out"], capture_output=True, text=True)
    _, error = result.stderr.splitlines()
    assert error.startswith("error: out/0-speech-000-source.wav: cannot be written (File too large)")
    assert not list(Path("out").iterdir())
