"""The app in a process of its own, as users run it."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.conftest import free_ports, wait_for_port


@contextmanager
def served(*arguments: object, cwd: str | Path | None = None) -> Iterator[tuple[str, int]]:
    """Gives its URL and its process id."""
    (port,) = free_ports(1)
    command = [sys.executable, "-m", "inspector", "serve", *map(str, arguments), "--port", str(port)]
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for_port(port, server)
            yield f"http://127.0.0.1:{port}/", server.pid
        finally:
            server.terminate()


def memory_mb(pid: int, kind: str) -> float:
    """On Linux: `VmRSS` now, or `VmHWM` at its peak."""
    match = re.search(rf"{kind}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert match
    return int(match[1]) * 1024 / 1e6


def idle_memory_mb(pid: int) -> float:
    """Once it has stopped growing, since the app imports torch after its port has opened."""
    earlier = 0.0
    while (now := memory_mb(pid, "VmRSS")) > earlier + 1:
        earlier = now
        time.sleep(3)
    return now
