"""A file inside a container has a location of its own. Its forms are stored in records, so they never change:

CONTAINER#member=NAME           a tar's member
CONTAINER#copy=N&member=NAME    a later member of the same name; the second is copy 2
CONTAINER#row=N&column=NAME     a cell of a Parquet or Arrow file; rows count from 0 in that file
"""

import io
import os
import re
import struct
import threading
from collections import Counter
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from cachetools import LRUCache, cached

from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED, Job
from inspector.storage import cache
from inspector.storage.files import File

if TYPE_CHECKING:
    import pyarrow as pa
    from _typeshed import WriteableBuffer

    from inspector.storage.containers.arrow import ArrowFile
    from inspector.storage.containers.parquet import ParquetCells
    from inspector.storage.containers.tar import Member

FRAGMENT = re.compile(r"#(?:(?:copy=\d+&)?member=.+|row=(\d{1,18})&column=(.+))\Z", re.DOTALL)
CONTAINERS_KEPT = 32  # whose indexes stay in memory


def split_member(location: str) -> tuple[str, str]:
    """The container's location, and the rest from its `#`. For an ordinary file the rest is empty."""
    found = FRAGMENT.search(location)
    return (location[: found.start()], found[0]) if found else (location, "")


def is_member(location: str) -> bool:
    return FRAGMENT.search(location) is not None


def open_file(location: str, job: Job = UNWATCHED) -> File:
    """A file, or a member of one."""
    return MemberFile(location, job) if is_member(location) else File(location)


@cached(LRUCache(CONTAINERS_KEPT), key=lambda tar, job: tar.version, lock=threading.Lock())
def tar_fragments(tar: File, job: Job) -> "dict[str, Member]":
    """Each member, by what follows the tar in its location."""
    from inspector.storage.containers.tar import tar_members

    copies = Counter[str]()
    found = {}
    for member in tar_members(tar, job):
        copies[member.name] += 1
        copy = f"copy={copies[member.name]}&" if copies[member.name] > 1 else ""
        found[f"#{copy}member={member.name}"] = member
    return found


@cached(LRUCache(CONTAINERS_KEPT), key=lambda file, job: file.version, lock=threading.Lock())
def open_table(file: File, job: Job) -> "ParquetCells | ArrowFile":
    from inspector.storage.containers.arrow import ArrowFile, is_arrow
    from inspector.storage.containers.parquet import ParquetCells

    return ArrowFile(file, job) if is_arrow(file) else ParquetCells(file)


def audio_leaf(field: "pa.Field") -> str | None:
    """The column that would hold a field's audio: a file's bytes, or samples beside their rate."""
    import pyarrow as pa

    inner = {each.name: each.type for each in field.type} if pa.types.is_struct(field.type) else {}
    if inner.keys() >= {"array", "sampling_rate"}:
        return f"{field.name}.array"
    if inner.get("bytes", field.type) in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return f"{field.name}.bytes" if inner else field.name
    return None


class MemberFile(File):
    """Read by range from its container, unless it is compressed there."""

    def __init__(self, location: str, job: Job) -> None:
        container, fragment = split_member(location)
        self._container = File(container)
        self.location, self.name = location, self._container.name + fragment
        self.path = None
        self.version = cache.digest(self._container.version, fragment)
        found = self._find(fragment, job)
        self._data = found if isinstance(found, bytes) else None
        self._start, stop = (0, len(found)) if isinstance(found, bytes) else found
        self.size = stop - self._start

    @property
    def is_remote(self) -> bool:
        return self._container.is_remote

    @property
    def has_changed(self) -> bool:
        return self._container.has_changed

    def read(self, start: int, stop: int) -> bytes:
        if self._data is not None:
            return self._data[start:stop]
        return self._container.read(self._start + start, self._start + min(stop, self.size))

    def open(self) -> BinaryIO:
        if self._data is not None:
            return io.BytesIO(self._data)
        return cast(BinaryIO, io.BufferedReader(_Window(self._container.open(), self._start, self.size)))

    def _find(self, fragment: str, job: Job) -> tuple[int, int] | bytes:
        changed = "Check that it is the file that was listed."
        row, column = cast(re.Match[str], FRAGMENT.match(fragment)).groups()
        if row is None:
            if (member := tar_fragments(self._container, job).get(fragment)) is None:
                raise InspectorError(f"{self.name}: the tar has no such member. {changed}")
            return member.start, member.start + member.size
        table = open_table(self._container, job)
        leaf = next((audio_leaf(field) for field in table.schema if field.name == column), None)
        if leaf is None or int(row) >= table.rows:
            raise InspectorError(f"{self.name}: the file has no such {'row' if leaf else 'audio column'}. {changed}")
        if leaf == f"{column}.array":
            samples, rate = (table.value(int(row), f"{column}.{name}").as_py() for name in ("array", "sampling_rate"))
            found: tuple[int, int] | bytes | None = as_wav(samples, rate, self.name) if samples and rate else None
        else:
            found = table.cell(int(row), leaf, job)
        if found is None:
            raise InspectorError(f"{self.name}: is null, so it holds no audio. Write the row again.")
        return found


def as_wav(values: Any, rate: int, name: str) -> bytes:
    """Float samples, [N] or [C, N], as a WAV file."""
    import numpy as np

    try:
        samples = np.atleast_2d(values).astype("<f4", casting="same_kind")
        samples = samples.T if len(samples) > samples.shape[1] else samples
        channels, data = len(samples), samples.T.tobytes()
        form = struct.pack("<IHHIIHH", 16, 3, channels, rate, rate * channels * 4, channels * 4, 32)
    except (ValueError, TypeError, struct.error):
        raise InspectorError(f"{name}: is not an array of samples with their rate. Write the row again.") from None
    return b"RIFF%bWAVEfmt %bdata%b%b" % (struct.pack("<I", 36 + len(data)), form, struct.pack("<I", len(data)), data)


class _Window(io.RawIOBase):
    """Part of a stream, as if it were all of it."""

    def __init__(self, stream: BinaryIO, start: int, size: int) -> None:
        self._stream, self._start, self._size = stream, start, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence] + offset)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        self._stream.seek(self._start + self._position)
        data = self._stream.read(max(0, min(len(view), self._size - self._position)))
        view[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._stream.close()
        super().close()
