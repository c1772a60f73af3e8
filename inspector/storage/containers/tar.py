"""An index of a tar's members, so that each can be read as a range of the tar."""

import tarfile
import threading
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from cachetools import LRUCache, cached

from inspector.errors import InspectorError, cause
from inspector.jobs import UNWATCHED, Job
from inspector.storage import cache
from inspector.storage.files import File
from inspector.storage.locations import base_name

INDEX_VERSION = 1
MEMBERS_KEPT = 500_000  # in memory, over all tars
SCHEMA = pa.schema([("name", pa.binary()), ("start", pa.int64()), ("size", pa.int64())])


class Member(NamedTuple):
    name: str
    start: int  # where its bytes begin in the tar
    size: int

    @property
    def key(self) -> str:
        """As in WebDataset, the members of one sample share a name up to its first dot: `a/x` for `a/x.stoks.npy`."""
        folder, slash, name = self.name.rpartition("/")
        return folder + slash + name.partition(".")[0]

    @property
    def ending(self) -> str:
        """What follows the key and its dot: `stoks.npy`."""
        return self.name[len(self.key) + 1 :]

    def read(self, tar: File) -> bytes:
        return tar.read(self.start, self.start + self.size)


def is_tar(file: File) -> bool:
    return file.read(257, 262) == b"ustar"


@cached(
    LRUCache(MEMBERS_KEPT, lambda members: len(members) + 1),
    key=lambda tar, job=UNWATCHED: tar.version,
    lock=threading.Lock(),
)
def tar_members(tar: File, job: Job = UNWATCHED) -> tuple[Member, ...]:
    """Its files in order, but for hidden ones. Only headers are read, and only once: the index is cached."""
    folder = cache.entry("tar", cache.digest(INDEX_VERSION, tar.version), lambda to: _write_index(tar, to, job))
    names, starts, sizes = pq.ParquetFile(folder / "members.parquet").read(use_threads=False).to_pydict().values()
    return tuple(map(Member, (name.decode(errors="backslashreplace") for name in names), starts, sizes))


def _write_index(tar: File, folder: Path, job: Job) -> None:
    members = []
    try:
        with tar.open() as stream, tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as archive:
            for each in archive:
                job.step(f"Indexing {base_name(tar.location)}", each.offset / tar.size)
                if each.isfile() and not each.issparse() and not each.name.rpartition("/")[2].startswith("."):
                    name = each.name.removeprefix("./").encode(errors="surrogateescape")
                    members.append({"name": name, "start": each.offset_data, "size": each.size})
            end = archive.offset
        # tarfile takes a missing or damaged header for the end. A true end is a block of zeros.
        if tar.read(end, end + tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError(f"it breaks off at byte {end:,}")
    except tarfile.TarError as error:
        raise InspectorError(f"{tar.name}: is not a whole tar file ({cause(error)}). Copy it again.") from None
    pq.write_table(pa.Table.from_pylist(members, SCHEMA), folder / "members.parquet")
