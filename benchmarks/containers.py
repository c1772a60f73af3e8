"""A row's audio from a 1 GB shard, against the same from a small one, once each is indexed."""

import io
import os
import sys
import tarfile
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import inspector
from benchmarks.report import ratio
from inspector.settings import ASSETS
from inspector.storage.containers.members import as_wav

SMALL_ROWS, LARGE_BYTES, ROWS_READ = 40, 1e9, 20
TARGET = 0.5  # the large shard may take twice as long


def clips(count: int) -> list[bytes]:
    """Ten seconds of speech as a WAV file, different in each row so that no dictionary can merge them."""
    speech = inspector.open_clip(ASSETS / "examples/speech.flac").audio.mean().resampled(16000).read()
    samples = np.resize(speech, 160_000)
    return [as_wav(np.roll(samples, row), 16000, "speech") for row in range(count)]


def write_tar(path: Path, sounds: list[bytes]) -> None:
    with tarfile.open(path, "w") as archive:
        for row, sound in enumerate(sounds):
            header = tarfile.TarInfo(f"{row}.wav")
            header.size = len(sound)
            archive.addfile(header, io.BytesIO(sound))


def write_arrow(path: Path, sounds: list[bytes]) -> None:
    table = pa.table({"audio_data": sounds})
    with pa.ipc.new_stream(path, table.schema) as stream:
        stream.write_table(table)


def write_parquet(path: Path, sounds: list[bytes], **options: object) -> None:
    pq.write_table(pa.table({"audio_data": sounds}), path, **options)


WRITERS = {
    "tar": write_tar,
    "Arrow file of one batch": write_arrow,
    "Parquet file of one Snappy row group": write_parquet,
    "Parquet file of 100-row groups": partial(write_parquet, row_group_size=100, compression="none"),
}


def seconds_a_row(path: Path) -> float:
    dataset = inspector.open_dataset(path)
    rows = np.random.default_rng(0).choice(len(dataset), ROWS_READ, replace=False)
    for row in rows:
        dataset[row - 1 if row % 100 else row + 1].open_source()  # a neighbour indexes the row's group
    laps = []
    for row in rows:
        began = time.perf_counter()
        assert dataset[row].open_source().duration == 10
        laps.append(time.perf_counter() - began)
    return float(np.median(laps))


def main(folder: Path) -> bool:
    os.environ["INSPECTOR_CACHE"] = str(folder / "cache")
    sounds = clips(round(LARGE_BYTES / len(clips(1)[0])))
    met = []
    for name, write in WRITERS.items():
        times = []
        for rows in (SMALL_ROWS, len(sounds)):
            write(folder / "shard", sounds[:rows])
            times.append(seconds_a_row(folder / "shard"))
        met.append(ratio(f"A row's audio from a 1 GB {name}, against {SMALL_ROWS} rows", *times, TARGET))
    return all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not main(Path(temporary)))
