"""Checks that need no row: the store's size, and the metadata by itself."""

import numpy as np

from inspector.audit.findings import AuditNotes, Finding
from inspector.datasets.dataset import Dataset
from inspector.datasets.metadata.joining import record_keys, row_keys
from inspector.datasets.metadata.records import Record
from inspector.jobs import UNWATCHED, Job
from inspector.storage.locations import base_name, redacted
from inspector.text import counted, listed

NO_RECORD_FAULT = "has no record for"  # how a join marks a row that no record names


def note_truncation(notes: AuditNotes, dataset: Dataset) -> None:
    if dataset.store.spare_bytes is None:
        return notes.skip("truncated", reason="The store is not one file with rows of a fixed size.")
    notes.ran("truncated")
    if spare := dataset.store.spare_bytes:
        message = (
            f"The file ends {counted(spare, 'byte')} into row {len(dataset):,}, which should have "
            f"{dataset.layout.row_bytes:,}. A write or a copy was cut short, or rows are not {dataset.layout.shape}."
        )
        notes.findings.append(
            Finding(kind="truncated", severity="error", rows=[(len(dataset), len(dataset))], message=message)
        )


def no_metadata(dataset: Dataset) -> str:
    if dataset.metadata_choices:
        return "Several metadata files fit the store. Choose one with --meta."
    return "The store has no metadata. Name it with --meta."


def is_joined(dataset: Dataset) -> bool:
    """Whether its rows found their records by name, and not by position."""
    own = dataset.store.manifest
    if not (own and dataset.meta and dataset.metadata) or dataset.stated.made_by:
        return False
    # A row either has the record that names it, or stands in for it with a fault. So the first row tells.
    for row, record in zip(own.records(UNWATCHED), dataset.metadata.first(1), strict=False):
        is_named = record_keys(record, dataset.field_names).intersection(row_keys(row, dataset.field_names))
        return bool(is_named or (record.fault and not record.line))
    return False


def _is_unnamed(record: Record) -> bool:
    return (record.fault or "").startswith(NO_RECORD_FAULT)


def _note_unnamed(notes: AuditNotes, dataset: Dataset, rows: np.ndarray) -> None:
    notes.skip("row-count", reason="Rows find their records by name, so the two numbers need not agree.")
    notes.ran("orphan")
    if len(rows) and dataset.metadata:
        message = (
            f"{counted(len(rows), 'row')} that no record names: {base_name(dataset.metadata.location)} "
            f"{redacted(dataset.metadata[int(rows[0])].fault or ''):.120}. It was probably deleted or never written, "
            "or its id is spelled differently. No other row is affected."
        )
        notes.add("orphan", rows, message)


def note_metadata(notes: AuditNotes, dataset: Dataset, ranges: list[range], job: Job) -> None:
    metadata, fields = dataset.metadata, dataset.fields(job)
    if metadata is None or fields is None:
        return notes.skip("metadata", reason=no_metadata(dataset))
    name = base_name(metadata.location)
    notes.ran("metadata")

    def asked_for(records: np.ndarray) -> np.ndarray:
        """Records beyond the last row are checked with it."""
        rows = np.minimum(records, len(dataset) - 1)
        return records[np.any([(each.start <= rows) & (rows < each.stop) for each in ranges], axis=0)]

    malformed = asked_for(np.asarray(fields.malformed(), np.int64))
    if is_joined(dataset):
        unnamed = np.array([_is_unnamed(metadata[row]) for row in malformed.tolist()], bool)
        _note_unnamed(notes, dataset, malformed[unnamed])
        malformed = malformed[~unnamed]
    if len(malformed):
        first = metadata[int(malformed[0])]
        message = (
            f"{counted(len(malformed), 'malformed record')} ({first.where(name)}: {first.fault}). "
            "Each keeps its place, so no row is shifted."
        )
        notes.add("metadata", malformed, message).examples = []

    field_names = dataset.field_names
    if (id_field := fields.find(*field_names.id_fields)) is None:
        return notes.skip("metadata", reason="Records have no id. Name its field with --id-field.", partly=True)
    sets = fields.repeats(id_field)
    if len(repeated := asked_for(np.concatenate([np.zeros(0, np.int64), *sets]))):
        same = [metadata[int(record)] for record in next(each for each in sets if repeated[0] in each)[:6]]
        shared = redacted(field_names.id(same[0]) or "")
        message = (
            f"{counted(len(repeated), 'record')} with an id that another has too, such as {shared!r:.80} "
            f"on lines {listed(record.line for record in same)}. A clip was listed twice, or ids are not unique."
        )
        notes.add("metadata", repeated, message).examples = []
