"""JSON lines whose clips each have a `.json` of their own name, with further fields."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow as pa

from inspector.datasets.metadata.field_names import FieldNames
from inspector.datasets.metadata.formats.clip_fields import clip_fields, json_beside
from inspector.datasets.metadata.formats.json_lines import JsonLines
from inspector.datasets.metadata.formats.lines import first_text
from inspector.datasets.metadata.records import Manifest, Record, batched, parse, unbatched
from inspector.jobs import Job
from inspector.media.containers import is_media
from inspector.settings import LayoutOptions
from inspector.storage import cache
from inspector.storage.files import File

RECORDS_TRIED = 20


class Audiocraft(JsonLines):
    suffixes = ()

    def recognizes(self, file: File) -> bool:
        return not file.is_remote and super().recognizes(file) and bool(_first_files(file))

    def batches(self, file: File, job: Job) -> Iterator[pa.Table]:
        names = FieldNames(LayoutOptions(), file.location)

        def described(record: Record) -> Record:
            if (path := _json_of(record, names)) is None:
                return record
            more = {key: value for key, value in clip_fields(str(path)).items() if not record.has(key)}
            return replace(record, fields=record.fields | more)

        return batched(described(record) for batch in super().batches(file, job) for record in unbatched(batch))

    def open(self, file: File) -> Manifest:
        return replace(super().open(file), stamp=cache.digest([cache.fingerprint(it) for it in _first_files(file)]))


def _first_files(file: File) -> list[Path]:
    names = FieldNames(LayoutOptions(), file.location)
    records = (parse(0, line) for line in islice(first_text(file).split("\n"), RECORDS_TRIED))
    return [path for record in records if (path := _json_of(record, names))]


def _json_of(record: Record, names: FieldNames) -> Path | None:
    """A record with an offset is only a part of its file, so the file's fields are not its own."""
    try:
        source = names.source(record)
        if source.offset or not is_media(source.location) or not Path(source.location).is_file():
            return None
        files = (Path(each) for each in json_beside(source.location))
        return next((file for file in files if file.is_file() and not file.samefile(names.beside)), None)
    except (ValueError, OSError):
        return None
