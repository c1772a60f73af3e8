"""Encode the demo's sources into a store with the reference layout."""

import json
import lzma
from pathlib import Path

import numpy as np

import inspector
from inspector.datasets.layout.file import LayoutFile, write_layout_file
from inspector.datasets.layout.layout import Layout

LAYOUT = Layout()
STORE = "data_val.bin.xz"  # nine tenths of it is padding, and unpacked it would be 7.5 MB
METADATA = "metas_val.jsonl"


def write_store(folder: Path) -> None:
    records = [json.loads(line) for line in (folder / METADATA).read_text(encoding="utf-8").splitlines()]
    rows = np.full((len(records), LAYOUT.max_frames, LAYOUT.columns), LAYOUT.pad, LAYOUT.dtype)
    rows[:, :, 0] = 0  # the semantic column has its own pad: CTC's blank
    for row, record in zip(rows, records, strict=True):
        clip = inspector.open_clip(str(folder / record["s3_filepath"]))
        codec = inspector.run(clip, "mel-codec")
        letters = inspector.run(clip, "wav2vec2").tracks["tokens"]
        codes = codec.tracks["tokens"].values[: LAYOUT.max_frames]
        every_second = letters.values[::2][: len(codes)]
        row[: len(codes), 1:] = codes
        row[: len(every_second), :1] = every_second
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
