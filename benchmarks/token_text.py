"""Open a million ids of token text as a row, against reading the same list as JSON into an array."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.report import ratio
from inspector.datasets.streams.pasted import open_tokens
from inspector.settings import LayoutOptions

FRAMES = 142_858  # of seven ids
MOST_SLOWER = 10  # which is about a second


def fastest(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def opened(text: str) -> None:
    row = open_tokens(text, LayoutOptions(preset="orpheus")).row(0, on_invalid="resync")
    assert row.frames == 4 * FRAMES and len(row.faults) == 1


if __name__ == "__main__":
    codes = np.random.default_rng(0).integers(0, 4096, (FRAMES, 7)) + 128266 + 4096 * np.arange(7)
    ids = [128257, *np.delete(codes, 500_000).tolist(), 128258]
    texts = {
        "a list": str(ids),
        "a printed tensor": f"tensor([{ids}], device='cuda:0')",
        "numbers with spaces": " ".join(map(str, ids)),
        "token strings": "".join(f"<custom_token_{each - 128256}>" for each in ids),
    }
    baseline = fastest(lambda: np.array(json.loads(texts["a list"])))
    met = [
        ratio(f"A million ids as {form}, with a slip", baseline, fastest(partial(opened, text)), 1 / MOST_SLOWER)
        for form, text in texts.items()
    ]
    sys.exit(not all(met))
