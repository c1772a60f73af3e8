"""The output folder, local or on S3. A file appears whole or not at all, and one run writes at a time."""

import json
import os
import shutil
import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from inspector.errors import InspectorError, cause
from inspector.storage import cache
from inspector.storage.atomic import atomic_path
from inspector.storage.locations import explained, is_url, remotely, shown

LOCK = ".lock"
UPLOAD_BYTES, MOST_UPLOADS = 16 << 20, 5000  # S3 takes a file in at most 10,000 pieces
RENEW_SECONDS, LEASE_SECONDS = 20, 120


class Folder(ABC):
    def __init__(self, location: str) -> None:
        self.location = location

    @abstractmethod
    def sizes(self, inside: str = "") -> dict[str, int]:
        """The bytes of each entry of a subfolder, by name. Nothing, if there is no such folder."""

    @abstractmethod
    def reading(self, name: str) -> AbstractContextManager[IO[bytes]]: ...

    @abstractmethod
    def writing(self, name: str, expected_bytes: int = 0) -> AbstractContextManager[IO[bytes]]: ...

    @abstractmethod
    def remove(self, name: str) -> None:
        """Removes a file or a subfolder, if it is there."""

    @abstractmethod
    def locked(self) -> AbstractContextManager[None]: ...

    def read(self, name: str) -> bytes:
        with self.reading(name) as file:
            return file.read()

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as file:
            file.write(content)

    @contextmanager
    def _holding(self, lock: Path) -> Iterator[None]:
        """Holds a file lock, which the system releases when the process ends, however that happens."""
        held = FileLock(lock, timeout=0)
        try:
            held.acquire()
        except Timeout:
            raise self._busy("") from None
        except OSError as error:
            raise _local_fault(lock.parent, "written", error) from None
        try:
            yield
        finally:
            held.release()

    def _busy(self, detail: str) -> InspectorError:
        return InspectorError(f"{self.location}: another run is writing here{detail}. Wait for it, or stop it.")


def open_folder(location: str) -> Folder:
    if is_url(location) and not location.startswith("s3://"):
        raise InspectorError(f"{shown(location)}: cannot be written to. Name a local folder, or one on s3://.")
    return _OnS3(location) if is_url(location) else _Local(location)


class _Local(Folder):
    def sizes(self, inside: str = "") -> dict[str, int]:
        sizes = {}
        with self._explaining(inside, "listed") as folder, suppress(FileNotFoundError):
            for path in folder.iterdir():
                with suppress(FileNotFoundError):  # another run may be at work
                    sizes[path.name] = path.stat().st_size
        return sizes

    @contextmanager
    def reading(self, name: str) -> Iterator[IO[bytes]]:
        with self._explaining(name, "read") as path, path.open("rb") as file:
            yield file

    @contextmanager
    def writing(self, name: str, expected_bytes: int = 0) -> Iterator[IO[bytes]]:
        with atomic_path(Path(self.location, name)) as partial, partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())  # some file systems report a full disk only now

    def remove(self, name: str) -> None:
        with self._explaining(name, "removed") as path:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._explaining("", "made") as folder:
            is_new = not folder.exists()
            folder.mkdir(parents=True, exist_ok=True)
        with self._holding(folder / LOCK):
            try:
                yield
            finally:
                with suppress(OSError):
                    (folder / LOCK).unlink()
                    if is_new:
                        folder.rmdir()  # only if nothing was written

    @contextmanager
    def _explaining(self, name: str, verb: str) -> Iterator[Path]:
        path = Path(self.location, name)
        try:
            yield path
        except OSError as error:
            raise _local_fault(path, verb, error) from None


class _OnS3(Folder):
    def sizes(self, inside: str = "") -> dict[str, int]:
        def entries(s3: Any) -> list[dict[str, Any]]:
            with suppress(FileNotFoundError):
                return s3.ls(f"{self.location}/{inside}", detail=True)
            return []

        found = {entry["name"].rpartition("/")[2]: entry["size"] for entry in remotely(self.location, entries)}
        return {name: size for name, size in found.items() if name}  # some tools mark a folder with an empty name

    @contextmanager
    def reading(self, name: str) -> Iterator[IO[bytes]]:
        with self._explaining(name) as (s3, url), s3.open(url, "rb", block_size=UPLOAD_BYTES) as file:
            yield file

    @contextmanager
    def writing(self, name: str, expected_bytes: int = 0) -> Iterator[IO[bytes]]:
        with self._explaining(name) as (s3, url):
            file = s3.open(url, "wb", block_size=max(UPLOAD_BYTES, expected_bytes // MOST_UPLOADS))
            try:
                yield file
            except BaseException:
                with suppress(Exception):
                    file.discard()
                file.closed = True  # closing would publish what there is
                raise
            file.close()

    def remove(self, name: str) -> None:
        with self._explaining(name) as (s3, url), suppress(FileNotFoundError):
            s3.rm(url, recursive=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """S3 has no locks, so the folder is leased. A lease from this machine is void once its process is gone."""
        with self._holding(cache.cache_root() / f"extract-{cache.digest(self.location)}.lock"):
            self._take_lease()
            ended = threading.Event()
            renewing = threading.Thread(target=self._renew, args=[ended], daemon=True)
            renewing.start()
            try:
                yield
            finally:
                ended.set()
                renewing.join()
                with suppress(InspectorError):
                    self.remove(LOCK)

    def _take_lease(self) -> None:
        with self._explaining(LOCK) as (s3, url):
            with suppress(FileNotFoundError):
                theirs = json.loads(s3.cat_file(url))
                if theirs["holder"] != _lease()["holder"] and time.time() - theirs["time"] < LEASE_SECONDS:
                    raise self._busy(f" from {theirs['host']}, or was until less than {LEASE_SECONDS} s ago")
                s3.rm_file(url)
            try:
                s3.pipe_file(url, json.dumps(_lease()).encode(), mode="create")
            except FileExistsError:
                raise self._busy("") from None

    def _renew(self, ended: threading.Event) -> None:
        while not ended.wait(RENEW_SECONDS):
            with suppress(InspectorError):
                self.write(LOCK, json.dumps(_lease()).encode())

    @contextmanager
    def _explaining(self, name: str) -> Iterator[tuple[Any, str]]:
        import fsspec
        from aiohttp import ClientError as HttpError
        from botocore.exceptions import BotoCoreError, ClientError

        url = f"{self.location}/{name}"
        try:
            yield fsspec.filesystem("s3", use_listings_cache=False), url  # with all its retries, as no page is waiting
        except (OSError, BotoCoreError, ClientError, HttpError) as error:
            raise explained(url, error) from None


def _lease() -> dict[str, Any]:
    host = socket.gethostname()
    return {"holder": cache.digest(host, cache.cache_root()), "host": host, "time": time.time()}


def _local_fault(path: Path, verb: str, error: OSError) -> InspectorError:
    return InspectorError(
        f"{path}: cannot be {verb} ({cause(error)}). Check the folder, its permissions and free space."
    )
