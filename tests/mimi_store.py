"""A small store of speech, encoded by Mimi with its published weights. It has no layout file."""

import functools

import numpy as np

import inspector
from inspector.settings import ASSETS
from tests.builders import store

# From 2.1 to 4.4 s. Rows 0, 2 and 4 are over 3 s, and row 0 is over 4 s.
CLIPS = ["speech-001", "speech-002", "speech-005", "speech-009", "speech-012", "speech-023"]
SOURCES = [ASSETS / "demo" / "sources" / f"{clip}.opus" for clip in CLIPS]
MAX_FRAMES = 64  # 5.12 s at Mimi's rate, but less than row 0 at an assumed 25 frames a second
PAD = 65535  # which, unlike 2048, does not give the codebook size away


@functools.cache
def mimi_codes():
    """[T, 8] for each clip. They are encoded once in a process."""
    return [inspector.run(source, "mimi").tracks["tokens"].values for source in SOURCES]


def mimi_store(folder="."):
    rows = np.full((len(CLIPS), MAX_FRAMES, 8), PAD)
    for row, codes in zip(rows, mimi_codes(), strict=True):
        row[: len(codes)] = codes
    return store(folder, rows, [{"id": source.stem, "path": str(source)} for source in SOURCES])
