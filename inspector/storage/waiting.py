"""Waiting for a server that is busy or down, in a way that can be watched and cancelled."""

import math
import time
from collections.abc import Mapping

from inspector.jobs import Job

PAUSES = (1, 2, 4, 8)  # seconds before each further try, unless the server asks for longer
LONGEST_PAUSE = 301  # the Hugging Face Hub counts requests over five minutes


def retry_after(headers: Mapping[str, str] | None) -> int:
    """The seconds that a server asks us to wait, or 0."""
    text = (headers or {}).get("Retry-After", "").strip()
    return int(text) if text.isdecimal() else 0


def pause(seconds: float, reason: str, job: Job) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        job.step(f"{reason}; waiting {math.ceil(seconds)} s to try again")
        time.sleep(min(left, 0.1))
