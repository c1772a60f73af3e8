"""A location is a local path or a URL. `fetch` turns either into a local path."""

import logging
import os
import posixpath
import re
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import url2pathname

from inspector.errors import Cancelled, InspectorError, cause
from inspector.jobs import UNWATCHED, Job
from inspector.storage import cache, waiting
from inspector.text import file_name

CONNECT_SECONDS = 5
READ_SECONDS = 30
RETRY_PAUSES = (0.2, 0.8)  # seconds
RETRY_WITHIN_SECONDS = 8  # a try that took longer was a timeout, which is not worth repeating
RESUMED_BLOCK_BYTES = 8 << 20
STAMPS = ("size", "ETag", "LastModified", "Last-Modified")  # what changes when a remote file does
OTHER_STAMPS = ("etag", "generation", "last_modified", "blob_id", "mtime", "created")  # other file systems' names
PACKAGES = {"gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs", "abfss": "adlfs", "oci": "ocifs"}

T = TypeVar("T")

log = logging.getLogger(__name__)
_public_buckets: set[str] = set()  # that were read with no credentials, as there are none


class Unreachable(InspectorError):
    """The server did not answer, so a cached copy may stand in."""


def is_url(location: str) -> bool:
    return re.match(r"[a-zA-Z][a-zA-Z0-9+]+://", location) is not None


def is_web(location: str) -> bool:
    """Whether it is on a web server, which cannot list its folders."""
    return location.startswith(("http://", "https://"))


def shown(location: str) -> str:
    """The location without the parts of a URL that can hold credentials."""
    if not is_url(location):
        return location
    return re.sub(r"(?<=://)[^/]*@", "", location, count=1).partition("?")[0]


def redacted(text: str) -> str:
    """Any text, without the passwords and signatures of URLs in it. Other parts of a query may be what names a clip."""
    if "://" not in text:
        return text
    text = re.sub(r"(?<=://)[^/\s@]{1,500}@", "", text)
    return re.sub(
        r"(?i)([?&][\w-]{0,40}(sig|token|key|credential|pass|secret|auth|policy)[\w-]{0,40}=)[^&\s\"]*", r"\1…", text
    )


def base_name(location: str) -> str:
    return PurePosixPath(unquote(shown(location))).name if is_url(location) else Path(location).name


def resolve(location: str, beside: str) -> str:
    """A location that a file names, where a relative one is relative to that file."""
    if location.startswith("file://"):
        return _path_of(location)
    if is_url(location) or Path(location).is_absolute():
        return location
    if is_web(beside):
        return urljoin(beside, quote(location))
    if is_url(beside):
        scheme, _, path = beside.partition("://")
        return f"{scheme}://{posixpath.normpath(posixpath.join(posixpath.dirname(path), location))}"
    return str(Path(beside).parent / location)


def _path_of(file_url: str) -> str:
    """`file://server/share` is the network path `//server/share`."""
    parts = urlsplit(file_url)
    if parts.netloc.endswith(":"):  # a drive, with one slash too few before it
        return url2pathname(f"/{parts.netloc}{parts.path}")
    path = url2pathname(parts.path)
    return path if parts.netloc in ("", "localhost") else f"{os.sep * 2}{parts.netloc}{path}"


def fetch(location: str, job: Job = UNWATCHED) -> Path:
    """The file or folder itself if local; otherwise a cached copy, renewed when the original changes."""
    if not is_url(location):
        return _existing(location)
    if location.startswith("file://"):
        return _existing(_path_of(location))
    job.step(f"Fetching {base_name(location)}")
    name = file_name(base_name(location))
    try:
        return _download(location, name, job) / name
    except Unreachable:
        if (copy := cached_copy(location)) is None:
            raise
        log.warning("%s cannot be reached; using the cached copy.", shown(location))
        return copy


def cached_copy(url: str) -> Path | None:
    folder = cache.latest("url", cache.digest(url))
    return folder and folder / file_name(base_name(url))


def _existing(location: str) -> Path:
    try:
        path = Path(location).expanduser()
        path.stat()
    except FileNotFoundError:
        raise InspectorError(f"{location}: no such file. Check the path.") from None
    except (OSError, ValueError, RuntimeError) as error:
        raise InspectorError(f"{location}: cannot be read ({cause(error)}). Check the path.") from None
    return path


def _download(url: str, name: str, job: Job) -> Path:
    info = info_of(url)
    files = files_under(url) if info["type"] == "directory" else {"": info}

    def build(folder: Path) -> None:
        for relative, info in files.items():
            if ".." not in PurePosixPath(relative).parts:
                source = f"{url.rstrip('/')}/{relative}" if relative else url
                _copy(source, folder / name / relative, info, job)

    return cache.entry("url", copy_key(url, files), build)


def copy_key(url: str, files: dict[str, dict[str, Any]]) -> str:
    """Of the cache's entry for this version of a download. A single file has the name ""."""
    return cache.digest(url) + cache.digest({relative: stamps_of(info) for relative, info in files.items()})


def stamps_of(info: dict[str, Any]) -> list[Any]:
    """What changes when a remote file does. The first is its size."""
    return [*(info.get(stamp) for stamp in STAMPS), *(info[stamp] for stamp in OTHER_STAMPS if stamp in info)]


def info_of(url: str) -> dict[str, Any]:
    """What the server says of it now."""

    def ask(server: Any) -> dict[str, Any]:
        server.invalidate_cache()
        return server.info(url)

    return remotely(url, ask)


def files_under(folder: str, depth: int | None = None) -> dict[str, dict[str, Any]]:
    """The info of each file under a remote folder, by its path inside."""

    def ask(server: Any) -> dict[str, dict[str, Any]]:
        server.invalidate_cache()
        prefix = server._strip_protocol(folder).strip("/")
        listing = server.find(folder, maxdepth=depth, detail=True)
        files = {name.lstrip("/"): info for name, info in listing.items() if info["type"] == "file"}
        return {name.removeprefix(prefix).lstrip("/"): info for name, info in files.items()}

    return remotely(folder, ask)


def read_range(url: str, start: int, stop: int, size: int) -> tuple[bytes, dict[str, Any]] | None:
    """The bytes, and whatever stamps came with them. None if the host ignores ranges."""
    from fsspec.asyn import sync

    from inspector.storage.web import IgnoresRanges

    async def from_s3(server: Any) -> tuple[bytes, dict[str, Any]]:
        bucket, key, _ = server.split_path(url)
        request = {"Bucket": bucket, "Key": key, "Range": f"bytes={start}-{stop - 1}", **server.req_kw}
        try:
            answer = await server._call_s3("get_object", **request)
        except OSError as error:
            if "InvalidRange" in str(error.__cause__):  # it has shrunk
                return b"", {}
            raise
        with closing(answer["Body"]) as body:
            return await body.read(), {"ETag": answer.get("ETag")}

    def ask(server: Any) -> tuple[bytes, dict[str, Any]] | None:
        if url.startswith("s3://"):
            return sync(server.loop, from_s3, server)
        if not is_web(url):
            return server.cat_file(url, start=start, end=stop), {}
        with suppress(IgnoresRanges):
            return server.read_range(url, start, stop, size)
        return None

    return remotely(url, ask)


def _copy(url: str, target: Path, info: dict[str, Any], job: Job) -> None:
    """Downloads one file, and resumes if the connection drops. It gives up after several tries that add no bytes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.touch()
    size = info.get("size")
    farthest, pauses = 0, list(waiting.PAUSES)

    def report(received: int) -> None:
        job.step(f"Downloading {target.name}", received / size if size else None)

    while True:
        try:
            return remotely(url, lambda server: _copy_the_rest(server, url, target, info, report))
        except Unreachable:
            if (received := target.stat().st_size) > farthest:
                farthest, pauses = received, list(waiting.PAUSES)
            if not pauses:
                raise
        waiting.pause(pauses.pop(0), f"The download of {target.name} broke off", job)


def _copy_the_rest(server: Any, url: str, target: Path, info: dict[str, Any], report: Callable[[int], None]) -> None:
    from fsspec.callbacks import Callback

    class ReportingCallback(Callback):
        def call(self, *_: Any, **__: Any) -> None:
            report(self.value)

    size, received = info.get("size"), target.stat().st_size
    if size and received:
        server.invalidate_cache()
        latest = server.info(url)
        if any(latest[stamp] != info[stamp] for stamp in STAMPS + OTHER_STAMPS if stamp in latest and stamp in info):
            raise InspectorError(f"{shown(url)}: changed on the server while it was downloading. Try again.")
        # fsspec raises ValueError if the host takes no ranges. The whole file is then fetched again.
        with suppress(ValueError), server.open(url, cache_type="none", size=size) as source, target.open("ab") as copy:
            source.seek(received)
            while block := source.read(RESUMED_BLOCK_BYTES):
                copy.write(block)
                report(copy.tell())
    if target.stat().st_size != size:
        server.get_file(url, str(target), callback=ReportingCallback())
    if size and target.stat().st_size < size:
        raise Unreachable(f"{shown(url)}: the download was cut short. Check the network, and try again.")


def remotely(url: str, ask: Callable[[Any], T]) -> T:
    """Calls `ask` with the URL's file system. A network fault is retried, and any failure is explained."""
    started, pauses = time.monotonic(), list(RETRY_PAUSES)
    while True:
        try:
            return _ask(url, ask)
        except (Cancelled, InspectorError):
            raise
        except Exception as error:
            fault = explained(url, error)
            if not (isinstance(fault, Unreachable) and pauses and time.monotonic() - started < RETRY_WITHIN_SECONDS):
                raise fault from None
        time.sleep(pauses.pop(0))


def _ask(url: str, ask: Callable[[Any], T]) -> T:
    """A public bucket needs no credentials, so if they are missing or refused, S3 is asked again without them."""
    if not url.startswith("s3://"):
        return ask(filesystem(url))
    bucket = url.split("/")[2]
    if bucket in _public_buckets:
        with suppress(PermissionError):
            return ask(filesystem(url, anonymous=True))
        _public_buckets.discard(bucket)
    try:
        return ask(filesystem(url))
    except Exception as error:
        has_none = "Credential" in type(error).__name__
        if has_none or isinstance(error, PermissionError):
            with suppress(PermissionError):
                answer = ask(filesystem(url, anonymous=True))
                if has_none:  # looking for them again would take seconds each time
                    _public_buckets.add(bucket)
                return answer
        raise


def filesystem(url: str, anonymous: bool = False) -> Any:
    """Credentials and endpoints come from the user's usual environment and configuration files."""
    import fsspec

    scheme = url.partition("://")[0]
    if scheme == "s3":
        limits = {"connect_timeout": CONNECT_SECONDS, "read_timeout": READ_SECONDS}
        config = limits | {"retries": {"max_attempts": 0}}
        server = fsspec.filesystem(
            "s3", use_listings_cache=False, config_kwargs=config, **({"anon": True} if anonymous else {})
        )
        server.retries = 1  # `remotely` tries again
        return server
    if is_web(url):
        from aiohttp import ClientTimeout

        from inspector.storage.web import Web

        timeout = ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=READ_SECONDS)
        return Web(client_kwargs={"timeout": timeout, "trust_env": True, "requote_redirect_url": False})
    try:
        fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        advice = f"Run `pip install {PACKAGES[scheme]}`" if scheme in PACKAGES else str(error).rstrip(".")
        raise InspectorError(f"{shown(url)}: {scheme}:// needs a package that is not installed. {advice}.") from None
    except ValueError:
        advice = "Use a local path, or a URL such as s3://, gs://, az://, hf:// or https://."
        raise InspectorError(f"{shown(url)}: {scheme}:// is not supported. {advice}") from None
    return fsspec.url_to_fs(url)[0]


def explained(url: str, error: BaseException) -> InspectorError:
    # fsspec reports every HTTP failure as "not found", with the real reason as its cause.
    if url.startswith("http") and isinstance(error, FileNotFoundError):
        error = error.__cause__ or error
    status = getattr(error, "status", None)
    if isinstance(error, PermissionError) or status in (401, 403) or "Credential" in type(error).__name__:
        advice = "Check your credentials and its permissions."
        if url.startswith("s3://"):  # never tried unasked, as it costs the user money
            advice += " If the requester pays, set FSSPEC_S3_REQUESTER_PAYS=true."
        return InspectorError(f"{shown(url)}: access denied. {advice}")
    if isinstance(error, FileNotFoundError) or status in (404, 410):
        return InspectorError(f"{shown(url)}: no such file on the server. Check the address.")
    if isinstance(error, ValueError | TypeError) and not url.startswith(("http", "s3://")):  # a missing setting
        return InspectorError(f"{shown(url)}: cannot be opened ({redacted(cause(error))}). Check its settings.")
    reason = f"HTTP {status}" if status else type(error).__name__  # the full text may repeat a signed URL
    return Unreachable(f"{shown(url)}: cannot be reached ({reason}). Check the network and the endpoint.")
