"""The one disk cache. An entry is a folder that appears whole or not at all."""

import functools
import hashlib
import json
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

from inspector.errors import InspectorError, cause

DEFAULT_LIMIT_GB = 20
CHECKSUMS = ".checksums"
CHECKED_BLOCK_BYTES, MOST_BLOCKS_CHECKED = 1 << 20, 256
RECOUNT_SECONDS = 60  # other processes fill the cache too

_room: dict[tuple[Path, float], tuple[float, float]] = {}  # by folder and limit: bytes left, and when counted


def data_root() -> Path:
    """The folder for what users make. Nothing in it is evicted."""
    root = Path(os.environ.get("INSPECTOR_DATA") or platformdirs.user_data_dir("token-inspector"))
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InspectorError(f"{root}: cannot be made ({cause(error)}). Point INSPECTOR_DATA elsewhere.") from None
    return root.absolute()


def cache_root() -> Path:
    root = Path(os.environ.get("INSPECTOR_CACHE") or platformdirs.user_cache_dir("token-inspector"))
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unusable(root, error) from None
    return root.absolute()


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def sha256_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def fingerprint(path: Path) -> str:
    """Changes whenever the file or folder does, without reading gigabytes."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    stats = [(file.absolute(), file.stat()) for file in files if file.is_file()]
    return digest([(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats])


def entry(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    """The folder for `key`. If it is missing or damaged, `build` fills an empty one, once across processes."""
    folder = cache_root() / "entries" / f"{kind}-{key}"
    try:
        folder.parent.mkdir(exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not _is_whole(folder):
                shutil.rmtree(folder, ignore_errors=True)
                _build(folder, build)
                grown(folder, _size(folder))
            now = time.time_ns()  # the file system's own clock is too coarse to order entries by their use
            os.utime(folder, ns=(now, now))
    except OSError as error:
        raise _unusable(folder.parent, error) from None
    return folder


def holds(kind: str, key: str) -> bool:
    return (cache_root() / "entries" / f"{kind}-{key}").is_dir()


def grown(folder: Path, by_bytes: int) -> None:
    """Makes room for what was added to an entry. The cache is counted again only when it may be full."""
    limit, now = _limit_bytes(), time.monotonic()
    room, counted = _room.get((folder.parent, limit), (0, now))
    if room < by_bytes or now - counted > RECOUNT_SECONDS:
        _room[folder.parent, limit] = _evict(limit, sparing=folder), now
    else:
        _room[folder.parent, limit] = room - by_bytes, counted


def latest(kind: str, key_prefix: str) -> Path | None:
    """The most recently used entry whose key has this prefix."""
    matches = [path for path in (cache_root() / "entries").glob(f"{kind}-{key_prefix}*") if path.is_dir()]
    return max(matches, key=lambda path: path.stat().st_mtime, default=None)


def discard(folder: Path) -> None:
    """Renamed first, so that nobody finds half an entry."""
    with suppress(OSError), tempfile.TemporaryDirectory(dir=cache_root()) as bin_:
        folder.rename(Path(bin_) / "entry")
        Path(f"{folder}.lock").unlink()


def _build(folder: Path, build: Callable[[Path], object]) -> None:
    partial = Path(f"{folder}.partial")
    shutil.rmtree(partial, ignore_errors=True)  # left by a killed process
    partial.mkdir()
    try:
        build(partial)
        files = [file for file in partial.rglob("*") if file.is_file()]
        checksums = {str(file.relative_to(partial)): _checksum(file) for file in files}
        (partial / CHECKSUMS).write_text(json.dumps(checksums), encoding="utf-8")
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _is_whole(folder: Path) -> bool:
    """Whether every file that the entry was built with still has its checksum."""
    try:
        checksums = json.loads((folder / CHECKSUMS).read_bytes())
        return all(_checksum(folder / name) == checksum for name, checksum in checksums.items())
    except (OSError, ValueError, AttributeError):
        return False


def _checksum(file: Path) -> str:
    stat = file.stat()
    return _checksum_of(file, stat.st_size, stat.st_ctime_ns)


@functools.lru_cache(4096)
def _checksum_of(path: Path, size: int, _changed: int) -> str:
    """Of a large file, such as a checkpoint, only evenly spread blocks are read."""
    crc, blocks = 0, range(0, size, CHECKED_BLOCK_BYTES)
    with path.open("rb") as file:
        for start in blocks[:: len(blocks) // MOST_BLOCKS_CHECKED + 1]:
            file.seek(start)
            crc = zlib.crc32(file.read(CHECKED_BLOCK_BYTES), crc)
    return f"{size}:{crc}"


def _evict(limit: float, sparing: Path) -> float:
    """Drops the least recently used entries if they are over the limit, and returns the bytes left."""
    entries = []
    for folder in sparing.parent.iterdir():
        with suppress(FileNotFoundError):  # another process may be evicting too
            if not folder.suffix:
                entries.append((folder.stat().st_mtime, _size(folder), folder))
    used = sum(size for _, size, _ in entries)
    goal = 0.9 * limit if used > limit else limit  # so that a full cache is not counted after each write
    for _, size, folder in sorted(entries):
        if used > goal and folder != sparing:
            discard(folder)
            used -= size
    return limit - used


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*"))


def _limit_bytes() -> float:
    text = os.environ.get("INSPECTOR_CACHE_GB", str(DEFAULT_LIMIT_GB))
    try:
        return float(text) * 1e9
    except ValueError:
        raise InspectorError(f"INSPECTOR_CACHE_GB is {text!r}. Set it to a number, such as 20.") from None


def _unusable(folder: Path, error: OSError) -> InspectorError:
    return InspectorError(
        f"{folder}: the cache cannot be written ({cause(error)}). Free some space, or point "
        "INSPECTOR_CACHE at another folder."
    )
