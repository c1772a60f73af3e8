"""Megatron's `.bin` of sequences, with the `.idx` that says where each lies. fairseq's index is nearly the same."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from inspector.datasets.layout.layout import BadRow
from inspector.datasets.stores.base import Store
from inspector.datasets.stores.packed import BLOCK_BYTES, FLAT, Packed
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.settings import NamedDataset
from inspector.storage.files import File

MAGIC = b"MMIDIDX\0\0"
HEADER = struct.Struct("<9sQBQ")  # the magic, the version, the type's code and the number of sequences
TYPES = {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 6: "<f8", 7: "<f4", 8: "<u2"}
FAIRSEQ_TYPES = TYPES | {6: "<f4", 7: "<f8", 9: "<u4", 10: "<u8"}
ENTRIES_READ = 1 << 14  # of the index at a time; it can be gigabytes


class MegatronStore(Store):
    kind = "Megatron"
    shared_suffixes = (".idx",)

    def __init__(self, files: Sequence[File], stated: NamedDataset, job: Job) -> None:
        self._data, self._index = _pair(files[0])
        super().__init__([self._data, self._index], stated, job)
        index = self._index
        _, version, code, self.rows = HEADER.unpack(index.read(0, HEADER.size).ljust(HEADER.size, b"\0"))
        is_fairseq = index.size == HEADER.size + 12 * self.rows  # it lists no documents
        self._entries_start = HEADER.size + (0 if is_fairseq else 8)
        types = FAIRSEQ_TYPES if is_fairseq else TYPES
        if index.size < self._entries_start + 12 * self.rows:
            raise InspectorError(f"{index.name}: is a Megatron index that was cut short. Copy it again.")
        if version != 1 or code not in types:
            raise InspectorError(
                f"{index.name}: is a Megatron index of version {version} and type {code}, which is not known. Copy it "
                "again, or write it with version 1."
            )
        self._type = np.dtype(types[code])
        if self.rows:
            _, stops = self._entries(self.rows - 1, self.rows)
            if stops[0] != self._data.size:
                self.warnings = (
                    f"{self._data.name}: has {self._data.size:,} bytes, but its index describes {stops[0]:,}. Check "
                    "that both are whole, and come from one run.",
                )
        self.infer_from_rows(stated)

    @classmethod
    def recognizes(cls, file: File) -> bool:
        if file.location.endswith(".bin"):
            with suppress(InspectorError):  # it has no index
                file = File(file.location.removesuffix(".bin") + ".idx")
        return file.read(0, len(MAGIC)) == MAGIC

    def read(self, row: int) -> np.ndarray:
        (start,), (stop,) = self._entries(row, row + 1)
        if not 0 <= start <= stop <= self._data.size:
            raise BadRow(f"{self.row_name(row)}: lies outside {self._data.name}. Copy it and its index again.")
        return self._values(start, stop)

    def packed(self, first: int, stop: int) -> Iterator[Packed]:
        width = self._type.itemsize
        for begin in range(first, stop, ENTRIES_READ):
            starts, stops = self._entries(begin, min(begin + ENTRIES_READ, stop))
            are_inside = starts[0] >= 0 and stops[-1] <= self._data.size and (starts <= stops).all()
            if not are_inside or (starts[1:] != stops[:-1]).any():
                yield Packed.irregular(len(starts))
                continue
            cuts = np.flatnonzero(np.diff(starts // BLOCK_BYTES[self.is_remote])) + 1
            for some, ends in zip(np.split(starts, cuts), np.split(stops, cuts), strict=True):
                values = self._values(some[0], ends[-1])
                yield Packed(values, (some - some[0]) // width, (ends - some) // width, np.full(len(some), FLAT))

    def _entries(self, first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The bytes at which these rows start and stop. The index has all the lengths, and then all the offsets."""
        at = self._entries_start
        lengths = self._index.read_start(at + 4 * first, 4 * (stop - first))
        offsets = self._index.read_start(at + 4 * self.rows + 8 * first, 8 * (stop - first))
        if len(offsets) != 8 * (stop - first):
            raise InspectorError(f"{self._index.name}: has changed. Open it again.")
        starts = np.frombuffer(offsets, "<i8")
        return starts, starts + np.frombuffer(lengths, "<i4").astype(np.int64) * self._type.itemsize

    def _values(self, start: int, stop: int) -> np.ndarray:
        data = self._data.read(int(start), int(stop))
        if len(data) != stop - start:
            raise InspectorError(f"{self._data.name}: has changed. Open it again.")
        return np.frombuffer(data, self._type)


def _pair(file: File) -> tuple[File, File]:
    """The data and the index, from either."""
    stem = file.location.rpartition(".")[0]
    if file.location.endswith(".bin"):
        return file, File(f"{stem}.idx")
    try:
        return File(f"{stem}.bin"), file
    except InspectorError as error:
        raise InspectorError(f"{file.name}: is a Megatron index, and needs its .bin beside it. {error}") from None
