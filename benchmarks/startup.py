"""From the command to a page that answers, against an empty Gradio app."""

import statistics
import subprocess
import sys
import time

import httpx

from benchmarks.report import ratio
from tests.conftest import free_ports, wait_for_port

RUNS = 3
MOST_SLOWER = 1.5
EMPTY_APP = """
import sys, gradio
with gradio.Blocks(analytics_enabled=False) as page:
    gradio.Markdown("Empty")
page.launch(server_port=int(sys.argv[1]), ssr_mode=False)
"""


def seconds_to_page(*arguments: str) -> float:
    """The port is added as the last argument."""
    (port,) = free_ports(1)
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments, str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            wait_for_port(port, server)
            httpx.get(f"http://127.0.0.1:{port}/", timeout=60).raise_for_status()
            return time.perf_counter() - started
        finally:
            server.kill()


if __name__ == "__main__":
    pairs = [
        (seconds_to_page("-c", EMPTY_APP), seconds_to_page("-m", "inspector", "serve", "--port")) for _ in range(RUNS)
    ]
    empty, ours = (statistics.median(times) for times in zip(*pairs, strict=True))
    sys.exit(not ratio("Start, against an empty Gradio app", empty, ours, 1 / MOST_SLOWER))
