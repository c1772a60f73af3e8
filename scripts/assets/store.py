"""Encode the demo's sources into a store with the reference layout."""

import json
import lzma
from pathlib import Path

import numpy as np
from scipy.optimize import isotonic_regression

import inspector
from inspector.datasets.layout.file import LayoutFile, write_layout_file
from inspector.datasets.layout.layout import Layout

LAYOUT = Layout()
STORE = "data_val.bin.xz"  # nine tenths of it is padding, and unpacked it would be 7.5 MB
METADATA = "metas_val.jsonl"
BLANK = 0  # the id with which CTC spells nothing


def at_half_rate(letters: np.ndarray, frames: int) -> np.ndarray:
    """CTC ids [2 × frames] as [frames] that spell the same. Each letter gets one frame, as near its time as it can."""
    starts = np.flatnonzero((np.diff(letters, prepend=BLANK) != 0) & (letters != BLANK))
    spelled, halved = letters[starts], np.full(frames, BLANK)
    if not len(spelled):
        return halved
    # The earliest frame that each can have. A doubled letter needs a blank between its two.
    earliest = np.r_[0, np.cumsum(1 + (spelled[1:] == spelled[:-1]))]
    slack = isotonic_regression(starts / 2 - earliest).x.clip(0, frames - 1 - earliest[-1])
    halved[earliest + slack.astype(int)] = spelled
    return halved


def write_store(folder: Path) -> None:
    records = [json.loads(line) for line in (folder / METADATA).read_text(encoding="utf-8").splitlines()]
    rows = np.full((len(records), LAYOUT.max_frames, LAYOUT.columns), LAYOUT.pad, LAYOUT.dtype)
    rows[:, :, 0] = BLANK  # the semantic column has its own pad
    for row, record in zip(rows, records, strict=True):
        clip = inspector.open_clip(str(folder / record["s3_filepath"]))
        codec = inspector.run(clip, "mel-codec")
        letters = inspector.run(clip, "wav2vec2").tracks["tokens"]
        codes = codec.tracks["tokens"].values[: LAYOUT.max_frames]
        row[: len(codes), 1:] = codes
        row[: len(codes), 0] = at_half_rate(letters.values[: 2 * len(codes), 0], len(codes))
    (folder / STORE).write_bytes(lzma.compress(rows.tobytes()))
    layout = LayoutFile(
        store=STORE,
        meta=METADATA,
        frame_rate=LAYOUT.frame_rate,
        codebook_size=LAYOUT.pad,
        semantic_labels=letters.labels,
        codec="mel-codec",
        codec_version=codec.settings["version"],
    )
    write_layout_file(folder / "layout.json", layout)
