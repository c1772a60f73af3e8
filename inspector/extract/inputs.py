"""Lists the clips that a job is to encode, and warns of what it would otherwise get wrong in silence."""

import logging
import math
import os
from contextlib import suppress
from pathlib import Path

from inspector.datasets.audio_only import audio_shards, holds_audio
from inspector.datasets.listing import Entry, FolderListing, Listing, ManifestListing, file_sizes
from inspector.datasets.metadata.field_names import FieldNames
from inspector.datasets.metadata.formats import open_manifest
from inspector.datasets.metadata.metadata import Metadata
from inspector.datasets.metadata.spans import DURATION_FIELDS, END_FIELDS, START_FIELDS
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.containers import is_media
from inspector.models.loading.download import file_hash
from inspector.settings import LayoutOptions
from inspector.storage.containers.members import is_member, split_member
from inspector.storage.files import File, is_folder, parent, stamped_files
from inspector.storage.locations import base_name, fetch, is_url, shown
from inspector.text import counted, listed

COMPANIONS = (".csv", ".jpg", ".json", ".jsonl", ".lab", ".md", ".parquet", ".png", ".scp", ".tsv", ".txt")

log = logging.getLogger(__name__)


def absolute(location: str) -> str:
    """Links are not followed: a manifest's paths are relative to where it was named."""
    return location.rstrip("/") if is_url(location) else os.path.abspath(Path(location).expanduser())  # noqa: PTH100


def manifest_hash(source: str, job: Job) -> str | None:
    """None for a folder, and for a container of audio, which would have to be read whole."""
    if is_member(source) or is_folder(source) or holds_audio(File(source), job):
        return None
    return file_hash(fetch(source, job))


def manifest_warnings(source: str) -> tuple[str, ...]:
    """What to say before a long run, such as that the manifest's encoding is a guess. `list_inputs` raises errors."""
    with suppress(InspectorError):
        if not is_folder(source) and not is_media(base_name(source)):
            return open_manifest(File(absolute(source))).warnings
    return ()


def list_inputs(source: str, stated: LayoutOptions, job: Job) -> Listing:
    """A manifest's records in their order, or a folder's media sorted by path. A manifest in a folder is not read."""
    location = absolute(source)
    listing: Listing
    if is_member(source):
        container, member = split_member(source)
        location = absolute(container) + member
        listing = FolderListing(shown(source), parent(absolute(container)), {location: None})
    elif is_folder(source):
        job.step(f"Listing {shown(source)}")
        sizes = file_sizes(location)
        if not any(map(is_media, sizes)) and (shards := audio_shards(location, stamped_files(location), stated, job)):
            listing = ManifestListing(shards, _anchored(stated), job)
            _check_fields(listing.metadata, stated, shown(source))
            for warning in listing.warnings:
                log.warning("%s", warning)
        else:
            listing = FolderListing(shown(source), location, _media_among(sizes), sizes)
    elif is_media(base_name(source)):
        listing = FolderListing(shown(source), parent(location), {location: None})
    else:
        listing = ManifestListing(location, _anchored(stated), job)
        _check_fields(listing.metadata, stated, shown(source))
    if not len(listing):
        raise InspectorError(f"{shown(source)}: lists no audio or video. Name a folder of media, or a manifest.")
    return listing


def dataset_name(source: str) -> str:
    """The name of the folder, or of the one that the manifest or the file is in."""
    location = absolute(split_member(source)[0])
    return base_name(location if is_folder(location) else parent(location).rstrip("/"))


def stated_seconds(entry: Entry) -> float | None:
    """The duration that its record gives."""
    return entry.source.duration if entry.source and entry.source.duration < math.inf else None


def work_of(entry: Entry) -> float | None:
    """A measure of how long it takes to encode, to estimate the time left: its bytes, or its stated seconds."""
    return stated_seconds(entry) if entry.size is None else entry.size


def _anchored(stated: LayoutOptions) -> LayoutOptions:
    """The sources' paths are stored, and read by workers on other machines, so none may be left relative."""
    rules = {
        old: new if is_url(new) else os.path.join(Path.cwd(), os.path.expanduser(new))  # noqa: PTH111, PTH118
        for old, new in (stated.rewrite or {}).items()
    }
    return stated.model_copy(update={"root": stated.root and absolute(stated.root), "rewrite": rules or None})


def _check_fields(records: Metadata, stated: LayoutOptions, where: str) -> None:
    """If the offset's field is missed, each segment of a recording is stored as the whole recording."""
    if (first := next((record for record in records if not record.fault), None)) is None:
        return
    flags = {"id": stated.id_field, "offset": stated.offset_field, "duration": stated.duration_field}
    for flag, name in flags.items():
        # `--offset-field offset` is how to have a start and an end ignored, so that field need not be there.
        if name and name != "offset" and not any(record.has(name) for record in records):
            raise InspectorError(
                f"{where}: no record has the field {name!r}. Give --{flag}-field one that is there: "
                f"{listed(map(repr, first.fields), 12)}."
            )
    has_offset = FieldNames(stated, records.location).offset(first) is not None
    has_end = stated.duration_field or first.first_of(DURATION_FIELDS + END_FIELDS)
    start = first.first_of(START_FIELDS)
    if start and not (has_offset or has_end or stated.offset_field):
        log.warning(
            "%s: has %r but no end or duration, so whole files are encoded. For spans, give --offset-field %s, and "
            "each record a duration.",
            where,
            start,
            start,
        )
    elif stated.offset_field and has_offset and not has_end:
        log.warning("%s: has no duration, so each span runs to its file's end. Name one with --duration-field.", where)


def _media_among(sizes: dict[str, int]) -> dict[str, int]:
    if others := [base_name(it) for it in sizes if not is_media(it) and not it.lower().endswith(COMPANIONS)]:
        log.warning(
            "Left out %s not named as audio or video: %s.", counted(len(others), "file"), listed(map(repr, others), 3)
        )
    return {file: size for file, size in sizes.items() if is_media(file)}
