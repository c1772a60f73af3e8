"""Write clips as each kind of store, and read them back a row at a time as a careful script would."""

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.audit_faults import PAD, RATE
from inspector.datasets.layout.file import LayoutFile, write_layout_file

FRAMES, COLUMNS = 6016, 13  # of the reference layout
CLIP_FRAMES, CODEBOOKS = 750, 8  # of the other stores, whose clips last 5 to 30 s
BATCH_ROWS = 1000  # as `datasets` writes them
MEGATRON_TYPES = {"uint16": 8, "int32": 4, "int64": 5}


def write_megatron(prefix: Path, rows: Iterable[np.ndarray], dtype: str) -> str:
    """Each row is a document of one sequence."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{prefix}.bin").open("wb") as data:
        sizes = np.array([data.write(row.astype(dtype).tobytes()) for row in rows])
    header = struct.pack("<9sQBQQ", b"MMIDIDX", 1, MEGATRON_TYPES[dtype], len(sizes), len(sizes) + 1)
    lengths = (sizes // np.dtype(dtype).itemsize).astype("<i4")
    offsets, documents = (np.cumsum(sizes) - sizes).astype("<i8"), np.arange(len(sizes) + 1, dtype="<i8")
    Path(f"{prefix}.idx").write_bytes(header + lengths.tobytes() + offsets.tobytes() + documents.tobytes())
    return f"{prefix}.bin"


def clips(count: int, longest: int, columns: int, shortest: int) -> Iterator[np.ndarray]:
    """Distinct rows [T, K] of random codes. The first few have one fault of each kind, for both sides to find."""
    rng = np.random.default_rng(0)
    pool = rng.integers(0, PAD, (100 * longest, columns), np.uint16)
    first = pool[: 9 * longest].reshape(9, longest, columns).copy()
    first[1], first[2], first[3, 9, 4], first[4, 9, 4], first[5, -9:, 4] = PAD, 0, 3000, PAD, PAD
    first[6, 100:160], first[7] = first[6, 100], first[8]
    yield from first
    for _ in range(count - len(first)):
        row = pool[rng.integers(99 * longest) :][: rng.integers(shortest, longest + 1)].copy()
        row[0] = rng.integers(0, PAD, columns)
        yield row


def short_clips(ids: float) -> Iterator[np.ndarray]:
    shortest = CLIP_FRAMES // 6
    return clips(round(2 * ids / CODEBOOKS / (shortest + CLIP_FRAMES)), CLIP_FRAMES, CODEBOOKS, shortest)


def describe(folder: Path, store: str, **layout: object) -> None:
    usual = {"pad": PAD, "codebook_size": PAD, "frame_rate": RATE, "columns": CODEBOOKS, "semantic_columns": 0}
    write_layout_file(folder / "layout.json", LayoutFile(store=store, **usual | layout))


def make_memmap(folder: Path, ids: float) -> None:
    folder.mkdir()
    with (folder / "data.bin").open("wb") as file:
        for row in clips(round(ids / FRAMES / COLUMNS), FRAMES, COLUMNS, FRAMES):
            file.write(row)
    describe(folder, "data.bin", max_frames=FRAMES, columns=COLUMNS, semantic_columns=1, dtype="uint16")


def read_memmap(path: str) -> Iterator[np.ndarray]:
    return map(np.asarray, np.memmap(path, np.uint16, "r").reshape(-1, FRAMES, COLUMNS))


def make_delayed(folder: Path, ids: float) -> None:
    """As MusicGen's: codebook k is k frames late."""
    folder.mkdir()
    with (folder / "data.bin").open("wb") as file:
        for clip in short_clips(ids):
            row = np.full((CLIP_FRAMES + CODEBOOKS - 1, CODEBOOKS), PAD, np.uint16)
            for k in range(CODEBOOKS):
                row[k : k + len(clip), k] = clip[:, k]
            file.write(row)
    describe(folder, "data.bin", max_frames=len(row), dtype="uint16", delays=tuple(range(CODEBOOKS)))


def read_delayed(path: str) -> Iterator[np.ndarray]:
    for row in np.asarray(np.memmap(path, np.uint16, "r")).reshape(-1, CLIP_FRAMES + CODEBOOKS - 1, CODEBOOKS):
        yield np.stack([row[k : k + CLIP_FRAMES, k] for k in range(CODEBOOKS)], axis=1)


def make_megatron(folder: Path, ids: float) -> None:
    write_megatron(folder / "data", short_clips(ids), "uint16")
    describe(folder, "data.bin")


def read_megatron(path: str) -> Iterator[np.ndarray]:
    index, data = Path(path).with_suffix(".idx").read_bytes(), np.asarray(np.memmap(path, np.uint16, "r"))
    (count,) = struct.unpack_from("<Q", index, 18)
    lengths, offsets = np.frombuffer(index, "<i4", count, 34), np.frombuffer(index, "<i8", count, 34 + 4 * count)
    for length, offset in zip(lengths.tolist(), offsets.tolist(), strict=True):
        yield data[offset // 2 : offset // 2 + length].reshape(-1, CODEBOOKS)


def as_batch(rows: list[np.ndarray]) -> pa.RecordBatch:
    """A list of int32 ids for each codebook."""
    lengths = np.repeat([len(row) for row in rows], CODEBOOKS)
    ids = np.concatenate([row.T.ravel() for row in rows], dtype=np.int32)
    codebooks = pa.ListArray.from_arrays(np.r_[0, np.cumsum(lengths)], ids)
    return pa.record_batch({"codes": pa.ListArray.from_arrays(np.arange(len(rows) + 1) * CODEBOOKS, codebooks)})


def make_table(folder: Path, ids: float, name: str, writer: Callable) -> None:
    folder.mkdir()
    upcoming = short_clips(ids)
    with writer(str(folder / name), pa.schema({"codes": pa.list_(pa.list_(pa.int32()))})) as file:
        while rows := list(islice(upcoming, BATCH_ROWS)):
            file.write_batch(as_batch(rows))
    describe(folder, name, axes="codebook-major")


def rows_of(batches: Iterable[pa.RecordBatch]) -> Iterator[np.ndarray]:
    """With no Python lists, which would be many times slower."""
    for batch in batches:
        for cell in batch.column("codes"):
            yield cell.values.flatten().to_numpy().reshape(CODEBOOKS, -1).T


@dataclass(frozen=True)
class Kind:
    make: Callable[[Path, float], None]  # a folder with so many ids, and a layout file
    read: Callable[[str], Iterator[np.ndarray]]


STORES = {
    "memmap": Kind(make_memmap, read_memmap),
    "delayed": Kind(make_delayed, read_delayed),
    "Megatron": Kind(make_megatron, read_megatron),
    "Parquet": Kind(
        lambda folder, ids: make_table(folder, ids, "data.parquet", pq.ParquetWriter),
        lambda path: rows_of(pq.ParquetFile(path).iter_batches(BATCH_ROWS)),
    ),
    "Arrow": Kind(
        lambda folder, ids: make_table(folder, ids, "data.arrow", pa.ipc.new_stream),
        lambda path: rows_of(pa.ipc.open_stream(pa.memory_map(path))),
    ),
}
