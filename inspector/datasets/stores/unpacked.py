"""A compressed file cannot be read by range, so a store that is one is read from a copy."""

import gzip
import lzma
import shutil
import zlib
from pathlib import Path

from inspector.errors import InspectorError, cause
from inspector.storage import cache
from inspector.storage.files import File

XZ_MAGIC = b"\xfd7zXZ"


class Unpacked(File):
    """An unpacked copy of a compressed file in the cache, which is made again if it is evicted while in use."""

    def __init__(self, archive: File) -> None:
        self._archive = archive
        self.location = archive.location
        self.name = archive.name
        self.version = archive.version
        self._unpacked = self._unpack()
        self.size = self._unpacked.stat().st_size

    @property
    def path(self) -> Path:  # type: ignore[override]
        return self._unpacked if self._unpacked.exists() else self._unpack()

    @property
    def has_changed(self) -> bool:
        return self._archive.has_changed

    def _unpack(self) -> Path:
        unpack = lzma.open if self._archive.read(0, len(XZ_MAGIC)) == XZ_MAGIC else gzip.open

        def build(folder: Path) -> None:
            with self._archive.open() as stream, unpack(stream) as packed, (folder / "store.bin").open("wb") as file:
                try:
                    shutil.copyfileobj(packed, file)
                except (EOFError, lzma.LZMAError, gzip.BadGzipFile, zlib.error) as error:
                    raise InspectorError(f"{self.name}: cannot be unpacked ({cause(error)}). Copy it again.") from None

        return cache.entry("store", self.version, build) / "store.bin"
