"""The demo dataset again, with faults planted in it for the audit to find."""

import json
import lzma
from pathlib import Path

import numpy as np

from inspector.datasets.layout.file import VERSION_KEY, LayoutFile, write_layout_file
from inspector.settings import ASSETS

from .store import LAYOUT, METADATA, STORE


def plant(rows: np.ndarray, records: list[dict]) -> None:
    lengths = LAYOUT.lengths(rows)

    def label(row: int, fault: str) -> None:
        records[row]["planted"] = fault

    rows[5] = 0
    label(5, "the row was never written")
    records[8]["s3_filepath"] = "sources/lost.opus"
    label(8, "the source is gone")
    rows[[10, 30]] = rows[[30, 10]]  # of one length, so only listening tells
    label(10, "swapped with row 30")
    label(30, "swapped with row 10")
    rows[11] = rows[11, -1]
    label(11, "the row is all pad")
    rows[14, 60:63, 4] = 40_000
    label(14, "ids out of range")
    rows[16, lengths[16] // 2 :] = rows[16, -1]
    label(16, "cut to half its length")
    rows[18, 20:26, 1:] = LAYOUT.pad
    label(18, "pad inside the row")
    rows[21, lengths[21] - 30 :, 9:] = LAYOUT.pad
    label(21, "the last four codebooks end early")
    rows[20, 200:290] = rows[20, 200]
    label(20, "one frame repeats for 3.6 s")
    rows[27], records[27] = rows[3], dict(records[3])
    label(27, "a copy of row 3 and its record")
    del records[34]
    records.insert(42, {"id": "stray", "dataset": "speech", "s3_filepath": None, "duration": 1.0})
    label(34, "the record before this one is missing")
    label(42, "a record with no row, which hides the missing one from the count")


def write_faults(demo: Path, folder: Path) -> None:
    stored = np.frombuffer(lzma.decompress((demo / STORE).read_bytes()), LAYOUT.dtype)
    rows = stored.reshape(-1, LAYOUT.max_frames, LAYOUT.columns).copy()
    records = [json.loads(line) for line in (demo / METADATA).read_text(encoding="utf-8").splitlines()]
    for record in records:
        record["s3_filepath"] = f"../{demo.name}/{record['s3_filepath']}"
    plant(rows, records)
    folder.mkdir(exist_ok=True)
    (folder / STORE).write_bytes(lzma.compress(rows.tobytes()))
    (folder / METADATA).write_text("".join(f"{json.dumps(record)}\n" for record in records), encoding="utf-8")
    layout = json.loads((demo / "layout.json").read_text(encoding="utf-8"))
    del layout[VERSION_KEY]
    write_layout_file(folder / "layout.json", LayoutFile(**layout))


if __name__ == "__main__":
    write_faults(ASSETS / "demo", ASSETS / "demo-faults")
