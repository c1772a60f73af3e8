"""Read parts of a file, and list folders, wherever they are."""

import io
import os
import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from inspector.errors import InspectorError, cause
from inspector.storage import cache
from inspector.storage.atomic import atomic_path
from inspector.storage.locations import (
    Unreachable,
    cached_copy,
    copy_key,
    fetch,
    files_under,
    info_of,
    is_url,
    is_web,
    read_range,
    shown,
    stamps_of,
)

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

BLOCK_BYTES = 256 << 10
MOST_BLOCKS_AHEAD = 16
LARGEST_COPY_BYTES = 256 << 20  # of a file whose host ignores ranges


class File:
    """A local or remote file. It is not memory-mapped, as that would crash the process if the file shrank."""

    _info: dict[str, Any] | None = None  # what its server said when it was opened
    _copy: Path | None = None  # in the cache, if its host ignores ranges
    _was_replaced = False  # on its server, as a read has shown

    def __init__(self, location: str) -> None:
        self.location, self.name = location, shown(location)
        self.path: Path | None = None  # if it is on this machine
        if _is_remote(location) and (found := self._ask_server()):
            self.size, self.version = found
            return
        self.path = fetch(location)
        if not self.path.is_file():
            raise InspectorError(f"{self.name}: is a folder or a device. Name a file.")
        self.size, self.version = self.path.stat().st_size, cache.fingerprint(self.path)

    @property
    def is_remote(self) -> bool:
        return self.path is None

    @property
    def has_changed(self) -> bool:
        """Whether it has changed since it was opened. A server is not asked: a read shows that."""
        return cache.fingerprint(self.path) != self.version if self.path else self._was_replaced

    def read(self, start: int, stop: int) -> bytes:
        """Bytes [start, stop), or fewer if the file ends first. Nothing is cached."""
        if self.path:
            try:
                with self.path.open("rb") as file:
                    file.seek(start)
                    return file.read(max(0, min(stop, self.size) - start))
            except OSError as error:
                raise self._unreadable(error) from None
        first, data = self.fetch_range(start, stop)
        return data[start - first : stop - first]

    def read_start(self, start: int, size: int) -> bytes:
        """As `read`, for bytes that are read on every opening, and so are worth caching."""
        with self.open() as stream:
            stream.seek(start)
            return stream.read(size)

    def fetch_range(self, start: int, stop: int) -> tuple[int, bytes]:
        """The offset and the bytes from the server. They are always of the version that was opened."""
        stop = min(stop, self.size)
        if start >= stop:
            return start, b""
        if self._copy or (answer := read_range(self.location, start, stop, self.size)) is None:
            with self._open_copy() as copy:
                copy.seek(start)
                return start, copy.read(stop - start)
        data, stamps = answer
        is_whole = len(data) == stop - start
        # Mirrors may stamp one file differently, and some servers send no stamp with a range. Then it is asked.
        if not (is_whole and stamps and self._info and stamps.items() <= self._info.items()):
            self._check_version()
        if not is_whole:
            raise Unreachable(f"{self.name}: the download was cut short. Check the network, and try again.")
        return start, data

    def open(self) -> BinaryIO:
        """A stream. The blocks that it reads from a remote file are cached on disk."""
        try:
            if self._copy:
                return self._open_copy()
            return self.path.open("rb") if self.path else cast(BinaryIO, io.BufferedReader(_CachedBlocks(self)))
        except OSError as error:
            raise self._unreadable(error) from None

    def _open_copy(self) -> BinaryIO:
        if self._copy:
            with suppress(OSError):  # it was evicted
                return self._copy.open("rb")
        if self.size > LARGEST_COPY_BYTES:
            raise InspectorError(
                f"{self.name}: its host ignores Range requests, so all {self.size / 1e6:,.0f} MB would be fetched to "
                "read any part. Download it, or serve it from a host that takes them, such as nginx."
            )
        copy = fetch(self.location)
        self._check_version()
        self._copy = copy
        return copy.open("rb")

    def _check_version(self) -> None:
        if self._version_of(info_of(self.location)) != self.version:
            self._was_replaced = True
            raise InspectorError(f"{self.name}: has changed on the server. Open it again.")

    def _version_of(self, info: dict[str, Any]) -> str:
        return f"{cache.digest(self.location)}{cache.digest(stamps_of(info))}-{info.get('size')}"

    def _unreadable(self, error: OSError) -> InspectorError:
        return InspectorError(f"{self.name}: cannot be read ({cause(error)}). Check the file and its permissions.")

    def _ask_server(self) -> tuple[int, str] | None:
        """The size and version; None if the server does not say, so that the file has to be fetched whole."""
        try:
            self._info = info = info_of(self.location)
        except Unreachable:
            if cached_copy(self.location):
                return None
            if (earlier := cache.latest("blocks", cache.digest(self.location))) is None:
                raise
            version = earlier.name.removeprefix("blocks-")
            return int(version.rpartition("-")[2]), version
        if info["type"] == "directory":
            raise InspectorError(f"{self.name}: is a folder. Name a file.")
        if info.get("size") is None:
            return None
        if cache.holds("url", copy_key(self.location, {"": info})):
            self._copy = fetch(self.location)
        return info["size"], self._version_of(info)


class Concatenation(File):
    """Several files, read as if they were joined end to end."""

    def __init__(self, location: str, parts: Sequence[File]) -> None:
        self.location, self.name = location, shown(location)
        self.path, self._parts = None, parts
        self._starts = [0, *accumulate(part.size for part in parts)]
        self.size, self.version = self._starts[-1], cache.digest([part.version for part in parts])

    @property
    def is_remote(self) -> bool:
        return self._parts[0].is_remote

    @property
    def has_changed(self) -> bool:
        return any(part._was_replaced for part in self._parts)  # a look at every local part would slow each row

    def read(self, start: int, stop: int) -> bytes:
        touched = range(bisect_right(self._starts, start) - 1, min(bisect_left(self._starts, stop), len(self._parts)))
        return b"".join(
            self._parts[at].read(max(0, start - self._starts[at]), stop - self._starts[at]) for at in touched
        )

    def read_start(self, start: int, size: int) -> bytes:
        return self.read(start, start + size)


class _CachedBlocks(io.RawIOBase):
    """A remote file, read through the disk cache. The longer a run of sequential reads, the more is fetched ahead."""

    def __init__(self, file: File) -> None:
        self._file, self._position = file, 0
        self._folder = cache.entry("blocks", file.version, lambda _: None)
        self._start, self._data = 0, b""  # the part of the file that is in memory
        self._in_a_row = 0  # how many blocks have been read in sequence

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._file.size}
        self._position = max(0, origins[whence] + offset)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if self._position >= self._file.size:
            return 0
        if not 0 <= self._position - self._start < len(self._data):
            self._start, self._data = self._block(self._position // BLOCK_BYTES)
        view = memoryview(buffer)
        part = memoryview(self._data)[self._position - self._start :][: len(view)]
        view[: len(part)] = part
        self._position += len(part)
        return len(part)

    def _block(self, number: int) -> tuple[int, bytes]:
        start = number * BLOCK_BYTES
        is_sequential = start == self._start + len(self._data)
        self._in_a_row = self._in_a_row + len(self._data) // BLOCK_BYTES if is_sequential else 0
        with suppress(OSError):
            kept = (self._folder / str(number)).read_bytes()
            if len(kept) > 4 and _sealed(kept[:-4]) == kept:
                return start, kept[:-4]
        ahead = min(1 + self._in_a_row // 2, MOST_BLOCKS_AHEAD)
        first, data = self._file.fetch_range(start, start + ahead * BLOCK_BYTES)
        for at in range(0, len(data), BLOCK_BYTES):
            with atomic_path(self._folder / str((first + at) // BLOCK_BYTES)) as partial:
                partial.write_bytes(_sealed(data[at : at + BLOCK_BYTES]))
        cache.grown(self._folder, len(data))
        return first, data


def _sealed(block: bytes) -> bytes:
    return block + zlib.crc32(block).to_bytes(4)


def is_folder(location: str) -> bool:
    """Raises if there is nothing there."""
    if is_web(location):
        return shown(location).endswith("/")
    return info_of(location)["type"] == "directory" if _is_remote(location) else fetch(location).is_dir()


def _is_remote(location: str) -> bool:
    return is_url(location) and not location.startswith("file://")


def parent(location: str) -> str:
    return location.partition("?")[0].rpartition("/")[0] + "/" if is_url(location) else str(Path(location).parent)


def child(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if is_url(folder) else str(Path(folder, name))


def name_inside(folder: str, location: str) -> str:
    """The part of a location after its folder. It has forward slashes on Windows too, since it becomes a row's id."""
    return location.removeprefix(folder).replace(os.sep, "/").lstrip("/")


def list_files(folder: str, *, recursive: bool = True) -> list[str]:
    """The files that are not hidden, sorted so that 2 comes before 10. A web server's folder gives none."""
    return list(stamped_files(folder, recursive=recursive))


def stamped_files(folder: str, *, recursive: bool = True) -> dict[str, object]:
    """As `list_files`, with a stamp for each file that changes when the file does."""
    found: dict[str, object] = {}
    if _is_remote(folder):
        listing = {} if is_web(folder) else files_under(folder, None if recursive else 1)
        for name, info in listing.items():
            if "/." not in f"/{name}":
                found[child(folder, name) if name else folder] = stamps_of(info)
    else:
        for entry in walk_files(folder, recursive=recursive):
            with suppress(OSError):  # it has just gone
                found[entry.path.removeprefix(f".{os.sep}")] = entry.stat().st_size, entry.stat().st_mtime_ns
    return {location: found[location] for location in sorted(found, key=natural_order)}


def walk_files(folder: str, *, recursive: bool = True, skip_unreadable: bool = False) -> Iterator[os.DirEntry[str]]:
    """A local folder's files but for hidden ones, by name. A subfolder is read only when its turn comes."""
    path = fetch(folder)
    try:
        entries = [entry for entry in os.scandir(path) if not entry.name.startswith(".")]
    except OSError as error:
        if skip_unreadable:
            return
        raise InspectorError(f"{path}: cannot be listed ({cause(error)}). Check its permissions.") from None
    for entry in sorted(entries, key=lambda entry: natural_order(entry.name)):
        with suppress(OSError):  # it has just gone, or is a broken link
            if entry.is_file():
                yield entry
            elif recursive and entry.is_dir(follow_symlinks=False):
                yield from walk_files(entry.path, skip_unreadable=skip_unreadable)


def natural_order(location: str) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), location), location
