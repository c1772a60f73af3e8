import os
import platform
import subprocess
import sys

import pytest

from tests.builders import noise, wav
from tests.conftest import ROOT

# After the command, three threads allocate at once, and glibc lists its heaps.
PROGRAM = """
import ctypes, sys, threading
from concurrent.futures import ThreadPoolExecutor
from inspector.cli import main

assert main(["extract", sys.argv[1], "-m", "mel-codec", "-o", sys.argv[2]]) == 0
together = threading.Barrier(3)
with ThreadPoolExecutor(3) as threads:
    threads.map(lambda size: (bytearray(size), together.wait()), [9999] * 3)
ctypes.CDLL(None).malloc_stats()
"""


@pytest.mark.slow
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc has these heaps.")
@pytest.mark.parametrize(("variables", "heaps"), [({}, 1), ({"MALLOC_ARENA_MAX": "3"}, 3)])
def test_the_commands_threads_share_one_heap_unless_the_user_chose_otherwise(tmp_path, variables, heaps):
    wav("clips/a.wav", noise(8000))
    environment = {name: value for name, value in os.environ.items() if name != "MALLOC_ARENA_MAX"} | variables
    command = [sys.executable, "-c", PROGRAM, tmp_path / "clips", tmp_path / "out"]
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, check=True)
    assert result.stderr.count(b"Arena ") == heaps
