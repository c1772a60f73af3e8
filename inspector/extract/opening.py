"""Decode an input, and tell a fault of the file from a fault of this machine."""

import errno
import math
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from inspector.datasets.metadata.field_names import SourceSpan
from inspector.errors import Cancelled, InspectorError, cause
from inspector.jobs import Job
from inspector.media.clip import HEADER_SLACK_SECONDS, Clip, open_clip
from inspector.media.spans import open_span
from inspector.storage.cache import cache_root
from inspector.storage.containers.members import is_member
from inspector.storage.locations import Unreachable, base_name, is_url, remotely, shown

EXHAUSTED = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.ENOMEM)
VIDEO_SUFFIXES = (".avi", ".mkv", ".mov", ".mp4", ".webm")


def open_source(source: SourceSpan, with_pictures: bool, job: Job) -> Clip | InspectorError:
    """A fault of the file is returned. One of this machine or of S3 is raised, as it would hit good files too."""
    try:
        return _open(source, with_pictures, job)
    except Cancelled:
        raise
    except Exception as error:  # among a million files, some fail in ways that nothing foresees
        where = shown(source.location)
        if exhausted := next(filter(_is_exhaustion, _causes(error)), None):
            raise InspectorError(
                f"{where}: cannot be decoded on this machine ({cause(exhausted)}). Free some space and memory, or "
                "point INSPECTOR_CACHE at another folder."
            ) from None
        if source.location.startswith("s3://") and any(map(_is_outage, _causes(error))):
            raise
        if isinstance(error, InspectorError):
            return InspectorError(str(error))  # a new one, with no traceback to keep the decoded audio alive
        return InspectorError(f"{where}: cannot be decoded ({cause(error)}). Convert it.")


def _open(source: SourceSpan, with_pictures: bool, job: Job) -> Clip:
    location = source.location
    if source.has_offset:
        clip = source.open(job)
        warnings = [it for it in clip.warnings if not it.startswith("The source ")]
        if math.isfinite(source.duration) and source.duration - clip.duration > HEADER_SLACK_SECONDS:
            warnings.append(f"The file holds only {clip.duration:.2f} s of this span of {source.duration:g} s.")
        return replace(clip, warnings=tuple(warnings))
    # With no offset, a duration only describes the file, and is often rounded: to cut there would lose the end.
    if not with_pictures and PurePosixPath(base_name(location)).suffix.lower() in VIDEO_SUFFIXES:
        return open_span(location, job=job, channels=source.channels)  # which does not decode the pictures
    if is_url(location) and not is_member(location):
        return _open_copy(location, source.channels, job)
    return open_clip(location, job, channels=source.channels)


def _open_copy(url: str, channels: tuple[int, ...], job: Job) -> Clip:
    """Downloads to a temporary folder. In the cache, files that are read only once would push out all else."""
    folder = tempfile.mkdtemp(dir=cache_root())
    copy = str(Path(folder, "media"))
    try:
        remotely(url, lambda server: server.get_file(url, copy))
        clip = open_clip(copy, job, shown(url), channels)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(clip, shutil.rmtree, folder, ignore_errors=True)  # its pictures are read from the file
    return clip


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _is_exhaustion(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno in EXHAUSTED)


def _is_outage(error: BaseException) -> bool:
    """Whether S3 cannot be reached, or its credentials are missing or have run out during the job."""
    return isinstance(error, Unreachable) or "Credential" in type(error).__name__ or "(ExpiredToken)" in str(error)
