"""The clips of a folder or a manifest."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from inspector.datasets.metadata.field_names import FieldNames
from inspector.datasets.metadata.metadata import Metadata
from inspector.datasets.metadata.records import Record, fold
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.containers import is_media
from inspector.models.loading.download import file_hash
from inspector.settings import LayoutOptions
from inspector.storage.files import is_folder, name_inside, parent, stamped_files
from inspector.storage.locations import base_name, fetch, is_url, shown
from inspector.text import counted, listed

COMPANIONS = (".csv", ".jpg", ".json", ".jsonl", ".lab", ".md", ".parquet", ".png", ".scp", ".tsv", ".txt")
START_FIELDS = ("start", "start_time", "start_s", "start_sec", "begin", "begin_time")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InputClip:
    number: int  # in the input list, from 0
    id: str
    fields: dict[str, Any]
    location: str | None
    line: int | None = None  # in the manifest
    offset: float | None = None  # given if the item is a span of its file
    duration: float | None = None  # as the manifest states it
    fault: str | None = None
    work: float | None = None  # for the time left: its stated seconds, or its bytes


def absolute(location: str) -> str:
    """Links are not followed: a manifest's paths are relative to where it was named."""
    return location.rstrip("/") if is_url(location) else os.path.abspath(Path(location).expanduser())  # noqa: PTH100


def manifest_hash(source: str, job: Job) -> str | None:
    return None if is_folder(source) else file_hash(fetch(source, job))


class Inputs:
    """A manifest's records in their order, or a folder's media files sorted by path."""

    def __init__(self, source: str, stated: LayoutOptions, job: Job) -> None:
        self._source, self._stated = absolute(source), stated
        self._entries: Metadata | dict[str, int | None]  # a file with its size
        self._folder = parent(self._source).rstrip("/")
        if is_folder(source):
            job.step(f"Listing {shown(source)}")
            self._folder = self._source
            self._entries = _media_in(self._source)
        elif is_media(base_name(source)):
            self._entries = {self._source: None}
        else:
            self._entries = Metadata(self._source, job)
            self._entries.count(job)
            _check_fields(self._entries, stated, shown(source))
        if not len(self):
            raise InspectorError(f"{shown(source)}: lists no audio or video. Name a folder of media, or a manifest.")
        self.name = base_name(self._folder)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[InputClip]:
        if isinstance(self._entries, Metadata):
            field_names = FieldNames(self._stated, self._entries.location)
            return (self._listed(number, record, field_names) for number, record in enumerate(self._entries))
        return self._files(self._entries)

    def _files(self, files: dict[str, int | None]) -> Iterator[InputClip]:
        stems = Counter(name_inside(self._folder, file).rpartition(".")[0] for file in files)
        for number, file in enumerate(files):
            name = name_inside(self._folder, file)
            stem = name.rpartition(".")[0]
            yield InputClip(number, stem if stems[stem] == 1 else name, {}, file, work=files[file])

    def _listed(self, number: int, record: Record, field_names: FieldNames) -> InputClip:
        item = InputClip(number, field_names.id(record) or str(number), record.fields, None, record.line)
        where = f"{shown(self._source)}, line {record.line}"
        if record.fault:
            return replace(item, fault=f"{where}: {record.fault}. Correct it.")
        try:
            source = field_names.source(record)
        except ValueError as fault:
            return replace(item, fault=f"{where}: {fault}.")
        # Alone, a duration only describes the file, and is often rounded: to cut there would lose the end.
        duration = source.duration if source.duration < math.inf else None
        offset = field_names.offset(record)
        return replace(item, location=source.location, offset=offset, duration=duration, work=duration)


def _check_fields(records: Metadata, stated: LayoutOptions, where: str) -> None:
    """Otherwise each segment of a recording would be stored as the whole recording, and nothing would say so."""
    if (first := next((record for record in records if not record.fault), None)) is None:
        return
    flags = {"id": stated.id_field, "offset": stated.offset_field, "duration": stated.duration_field}
    for flag, name in flags.items():
        if name and not any(fold(name) in record.folded for record in records):
            raise InspectorError(
                f"{where}: no record has the field {name!r}. Give --{flag}-field one that is there: "
                f"{listed(map(repr, first.fields), 12)}."
            )
    has_offset = fold(stated.offset_field or "offset") in first.folded
    if not has_offset and (start := next((it for it in START_FIELDS if fold(it) in first.folded), None)):
        log.warning(
            "%s: has %r but no offset, so whole files are encoded. For spans, give --offset-field %s, and each record "
            "a duration.",
            *(where, start, start),
        )
    elif stated.offset_field and has_offset and fold(stated.duration_field or "duration") not in first.folded:
        log.warning("%s: has no duration, so each span runs to its file's end. Name one with --duration-field.", where)


def _media_in(folder: str) -> dict[str, int | None]:
    stamps = cast(dict[str, list[int]], stamped_files(folder))  # each begins with the size
    if others := [base_name(it) for it in stamps if not is_media(it) and not it.lower().endswith(COMPANIONS)]:
        log.warning(
            "Left out %s not named as audio or video: %s.", counted(len(others), "file"), listed(map(repr, others), 3)
        )
    return {file: stamp[0] for file, stamp in stamps.items() if is_media(file)}
