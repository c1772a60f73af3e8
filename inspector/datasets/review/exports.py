"""Rows and verdicts as files for other tools. The formats are described in docs/formats.md."""

import csv
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.file import SHIPPED_PRESETS, LayoutFile, bitstream_version, write_layout_file
from inspector.datasets.metadata.records import Record, as_text
from inspector.datasets.review.database import VerdictEntry
from inspector.datasets.review.review import Review, clip_digest
from inspector.datasets.search.scores import saved_scores
from inspector.datasets.search.selection import Selection
from inspector.datasets.streams.store import StreamStore
from inspector.jobs import Job
from inspector.storage.atomic import atomic_path
from inspector.storage.files import is_folder, parent
from inspector.storage.locations import is_url, shown

VERSION = 1

ExportLine = dict[str, Any]

# A spreadsheet would run the first as a formula, and turn the others into numbers or dates.
_NOT_TEXT_TO_A_SPREADSHEET = re.compile(r"\s*[=+\-@].*|[\t\r'].*|[\d\s.,:/%$-]+([eE][+-]?\d+)?", re.DOTALL)


def verdict_lines(dataset: Dataset, review: Review, job: Job) -> Iterator[ExportLine]:
    """A line for each row and reviewer. Verdicts whose clips are no longer found come last, with no row."""

    def line(row: int | None, entry: VerdictEntry) -> ExportLine:
        record = (None if row is None else dataset.record(row, job)) or Record(0, {})
        return {
            "row": row,
            "id": dataset.field_names.label(record) or entry.id,
            "offset": dataset.field_names.offset(record),
            "verdict": entry.verdict or None,
            **{key: getattr(entry, key) for key in ("tags", "note", "reviewer", "time")},
            "changed": row is None or review.has_changed(row, entry),
            "inspector_export": VERSION,
        }

    entries = review.entries(job)
    for done, row in enumerate(sorted(entries)):
        job.step("Exporting", done / len(entries))
        yield from (line(row, entry) for entry in entries[row])
    yield from (line(None, entry) for entry in review.orphans)


def row_lines(dataset: Dataset, selection: Selection, review: Review, job: Job) -> Iterator[ExportLine]:
    """Each row's record, with its number, its scores and its verdict, in the order of the store."""
    verdicts, scores = review.verdicts(job), saved_scores(dataset)
    for row, record in _records(dataset, selection, job):
        ours = {"row": row, **scores.of_row(row), "verdict": verdicts.get(row), "inspector_export": VERSION}
        theirs = {f"meta.{key}" if key in ours else key: value for key, value in record.fields.items()}
        yield {"row": row} | theirs | ours


def keep_list(
    dataset: Dataset, selection: Selection, review: Review, job: Job, faulty: Iterable[int] = ()
) -> Iterator[str]:
    """The id, or else the source or the number, of each selected row; and its offset.

    A line stands for every row of that name, so it is left out if any of them is bad or `faulty`, selected or not.
    """

    def name_and_offset(row: int, record: Record) -> tuple[str, float | None]:
        return dataset.field_names.label(record) or str(row), dataset.field_names.offset(record)

    bad_rows = [row for row, verdict in review.verdicts(job).items() if verdict == "bad"] + list(faulty)
    bad = {clip_digest(*name_and_offset(row, dataset.record(row, job) or Record(0, {}))) for row in bad_rows}
    bad |= {entry.clip for entry in review.orphans if entry.verdict == "bad"}
    for row, record in _records(dataset, selection, job):
        name, offset = name_and_offset(row, record)
        if clip_digest(name, offset) not in bad:
            yield (name if name.isprintable() else json.dumps(name)) + ("" if offset is None else f"\t{offset}")


def save_layout(path: Path, dataset: Dataset, codec: str | None, *, beside_store: bool = False) -> None:
    """Writes a layout file. With `beside_store`, its paths are written for a file that will be put by the store."""
    store = dataset.path
    folder = (store if is_folder(store) else parent(store)) if beside_store else str(path.parent)

    def relative(location: str) -> str:
        if is_url(location) or is_url(folder):
            return shown(location).removeprefix(shown(folder).rstrip("/") + "/") if location != folder else "."
        return os.path.relpath(location, folder)

    guessed = {key for key in ("frame_rate", "codebook_size") if dataset.basis.get(key) == "assumed"}
    settled = {key: getattr(dataset.layout, key) for key in dataset.basis.keys() - guessed}
    if isinstance(dataset.store, StreamStore):  # its layout describes what is read from it, and not what is stored
        settled = {
            "tokenizer": None,
            "preset": dataset.stated.preset if dataset.stated.preset in SHIPPED_PRESETS else None,
        }
    rules = dataset.stated.rewrite or {}
    rewrite = {old: new if is_url(new) or new.startswith("/") else f"{Path.cwd()}/{new}" for old, new in rules.items()}
    files = {"store": relative(store), "meta": dataset.meta and relative(dataset.meta), "rewrite": rewrite or None}
    files["root"] = dataset.stated.root and relative(dataset.stated.root)
    version = bitstream_version(codec)
    values = dataset.stated.model_dump(exclude={"path"}) | settled | files | {"codec": codec, "codec_version": version}
    write_layout_file(path, LayoutFile.model_validate(values))


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(f"{line}\n" for line in lines)


def write_jsonl(path: Path, lines: Iterable[ExportLine]) -> None:
    write_lines(path, map(json.dumps, lines))


def write_csv(path: Path, lines: Iterable[ExportLine]) -> None:
    """The lines go through a temporary file first, as the header needs the fields of all of them."""
    names: dict[str, None] = {}
    with atomic_path(path) as partial, tempfile.TemporaryFile("w+", encoding="utf-8", dir=partial.parent) as spool:
        for line in lines:
            names.update(dict.fromkeys(line))
            spool.write(json.dumps(line) + "\n")
        spool.seek(0)
        with partial.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(map(_cell, names))
            writer.writerows([_cell(line.get(name)) for name in names] for line in map(json.loads, spool))


def _cell(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    if value is None or (type(value) in (int, float) and abs(value) < 1e15):
        return value
    text = as_text(value)
    return f"'{text}" if _NOT_TEXT_TO_A_SPREADSHEET.fullmatch(text) else text


def _records(dataset: Dataset, selection: Selection, job: Job) -> Iterator[tuple[int, Record]]:
    rows = selection.rows if isinstance(selection.rows, range) else np.sort(selection.rows)
    for done, row in enumerate(map(int, rows)):
        job.step("Exporting", done / len(rows))
        yield row, dataset.record(row, job) or Record(0, {})
