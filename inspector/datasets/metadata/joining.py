"""Pair the rows of a store that names them with the records that have those names."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from inspector.datasets.metadata.field_names import FIRST_ID_FIELDS, FIRST_SOURCE_FIELDS, FieldNames
from inspector.datasets.metadata.metadata import Metadata
from inspector.datasets.metadata.records import Manifest, Record, batched, parse
from inspector.datasets.stores.clips import CLIP_SUFFIXES
from inspector.jobs import Job
from inspector.storage import cache


def joined(own: Manifest, metadata: Metadata, field_names: FieldNames) -> Manifest:
    """One record for each row, with the fields of both. If no row is named, the metadata is taken as it is."""

    def records(job: Job) -> Iterator[Record]:
        kept = []
        numbers = defaultdict[str, list[int]](list)  # the records that each name fits
        for number, record in enumerate(metadata):
            job.step("Pairing rows with records", number / metadata.count(job))
            kept.append((record.line, json.dumps(record.fields)))  # JSON takes a fifth of a dictionary's memory
            for key in record_keys(record, field_names):
                numbers[key].append(number)
        rows_named = Counter(key for row in own.records(job) for key in row_keys(row, field_names) if key in numbers)
        if not rows_named:
            yield from metadata
            return
        for index, row in enumerate(own.records(job)):
            # A shorter name, such as `000` for `a/000`, counts only if no other row has it too.
            keys = [key for key in row_keys(row, field_names) if rows_named[key] == 1 or key == field_names.id(row)]
            fitting = next((numbers[key] for key in keys if key in numbers), [])
            if len(fitting) == 1 or index in fitting:
                yield _merged(row, parse(*kept[fitting[0] if len(fitting) == 1 else index]), field_names)
            else:
                lack = "several records" if fitting else "no record"
                yield Record(0, row.fields, row.fault or f"has {lack} for {field_names.id(row)}")

    # Saved audits are filed under this version, so the usual names that were added later are no part of it.
    names = field_names.id_fields[: len(FIRST_ID_FIELDS)], field_names.source_fields[: len(FIRST_SOURCE_FIELDS)]
    version = cache.digest(own.version, metadata.version, *names)
    return Manifest(metadata.location, version, lambda job: batched(records(job)), stamp=metadata.index_key)


def row_keys(row: Record, field_names: FieldNames) -> list[str]:
    """The names that a record may know this row by, the most exact first."""
    key = field_names.id(row)
    return [] if key is None else _forms(key)


def record_keys(record: Record, field_names: FieldNames) -> set[str]:
    arrays = [value for value in record.fields.values() if isinstance(value, str) and value.endswith(CLIP_SUFFIXES)]
    paths = [path for path in (field_names.named_source(record), *arrays) if isinstance(path, str)]
    return {*filter(None, [field_names.id(record)]), *(form for path in paths for form in _forms(path))}


def _forms(path: str) -> list[str]:
    """`a/b.wav` is also known as `a/b`, `b.wav` and `b`. A number after a dot is no suffix."""
    suffix = PurePosixPath(path).suffix
    ending = suffix if suffix[1:2].isalpha() else ""
    parts = path.removesuffix(ending).split("/")
    tails = ("/".join(parts[start:]) for start in (0, -3, -2, -1))
    return list(dict.fromkeys(form for tail in tails for form in (tail + ending, tail)))


def _merged(row: Record, record: Record, field_names: FieldNames) -> Record:
    """The fields of both. The record's id and source replace the row's."""
    replaced: list[str] = []
    if field_names.id(record) is not None:
        replaced += field_names.id_fields
    if field_names.named_source(record) is not None:
        replaced += field_names.source_fields
    kept = {key: value for key, value in row.fields.items() if key not in replaced}
    return Record(record.line, kept | record.fields)
