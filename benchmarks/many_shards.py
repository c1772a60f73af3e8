"""The first row of a store in many Parquet shards, with nothing cached. The argument is the number of shards."""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.report import ratio
from benchmarks.store_writers import as_batch, short_clips
from inspector import open_dataset

SHARDS = 1000


def main(shards: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["INSPECTOR_CACHE"] = str(Path(scratch, "cache"))
        folder, one = Path(scratch, "shards"), Path(scratch, "one.parquet")
        folder.mkdir()
        pq.write_table(pa.Table.from_batches([as_batch(list(short_clips(7e4)))]), one)
        open_dataset(one)[0]  # so that imports are not timed
        for number in range(shards):
            shutil.copy(one, folder / f"train-{number:05}.parquet")
        start = time.thread_time()
        dataset = open_dataset(folder)
        dataset[0]
        first_row = time.thread_time() - start
        start = time.thread_time()
        for file in dataset.store.files:
            pq.ParquetFile(file.location).close()
        opening_all = time.thread_time() - start
        ratio(
            f"First row of {shards:,} shards in CPU time, against opening all",
            first_row + opening_all,
            first_row,
        )
        _ = dataset.warnings  # waits for the index that is being written to the cache


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else SHARDS)
